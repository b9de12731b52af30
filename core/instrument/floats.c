/* Tests floats where they get out. Several share one branch, at the end of their block. */
#include "core/instrument/floats.h"

#include "core/instrument/float_library.h"
#include "core/instrument/float_origin.h"

enum { MAX_WAITING = 16, MAX_CONSTANT_DEPTH = 3 }; /* each that waits keeps a register until it is tested */

struct escape {
    struct float_value evidence; /* the origin, or without origins the value */
    struct ptx_operand address;  /* in global memory; no symbol for any other place */
    uint32_t site;
};

struct watch {
    struct pass *pass;
    struct float_flow flow;
    struct ptx_symbol **origins; /* NULL without them */
    bool has_positive_mask;
    VEC(struct escape) waiting;
};

static void note_gaps(struct pass *pass, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_TCGEN05 && ptx_has(instr, "mma"))
        kernel_note_gap(pass->kernel, "floats from tcgen05.mma");
    else if (ptx_opcode(instr) == PTX_OP_ST && float_format(instr->mnemonic->types[0]) && instr->count > 1 &&
             ptx_register_of(&instr->operands[1]) && instr->operands[1].symbol->vector > 1)
        kernel_note_gap(pass->kernel, "floats in vector registers");
}

/* `x = NAN` fills memory on purpose. */
static bool is_constant(const struct pass *pass, const struct ptx_operand *value, int depth)
{
    for (uint32_t i = 0; i < value->count; i++)
        if (!is_constant(pass, &value->items[i], depth))
            return false;
    if (!value->symbol)
        return true;
    const struct ptx_stmt *write =
        depth < MAX_CONSTANT_DEPTH ? ptx_only_write(&pass->uses, value->symbol) : NULL;
    if (!write || (ptx_opcode(write) != PTX_OP_MOV && ptx_opcode(write) != PTX_OP_CVT) || write->count < 2)
        return false;
    return is_constant(pass, &write->operands[1], depth + 1) &&
           is_constant(pass, &write->operands[write->count - 1], depth + 1);
}

/* `found ? bits_of(x) : ~0U` is an integer, whatever its bits would be as a float's. */
static bool may_be_bit_pattern(const struct watch *watch, const struct ptx_operand *value)
{
    enum ptx_type format = float_format_of(&watch->flow, value);
    VEC_EACH (write, ptx_uses_of(&watch->pass->uses, value->symbol)->writes)
        for (uint32_t i = 1; i < (*write)->count && (format == PTX_F32 || format == PTX_F64); i++)
            if ((ptx_opcode(*write) == PTX_OP_SELP || ptx_opcode(*write) == PTX_OP_MOV) &&
                (*write)->operands[i].kind == PTX_OPERAND_INTEGER &&
                float_class_of((*write)->operands[i].bits, format) == FLOAT_NAN)
                return true;
    return false;
}

static bool is_watched(const struct watch *watch, const struct ptx_stmt *instr,
                       const struct ptx_operand *value)
{
    unsigned marks = watch->origins                            ? FLOAT_BORN | FLOAT_TRACKED
                     : float_format(instr->mnemonic->types[0]) ? FLOAT_BORN | FLOAT_TYPED
                                                               : FLOAT_COMPUTED | FLOAT_TYPED;
    return float_is(&watch->flow, value, marks) && !is_constant(watch->pass, value, 0) &&
           (watch->origins || !may_be_bit_pattern(watch, value));
}

static bool keeps_its_value(const struct pass *pass, const struct ptx_symbol *symbol,
                            const struct ptx_stmt *from)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
    return symbol->kind != PTX_SYM_REGISTER || (write && write->position <= from->position);
}

