/* Works backwards over SSA values from the instructions that have effects. A need is a disjunction of
 * conjunctions of predicates. It only ever gets weaker, so a value that matters always has a need that holds.
 */
#include "core/instrument/value_need.h"

#include "core/instrument/taint.h"

enum {
    MOST_LITERALS = 6,
    MOST_TERMS = 8,
    MOST_RECOMPUTED = 48,
    MOST_DOMINATORS = 256,
    ACTIVEMASK_VERSION = 62
};

struct literal {
    const struct ptx_value *predicate;
    bool is_negated;
    bool is_of_any_lane; /* the value goes to other lanes, and this is tested there */
};

struct term {
    uint32_t count;
    struct literal literals[MOST_LITERALS];
};

struct need {
    bool is_rough; /* a condition has been left out */
    uint32_t count;
    struct term terms[];
};

struct known_value {
    const struct need *need;
    /* The latest of the values that it is a pure function of; NULL if it depends only on the launch and the
     * thread. `cost` counts the instructions from there, plus one, and is 0 until this is known. */
    const struct ptx_value *anchor;
    uint32_t cost;
    struct ptx_operand copy, of_any_lane[2];
    struct ptx_stmt *copied_at;
};

struct value_needs {
    struct value_use *use;
    struct arena *arena;
    const struct ptx_dataflow *data;
    struct known_value *values;
    const struct need *always, *rough;
    bool is_sure, has_changed;
};

/* ---- What a predicate depends on ---- */

static bool can_be_recomputed(const struct value_needs *needs, const struct ptx_value *value)
{
    const struct ptx_stmt *instr = value->kind == PTX_VALUE_RESULT ? value->instr : NULL;
    if (!instr || instr->guard || instr->operands->count || instr->operands->selector)
        return false;
    if (ptx_opcode(instr) == PTX_OP_LD && needs->use->pass->original->is_kernel) {
        const struct ptx_symbol *source = instr->count == 2 ? instr->operands[1].symbol : NULL;
        return source && source->kind == PTX_SYM_VARIABLE && source->variable->space == PTX_PARAM &&
               !source->variable->declaration;
    }
    for (uint32_t i = 1; i < instr->count; i++) {
        const struct ptx_symbol *source = instr->operands[i].symbol;
        if (instr->operands[i].count ||
            (ptx_register_of(&instr->operands[i]) && source->type != PTX_PRED &&
             !step_width(&instr->operands[i])) ||
            (source && source->kind == PTX_SYM_SPECIAL && !strstr(source->name, "tid") &&
             !strstr(source->name, "ctaid") && !same_text(source->name, "%laneid")))
            return false;
    }
    /* Another use of a product would keep it from being fused. */
    return instr->mnemonic->traits & PTX_PURE &&
           (ptx_opcode(instr) == PTX_OP_SETP ||
            ptx_type_info(instr->mnemonic->types[0])->class != PTX_CLASS_FLOAT);
}

static bool comes_before(const struct ptx_value *value, const struct ptx_block *block,
                         const struct ptx_stmt *instr)
{
    if (value->block != block)
        return ptx_dominates(value->block, block, PTX_FORWARD);
    return value->kind != PTX_VALUE_RESULT || (instr && value->instr->position < instr->position);
}

static const struct known_value *anchored(struct value_needs *needs, const struct ptx_value *value,
                                          uint32_t depth)
{
    struct known_value *known = &needs->values[value->index];
    if (known->cost)
        return known;
    const struct ptx_value *latest = NULL;
    uint32_t cost = depth < MOST_RECOMPUTED && can_be_recomputed(needs, value) ? 1 : MOST_RECOMPUTED;
    for (uint32_t i = 0; cost < MOST_RECOMPUTED && i < needs->data->reads[value->instr->position].count;
         i++) {
        const struct known_value *source =
            anchored(needs, needs->data->reads[value->instr->position].items[i], depth + 1);
        const struct ptx_value *own = source->anchor;
        if (own &&
            (!latest || comes_before(latest, own->block, own->kind == PTX_VALUE_RESULT ? own->instr : NULL)))
            latest = own;
        cost += source->cost;
    }
    known->anchor = cost < MOST_RECOMPUTED ? latest : value;
    known->cost = cost < MOST_RECOMPUTED ? cost : 1;
    return known;
}

static const struct ptx_value *anchor_of(struct value_needs *needs, struct literal literal)
{
    return anchored(needs, literal.predicate, 0)->anchor;
}

