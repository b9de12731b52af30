/* The copy of each region that runs when one of its accesses must be skipped. */
#include "core/instrument/bounds.h"

/* The bits in `skipped` that keep the instruction from running. */
static uint32_t bits_of(const struct region *region, const struct ptx_stmt *instr)
{
    uint32_t bit = 1, bits = 0;
    VEC_EACH (span, region->spans) {
        VEC_EACH (access, span->accesses) {
            bits |= access->instr == instr && !(access->shape.flags & ACCESS_MUST_RUN) ? bit : 0;
            bit <<= 1;
        }
    }
    return bits;
}

static bool signals_mbarrier(const struct ptx_stmt *instr)
{
    return instr->count > 3 && ptx_has(instr, "mbarrier::complete_tx::bytes");
}

/* Threads wait for the bytes that a bulk copy was to bring. */
static void complete_mbarrier(struct ptx_builder *builder, const struct ptx_stmt *copy,
                              struct ptx_symbol *guard)
{
    const char *complete = ptx_has(copy, "shared::cluster")
                               ? "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64"
                               : "mbarrier.complete_tx.relaxed.cta.shared::cta.b64";
    ptx_guard(PTX_EMIT(builder, complete, copy->operands[3], copy->operands[2]), guard, false);
}

static bool reads_own_result(const struct ptx_stmt *instr)
{
    for (uint32_t i = 0; i < ptx_element_count(instr->operands); i++)
        for (uint32_t j = 1; j < instr->count; j++)
            for (uint32_t k = 0; k < ptx_element_count(&instr->operands[j]); k++)
                if (ptx_element_at(instr->operands, i)->symbol ==
                    ptx_element_at(&instr->operands[j], k)->symbol)
                    return true;
    return false;
}

/* A load that is skipped gives zero. */
static void emit_skippable(struct pass *pass, const struct ptx_stmt *instr, struct ptx_symbol *skipped,
                           uint32_t bits)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand flag = PTX_VALUE(builder, PTX_B32, "and.b32", ptx_sym(skipped), ptx_int(bits));
    struct ptx_operand is_skipped = PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", flag, ptx_int(0));
    if (instr->mnemonic->traits & PTX_COLLECTIVE)
        pass_emit_any_lane(pass, is_skipped);
    struct ptx_operand runs = {.symbol = is_skipped.symbol, .negated = true};
    if (instr->guard)
        runs = pass_emit_both(
            pass, (struct ptx_operand){.symbol = instr->guard, .negated = instr->guard_negated}, runs);
    /* ptxas takes a register that is only written under guards to be live from the function's start. */
    bool is_cleared = ptx_result_of(instr) && !instr->guard && !reads_own_result(instr);
    if (is_cleared)
        ptx_emit_zero(builder, ptx_result_of(instr), NULL);
    ptx_guard(ptx_emit_copy(builder, instr), runs.symbol, runs.negated);
    if (ptx_result_of(instr) && !is_cleared)
        ptx_emit_zero(builder, ptx_result_of(instr), is_skipped.symbol);
    if (signals_mbarrier(instr))
        complete_mbarrier(builder, instr, is_skipped.symbol);
}

/* The copy runs only when a region's one access is to be skipped. */
static void emit_skipped(struct ptx_builder *builder, const struct ptx_stmt *instr)
{
    if (ptx_result_of(instr))
        ptx_emit_zero(builder, ptx_result_of(instr), NULL);
    if (signals_mbarrier(instr))
        complete_mbarrier(builder, instr, NULL);
}

void bounds_add_copies(struct pass *pass, const regions *all)
{
    struct ptx_builder *builder = &pass->builder;
    VEC_EACH (region, *all) {
        builder->list = &pass->cold;
        builder->before = region->way_out;
        for (struct ptx_stmt *stmt = region->start->label->next; stmt != region->end->label;
             stmt = stmt->next) {
            uint32_t bits = bits_of(region, stmt);
            if (bits && region->access_count == 1 && !region->collective)
                emit_skipped(builder, stmt);
            else if (bits)
                emit_skippable(pass, stmt, region->skipped, bits);
            else
                ptx_emit_copy(builder, stmt);
        }
    }
}
