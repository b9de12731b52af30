#include "core/instrument/float_escapes.h"

enum { MAX_CONSTANT_DEPTH = 3, MAX_INTEGER_STEPS = 64 };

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
                     : float_format(instr->mnemonic->types[0]) ? FLOAT_BORN | FLOAT_TYPED | FLOAT_MADE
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

struct float_value escape_keep(struct watch *watch, const struct ptx_stmt *instr,
                               const struct ptx_symbol *symbol, struct float_value kept)
{
    struct ptx_builder *builder = &watch->pass->builder;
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
    else if (!keeps_its_value(watch->pass, symbol, instr))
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

/* A whole row is often divided by one sum. */
static bool is_new_divisor(struct watch *watch, const struct ptx_stmt *division, struct ptx_symbol *divisor)
{
    VEC_EACH (known, watch->divisors)
        if (*known == divisor)
            return false;
    if (!division->guard && ptx_only_write(&watch->pass->uses, divisor))
        VEC_PUSH(watch->pass->arena, watch->divisors, divisor);
    return true;
}

/* ---- Integers ---- */

/* Where an integer goes. */
struct trail {
    const struct ptx_stmt *store; /* the guarded one, if it has met one */
    bool leaves_thread;
    uint32_t steps;
};

static bool is_masked_store(const struct ptx_stmt *instr)
{
    enum ptx_space space = instr->mnemonic->spaces[0];
    return ptx_opcode(instr) == PTX_OP_ST && instr->guard && (space == PTX_GLOBAL || space == PTX_GENERIC);
}

/* False unless the results are only packed, clamped and so on, and then stored in those two ways. */
static bool follow_integer(const struct pass *pass, const struct ptx_stmt *write, struct trail *trail)
{
    const struct ptx_operand *results = ptx_result_of(write);
    for (uint32_t i = 0; results && i < ptx_element_count(results); i++) {
        const struct ptx_symbol *integer = ptx_element_at(results, i)->symbol;
        if (integer && (integer->type == PTX_PRED || !ptx_only_write(&pass->uses, integer)))
            return false;
        VEC_EACH (each, ptx_uses_of(&pass->uses, integer)->reads) {
            const struct ptx_stmt *read = *each;
            bool is_stored = float_is_store(read) && read->operands->symbol != integer;
            if (++trail->steps > MAX_INTEGER_STEPS || read->position <= write->position)
                return false;
            if ((is_stored && read->mnemonic->spaces[0] == PTX_SHARED) || ptx_opcode(read) == PTX_OP_SHFL)
                trail->leaves_thread = true;
            else if (is_stored && is_masked_store(read) && (!trail->store || trail->store == read))
                trail->store = read;
            else if (!(read->mnemonic->traits & PTX_PURE) || !follow_integer(pass, read, trail))
                return false;
        }
    }
    return true;
}

/* Gives whether it is left for a store. Otherwise the site is unsure if a mask may drop it unseen. */
static bool defer_conversion(struct watch *watch, const struct ptx_stmt *conversion, struct site *site)
{
    struct trail trail = {0};
    if (!watch->has_masked_stores || !follow_integer(watch->pass, conversion, &trail))
        return false;
    site->is_unsure = trail.leaves_thread;
    if (trail.leaves_thread || !trail.store ||
        !ptx_only_write(&watch->pass->uses, conversion->operands[1].symbol))
        return false;
    VEC_PUSH(watch->pass->arena, watch->deferred, (struct deferred){conversion, trail.store});
    return true;
}

bool escapes_await(const struct watch *watch, const struct ptx_symbol *reg)
{
    VEC_EACH (deferred, watch->deferred)
        if (deferred->conversion->operands[1].symbol == reg)
            return true;
    return false;
}

/* ---- Escapes ---- */

struct watch escapes_start(struct pass *pass)
{
    struct watch watch = {.pass = pass, .flow = float_flow_find(pass)};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        watch.has_masked_stores |= instr->line && is_masked_store(instr);
        watch.has_tensor_stores |= instr->mnemonic->spaces[1] == PTX_SHARED && ptx_has(instr, "tensor");
    }
    return watch;
}

static struct site site_of(const struct watch *watch, enum site_kind kind, const struct ptx_operand *value)
{
    return (struct site){.kind = kind, .argument = -1, .format = float_format_of(&watch->flow, value)};
}

