#include "core/instrument/float_segments.h"

#include "core/instrument/float_library.h"
#include "core/instrument/fusion.h"
#include "core/ptx/flow.h"

/* Each input of a segment keeps its register until the test. */
enum { MAX_INPUTS = 16, MAX_STEPS = 256, MAX_DEPTH = 4 };

/* What the current segment has done to a register. */
struct holder {
    uint32_t segment;
    const struct ptx_stmt *write; /* the latest, or NULL */
    bool is_computed, is_suspect, is_read;
    bool goes_on_untested;
};

struct cutting {
    struct segments segments;
    struct watch *watch;
    const struct float_flow *flow;
    struct pass *pass;
    const struct ptx_flow *blocks;
    struct holder *holders;
    bool *is_read_back; /* by shared variable: a value that is loaded from it may get out */
    struct segment open;
    uint32_t number, inputs;
};

static struct holder *holder_of(struct cutting *cutting, const struct ptx_symbol *reg)
{
    struct holder *holder = &cutting->holders[reg->index];
    if (holder->segment != cutting->number)
        *holder = (struct holder){.segment = cutting->number};
    return holder;
}

static bool is_made(const struct cutting *cutting, const struct ptx_operand *value)
{
    return float_is(cutting->flow, value, FLOAT_TRACKED | FLOAT_MADE);
}

static bool is_suspect(struct cutting *cutting, const struct ptx_operand *value)
{
    if (float_is(cutting->flow, value, FLOAT_MADE))
        return holder_of(cutting, value->symbol)->is_suspect;
    return float_is(cutting->flow, value, FLOAT_FOREIGN);
}

/* The first of its results whose origin is needed, or NULL. */
static const struct ptx_operand *made_result(const struct cutting *cutting, const struct ptx_stmt *instr)
{
    const struct ptx_operand *results = ptx_result_of(instr);
    for (uint32_t i = 0; results && i < ptx_element_count(results); i++)
        if (is_made(cutting, ptx_element_at(results, i)))
            return ptx_element_at(results, i);
    return NULL;
}

#define EACH_ELEMENT(element, operand)                                          \
    for (const struct ptx_operand *element = ptx_element_at(operand, 0),        \
                                  *past = element + ptx_element_count(operand); \
         element < past; element++)
#define EACH_SOURCE(source, instr, flow)                                     \
    for (uint32_t at = (flow).first; at < (flow).first + (flow).count; at++) \
        EACH_ELEMENT (source, &(instr)->operands[at])

/* ---- Groups ---- */

struct group *segments_group(struct segments *segments, uint32_t member)
{
    struct group *groups = segments->groups;
    while (groups[member].parent != member)
        member = groups[member].parent = groups[groups[member].parent].parent;
    return &groups[member];
}

/* A loop has the most chances to overflow. */
static void suggest_birth(struct group *group, const struct ptx_stmt *instr)
{
    const struct ptx_stmt *known = group->birth;
    if (instr && (!known || (instr->is_in_loop == known->is_in_loop ? instr->position < known->position
                                                                    : instr->is_in_loop)))
        group->birth = instr;
}

static void join(struct cutting *cutting, uint32_t a, uint32_t b)
{
    struct group *root = segments_group(&cutting->segments, a),
                 *other = segments_group(&cutting->segments, b);
    other->parent = root->parent;
    root->is_unsure |= other->is_unsure;
    root->is_shared |= other->is_shared;
    suggest_birth(root, other->birth);
}

static uint32_t group_of_variable(const struct cutting *cutting, const struct float_variable *variable)
{
    return cutting->flow->count + variable->index;
}