/* As it is now, and zero if the instruction does not run. */
static struct float_value keep_evidence(struct watch *watch, const struct ptx_stmt *instr,
                                        const struct ptx_operand *value)
{
    struct ptx_builder *builder = &watch->pass->builder;
    struct float_value kept =
        watch->origins ? (struct float_value){ptx_sym(watch->origins[value->symbol->index]), PTX_B32}
                       : float_value_in(watch->pass, value->symbol, float_format_of(&watch->flow, value));
    enum ptx_type bits = float_bits_type(kept.format);
    struct ptx_operand choices[] = {kept.operand, ptx_int(0)};
    if (float_may_be_private(&watch->flow, instr)) {
        struct ptx_operand is_private =
            PTX_VALUE(builder, PTX_PRED, "isspacep.local", ptx_sym(ptx_address_of(instr)->symbol));
        kept.operand = choices[0] =
            PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), kept.operand, is_private);
    }
    if (instr->guard)
        kept.operand =
            PTX_VALUE(builder, bits, ptx_typed(builder, "selp", bits), choices[instr->guard_negated],
                      choices[!instr->guard_negated], ptx_sym(instr->guard));
    else if (!keeps_its_value(watch->pass, value->symbol, instr))
        kept.operand = PTX_VALUE(builder, bits, ptx_typed(builder, "mov", bits), kept.operand);
    return kept;
}

static struct ptx_operand keep_address(struct pass *pass, const struct ptx_stmt *store)
{
    const struct ptx_operand *address = ptx_address_of(store);
    enum ptx_space space = store->mnemonic->spaces[0];
    if (!address || !address->symbol || (space != PTX_GLOBAL && space != PTX_GENERIC) ||
        (ptx_register_of(address) && ptx_type_info(address->symbol->type)->bits != 64) ||
        ptx_opcode(store) == PTX_OP_WMMA)
        return (struct ptx_operand){0};
    if (keeps_its_value(pass, address->symbol, store))
        return *address;
    return ptx_mem(PTX_VALUE(&pass->builder, PTX_B64, "mov.b64", ptx_sym(address->symbol)).symbol,
                   address->offset);
}

static enum site_kind kind_of_escape(const struct watch *watch, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_CVT)
        return SITE_CONVERSION;
    if (ptx_opcode(instr) == PTX_OP_ST && float_is_printed(&watch->flow, instr))
        return SITE_PRINTED;
    return float_divisor(&watch->flow, instr) ? SITE_DIVISION : SITE_STORE;
}

static void watch_escapes(struct watch *watch, struct ptx_stmt *instr, struct ptx_stmt *next)
{
    struct ptx_operand escaping = float_escaping(&watch->flow, instr), address = {0};
    const struct ptx_stmt *store = float_atomic_of(instr) ? float_atomic_of(instr) : instr;
    enum site_kind kind = kind_of_escape(watch, instr);
    ptx_build_before(&watch->pass->builder, store == instr ? instr : next);
    for (uint32_t i = 0; i < escaping.count; i++) {
        const struct ptx_operand *value = &escaping.items[i];
        if (!is_watched(watch, instr, value) || (kind == SITE_DIVISION && !watch->origins) ||
            (kind == SITE_PRINTED && float_format_of(&watch->flow, value) != PTX_F64))
            continue;
        if (!address.symbol)
            address = keep_address(watch->pass, store);
        struct site site = {.kind = kind,
                            .argument = -1,
                            .may_store_mask = watch->has_positive_mask,
                            .format = float_format_of(&watch->flow, value)};
        struct escape escape = {keep_evidence(watch, instr, value), address,
                                pass_add_site(watch->pass, instr, site)};
        escape.site |= kind == SITE_DIVISION ? ESCAPE_IS_DIVISOR : 0;
        escape.address.offset += i * ptx_type_info(store->mnemonic->types[0])->bits / 8;
        VEC_PUSH(watch->pass->arena, watch->waiting, escape);
    }
}

static struct ptx_operand any_origin(struct watch *watch)
{
    struct ptx_builder *builder = &watch->pass->builder;
    struct ptx_operand all = watch->waiting.items[0].evidence.operand;
    for (uint32_t i = 1; i < watch->waiting.count; i++)
        all = PTX_VALUE(builder, PTX_B32, "or.b32", all, watch->waiting.items[i].evidence.operand);
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", all, ptx_int(0));
}

