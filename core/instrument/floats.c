/* Tests floats where they get out. Several share one branch, at the end of their block. */
#include "core/instrument/floats.h"

enum { MAX_WAITING = 16 }; /* each keeps a register until it is tested */

struct escape {
    struct ptx_operand evidence; /* the origin, or without origins the value */
    uint32_t site;
};

struct watch {
    struct pass *pass;
    struct float_flow flow;
    struct ptx_symbol **origins; /* NULL without them */
    VEC(struct escape) waiting;
};

static void note_gaps(struct pass *pass, const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    enum ptx_type type = instr->mnemonic->types[0];
    if (ptx_type_info(type)->class != PTX_CLASS_FLOAT)
        return;
    bool moves_only = opcode == PTX_OP_LD || opcode == PTX_OP_ST || opcode == PTX_OP_MOV;
    if (opcode == PTX_OP_MMA || opcode == PTX_OP_WMMA || opcode == PTX_OP_WGMMA)
        kernel_note_gap(pass->kernel, "floats from matrix instructions");
    else if (type != PTX_F32 && type != PTX_F64 && !moves_only)
        kernel_note_gap(pass->kernel, "floats other than f32 and f64");
    else if (opcode == PTX_OP_ST && instr->count > 1 && ptx_register_of(&instr->operands[1]) &&
             instr->operands[1].symbol->vector > 1)
        kernel_note_gap(pass->kernel, "floats in vector registers");
}

/* `x = NAN` fills memory on purpose. */
static bool is_constant(const struct pass *pass, const struct ptx_symbol *symbol)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
    return write && ptx_opcode(write) == PTX_OP_MOV && write->count == 2 && !write->operands[1].symbol &&
           !write->operands[1].count;
}

static bool is_watched(const struct watch *watch, const struct ptx_operand *value)
{
    unsigned marks = watch->origins ? FLOAT_BORN | FLOAT_TRACKED : FLOAT_COMPUTED | FLOAT_TYPED;
    return float_is(&watch->flow, value, marks) && !is_constant(watch->pass, value->symbol);
}

/* As it is now, and zero if the instruction does not run. */
static struct ptx_operand keep_evidence(struct watch *watch, const struct ptx_stmt *instr,
                                        struct ptx_symbol *value)
{
    struct ptx_builder *builder = &watch->pass->builder;
    struct ptx_operand evidence =
        watch->origins ? ptx_sym(watch->origins[value->index]) : float_operand(watch->pass, value);
    enum ptx_type bits = float_type_of(evidence.symbol) == PTX_F64 ? PTX_B64 : PTX_B32;
    if (instr->guard) {
        struct ptx_operand choices[] = {evidence, ptx_int(0)};
        return PTX_VALUE(builder, bits, ptx_typed(builder, "selp", bits), choices[instr->guard_negated],
                         choices[!instr->guard_negated], ptx_sym(instr->guard));
    }
    const struct ptx_stmt *write = ptx_only_write(&watch->pass->uses, value);
    if (write && write->position < instr->position)
        return evidence;
    return PTX_VALUE(builder, bits, ptx_typed(builder, "mov", bits), evidence);
}

static void watch_escapes(struct watch *watch, struct ptx_stmt *instr)
{
    struct ptx_operand escaping = float_escaping(&watch->flow, instr);
    struct site site = {.kind = ptx_opcode(instr) == PTX_OP_CVT ? SITE_CONVERSION : SITE_STORE,
                        .argument = -1};
    ptx_build_before(&watch->pass->builder, instr);
    for (uint32_t i = 0; i < escaping.count; i++) {
        if (!is_watched(watch, &escaping.items[i]))
            continue;
        struct escape escape = {keep_evidence(watch, instr, escaping.items[i].symbol),
                                pass_add_site(watch->pass, instr, site)};
        VEC_PUSH(watch->pass->arena, watch->waiting, escape);
    }
}