static void leave_untested(struct cutting *cutting, const struct ptx_stmt *instr, uint32_t result)
{
    struct flow flow = float_flow_of(cutting->flow, instr);
    EACH_SOURCE (source, instr, flow) {
        if (!is_made(cutting, source))
            continue;
        join(cutting, result, source->symbol->index);
        holder_of(cutting, source->symbol)->goes_on_untested = true;
    }
    if (flow.kind == FLOW_ASYNC && cutting->flow->factors)
        join(cutting, result, group_of_variable(cutting, cutting->flow->factors));
    struct group *group = segments_group(&cutting->segments, result);
    group->is_unsure |= flow.kind == FLOW_ASYNC;
    group->is_shared |= flow.kind == FLOW_SHUFFLE || flow.kind == FLOW_MATRIX || flow.kind == FLOW_ASYNC;
    /* Widening a value, or adding a constant to it, gives no Inf. */
    bool is_harmless = (ptx_opcode(instr) == PTX_OP_CVT && !float_narrows(instr)) ||
                       (ptx_opcode(instr) == PTX_OP_ADD && !float_starts_overflow(cutting->flow, instr) &&
                        !float_is(cutting->flow, instr->operands, FLOAT_MASKED));
    if (float_computes(flow) && !is_harmless)
        suggest_birth(group, instr);
}

/* ---- Tests ---- */

static void add_test(struct cutting *cutting, struct escape escape, uint32_t group)
{
    struct arena *arena = cutting->pass->arena;
    VEC_PUSH(arena, cutting->open.steps,
             (struct step){
                 .kind = STEP_TEST, .escape = arena_copy(arena, &escape, sizeof escape), .group = group});
    cutting->open.tests++;
}

static void test_escapes(struct cutting *cutting, struct ptx_stmt *instr)
{
    escapes_find(cutting->watch, instr, instr->next);
    VEC_EACH (escape, cutting->watch->waiting)
        add_test(cutting, *escape, 0);
    cutting->watch->waiting.count = 0;
}

/* Where a value is looked at. Without `use`, the test follows at once. */
struct moment {
    struct ptx_stmt *before;
    const struct ptx_stmt *use;
};

/* Has the group keep the value's origin. Half of a double cannot be tested, but the whole can. */
static void keep(struct cutting *cutting, const struct ptx_operand *value, uint32_t group,
                 struct moment moment, int depth)
{
    if (float_is(cutting->flow, value, FLOAT_TYPED)) {
        struct ptx_symbol *shown = fusion_look_at(cutting->pass, value->symbol);
        ptx_build_before(&cutting->pass->builder, moment.before);
        struct float_value evidence =
            float_value_in(cutting->pass, shown, float_format_of(cutting->flow, value));
        if (moment.use)
            evidence = escape_keep(cutting->watch, moment.use, value->symbol, evidence);
        add_test(cutting, (struct escape){*value, evidence, .site = ESCAPE_IS_KEPT}, group);
        return;
    }
    const struct holder *holder = is_made(cutting, value) ? holder_of(cutting, value->symbol) : NULL;
    if (holder && holder->is_computed && depth < MAX_DEPTH) {
        struct flow flow = float_flow_of(cutting->flow, holder->write);
        EACH_SOURCE (source, holder->write, flow)
            keep(cutting, source, group, moment, depth + 1);
    } else if (holder && group != GROUP_PRIVATE) {
        join(cutting, group, value->symbol->index);
    }
}

static void keep_stored(struct cutting *cutting, const struct ptx_stmt *store, struct ptx_stmt *before)
{
    const struct ptx_operand *values = float_kept(cutting->flow, store);
    const struct float_variable *variable = float_variable_of(cutting->flow, store);
    if (!values || !store->line || float_is_printed(cutting->flow, store) ||
        (variable && !cutting->is_read_back[variable->index]))
        return;
    /* What the thread loads from its own memory is suspect anyway, so only births need be kept there. */
    EACH_ELEMENT (value, values)
        if (is_made(cutting, value) || (variable && float_is(cutting->flow, value, FLOAT_FOREIGN)))
            keep(cutting, value, variable ? group_of_variable(cutting, variable) : GROUP_PRIVATE,
                 (struct moment){before, store}, 0);
}

/* ---- Ends ---- */

static bool only_compares(const struct ptx_stmt *read)
{
    return ptx_opcode(read) == PTX_OP_SETP || ptx_opcode(read) == PTX_OP_TESTP;
}

