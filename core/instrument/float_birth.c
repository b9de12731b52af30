/* Tells whether arithmetic has given birth to a NaN or an Inf, and records its operands if so. */
#include "core/instrument/float_library.h"
#include "core/instrument/float_origin.h"
#include "core/instrument/fusion.h"

uint32_t origin_born_at(struct carrying *carrying, const struct ptx_stmt *instr, struct site site)
{
    uint32_t flags = ORIGIN_BORN | (float_starts_overflow(carrying->flow, instr) ? ORIGIN_OVERFLOW : 0);
    if (carrying->is_library)
        return flags | BORN_IN_LIBRARY;
    site.kind = SITE_BIRTH;
    site.argument = -1;
    return flags | (1 + pass_add_site(carrying->pass, instr, site));
}

/* ---- Products ---- */

static struct ptx_operand emit_twin(struct carrying *carrying)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, carrying->instr);
    struct ptx_operand twin = fusion_emit_twin(carrying->pass, carrying->instr);
    ptx_build_before(builder, cursor);
    return twin;
}

static bool may_be_fused(const struct carrying *carrying, const struct ptx_symbol *result)
{
    if (carrying->copied_operands || !fusion_is_product(carrying->instr) || ptx_has(carrying->instr, "sat"))
        return false;
    VEC_EACH (read, ptx_uses_of(&carrying->pass->uses, result)->reads)
        if (fusion_may_absorb(*read))
            return true;
    return false;
}

void origin_relay_twin(struct carrying *carrying)
{
    const struct ptx_stmt *relay = carrying->instr;
    if (!fusion_is_relay(relay) || !float_is(carrying->flow, &relay->operands[1], 0) ||
        !float_is(carrying->flow, relay->operands, 0) ||
        !ptx_only_write(&carrying->pass->uses, relay->operands->symbol))
        return;
    struct ptx_symbol *twin = carrying->twins[relay->operands[1].symbol->index];
    if (!twin)
        return;
    struct ptx_stmt *copy = ptx_emit_copy(carrying->builder, relay);
    copy->line = 0;
    copy->operands[0] = ptx_sym(ptx_new_like(carrying->builder, twin));
    copy->operands[1] = ptx_sym(twin);
    carrying->twins[relay->operands->symbol->index] = copy->operands->symbol;
}

/* ---- Births ---- */

/* The elements of a vector must be alike. */
static struct ptx_operand literal_in(const struct ptx_operand *literal, enum ptx_type format)
{
    uint8_t kind = format == PTX_F32   ? PTX_OPERAND_F32
                   : format == PTX_F64 ? PTX_OPERAND_F64
                                       : PTX_OPERAND_INTEGER;
    return (struct ptx_operand){.kind = kind, .bits = ptx_literal_bits(literal, format)};
}

/* As they are before the instruction, which may overwrite one. Empty if they are not all of one format. */
static struct ptx_operand save_operands(struct carrying *carrying, struct flow flow, enum ptx_type format)
{
    struct ptx_builder *builder = carrying->builder;
    const struct ptx_operand *sources = carrying->instr->operands + flow.first;
    struct ptx_operand saved[MAX_BIRTH_OPERANDS];
    for (uint32_t i = 0; i < flow.count; i++)
        if (i == MAX_BIRTH_OPERANDS || sources[i].count ||
            (sources[i].symbol && float_format_of(carrying->flow, &sources[i]) != format))
            return (struct ptx_operand){0};
    const struct ptx_operand *copies = carrying->copied_operands;
    struct ptx_stmt *cursor = builder->before;
    if (!copies)
        ptx_build_before(builder, carrying->instr);
    for (uint32_t i = 0; i < flow.count; i++) {
        enum ptx_type bits = float_bits_type(format);
        saved[i] = !sources[i].symbol ? literal_in(&sources[i], format)
                   : copies ? float_value_in(carrying->pass, copies[flow.first + i].symbol, format).operand
                            : origin_look_at(carrying, &sources[i]).operand;
        if (saved[i].symbol == carrying->instr->operands->symbol)
            saved[i] = PTX_VALUE(builder, bits, ptx_typed(builder, "mov", bits), saved[i]);
    }
    if (!copies)
        ptx_build_before(builder, cursor);
    return ptx_vector(builder, saved, flow.count);
}

