/* Origins through memory. Only a value that is not finite leaves one, and only such a value takes one.
 *
 * Shared memory has a word for every four bytes, in the kernel's state, which all blocks use; or just one for
 * a variable that is shuffled. A NaN from global memory gets the load as its origin, and its address is
 * recorded. */
#include "core/instrument/float_origin.h"

static uint32_t element_bytes(const struct ptx_stmt *access)
{
    return ptx_type_info(access->mnemonic->types[0])->bits / 8;
}

/* A load may overwrite its own address, so this goes before the instruction. */
struct ptx_operand origin_address(struct carrying *carrying, enum ptx_type type, uint32_t element)
{
    struct ptx_builder *builder = carrying->builder;
    const struct ptx_operand *address = ptx_address_of(carrying->instr);
    bool is_wide = ptx_register_of(address) && ptx_type_info(address->symbol->type)->bits == 64;
    const char *take = type == PTX_B64 ? "mov.u64" : is_wide ? "cvt.u32.u64" : "mov.u32";
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, carrying->instr);
    struct ptx_operand base = address->symbol ? ptx_sym(address->symbol) : ptx_int(0);
    if (!ptx_register_of(address) || is_wide != (type == PTX_B64) ||
        ptx_uses_of(&carrying->pass->uses, base.symbol)->writes.count > 1)
        base = PTX_VALUE(builder, type, take, base);
    ptx_build_before(builder, cursor);
    return pass_emit_sum(carrying->pass, base,
                         address->offset + (int64_t)element * element_bytes(carrying->instr));
}

static struct ptx_operand shared_word(struct carrying *carrying, const struct float_variable *variable,
                                      uint32_t element)
{
    struct ptx_builder *builder = carrying->builder;
    if (variable->is_shuffled)
        return ptx_mem(origin_state(carrying, 0).symbol, offsetof(struct device_kernel, shared_origins));
    struct ptx_operand place =
        PTX_VALUE(builder, PTX_B32, "and.b32", origin_address(carrying, PTX_B32, element),
                  ptx_int((SHARED_ORIGINS - 1) * sizeof(uint32_t)));
    struct ptx_operand word = pass_emit_reach(builder, origin_state(carrying, 0), place);
    return ptx_mem(word.symbol, offsetof(struct device_kernel, shared_origins));
}

struct ptx_operand origin_in_shared(struct carrying *carrying, const struct float_variable *variable,
                                    const struct ptx_operand *result, uint32_t element)
{
    struct ptx_builder *builder = carrying->builder;
    struct float_batch batch = {0};
    float_batch_add(carrying->pass, &batch, origin_look_at(carrying, result));
    struct ptx_operand is_finite = float_batch_is_finite(carrying->pass, &batch);
    struct ptx_operand older = PTX_VALUE(builder, PTX_B32, "mov.b32", ptx_int(0));
    ptx_guard(PTX_EMIT(builder, "ld.volatile.global.b32", older, shared_word(carrying, variable, element)),
              is_finite.symbol, true);
    return older;
}

static struct ptx_operand origin_from_global(struct carrying *carrying, const struct ptx_operand *result,
                                             uint32_t element)
{
    struct ptx_builder *builder = carrying->builder;
    struct float_value value = origin_look_at(carrying, result);
    uint32_t site = pass_add_site(carrying->pass, carrying->instr,
                                  (struct site){.kind = SITE_LOAD, .argument = -1, .format = value.format});
    struct float_tests tests = float_emit_tests(carrying->pass, value);
    struct ptx_operand record = ptx_mem(origin_state(carrying, 1).symbol, DEVICE_BIRTHS_AT(site));
    origin_guard(carrying,
                 PTX_EMIT(builder, "st.global.b64", record, origin_address(carrying, PTX_B64, element)),
                 tests.is_nan);
    struct ptx_operand origin =
        PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(ORIGIN_FOREIGN_INF | ORIGIN_NAN | (site + 1)),
                  ptx_int(ORIGIN_FOREIGN_INF), tests.is_nan);
    return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(0), origin, tests.is_finite);
}

static bool has_global_address(const struct ptx_stmt *load)
{
    const struct ptx_operand *address = ptx_address_of(load);
    enum ptx_space space = load->mnemonic->spaces[0];
    return (space == PTX_GLOBAL || space == PTX_GENERIC) && address && address->symbol &&
           (!ptx_register_of(address) || ptx_type_info(address->symbol->type)->bits == 64);
}

struct ptx_operand origin_of_load(struct carrying *carrying, struct flow flow, uint32_t element)
{
    const struct ptx_operand *result = ptx_element_at(carrying->instr->operands, element);
    bool is_typed = float_is(carrying->flow, result, FLOAT_TYPED);
    if (flow.kind == FLOW_PRIVATE) {
        bool may_be_global = is_typed && float_may_be_private(carrying->flow, carrying->instr);
        return origin_from_private(
            carrying, element, may_be_global ? origin_from_global(carrying, result, element) : ptx_int(0));
    }
    if (!is_typed)
        return ptx_int(0);
    if (flow.kind == FLOW_SHARED)
        return origin_adopted(
            carrying, result,
            origin_in_shared(carrying, float_variable_of(carrying->flow, carrying->instr), result, element));
    return has_global_address(carrying->instr) ? origin_from_global(carrying, result, element)
                                               : origin_adopted(carrying, result, ptx_int(0));
}

void origin_keep(struct carrying *carrying)
{
    struct ptx_builder *builder = carrying->builder;
    const struct ptx_operand *kept = float_kept(carrying->flow, carrying->instr);
    const struct float_variable *variable = float_variable_of(carrying->flow, carrying->instr);
    if (kept && !variable) {
        origin_keep_private(carrying, kept);
        return;
    }
    for (uint32_t i = 0; kept && i < ptx_element_count(kept); i++) {
        const struct ptx_operand *value = ptx_element_at(kept, i);
        struct ptx_operand origin = origin_of_operand(carrying, value, value);
        if (!origin.symbol && !origin.bits)
            continue;
        struct ptx_operand matters = PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", origin, ptx_int(0));
        origin_guard(carrying,
                     PTX_EMIT(builder, "st.volatile.global.b32", shared_word(carrying, variable, i), origin),
                     matters);
    }
}