static bool outlives(const struct cutting *cutting, const struct ptx_symbol *reg,
                     const struct ptx_stmt *write, const struct ptx_stmt *end)
{
    const ptx_stmts *reads = &ptx_uses_of(&cutting->pass->uses, reg)->reads;
    for (uint32_t i = reads->count; i-- > 0 && reads->items[i]->position >= end->position;)
        if (!only_compares(reads->items[i]))
            return true;
    for (uint32_t i = 0; i < reads->count && reads->items[i]->position <= write->position; i++)
        if (!only_compares(reads->items[i]))
            return true;
    return escapes_await(cutting->watch, reg);
}

/* The steps are seen last first. */
static void settle_results(struct cutting *cutting, struct step step, struct ptx_stmt *end)
{
    const struct ptx_operand *first = made_result(cutting, step.instr);
    if (!first)
        return;
    bool is_untested = step.kind == STEP_RELAY;
    EACH_ELEMENT (result, ptx_result_of(step.instr)) {
        if (!is_made(cutting, result))
            continue;
        struct holder *holder = holder_of(cutting, result->symbol);
        bool goes_on = holder->write && holder->write == step.instr &&
                       outlives(cutting, result->symbol, holder->write, end);
        if (goes_on && holder->is_suspect)
            keep(cutting, result, result->symbol->index, (struct moment){end, NULL}, 0);
        is_untested |= step.kind == STEP_COMPUTE && !step.is_suspect && (goes_on || holder->goes_on_untested);
        holder->goes_on_untested = step.instr->guard != NULL;
        if (is_untested)
            join(cutting, first->symbol->index, result->symbol->index);
    }
    if (is_untested)
        leave_untested(cutting, step.instr, first->symbol->index);
}

static void close_segment(struct cutting *cutting, struct ptx_stmt *end)
{
    for (uint32_t i = cutting->open.steps.count; i-- > 0;)
        if (cutting->open.steps.items[i].kind != STEP_TEST)
            settle_results(cutting, cutting->open.steps.items[i], end);
    cutting->open.end = end;
    if (cutting->open.tests) {
        VEC_PUSH(cutting->pass->arena, cutting->segments.tested, cutting->open);
        cutting->open = (struct segment){0};
    }
    cutting->open.steps.count = cutting->inputs = cutting->watch->divisors.count = 0;
    cutting->number++;
}

/* No branch may come among a call's arguments, so they are all tested before the first. */
static void close_before_call(struct cutting *cutting, struct ptx_stmt *first)
{
    for (const struct ptx_stmt *stmt = first; stmt && ptx_opcode(stmt) != PTX_OP_CALL; stmt = stmt->next)
        if (ptx_opcode(stmt) == PTX_OP_ST)
            keep_stored(cutting, stmt, first);
    close_segment(cutting, first);
}

/* ---- Steps ---- */

/* A double is shuffled as two halves, and put together again. */
static bool rejoins_halves(struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    bool has_half = false;
    EACH_SOURCE (source, instr, flow) {
        if (is_made(cutting, source) && holder_of(cutting, source->symbol)->is_computed)
            return false;
        has_half |= is_made(cutting, source) && !float_is(cutting->flow, source, FLOAT_TYPED);
    }
    return has_half;
}

static enum step_role kind_of_step(struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    bool is_plain = instr->mnemonic->traits & PTX_PURE && ptx_result_of(instr) && !ptx_has(instr, "cc") &&
                    (!instr->guard || float_atomic_of(instr));
    bool has_floats = false;
    for (uint32_t i = 0; is_plain && i < instr->count; i++)
        EACH_ELEMENT (operand, &instr->operands[i]) {
            const struct ptx_symbol *symbol = operand->symbol;
            is_plain &= !symbol || (symbol->kind == PTX_SYM_REGISTER && symbol->vector == 1 &&
                                    symbol->index < cutting->flow->count && !operand->selector);
            has_floats |= is_plain && symbol &&
                          (float_is(cutting->flow, operand, FLOAT_TRACKED) ||
                           (i && holder_of(cutting, symbol)->is_computed));
        }
    if (is_plain && has_floats && !rejoins_halves(cutting, instr, flow))
        return STEP_COMPUTE;
    return (flow.count || float_computes(flow)) && made_result(cutting, instr) ? STEP_RELAY : STEP_OTHER;
}

