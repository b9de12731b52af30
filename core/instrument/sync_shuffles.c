/* Follows the undefined value that a shuffle reads from an inactive lane.
 *
 * Correct code reads such values and drops them: the upper lanes of a partial warp's reduction do. So each
 * register that a shuffle's result may reach gets a taint beside it. It is an error when a tainted value gets
 * to memory, and a note when it goes where it cannot be followed. */
#include "core/instrument/sync.h"
#include "core/session/names.h"

struct follower {
    struct pass *pass;
    struct ptx_builder *builder;
    struct ptx_symbol **taints; /* by the index of a register that the function had before */
    ptx_symbols work;
    struct ptx_operand gathered;
    const struct ptx_stmt *call; /* the latest */
};

static struct ptx_operand taint_of(const struct follower *follower, const struct ptx_symbol *symbol)
{
    bool is_known = symbol && symbol->kind == PTX_SYM_REGISTER && symbol->index < follower->pass->uses.count;
    return is_known && follower->taints[symbol->index] ? ptx_sym(follower->taints[symbol->index])
                                                       : ptx_int(0);
}

static bool is_shuffle(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_SHFL && instr->count == 5 &&
           sync_point_of(instr).kind != SYNC_POINT_NONE;
}

/* Lane 0's value is asked for because it is needed, so it is judged at once. That spares kernels that get
 * their warp's number this way a taint on every address. */
static bool is_broadcast(const struct pass *pass, const struct ptx_stmt *instr)
{
    return is_shuffle(instr) && ptx_has(instr, "idx") && !instr->guard &&
           sync_is_literal(pass_constant_in(pass, instr->operands[2]), 0) &&
           sync_is_literal(pass_constant_in(pass, instr->operands[4]), UINT32_MAX) &&
           sync_is_literal(pass_constant_in(pass, instr->operands[3]), 31);
}

static bool is_pure(const struct ptx_stmt *instr)
{
    return instr->kind == PTX_STMT_INSTR && instr->mnemonic->traits & PTX_PURE;
}

/* The scalar parameter that a load or store moves whole, or NULL. */
static const struct ptx_symbol *scalar_parameter(const struct ptx_stmt *instr, enum ptx_opcode opcode)
{
    if (!instr->line || ptx_opcode(instr) != opcode || instr->mnemonic->spaces[0] != PTX_PARAM)
        return NULL;
    const struct ptx_operand *address = ptx_address_of(instr);
    const struct ptx_symbol *symbol = address ? address->symbol : NULL;
    return symbol && symbol->kind == PTX_SYM_VARIABLE && !symbol->variable->is_array ? symbol : NULL;
}

/* Debug builds shuffle in functions, so a scalar result takes its taint along, in the frame. */
static bool gives_result(const struct follower *follower, const struct ptx_stmt *instr)
{
    const ptx_symbols *results = &follower->builder->function->results;
    return follower->pass->kernel->sync->has_inner_shuffles && results->count == 1 &&
           scalar_parameter(instr, PTX_OP_ST) == results->items[0];
}

/* Must see each instruction, in order. */
static bool takes_result(struct follower *follower, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_CALL && instr->line)
        follower->call = instr;
    const struct ptx_function *callee = follower->call ? survey_callee(follower->call) : NULL;
    const struct ptx_operand *results = callee ? ptx_result_of(follower->call) : NULL;
    return follower->pass->kernel->sync->has_inner_shuffles && results && results->count == 1 &&
           callee->is_defined && callee->results.count == 1 &&
           callee->results.items[0]->kind == PTX_SYM_VARIABLE &&
           !callee->results.items[0]->variable->is_array &&
           scalar_parameter(instr, PTX_OP_LD) == results->items[0].symbol;
}

/* ---- Which registers need a taint ---- */