/* ---- Needs ---- */

/* What holds in this lane holds in some lane. */
static bool has_literal(const struct term *term, struct literal wanted)
{
    for (const struct literal *each = term->literals; each < term->literals + term->count; each++)
        if (each->predicate == wanted.predicate && each->is_negated == wanted.is_negated &&
            each->is_of_any_lane <= wanted.is_of_any_lane)
            return true;
    return false;
}

static struct term common_part(const struct term *a, const struct term *b)
{
    struct term common = {0};
    for (uint32_t i = 0; i < a->count; i++) {
        struct literal literal = a->literals[i];
        literal.is_of_any_lane |= !has_literal(b, literal);
        if (has_literal(b, literal))
            common.literals[common.count++] = literal;
    }
    return common;
}

static bool implies(const struct term *term, const struct term *other)
{
    for (uint32_t i = 0; i < other->count; i++)
        if (!has_literal(term, other->literals[i]))
            return false;
    return true;
}

static bool covers(const struct need *need, const struct term *term)
{
    for (uint32_t i = 0; i < need->count; i++)
        if (implies(term, &need->terms[i]))
            return true;
    return false;
}

static struct need *copy_of(struct value_needs *needs, const struct need *need, uint32_t room)
{
    struct need *copy =
        arena_alloc(needs->arena, 1, sizeof *copy + (need->count + room) * sizeof *need->terms);
    return memcpy(copy, need, sizeof *need + need->count * sizeof *need->terms);
}

static void add_term(struct need *need, struct term term)
{
    if (need->count == MOST_TERMS)
        term = common_part(&need->terms[MOST_TERMS - 1], &term);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < need->count; i++)
        if (!implies(&need->terms[i], &term))
            need->terms[kept++] = need->terms[i];
    need->terms[kept] = term;
    need->count = kept + 1;
}

/* Gives `a` itself if `b` adds nothing. */
static const struct need *either(struct value_needs *needs, const struct need *a, const struct need *b)
{
    if (!a || !b || a == b || a == needs->always || b == needs->always)
        return !a || b == needs->always ? b : a;
    struct need *sum = b->is_rough && !a->is_rough ? copy_of(needs, a, b->count) : NULL;
    for (uint32_t i = 0; i < b->count; i++)
        if (!covers(sum ? sum : a, &b->terms[i]) && !(needs->is_sure && (sum ? sum : a)->count == MOST_TERMS))
            add_term(sum = sum ? sum : copy_of(needs, a, b->count), b->terms[i]);
    if (sum)
        sum->is_rough |= b->is_rough;
    return sum ? sum : a;
}

static const struct need *roughly(struct value_needs *needs, const struct need *need)
{
    if (!need || need->is_rough || needs->is_sure)
        return needs->is_sure ? NULL : need;
    struct need *copy = copy_of(needs, need, 0);
    copy->is_rough = true;
    return copy;
}

static const struct need *only_if(struct value_needs *needs, const struct need *need,
                                  const struct ptx_stmt *reader, struct ptx_operand predicate)
{
    struct literal literal = {.predicate = ptx_value_read(needs->data, reader, predicate.symbol),
                              .is_negated = predicate.negated};
    if (!need || !literal.predicate)
        return need;
    struct need *copy = copy_of(needs, need, 0);
    for (struct term *term = copy->terms; term < copy->terms + copy->count; term++) {
        copy->is_rough |= term->count == MOST_LITERALS;
        if (term->count < MOST_LITERALS && !has_literal(term, literal))
            term->literals[term->count++] = literal;
    }
    return needs->is_sure && copy->is_rough ? NULL : copy;
}

/* A taint would stop here, so it could tell nothing of the conditions beyond. */
static const struct need *of_any_lane(struct value_needs *needs, const struct need *need)
{
    if (!need || need == needs->always || needs->is_sure)
        return need;
    if (needs->use->pass->kernel->rewrite->request->module->version < ACTIVEMASK_VERSION)
        return needs->always;
    struct need *copy = copy_of(needs, need, 0);
    copy->is_rough = false;
    for (struct term *term = copy->terms; term < copy->terms + copy->count; term++)
        for (uint32_t i = 0; i < term->count; i++)
            term->literals[i].is_of_any_lane = true;
    return copy;
}

static bool is_from_join_on(struct value_needs *needs, struct literal literal, const struct ptx_block *join)
{
    const struct ptx_value *anchor = anchor_of(needs, literal);
    return anchor && ptx_dominates(join, anchor->block, PTX_FORWARD);
}