static struct ptx_operand any_origin(struct watch *watch)
{
    struct ptx_builder *builder = &watch->pass->builder;
    struct ptx_operand all = watch->waiting.items[0].evidence;
    for (uint32_t i = 1; i < watch->waiting.count; i++)
        all = PTX_VALUE(builder, PTX_B32, "or.b32", all, watch->waiting.items[i].evidence);
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", all, ptx_int(0));
}

/* x * 0 + sum is the sum if x is finite, else a NaN: one instruction a value, and nothing can overflow. */
static struct ptx_operand all_finite(struct watch *watch, enum ptx_type type)
{
    struct ptx_builder *builder = &watch->pass->builder;
    struct ptx_operand zero = {.kind = type == PTX_F64 ? PTX_OPERAND_F64 : PTX_OPERAND_F32}, sum = {0};
    VEC_EACH (escape, watch->waiting) {
        if (float_type_of(escape->evidence.symbol) != type)
            continue;
        sum = sum.symbol
                  ? PTX_VALUE(builder, type, ptx_typed(builder, "fma.rn", type), escape->evidence, zero, sum)
                  : escape->evidence;
    }
    return sum.symbol ? PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "testp.finite", type), sum) : sum;
}

static struct ptx_operand any_not_finite(struct watch *watch)
{
    struct ptx_operand singles = all_finite(watch, PTX_F32), doubles = all_finite(watch, PTX_F64);
    struct ptx_operand all = singles.symbol ? singles : doubles;
    if (singles.symbol && doubles.symbol)
        all = PTX_VALUE(&watch->pass->builder, PTX_PRED, "and.pred", singles, doubles);
    all.negated = true;
    return all;
}

static void emit_report(struct watch *watch, struct ptx_operand frame, struct escape escape)
{
    struct ptx_builder *builder = &watch->pass->builder;
    if (float_type_of(escape.evidence.symbol) == PTX_F64) {
        /* A finite double may overflow a float. */
        struct ptx_operand is_finite = PTX_VALUE(builder, PTX_PRED, "testp.finite.f64", escape.evidence);
        struct ptx_operand single = PTX_VALUE(builder, PTX_B32, "cvt.rn.f32.f64", escape.evidence);
        escape.evidence = PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), single, is_finite);
    }
    ptx_emit_call(builder,
                  pass_helper(watch->pass, watch->origins ? HELPER_REPORT_ORIGIN : HELPER_REPORT_VALUE),
                  PTX_OPERANDS(frame, ptx_int(escape.site), escape.evidence));
}

static void test_waiting(struct watch *watch, struct ptx_stmt *before)
{
    struct ptx_builder *builder = &watch->pass->builder;
    ptx_build_before(builder, before);
    struct detour detour =
        pass_begin_detour(watch->pass, watch->origins ? any_origin(watch) : any_not_finite(watch));
    struct ptx_operand frame = pass_prepare_frame(watch->pass);
    VEC_EACH (escape, watch->waiting)
        emit_report(watch, frame, *escape);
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

void floats_add_checks(struct pass *pass)
{
    struct watch watch = {.pass = pass, .flow = float_flow_find(pass)};
    if (pass->variant == VARIANT_EXACT)
        watch.origins = floats_carry_origins(&watch.flow);
    bool is_in_call = false;
    for (struct ptx_stmt *stmt = pass->entry; stmt; stmt = stmt->next) {
        bool was_in_call = is_in_call;
        is_in_call = pass_is_in_call(pass, stmt, is_in_call);
        bool is_due = needs_report_first(stmt) || is_in_call || watch.waiting.count >= MAX_WAITING;
        if (watch.waiting.count && is_due && !was_in_call)
            test_waiting(&watch, stmt);
        if (stmt->kind != PTX_STMT_INSTR || !stmt->line)
            continue;
        note_gaps(pass, stmt);
        if (!is_in_call)
            watch_escapes(&watch, stmt);
    }
}