/* A store takes two or four elements, and at most 16 bytes. */
static void record_operands(struct carrying *carrying, uint32_t site, struct ptx_operand operands,
                            struct ptx_operand is_nan, struct ptx_operand is_born)
{
    struct ptx_builder *builder = carrying->builder;
    enum ptx_type bits = float_bits_type(carrying->pass->kernel->plan->sites.items[site].format);
    uint32_t bytes = ptx_type_info(bits)->bits / 8, lanes = operands.count > 2 && bytes < 8 ? 4 : 2;
    struct ptx_operand for_inf = origin_state(carrying, 0);
    struct ptx_operand record =
        PTX_VALUE(builder, PTX_B64, "selp.b64", origin_state(carrying, 1), for_inf, is_nan);
    for (uint32_t first = 0; first < operands.count; first += lanes) {
        struct ptx_operand items[4];
        for (uint32_t i = 0; i < lanes; i++)
            items[i] = operands.items[first + i < operands.count ? first + i : first];
        struct ptx_stmt *store =
            PTX_EMIT(builder, ptx_typed(builder, lanes == 4 ? "st.global.v4" : "st.global.v2", bits),
                     ptx_mem(record.symbol, DEVICE_BIRTHS_AT(site) + (size_t)first * bytes),
                     ptx_vector(builder, items, lanes));
        origin_guard(carrying, store, is_born);
    }
}

struct ptx_operand origin_of_result(struct carrying *carrying, struct float_value value,
                                    struct ptx_operand older, uint32_t birth, struct ptx_operand operands)
{
    struct ptx_builder *builder = carrying->builder;
    struct float_tests tests = float_emit_tests(carrying->pass, value);
    struct ptx_operand is_bad = {.symbol = tests.is_finite.symbol, .negated = true};
    uint32_t as_inf = ORIGIN_NOT_FINITE | birth;
    struct ptx_operand own =
        PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(as_inf | ORIGIN_NAN), ptx_int(as_inf), tests.is_nan);
    struct ptx_operand is_born = PTX_VALUE(builder, PTX_PRED, "setp.gt.and.u32", own, older, is_bad);
    if (operands.count)
        record_operands(carrying, (birth & SITE_MASK) - 1, operands, tests.is_nan, is_born);
    struct ptx_operand origin = PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), older, tests.is_finite);
    ptx_guard(PTX_EMIT(builder, "or.b32", origin, own, ptx_int(ORIGIN_OLD)), is_born.symbol, false);
    return origin;
}

struct ptx_operand origin_of_arithmetic(struct carrying *carrying, struct flow flow,
                                        const struct ptx_operand *result)
{
    struct ptx_operand older = ptx_int(0);
    enum birth_cause cause = library_cause_of(carrying->pass, carrying->instr);
    for (uint32_t i = 0; i < flow.count; i++) {
        const struct ptx_operand *source = &carrying->instr->operands[flow.first + i];
        if (!library_overflows_with(carrying->pass, carrying->instr, source))
            older = origin_larger(carrying, older, origin_of_operand(carrying, source, result));
    }
    if (older.symbol && float_ends_overflow(carrying->flow, carrying->instr))
        older = PTX_VALUE(carrying->builder, PTX_B32, "and.b32", older, ptx_int(~ORIGIN_OVERFLOW));
    enum ptx_type format = float_format_in(carrying->instr, 1);
    struct ptx_operand operands = format && cause <= CAUSE_CONSTANT && !carrying->is_library
                                      ? save_operands(carrying, flow, format)
                                      : (struct ptx_operand){0};
    struct float_value value = {.format = float_format_of(carrying->flow, result)};
    if (may_be_fused(carrying, result->symbol))
        value.operand = emit_twin(carrying);
    else
        value = origin_look_at(carrying, result);
    if (may_be_fused(carrying, result->symbol) && ptx_only_write(&carrying->pass->uses, result->symbol))
        carrying->twins[result->symbol->index] = value.operand.symbol;
    uint32_t birth =
        origin_born_at(carrying, carrying->instr,
                       (struct site){.cause = cause, .format = format, .operands = operands.count});
    return origin_of_result(carrying, value, older, birth, operands);
}