static const struct need *surely_before_join(struct value_needs *needs, const struct need *need,
                                             const struct ptx_block *join)
{
    struct need *copy = copy_of(needs, need, 0);
    copy->count = 0;
    for (const struct term *term = need->terms; term < need->terms + need->count; term++) {
        bool is_kept = true;
        for (uint32_t i = 0; i < term->count; i++)
            is_kept &= !is_from_join_on(needs, term->literals[i], join);
        if (is_kept)
            copy->terms[copy->count++] = *term;
    }
    return copy->count == need->count ? need : copy->count ? copy : NULL;
}

/* What is computed from the join on may differ from what it was when the value came round the loop. */
static const struct need *before_join(struct value_needs *needs, const struct need *need,
                                      const struct ptx_block *join)
{
    if (need && needs->is_sure)
        return surely_before_join(needs, need, join);
    struct need *copy = NULL;
    for (uint32_t t = 0; need && t < need->count; t++) {
        for (uint32_t i = need->terms[t].count; i-- > 0;) {
            if (!is_from_join_on(needs, need->terms[t].literals[i], join))
                continue;
            copy = copy ? copy : copy_of(needs, need, 0);
            copy->is_rough |= !need->terms[t].literals[i].is_of_any_lane;
            copy->terms[t].literals[i] = copy->terms[t].literals[--copy->terms[t].count];
        }
    }
    return copy ? copy : need;
}

/* ---- The analysis ---- */

static const struct need *along_edge(struct value_needs *needs, const struct need *need,
                                     const struct ptx_block *from, const struct ptx_block *to)
{
    const struct ptx_stmt *branch = ptx_branch_of(from);
    if (!branch || ptx_dominates(to, from, PTX_BACKWARD))
        return need;
    if (!branch->guard || from->successors.count != 2)
        return roughly(needs, need);
    struct ptx_operand taken = taint_guard_of(branch);
    taken.negated ^= to != from->successors.items[0];
    return only_if(needs, need, branch, taken);
}

/* The value is used in `block`, so the branches that lead there from its own must go that way. */
static void give(struct value_needs *needs, const struct ptx_value *value, const struct need *need,
                 const struct ptx_block *block)
{
    if (!value || !need || value->kind < PTX_VALUE_RESULT ||
        needs->values[value->index].need == needs->always)
        return;
    for (uint32_t steps = 0; block && block != value->block && steps < MOST_DOMINATORS; steps++) {
        const struct ptx_block *above = block->dominance[PTX_FORWARD].parent;
        if (above && block->predecessors.count == 1)
            need = along_edge(needs, need, above, block);
        else if (above && !ptx_dominates(block, above, PTX_BACKWARD))
            need = roughly(needs, need);
        block = above;
    }
    const struct need **own = &needs->values[value->index].need, *sum = either(needs, *own, need);
    needs->has_changed |= sum != *own;
    *own = sum;
}

static void give_to_operand(struct value_needs *needs, const struct ptx_stmt *instr,
                            const struct ptx_operand *operand, const struct need *need)
{
    for (uint32_t i = 0; i < operand->count; i++)
        give_to_operand(needs, instr, &operand->items[i], need);
    if (ptx_register_of(operand))
        give(needs, ptx_value_read(needs->data, instr, operand->symbol), need,
             ptx_block_of(needs->use->flow, instr));
}

/* A branch that only chooses among values matters if one of those does. */
static const struct need *need_of_branch(struct value_needs *needs, const struct ptx_stmt *branch)
{
    const struct ptx_block *own = ptx_block_of(needs->use->flow, branch),
                           *join = own->dominance[PTX_BACKWARD].parent;
    const ptx_blocks *region = branch->guard ? value_use_idle_region(needs->use, branch) : NULL;
    if (!region)
        return needs->always;
    VEC_EACH (block, *region)
        if (!ptx_dominates(own, *block, PTX_FORWARD) || *block == own)
            return needs->rough;
    const struct need *need = NULL;
    for (uint32_t i = 0; join != needs->use->flow->exit && i < needs->data->joins[join->index].count; i++)
        need = either(
            needs, need,
            before_join(needs, needs->values[needs->data->joins[join->index].items[i]->index].need, join));
    return need;
}