static struct ptx_operand any_not_finite(struct watch *watch)
{
    struct float_batch batches[PTX_TYPE_COUNT] = {0};
    struct ptx_operand all = {0};
    VEC_EACH (escape, watch->waiting)
        float_batch_add(watch->pass, &batches[escape->evidence.format], escape->evidence);
    for (const struct float_batch *batch = batches; batch < batches + PTX_TYPE_COUNT; batch++) {
        if (!batch->sum.format)
            continue;
        struct ptx_operand is_finite = float_batch_is_finite(watch->pass, batch);
        all = all.symbol ? PTX_VALUE(&watch->pass->builder, PTX_PRED, "and.pred", all, is_finite) : is_finite;
    }
    all.negated = true;
    return all;
}

static void describe_escape(struct watch *watch, uint32_t index, struct escape escape)
{
    struct pass *pass = watch->pass;
    struct ptx_operand evidence =
        watch->origins ? escape.evidence.operand : float_emit_summary(pass, escape.evidence);
    struct ptx_operand address = ptx_int(0);
    if (escape.address.symbol)
        address =
            pass_emit_sum(pass, PTX_VALUE(&pass->builder, PTX_B64, "mov.u64", ptx_sym(escape.address.symbol)),
                          escape.address.offset);
    size_t at = sizeof(struct device_frame) + index * sizeof(struct device_escape);
    PTX_EMIT(&pass->builder, "st.local.b32", ptx_mem(pass->frame, at + offsetof(struct device_escape, site)),
             ptx_int(escape.site));
    PTX_EMIT(&pass->builder, "st.local.b32",
             ptx_mem(pass->frame, at + offsetof(struct device_escape, evidence)), evidence);
    PTX_EMIT(&pass->builder, "st.local.b64",
             ptx_mem(pass->frame, at + offsetof(struct device_escape, address)), address);
    pass_need_frame(pass, at + sizeof(struct device_escape));
}

static void test_waiting(struct watch *watch, struct ptx_stmt *before)
{
    struct ptx_builder *builder = &watch->pass->builder;
    ptx_build_before(builder, before);
    struct detour detour =
        pass_begin_detour(watch->pass, watch->origins ? any_origin(watch) : any_not_finite(watch));
    for (uint32_t i = 0; i < watch->waiting.count; i++)
        describe_escape(watch, i, watch->waiting.items[i]);
    ptx_emit_call(builder,
                  pass_helper(watch->pass, watch->origins ? HELPER_REPORT_ORIGIN : HELPER_REPORT_VALUE),
                  PTX_OPERANDS(pass_prepare_frame(watch->pass), ptx_int(watch->waiting.count)));
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
    watch->waiting.count = 0;
}

/* What has been found is reported before control leaves the block, or anything can hang. */
static bool needs_report_first(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return stmt->kind == PTX_STMT_LABEL || ptx_ends_block(stmt) || opcode == PTX_OP_CALL ||
           opcode == PTX_OP_BAR || opcode == PTX_OP_BARRIER;
}

/* The code that gives a result its origin follows the instruction. */
static struct ptx_stmt *after_origin(struct ptx_stmt *instr)
{
    struct ptx_stmt *next = instr->next;
    while (next && next->kind == PTX_STMT_INSTR && !next->line && !ptx_ends_block(next))
        next = next->next;
    return next;
}

void floats_add_checks(struct pass *pass)
{
    struct watch watch = {
        .pass = pass, .flow = float_flow_find(pass), .has_positive_mask = library_leaves_positive_mask(pass)};
    if (pass->variant == VARIANT_EXACT)
        watch.origins = floats_carry_origins(&watch.flow);
    bool is_in_call = false;
    for (struct ptx_stmt *stmt = pass->entry; stmt; stmt = stmt->next) {
        bool was_in_call = is_in_call;
        is_in_call = pass_is_in_call(pass, stmt, is_in_call);
        bool is_due =
            needs_report_first(stmt) || is_in_call || (watch.waiting.count >= MAX_WAITING && stmt->line);
        if (watch.waiting.count && is_due && !was_in_call)
            test_waiting(&watch, stmt);
        if (stmt->kind != PTX_STMT_INSTR || !stmt->line)
            continue;
        note_gaps(pass, stmt);
        if (!is_in_call)
            watch_escapes(&watch, stmt, after_origin(stmt));
    }
}