static void give_taint(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct follower *follower = context;
    if (!(use & PTX_WRITTEN) || !*symbol || (*symbol)->kind != PTX_SYM_REGISTER ||
        follower->taints[(*symbol)->index])
        return;
    follower->taints[(*symbol)->index] = ptx_new_register(follower->builder, PTX_B32);
    VEC_PUSH(follower->pass->arena, follower->work, *symbol);
}

static void find_reach(struct follower *follower)
{
    PTX_EACH_INSTR (instr, follower->builder->function->body) {
        struct ptx_symbol *result = instr->count ? ptx_element_at(instr->operands, 0)->symbol : NULL;
        if (takes_result(follower, instr) || (is_shuffle(instr) && !is_broadcast(follower->pass, instr)))
            give_taint(&result, PTX_WRITTEN, follower);
    }
    follower->call = NULL;
    while (follower->work.count) {
        const struct ptx_symbol *symbol = follower->work.items[--follower->work.count];
        VEC_EACH (reader, ptx_uses_of(&follower->pass->uses, symbol)->reads)
            if (is_pure(*reader))
                ptx_visit_symbols(*reader, give_taint, follower);
    }
}

/* ---- The taint of an instruction's results ---- */

static struct ptx_operand either(struct ptx_builder *builder, struct ptx_operand a, struct ptx_operand b)
{
    return !a.symbol                           ? b
           : !b.symbol || a.symbol == b.symbol ? a
                                               : PTX_VALUE(builder, PTX_B32, "max.u32", a, b);
}

static void gather(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct follower *follower = context;
    if (use & PTX_READ)
        follower->gathered = either(follower->builder, follower->gathered, taint_of(follower, *symbol));
}

static struct ptx_operand taint_of_inputs(struct follower *follower, const struct ptx_stmt *instr)
{
    struct ptx_stmt unguarded = *instr;
    unguarded.guard = NULL;
    follower->gathered = ptx_int(0);
    ptx_visit_symbols(&unguarded, gather, follower);
    return follower->gathered;
}

static struct ptx_operand choose(struct ptx_builder *builder, struct ptx_operand predicate,
                                 struct ptx_operand if_true, struct ptx_operand if_false)
{
    return PTX_VALUE(builder, PTX_B32, "selp.b32", predicate.negated ? if_false : if_true,
                     predicate.negated ? if_true : if_false, ptx_sym(predicate.symbol));
}

/* A defined operand may decide the result alone: false or zero in an `and` or a product, true in an `or`. */
static struct ptx_operand unless_decided(struct follower *follower, struct ptx_operand taint,
                                         struct ptx_operand by, bool is_or)
{
    struct ptx_builder *builder = follower->builder;
    if (!ptx_register_of(&by) || by.selector || !taint.symbol)
        return taint;
    unsigned bits = ptx_type_info(by.symbol->type)->bits;
    struct ptx_operand decides = by;
    if (by.symbol->type == PTX_PRED)
        decides.negated = by.negated == is_or;
    else if (bits >= 16 && bits <= 64)
        decides = PTX_VALUE(builder, PTX_PRED, arena_format(builder->arena, "setp.eq.b%u", bits), by,
                            ptx_int(is_or ? -1 : 0));
    else
        return taint;
    return choose(builder, decides,
                  PTX_VALUE(builder, PTX_B32, "min.u32", taint, taint_of(follower, by.symbol)), taint);
}