static const struct ptx_stmt *next_own(const struct ptx_stmt *stmt)
{
    do
        stmt = stmt->next;
    while (stmt && !step_of(stmt));
    return stmt;
}

static bool is_result_load(const struct ptx_stmt *instr, const struct ptx_operand *results)
{
    return instr && step_of(instr) == STEP_LOAD && ptx_address_of(instr)->symbol == results->items[0].symbol;
}

/* A debug build calls a function even for a shuffle. An argument of such a one matters if its result does. */
static const struct need *need_of_argument(struct value_needs *needs, const struct ptx_stmt *store)
{
    const struct ptx_stmt *call = NULL;
    const struct need *need = NULL;
    for (const struct ptx_stmt *stmt = store; stmt && !call; stmt = stmt->next)
        call = stmt->line && ptx_opcode(stmt) == PTX_OP_CALL ? stmt : NULL;
    const struct ptx_symbol *parameter = store->operands->symbol;
    enum influence influence =
        call && parameter && parameter->kind == PTX_SYM_VARIABLE && parameter->variable->declaration
            ? value_use_influence(call)
            : INFLUENCE_ANYTHING;
    const struct ptx_operand *results = call ? ptx_result_of(call) : NULL;
    if (influence == INFLUENCE_ANYTHING || !results || results->count != 1 ||
        !is_result_load(next_own(call), results))
        return needs->rough;
    for (const struct ptx_stmt *stmt = next_own(call); is_result_load(stmt, results); stmt = next_own(stmt))
        for (uint32_t i = 0; i < needs->data->writes[stmt->position].count; i++)
            need =
                either(needs, need, needs->values[needs->data->writes[stmt->position].items[i]->index].need);
    return influence == INFLUENCE_LANES ? of_any_lane(needs, need) : roughly(needs, need);
}

static const struct need *need_of_instr(struct value_needs *needs, const struct ptx_stmt *instr,
                                        enum step step)
{
    const struct need *need = NULL;
    VEC_EACH (result, needs->data->writes[instr->position])
        need = either(needs, need, needs->values[(*result)->index].need);
    if (step == STEP_BRANCH)
        return need_of_branch(needs, instr);
    if (step == STEP_STORE) {
        enum ptx_space space = value_use_space(needs->use, instr);
        if (space == PTX_PARAM)
            return need_of_argument(needs, instr);
        return space == PTX_GLOBAL || (space == PTX_SHARED && !needs->is_sure) ? needs->always : needs->rough;
    }
    return step < STEP_SHUFFLE ? need : step <= STEP_PRODUCT ? of_any_lane(needs, need) : needs->always;
}

/* The predicate that must hold for the operand at `place` to affect the result; no symbol if there is none.
 */
static struct ptx_operand condition_on(const struct ptx_stmt *instr, enum step step, uint32_t place)
{
    struct ptx_operand condition = {0};
    if (step == STEP_SELECT && place < 3) {
        condition = instr->operands[3];
        condition.negated ^= place == 2;
    } else if (step == STEP_MASK && instr->mnemonic->types[0] == PTX_PRED) {
        condition = instr->operands[3 - place];
        condition.negated ^= ptx_opcode(instr) == PTX_OP_OR;
    }
    return condition;
}

static void visit(struct value_needs *needs, const struct ptx_stmt *instr)
{
    enum step step = step_of(instr);
    const struct ptx_block *block = ptx_block_of(needs->use->flow, instr);
    struct ptx_operand guard = taint_guard_of(instr),
                       skipped = {.symbol = guard.symbol, .negated = !guard.negated};
    VEC_EACH (result, needs->data->writes[instr->position])
        if ((*result)->kept)
            give(needs, (*result)->kept, only_if(needs, needs->values[(*result)->index].need, instr, skipped),
                 block);
    if (!step)
        return;
    const struct need *need = need_of_instr(needs, instr, step);
    give_to_operand(needs, instr, &guard, step >= STEP_SHUFFLE && step != STEP_BRANCH ? needs->always : need);
    need = guard.symbol ? only_if(needs, need, instr, guard) : need;
    for (uint32_t place = 0; need && place < instr->count; place++) {
        struct ptx_operand condition = place ? condition_on(instr, step, place) : (struct ptx_operand){0};
        give_to_operand(needs, instr, &instr->operands[place],
                        condition.symbol ? only_if(needs, need, instr, condition) : need);
    }
}

