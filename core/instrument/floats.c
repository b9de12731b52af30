/* Tests floats where they get out. Several share one branch, at the end of their block. */
#include "core/instrument/floats.h"

#include "core/instrument/float_origin.h"
#include "core/instrument/float_segments.h"

static void note_gaps(struct pass *pass, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_TCGEN05 && ptx_has(instr, "mma"))
        kernel_note_gap(pass->kernel, "floats from tcgen05.mma");
    else if (ptx_opcode(instr) == PTX_OP_ST && float_format(instr->mnemonic->types[0]) && instr->count > 1 &&
             ptx_register_of(&instr->operands[1]) && instr->operands[1].symbol->vector > 1)
        kernel_note_gap(pass->kernel, "floats in vector registers");
}

static void test_waiting(struct watch *watch, struct ptx_stmt *before)
{
    struct ptx_builder *builder = &watch->pass->builder;
    ptx_build_before(builder, before);
    struct ptx_operand all = watch->waiting.items[0].evidence.operand;
    for (uint32_t i = 1; i < watch->waiting.count; i++)
        all = PTX_VALUE(builder, PTX_B32, "or.b32", all, watch->waiting.items[i].evidence.operand);
    struct detour detour =
        pass_begin_detour(watch->pass, PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", all, ptx_int(0)));
    for (uint32_t i = 0; i < watch->waiting.count; i++)
        escape_describe(watch->pass, i, &watch->waiting.items[i], watch->waiting.items[i].evidence.operand);
    escapes_report(watch->pass, watch->waiting.count);
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
    watch->waiting.count = watch->divisors.count = 0;
}

/* The code that gives a result its origin follows the instruction. */
static struct ptx_stmt *after_origin(struct ptx_stmt *instr)
{
    struct ptx_stmt *next = instr->next;
    while (next && next->kind == PTX_STMT_INSTR && !next->line && !ptx_ends_block(next))
        next = next->next;
    return next;
}

static void test_origins(struct watch *watch)
{
    watch->origins = floats_carry_origins(&watch->flow);
    bool is_in_call = false;
    for (struct ptx_stmt *stmt = watch->pass->entry; stmt; stmt = stmt->next) {
        bool was_in_call = is_in_call;
        is_in_call = pass_is_in_call(watch->pass, stmt, is_in_call);
        bool is_due =
            escapes_are_due(stmt) || is_in_call || (watch->waiting.count >= MAX_WAITING && stmt->line);
        if (watch->waiting.count && is_due && !was_in_call)
            test_waiting(watch, stmt);
        if (stmt->kind == PTX_STMT_INSTR && stmt->line && !is_in_call)
            escapes_find(watch, stmt, after_origin(stmt));
    }
}

void floats_add_checks(struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        note_gaps(pass, instr);
    struct watch watch = escapes_start(pass);
    if (pass->variant == VARIANT_EXACT) {
        test_origins(&watch);
        return;
    }
    struct segments segments = segments_find(&watch);
    segments_add_tests(&segments);
}