static struct ptx_operand taint_of_pure(struct follower *follower, const struct ptx_stmt *instr)
{
    struct ptx_builder *builder = follower->builder;
    const struct ptx_operand *x = instr->operands;
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (opcode == PTX_OP_SELP && instr->count == 4 && ptx_register_of(&x[3]))
        return either(
            builder, taint_of(follower, x[3].symbol),
            choose(builder, x[3], taint_of(follower, x[1].symbol), taint_of(follower, x[2].symbol)));
    bool is_integer = ptx_type_info(instr->mnemonic->types[0])->class != PTX_CLASS_FLOAT;
    bool has_addend = opcode == PTX_OP_MAD && is_integer && instr->count == 4;
    struct ptx_operand taint = taint_of_inputs(follower, instr);
    if (opcode == PTX_OP_SETP && instr->count == 4 && !ptx_has(instr, "xor"))
        return unless_decided(follower, taint, x[3], ptx_has(instr, "or"));
    if (opcode == PTX_OP_AND || opcode == PTX_OP_OR || (opcode == PTX_OP_MUL && is_integer) || has_addend)
        for (uint32_t i = 1; i < 3 && i < instr->count; i++)
            taint = unless_decided(follower, taint, x[i], opcode == PTX_OP_OR);
    return has_addend ? either(builder, taint, taint_of(follower, x[3].symbol)) : taint;
}

/* Shuffling the lanes' numbers would not do, as that too is undefined when it matters. */
static struct ptx_operand emit_source_lane(struct pass *pass, const struct ptx_stmt *shuffle)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand own = pass_read_special(pass, "%laneid"), c = shuffle->operands[3];
    struct ptx_operand b = PTX_VALUE(builder, PTX_B32, "and.b32", shuffle->operands[2], ptx_int(31));
    struct ptx_operand segment = PTX_VALUE(builder, PTX_B32, "bfe.u32", c, ptx_int(8), ptx_int(5));
    struct ptx_operand within = PTX_VALUE(builder, PTX_B32, "xor.b32", segment, ptx_int(31));
    struct ptx_operand start = PTX_VALUE(builder, PTX_B32, "and.b32", own, segment);
    struct ptx_operand limit =
        PTX_VALUE(builder, PTX_B32, "or.b32", start, PTX_VALUE(builder, PTX_B32, "and.b32", c, within));
    bool is_up = ptx_has(shuffle, "up");
    const char *step = is_up ? "sub.s32" : ptx_has(shuffle, "down") ? "add.s32" : "xor.b32";
    struct ptx_operand source =
        ptx_has(shuffle, "idx")
            ? PTX_VALUE(builder, PTX_B32, "or.b32", start, PTX_VALUE(builder, PTX_B32, "and.b32", b, within))
            : PTX_VALUE(builder, PTX_B32, step, own, b);
    return choose(builder, PTX_VALUE(builder, PTX_PRED, is_up ? "setp.ge.s32" : "setp.le.s32", source, limit),
                  source, own);
}

static struct ptx_operand emit_has_lane(struct ptx_builder *builder, struct ptx_operand lanes,
                                        struct ptx_operand lane)
{
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.b32",
                     PTX_VALUE(builder, PTX_B32, "bfe.u32", lanes, lane, ptx_int(1)), ptx_int(0));
}

/* Gives the latest instruction, whose result is passed through, the guard of `instr`. */
static struct ptx_operand guard_like(struct ptx_builder *builder, const struct ptx_stmt *instr,
                                     struct ptx_operand result)
{
    ptx_guard(builder->before->previous, instr->guard, instr->guard_negated);
    return result;
}