static bool often_gives_birth(const struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (flow.kind != FLOW_ARITHMETIC)
        return float_makes_literal(cutting->flow, instr, flow);
    if (opcode == PTX_OP_CVT)
        return float_narrows(instr);
    return library_cause_of(cutting->pass, instr) ||
           (opcode != PTX_OP_ADD && opcode != PTX_OP_SUB && opcode != PTX_OP_MUL && opcode != PTX_OP_FMA &&
            opcode != PTX_OP_MAD);
}

/* An Inf that is made on purpose must not be taken for the birth that the register held before. */
static bool replaces_with_mask(const struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    const struct ptx_operand *result = made_result(cutting, instr);
    bool may_be_mask = flow.kind == FLOW_PACKING;
    if (!result || float_computes(flow))
        return false;
    EACH_SOURCE (source, instr, flow)
        may_be_mask |= float_class_of_literal(cutting->flow, instr, source, result) ||
                       (float_is(cutting->flow, source, FLOAT_MASKED) && !is_made(cutting, source));
    const struct ptx_stmt *first = ptx_uses_of(&cutting->pass->uses, result->symbol)->writes.items[0];
    return may_be_mask && first != instr &&
           ptx_dominates(ptx_block_of(cutting->blocks, first), ptx_block_of(cutting->blocks, instr),
                         PTX_FORWARD);
}

static bool compute(struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    bool has_suspect = false;
    struct flow all = {.first = 1, .count = instr->count - 1};
    EACH_SOURCE (source, instr, all) {
        if (!source->symbol)
            continue;
        struct holder *holder = holder_of(cutting, source->symbol);
        cutting->inputs +=
            !holder->is_computed && !holder->is_read && pass_constant_in(cutting->pass, *source).symbol;
        holder->is_read = true;
        has_suspect |= is_suspect(cutting, source);
    }
    return (has_suspect && !float_converts_integer(instr)) || often_gives_birth(cutting, instr, flow) ||
           replaces_with_mask(cutting, instr, flow);
}

/* Testing the factors in a loop of matrix products would cost more than the products. */
static void prepare_relay(struct cutting *cutting, struct ptx_stmt *instr, struct flow flow)
{
    uint32_t group = made_result(cutting, instr)->symbol->index;
    bool has_suspect = false;
    EACH_SOURCE (source, instr, flow) {
        bool is_foreign = is_suspect(cutting, source) && !is_made(cutting, source);
        if (is_foreign && instr->is_in_loop && (flow.kind == FLOW_MATRIX || flow.kind == FLOW_ASYNC)) {
            segments_group(&cutting->segments, group)->is_unsure = true;
            continue;
        }
        if (is_foreign)
            keep(cutting, source, group, (struct moment){instr, NULL}, 0);
        has_suspect |= is_suspect(cutting, source);
    }
    if (has_suspect)
        close_segment(cutting, instr);
}

/* Gives whether what it loads is suspect. */
static bool load(struct cutting *cutting, const struct ptx_stmt *instr, struct flow flow)
{
    if (flow.kind != FLOW_SHARED)
        return !float_converts_integer(instr);
    const struct float_variable *variable = float_variable_of(cutting->flow, instr);
    bool is_factor = instr->is_in_loop && ptx_opcode(instr) != PTX_OP_LD;
    EACH_ELEMENT (result, instr->operands) {
        if (!is_made(cutting, result))
            continue;
        join(cutting, result->symbol->index, group_of_variable(cutting, variable));
        segments_group(&cutting->segments, result->symbol->index)->is_unsure |=
            variable->has_unseen_writes && is_factor;
    }
    return variable->has_unseen_writes && !is_factor;
}

/* A guarded instruction may leave the old value where it is. */
static void keep_old_values(struct cutting *cutting, struct ptx_stmt *instr)
{
    EACH_ELEMENT (result, ptx_result_of(instr))
        if (is_made(cutting, result) && is_suspect(cutting, result)) {
            struct ptx_stmt always = *instr;
            always.guard = NULL;
            keep(cutting, result, result->symbol->index, (struct moment){instr, &always}, 0);
        }
}