static void visit_join(struct value_needs *needs, const struct ptx_value *join)
{
    const struct need *need = before_join(needs, needs->values[join->index].need, join->block);
    for (uint32_t i = 0; need && i < join->inputs.count; i++) {
        const struct ptx_block *from = join->block->predecessors.items[i];
        if (join->inputs.items[i])
            give(needs, join->inputs.items[i], along_edge(needs, need, from, join->block), from);
    }
}

static void need_results(struct value_needs *needs)
{
    VEC_EACH (value, needs->data->all)
        VEC_EACH (result, needs->use->flow->function->results)
            if ((*value)->reg == *result)
                needs->values[(*value)->index].need = needs->always;
}

static struct value_needs *find_needs(struct value_use *use, const struct ptx_dataflow *data, bool is_sure)
{
    struct arena *arena = use->pass->arena;
    struct value_needs *needs = ARENA_NEW(arena, struct value_needs);
    struct need *always = arena_alloc(arena, 1, sizeof *always + sizeof *always->terms);
    always->count = 1;
    *needs =
        (struct value_needs){.use = use, .arena = arena, .data = data, .always = always, .is_sure = is_sure};
    needs->values = ARENA_ARRAY(arena, struct known_value, needs->data->all.count);
    needs->rough = roughly(needs, always);
    need_results(needs);
    do {
        needs->has_changed = false;
        for (uint32_t at = use->flow->order.count; at-- > 0;) {
            const struct ptx_block *block = use->flow->order.items[at];
            for (uint32_t i = block->instrs.count; i-- > 0;)
                visit(needs, block->instrs.items[i]);
            VEC_EACH (join, needs->data->joins[block->index])
                visit_join(needs, *join);
        }
    } while (needs->has_changed);
    return needs;
}

struct value_needs *value_needs_find(struct value_use *use, const struct ptx_dataflow *data)
{
    return find_needs(use, data, false);
}

struct value_needs *value_needs_find_sure(struct value_use *use, const struct ptx_dataflow *data)
{
    return find_needs(use, data, true);
}

const struct need *value_need_of(const struct value_needs *needs, const struct ptx_stmt *load,
                                 const struct ptx_operand *result)
{
    VEC_EACH (value, needs->data->writes[load->position])
        if ((*value)->reg == result->symbol)
            return needs->values[(*value)->index].need;
    return NULL;
}

bool value_needs_are_equal(const struct need *a, const struct need *b)
{
    for (uint32_t i = 0; a && b && a->count == b->count && i < a->count; i++)
        if (!covers(a, &b->terms[i]) || !covers(b, &a->terms[i]))
            return false;
    return a && b ? a->count == b->count : a == b;
}

/* ---- At the load ---- */

static bool is_known_at(struct value_needs *needs, struct literal literal, const struct ptx_stmt *load)
{
    const struct ptx_value *anchor = anchor_of(needs, literal);
    return !anchor ||
           (anchor->kind != PTX_VALUE_UNDEFINED &&
            (anchor->reg->type == PTX_PRED || step_width(&(struct ptx_operand){.symbol = anchor->reg})) &&
            comes_before(anchor, ptx_block_of(needs->use->flow, load), load));
}

bool value_need_is_exact(struct value_needs *needs, const struct need *need, const struct ptx_stmt *load)
{
    for (const struct term *term = need->terms; term < need->terms + need->count; term++)
        for (uint32_t i = 0; i < term->count; i++)
            if (!term->literals[i].is_of_any_lane && !is_known_at(needs, term->literals[i], load))
                return false;
    return !need->is_rough;
}

/* Puts the cursor where the value has just been given, or at the entry for NULL. */
static void build_at(struct value_needs *needs, const struct ptx_value *value)
{
    struct pass *pass = needs->use->pass;
    if (value && value->kind == PTX_VALUE_RESULT) {
        ptx_build_after(&pass->builder, value->instr);
        return;
    }
    struct ptx_stmt *first = pass->entry;
    if (value && value->kind == PTX_VALUE_JOIN) {
        /* It goes right after the block's label, since code that has been added may need it already. */
        for (first = value->block->instrs.items[0];
             first->kind != PTX_STMT_LABEL || first->position == UINT32_MAX;)
            first = first->previous;
        first = first->next;
    }
    ptx_build_before(&pass->builder, first);
}

/* An anchor is copied where it is given, since the program may reuse its register. Any other value is
 * computed again. */