/* Every shuffle gets the same two collectives, so lanes that meet at different shuffles meet at these too. */
static struct ptx_operand taint_of_shuffle(struct follower *follower, const struct ptx_stmt *shuffle)
{
    struct pass *pass = follower->pass;
    struct ptx_builder *builder = follower->builder;
    struct ptx_operand mask = shuffle->operands[4], source = emit_source_lane(pass, shuffle);
    struct ptx_operand yes = PTX_VALUE(builder, PTX_PRED, "setp.eq.b32", source, source);
    struct ptx_operand present =
        guard_like(builder, shuffle, PTX_VALUE(builder, PTX_B32, "vote.sync.ballot.b32", yes, mask));
    struct ptx_operand offered =
        PTX_VALUE(builder, PTX_B32, "mov.b32", taint_of(follower, shuffle->operands[1].symbol));
    struct ptx_operand carried =
        guard_like(builder, shuffle,
                   PTX_VALUE(builder, PTX_B32, "shfl.sync.idx.b32", offered, source, ptx_int(31), mask));
    int64_t site = sync_add_site(pass, shuffle).offset + 1;
    struct ptx_operand born =
        PTX_VALUE(builder, PTX_B32, "mad.lo.u32", source, ptx_int(1 << TAINT_LANE_SHIFT),
                  choose(builder, emit_has_lane(builder, mask, source), ptx_int(site),
                         ptx_int(site | TAINT_OUTSIDE_MASK)));
    present = PTX_VALUE(builder, PTX_B32, "and.b32", present, mask);
    struct ptx_operand taint = choose(builder, emit_has_lane(builder, present, source), carried, born);
    /* A caller outside its own mask has been reported as that. */
    return choose(builder, emit_has_lane(builder, mask, pass_read_special(pass, "%laneid")), taint,
                  ptx_int(0));
}

static bool is_toolkits(struct pass *pass, const struct ptx_function *function)
{
    PTX_EACH_INSTR (instr, function->body)
        if (instr->loc)
            return is_toolkit_file(ptx_file_path(pass->kernel->rewrite->request->module, instr->loc->file));
    return false;
}

