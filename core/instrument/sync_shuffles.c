/* Follows the undefined value that a shuffle reads from an inactive lane.
 *
 * Correct code reads such values and drops them: the upper lanes of a partial warp's reduction do. So each
 * register that a shuffle's result may reach gets a taint beside it. It is an error when a tainted value gets
 * to memory, and a note when it goes where it cannot be followed. */
#include "core/instrument/sync.h"
#include "core/instrument/taint.h"
#include "core/session/names.h"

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

/* Shuffling the lanes' numbers would not do, as that too is undefined when it matters. */
static struct ptx_operand emit_source_lane(struct pass *pass, const struct ptx_stmt *shuffle)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand own = pass_read_special(pass, "%laneid");
    /* It may be in a float register, which only untyped instructions take. */
    struct ptx_operand c = PTX_VALUE(builder, PTX_B32, "mov.b32", shuffle->operands[3]);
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
    return taint_select(builder, 32,
                        PTX_VALUE(builder, PTX_PRED, is_up ? "setp.ge.s32" : "setp.le.s32", source, limit),
                        source, own);
}

static struct ptx_operand emit_has_lane(struct ptx_builder *builder, struct ptx_operand lanes,
                                        struct ptx_operand lane)
{
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.b32",
                     PTX_VALUE(builder, PTX_B32, "bfe.u32", lanes, lane, ptx_int(1)), ptx_int(0));
}

/* Every shuffle gets the same two collectives, so lanes that meet at different shuffles meet at these too. */
static struct ptx_operand taint_of_shuffle(struct taints *taints, const struct ptx_stmt *shuffle)
{
    struct pass *pass = taints->pass;
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand mask = shuffle->operands[4], source = emit_source_lane(pass, shuffle);
    struct ptx_operand yes = PTX_VALUE(builder, PTX_PRED, "setp.eq.b32", source, source);
    struct ptx_operand present =
        taint_guard_like(builder, shuffle, PTX_VALUE(builder, PTX_B32, "vote.sync.ballot.b32", yes, mask));
    struct ptx_operand offered =
        PTX_VALUE(builder, PTX_B32, "mov.b32", taint_of(taints, &shuffle->operands[1]).origin);
    struct ptx_operand carried = taint_guard_like(
        builder, shuffle,
        PTX_VALUE(builder, PTX_B32, "shfl.sync.idx.b32", offered, source, ptx_int(31), mask));
    int64_t site = sync_add_site(pass, shuffle).offset + 1;
    struct ptx_operand born =
        PTX_VALUE(builder, PTX_B32, "mad.lo.u32", source, ptx_int(1 << TAINT_LANE_SHIFT),
                  taint_select(builder, 32, emit_has_lane(builder, mask, source), ptx_int(site),
                               ptx_int(site | TAINT_OUTSIDE_MASK)));
    present = PTX_VALUE(builder, PTX_B32, "and.b32", present, mask);
    struct ptx_operand taint =
        taint_select(builder, 32, emit_has_lane(builder, present, source), carried, born);
    /* A caller outside its own mask has been reported as that. */
    return taint_select(builder, 32, emit_has_lane(builder, mask, pass_read_special(pass, "%laneid")), taint,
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
static struct ptx_operand receive(struct taints *taints, const struct ptx_stmt *call,
                                  struct ptx_operand taint)
{
    struct ptx_builder *builder = taints->builder;
    if (!survey_callee(call) || !is_toolkits(taints->pass, survey_callee(call)))
        return taint;
    struct ptx_operand here =
        PTX_VALUE(builder, PTX_B32, "bfi.b32", ptx_int(sync_add_site(taints->pass, call).offset + 1), taint,
                  ptx_int(0), ptx_int(SITE_BITS));
    return taint_select(builder, 32, taint_is_set(builder, taint), here, taint);
}

/* ---- Where a value is used ---- */

static struct ptx_operand emit_is_sure(struct ptx_builder *builder, const struct ptx_stmt *instr)
{
    const struct ptx_operand *address = ptx_address_of(instr);
    enum ptx_space space = instr->mnemonic->spaces[0];
    if (!address || space != PTX_GENERIC || !ptx_register_of(address) ||
        ptx_type_info(address->symbol->type)->bits != 64)
        return ptx_int(address && space != PTX_LOCAL && space != PTX_PARAM);
    return taint_select(builder, 32, PTX_VALUE(builder, PTX_PRED, "isspacep.local", ptx_sym(address->symbol)),
                        ptx_int(0), ptx_int(1));
}

static void report(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand taint,
                   bool is_direct)
{
    struct pass *pass = taints->pass;
    struct ptx_operand is_sure = !is_direct          ? ptx_int(0)
                                 : is_shuffle(instr) ? ptx_int(1)
                                                     : emit_is_sure(taints->builder, instr);
    ptx_emit_call(taints->builder, pass_helper(pass, HELPER_SYNC_TAINT),
                  PTX_OPERANDS(pass_prepare_frame(pass), sync_add_site(pass, instr), taint, is_sure));
}

static bool is_source(struct taints *taints, const struct ptx_stmt *instr)
{
    return is_shuffle(instr) && !is_broadcast(taints->pass, instr);
}

/* A shuffle's second result, the predicate, is always defined. */
static bool follow(struct taints *taints, struct ptx_stmt *instr)
{
    if (!is_shuffle(instr))
        return false;
    struct ptx_operand taint = taint_of_shuffle(taints, instr);
    if (is_broadcast(taints->pass, instr)) {
        taint_check(taints, instr, taint);
        taint = ptx_int(0);
    }
    taint_set(taints, instr, ptx_element_at(instr->operands, 0), taint_whole(taint));
    if (instr->operands->count > 1)
        taint_set(taints, instr, &instr->operands->items[1], TAINT_NONE);
    return true;
}

static bool has_shuffles(const struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (is_shuffle(instr))
            return true;
    return false;
}

/* Debug builds shuffle in functions, so a result takes its taint along. */
void sync_follow_shuffles(struct pass *pass)
{
    struct taint_rules rules = {.kind = TAINT_SHUFFLED,
                                .zero_decides = true,
                                .crosses_results = pass->kernel->sync->has_inner_shuffles,
                                .is_source = is_source,
                                .follow = follow,
                                .report = report,
                                .receive = receive};
    if (rules.crosses_results || has_shuffles(pass))
        taints_follow(taints_find(value_use_find(pass), &rules, NULL));
}