static struct ptx_operand emit_value(struct value_needs *needs, const struct ptx_value *value)
{
    struct ptx_builder *builder = &needs->use->pass->builder;
    struct known_value *known = &needs->values[value->index];
    if (anchored(needs, value, 0)->anchor != value) {
        struct ptx_operand *operands =
            arena_copy(needs->arena, value->instr->operands, value->instr->count * sizeof *operands);
        for (uint32_t i = 1; i < value->instr->count; i++)
            if (ptx_register_of(&operands[i]))
                operands[i].symbol =
                    emit_value(needs, ptx_value_read(needs->data, value->instr, operands[i].symbol)).symbol;
        operands[0].symbol = ptx_new_like(builder, value->reg);
        ptx_emit(builder, value->instr->mnemonic->text, operands, value->instr->count);
        return operands[0];
    }
    if (!known->copy.symbol) {
        struct ptx_stmt *cursor = builder->before;
        build_at(needs, value);
        known->copy = ptx_sym(ptx_new_like(builder, value->reg));
        ptx_emit_move(builder, known->copy.symbol, ptx_sym(value->reg));
        known->copied_at = builder->before->previous;
        ptx_build_before(builder, cursor);
    }
    return known->copy;
}

/* The lanes are asked as early as they can be. At a kernel's entry they can wait for each other; anywhere
 * else the answer is yes unless the warp is together. */
static struct ptx_operand emit_of_any_lane(struct value_needs *needs, struct literal literal)
{
    struct ptx_builder *builder = &needs->use->pass->builder;
    struct ptx_operand *answer = &needs->values[literal.predicate->index].of_any_lane[literal.is_negated];
    if (answer->symbol)
        return *answer;
    struct ptx_stmt *cursor = builder->before;
    const struct ptx_value *anchor = anchor_of(needs, literal);
    build_at(needs, NULL);
    if (anchor) {
        emit_value(needs, anchor);
        ptx_build_after(builder, needs->values[anchor->index].copied_at);
    }
    struct ptx_operand own = emit_value(needs, literal.predicate),
                       lanes = ptx_sym(ptx_new_register(builder, PTX_B32));
    own.negated = literal.is_negated;
    if (anchor || !needs->use->pass->original->is_kernel)
        PTX_EMIT(builder, "activemask.b32", lanes);
    else
        PTX_EMIT(builder, "mov.b32", lanes, ptx_int(UINT32_MAX));
    *answer = PTX_VALUE(builder, PTX_PRED, "setp.ne.or.b32", lanes, ptx_int(UINT32_MAX),
                        PTX_VALUE(builder, PTX_PRED, "vote.sync.any.pred", own, lanes));
    ptx_build_before(builder, cursor);
    return *answer;
}

static struct ptx_operand emit_literal(struct value_needs *needs, struct literal literal)
{
    if (literal.is_of_any_lane)
        return emit_of_any_lane(needs, literal);
    struct ptx_operand own = emit_value(needs, literal.predicate);
    return literal.is_negated ? PTX_VALUE(&needs->use->pass->builder, PTX_PRED, "not.pred", own) : own;
}

static struct term known_part(struct value_needs *needs, const struct term *term, const struct ptx_stmt *load)
{
    struct term known = {0};
    for (uint32_t i = 0; i < term->count; i++)
        if (is_known_at(needs, term->literals[i], load))
            known.literals[known.count++] = term->literals[i];
    return known;
}

struct ptx_operand value_need_emit(struct value_needs *needs, const struct need *need,
                                   const struct ptx_stmt *load)
{
    struct ptx_builder *builder = &needs->use->pass->builder;
    struct ptx_operand any = {0};
    for (uint32_t t = 0; t < need->count; t++)
        if (!(needs->is_sure ? need->terms[t] : known_part(needs, &need->terms[t], load)).count)
            return any;
    for (uint32_t t = 0; t < need->count; t++) {
        struct term term = known_part(needs, &need->terms[t], load);
        if (needs->is_sure && term.count < need->terms[t].count)
            continue;
        struct ptx_operand all = {0};
        for (uint32_t i = 0; i < term.count; i++) {
            struct ptx_operand own = emit_literal(needs, term.literals[i]);
            all = i ? PTX_VALUE(builder, PTX_PRED, "and.pred", all, own) : own;
        }
        any = any.symbol ? PTX_VALUE(builder, PTX_PRED, "or.pred", any, all) : all;
    }
    return any.symbol ? any : PTX_VALUE(builder, PTX_PRED, "mov.pred", ptx_int(0));
}