/* A shuffle inside one of the toolkit's functions is put down to the call. */
static struct ptx_operand taint_of_result(struct follower *follower)
{
    struct ptx_builder *builder = follower->builder;
    struct ptx_operand taint =
        PTX_VALUE(builder, PTX_B32, "ld.local.b32", PASS_FRAME(follower->pass, taints));
    if (!is_toolkits(follower->pass, survey_callee(follower->call)))
        return taint;
    struct ptx_operand here = PTX_VALUE(builder, PTX_B32, "bfi.b32",
                                        ptx_int(sync_add_site(follower->pass, follower->call).offset + 1),
                                        taint, ptx_int(0), ptx_int(SITE_BITS));
    return choose(builder, PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", taint, ptx_int(0)), here, taint);
}

/* ---- Where a value is used ---- */

static struct ptx_operand emit_is_sure(struct ptx_builder *builder, const struct ptx_stmt *instr)
{
    const struct ptx_operand *address = ptx_address_of(instr);
    enum ptx_space space = instr->mnemonic->spaces[0];
    if (!address || space != PTX_GENERIC || !ptx_register_of(address) ||
        ptx_type_info(address->symbol->type)->bits != 64)
        return ptx_int(address && space != PTX_LOCAL && space != PTX_PARAM);
    return choose(builder, PTX_VALUE(builder, PTX_PRED, "isspacep.local", ptx_sym(address->symbol)),
                  ptx_int(0), ptx_int(1));
}

static void report_if_tainted(struct pass *pass, const struct ptx_stmt *instr, struct ptx_operand taint,
                              struct ptx_operand is_sure)
{
    struct ptx_builder *builder = &pass->builder;
    struct detour detour =
        pass_begin_detour(pass, PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", taint, ptx_int(0)));
    ptx_emit_call(builder, pass_helper(pass, HELPER_SYNC_TAINT),
                  PTX_OPERANDS(pass_prepare_frame(pass), sync_add_site(pass, instr), taint, is_sure));
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
}

/* `instr` does something with a value that is not followed further. A call cannot be broken into, so the
 * check of an argument goes before `place`, the first of them. */
static void check_use(struct follower *follower, struct ptx_stmt *instr, struct ptx_stmt *place)
{
    struct ptx_builder *builder = follower->builder;
    ptx_build_before(builder, place);
    struct ptx_operand taint = taint_of_inputs(follower, instr), guards = taint_of(follower, instr->guard);
    struct ptx_operand guard = {.symbol = instr->guard, .negated = instr->guard_negated};
    if (taint.symbol && instr->guard)
        taint = choose(builder, guard, taint, ptx_int(0));
    struct ptx_operand any = either(builder, taint, guards);
    if (!any.symbol)
        return;
    report_if_tainted(follower->pass, instr, any,
                      taint.symbol && place == instr
                          ? PTX_VALUE(builder, PTX_B32, "min.u32", taint, emit_is_sure(builder, instr))
                          : ptx_int(0));
}

static void note_written(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct follower *follower = context;
    if (use & PTX_WRITTEN && taint_of(follower, *symbol).symbol)
        VEC_PUSH(follower->pass->arena, follower->work, taint_of(follower, *symbol).symbol);
}

/* Sets the taints that are in `work`. An undefined guard leaves a result undefined either way. */
static void set_taints(struct follower *follower, const struct ptx_stmt *instr, struct ptx_operand taint)
{
    struct ptx_builder *builder = follower->builder;
    struct ptx_operand guards = taint_of(follower, instr->guard);
    VEC_EACH (each, follower->work) {
        ptx_guard(PTX_EMIT(builder, "mov.b32", ptx_sym(*each), taint), instr->guard, instr->guard_negated);
        if (guards.symbol)
            PTX_EMIT(builder, "max.u32", ptx_sym(*each), ptx_sym(*each), guards);
    }
}

/* Its second result, the predicate, is always defined. */
static void follow_shuffle(struct follower *follower, const struct ptx_stmt *shuffle)
{
    struct ptx_operand taint = taint_of_shuffle(follower, shuffle);
    struct ptx_operand own = taint_of(follower, ptx_element_at(shuffle->operands, 0)->symbol);
    set_taints(follower, shuffle, ptx_int(0));
    if (is_broadcast(follower->pass, shuffle))
        report_if_tainted(follower->pass, shuffle, taint, ptx_int(1));
    else if (own.symbol)
        ptx_guard(PTX_EMIT(follower->builder, "mov.b32", own, taint), shuffle->guard, shuffle->guard_negated);
}

static void follow(struct follower *follower, struct ptx_stmt *instr, struct ptx_stmt *place)
{
    struct ptx_builder *builder = follower->builder;
    bool is_result = takes_result(follower, instr), is_given = gives_result(follower, instr);
    if (!is_pure(instr) && !is_shuffle(instr) && !is_given && instr->line &&
        ptx_opcode(instr) != PTX_OP_WGMMA)
        check_use(follower, instr, place);
    ptx_build_before(builder, instr);
    if (is_given)
        ptx_guard(PTX_EMIT(builder, "st.local.b32", PASS_FRAME(follower->pass, taints),
                           taint_of_inputs(follower, instr)),
                  instr->guard, instr->guard_negated);
    follower->work.count = 0;
    ptx_visit_symbols(instr, note_written, follower);
    if (is_shuffle(instr)) {
        follow_shuffle(follower, instr);
    } else if (follower->work.count) {
        set_taints(follower, instr,
                   is_result        ? taint_of_result(follower)
                   : is_pure(instr) ? taint_of_pure(follower, instr)
                                    : ptx_int(0));
    }
}

void sync_follow_shuffles(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct follower follower = {.pass = pass,
                                .builder = builder,
                                .taints = ARENA_ARRAY(pass->arena, struct ptx_symbol *, pass->uses.count)};
    find_reach(&follower);
    struct ptx_stmt *place = NULL;
    bool is_in_call = false;
    PTX_EACH_INSTR (instr, builder->function->body) {
        place = is_in_call ? place : instr;
        is_in_call = pass_is_in_call(pass, instr, is_in_call);
        follow(&follower, instr, place);
    }
    ptx_build_before(builder, pass->entry);
    for (uint32_t i = 0; i < pass->uses.count; i++)
        if (follower.taints[i])
            PTX_EMIT(builder, "mov.b32", ptx_sym(follower.taints[i]), ptx_int(0));
}