/* It counts only if `instr` runs. */
static void add_escape(struct watch *watch, const struct ptx_stmt *instr, struct escape escape)
{
    struct ptx_symbol *reg = escape.value.symbol;
    struct float_value evidence =
        watch->origins ? (struct float_value){ptx_sym(watch->origins[reg->index]), PTX_B32}
                       : float_value_in(watch->pass, reg, float_format_of(&watch->flow, &escape.value));
    escape.evidence = escape_keep(watch, instr, reg, evidence);
    escape.site |= watch->origins ? 0 : ESCAPE_GETS_NOTE;
    VEC_PUSH(watch->pass->arena, watch->waiting, escape);
}

static void add_deferred(struct watch *watch, const struct ptx_stmt *store)
{
    uint32_t left = 0;
    VEC_EACH (deferred, watch->deferred) {
        const struct ptx_operand *value = &deferred->conversion->operands[1];
        if (deferred->store != store) {
            watch->deferred.items[left++] = *deferred;
            continue;
        }
        uint32_t site =
            pass_add_site(watch->pass, deferred->conversion, site_of(watch, SITE_CONVERSION, value));
        add_escape(watch, store, (struct escape){*value, .site = site});
    }
    watch->deferred.count = left;
}

void escapes_find(struct watch *watch, struct ptx_stmt *instr, struct ptx_stmt *next)
{
    struct pass *pass = watch->pass;
    struct ptx_operand escaping = float_escaping(&watch->flow, instr), address = {0};
    const struct ptx_stmt *store = float_atomic_of(instr) ? float_atomic_of(instr) : instr;
    ptx_build_before(&pass->builder, store == instr ? instr : next);
    if (is_masked_store(instr))
        add_deferred(watch, instr);
    for (uint32_t i = 0; i < escaping.count; i++) {
        const struct ptx_operand *value = &escaping.items[i];
        struct site site = site_of(watch, kind_of_escape(watch, instr), value);
        if (!is_watched(watch, instr, value) || (site.kind == SITE_PRINTED && site.format != PTX_F64) ||
            (site.kind == SITE_DIVISION && !is_new_divisor(watch, instr, value->symbol)) ||
            (site.kind == SITE_CONVERSION && defer_conversion(watch, instr, &site)))
            continue;
        site.is_unsure |= watch->has_tensor_stores && store->mnemonic->spaces[0] == PTX_SHARED;
        if (!address.symbol)
            address = keep_address(pass, store);
        struct escape escape = {*value, .address = address, .site = pass_add_site(pass, instr, site)};
        escape.site |= site.kind == SITE_DIVISION ? ESCAPE_IS_DIVISOR : 0;
        escape.address.offset += i * ptx_type_info(store->mnemonic->types[0])->bits / 8;
        add_escape(watch, instr, escape);
    }
}

bool escapes_are_due(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return stmt->kind == PTX_STMT_LABEL || ptx_ends_block(stmt) || opcode == PTX_OP_CALL ||
           opcode == PTX_OP_BAR || opcode == PTX_OP_BARRIER;
}

void escape_describe(struct pass *pass, uint32_t index, const struct escape *escape,
                     struct ptx_operand origin)
{
    struct ptx_operand address = ptx_int(0);
    if (escape->address.symbol)
        address = pass_emit_sum(
            pass, PTX_VALUE(&pass->builder, PTX_B64, "mov.u64", ptx_sym(escape->address.symbol)),
            escape->address.offset);
    size_t at = sizeof(struct device_frame) + index * sizeof(struct device_escape);
    PTX_EMIT(&pass->builder, "st.local.b32", ptx_mem(pass->frame, at + offsetof(struct device_escape, site)),
             ptx_int(escape->site));
    PTX_EMIT(&pass->builder, "st.local.b32",
             ptx_mem(pass->frame, at + offsetof(struct device_escape, origin)), origin);
    PTX_EMIT(&pass->builder, "st.local.b64",
             ptx_mem(pass->frame, at + offsetof(struct device_escape, address)), address);
    pass_need_frame(pass, at + sizeof(struct device_escape));
}

void escapes_report(struct pass *pass, uint32_t count)
{
    ptx_emit_call(&pass->builder, pass_helper(pass, HELPER_REPORT_ORIGIN),
                  PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(count)));
}