/* A value that is used many times is cheaper to test than all that comes of it. */
static void note_results(struct cutting *cutting, struct step step, struct ptx_stmt *next)
{
    EACH_ELEMENT (result, ptx_result_of(step.instr)) {
        if (!ptx_register_of(result) || result->symbol->index >= cutting->flow->count)
            continue;
        struct holder *holder = holder_of(cutting, result->symbol);
        *holder = (struct holder){cutting->number, step.instr, step.kind == STEP_COMPUTE,
                                  .is_suspect = step.is_suspect};
        if (!step.is_suspect || !is_made(cutting, result) || !float_is_reused(cutting->flow, result))
            continue;
        keep(cutting, result, result->symbol->index, (struct moment){next, NULL}, 0);
        holder->is_suspect = false;
    }
}

static void add_step(struct cutting *cutting, struct ptx_stmt *instr, bool is_in_call)
{
    struct ptx_stmt *next = instr->next;
    struct flow flow = float_flow_of(cutting->flow, instr);
    bool is_full = cutting->inputs >= MAX_INPUTS || cutting->open.steps.count >= MAX_STEPS;
    if (!is_in_call && is_full && flow.kind == FLOW_ARITHMETIC && !float_atomic_of(instr))
        close_segment(cutting, instr);
    struct step step = {kind_of_step(cutting, instr, flow), instr, .is_suspect = false};
    if (!is_in_call && step.kind == STEP_RELAY)
        prepare_relay(cutting, instr, flow);
    if (!is_in_call && instr->line && !float_atomic_of(instr)) {
        test_escapes(cutting, instr);
        keep_stored(cutting, instr, instr);
    }
    if (!ptx_result_of(instr))
        return;
    if (instr->guard)
        keep_old_values(cutting, instr);
    if (step.kind == STEP_COMPUTE)
        step.is_suspect = compute(cutting, instr, flow);
    else if (step.kind == STEP_OTHER && made_result(cutting, instr))
        step.is_suspect = load(cutting, instr, flow);
    VEC_PUSH(cutting->pass->arena, cutting->open.steps, step);
    note_results(cutting, step, next);
    if (float_atomic_of(instr))
        test_escapes(cutting, instr);
}

static void start_cutting(struct cutting *cutting)
{
    const struct float_flow *flow = cutting->flow;
    struct arena *arena = cutting->pass->arena;
    cutting->blocks = ptx_find_flow(arena, cutting->pass->builder.function);
    cutting->holders = ARENA_ARRAY(arena, struct holder, flow->count);
    cutting->is_read_back = ARENA_ARRAY(arena, bool, flow->variable_count);
    cutting->segments.groups = ARENA_ARRAY(arena, struct group, flow->count + flow->variable_count);
    for (uint32_t i = 0; i < flow->count + flow->variable_count; i++)
        cutting->segments.groups[i] = (struct group){.parent = i, .is_shared = i >= flow->count};
    PTX_EACH_INSTR (instr, cutting->pass->builder.function->body)
        if (float_flow_of(flow, instr).kind == FLOW_SHARED && made_result(cutting, instr))
            cutting->is_read_back[float_variable_of(flow, instr)->index] = true;
    if (flow->factors)
        cutting->is_read_back[flow->factors->index] = true;
}

struct segments segments_find(struct watch *watch)
{
    struct cutting cutting = {{.watch = watch}, watch, &watch->flow, watch->pass, .number = 1};
    start_cutting(&cutting);
    bool is_in_call = false;
    for (struct ptx_stmt *stmt = watch->pass->entry, *next; stmt; stmt = next) {
        bool was_in_call = is_in_call;
        next = stmt->next;
        is_in_call = pass_is_in_call(watch->pass, stmt, is_in_call);
        bool is_due = escapes_are_due(stmt) || ptx_opcode(stmt) == PTX_OP_WGMMA ||
                      (cutting.open.tests >= 2 * MAX_WAITING && ptx_opcode(stmt) == PTX_OP_ST);
        if (is_in_call && !was_in_call)
            close_before_call(&cutting, stmt);
        else if (is_due && !was_in_call)
            close_segment(&cutting, stmt);
        if (stmt->kind == PTX_STMT_INSTR)
            add_step(&cutting, stmt, is_in_call || was_in_call);
    }
    return cutting.segments;
}
