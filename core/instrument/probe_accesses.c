/* Before each access to global memory, a quick test of whether it may be watched, or stores what is not
 * finite.
 */
#include "core/instrument/access.h"
#include "core/instrument/probes.h"

struct watching {
    struct probing *probing;
    unsigned wanted;
    struct ptx_operand hull[2]; /* loaded at the function's entry, once they are needed */
};

/* One access, as its probes see it. */
struct touch {
    struct access access;
    struct ptx_operand address;
    uint32_t element; /* bytes */
    enum element_type type;
    bool is_untyped;                /* so `type` is a guess */
    const struct ptx_operand *data; /* what a store or an atomic is given; else NULL */
};

static void load_hull(struct watching *watching)
{
    struct pass *pass = watching->probing->pass;
    struct ptx_builder *builder = &pass->builder;
    struct ptx_stmt *cursor = builder->before;
    ptx_build_before(builder, pass->entry);
    struct ptx_operand table = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, probes));
    for (size_t i = 0; i < COUNT_OF(watching->hull); i++)
        watching->hull[i] = PTX_VALUE(builder, PTX_B64, "ld.global.b64",
                                      ptx_mem(table.symbol, (int64_t)(i * sizeof(uint64_t))));
    ptx_build_before(builder, cursor);
}

static bool is_scalar(const struct ptx_operand *operand)
{
    const struct ptx_symbol *symbol = ptx_register_of(operand);
    return symbol ? symbol->vector == 1 || operand->selector
                  : operand->kind == PTX_OPERAND_INTEGER || operand->kind == PTX_OPERAND_F32 ||
                        operand->kind == PTX_OPERAND_F64;
}

/* NULL unless it has a plain value for each element of the access. */
static const struct ptx_operand *data_of(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    uint32_t at = opcode == PTX_OP_ATOM ? 2 : 1;
    if ((opcode != PTX_OP_ST && opcode != PTX_OP_RED && opcode != PTX_OP_ATOM) || at >= instr->count)
        return NULL;
    const struct ptx_operand *data = &instr->operands[at];
    for (uint32_t i = 0; i < ptx_element_count(data); i++)
        if (!is_scalar(ptx_element_at(data, i)))
            return NULL;
    return ptx_element_count(data) == instr->mnemonic->vector &&
                   ptx_type_info(instr->mnemonic->types[0])->bits <= 64
               ? data
               : NULL;
}

/* Compilers store float constants, and copy floats, with integer instructions. */
static bool is_computed(const struct pass *pass, const struct ptx_symbol *symbol, int depth)
{
    enum { MAX_DEPTH = 4 };
    VEC_EACH (write, ptx_uses_of(&pass->uses, symbol)->writes) {
        enum ptx_opcode opcode = ptx_opcode(*write);
        bool is_copy = opcode == PTX_OP_MOV || opcode == PTX_OP_SELP;
        if (is_copy ? depth < MAX_DEPTH && is_computed(pass, (*write)->operands[1].symbol, depth + 1)
                    : opcode != PTX_OP_LD && opcode != PTX_OP_SHFL)
            return true;
    }
    return symbol && symbol->kind == PTX_SYM_SPECIAL;
}

/* An Inf or the usual NaN, whose bits no integer is likely to have. */
static bool is_float_constant(struct ptx_operand value)
{
    uint32_t single =
        (value.offset == (int32_t)value.offset || value.bits <= UINT32_MAX ? value.bits : 0) & 0x7fbfffff;
    return value.kind == PTX_OPERAND_INTEGER &&
           (single == 0x7f800000 || (value.bits & 0x7ff7ffffffffffff) == 0x7ff0000000000000);
}

static struct touch describe(struct pass *pass, const struct access *access)
{
    struct ptx_builder *builder = &pass->builder;
    const struct ptx_stmt *instr = access->instr;
    const struct ptx_operand *result = ptx_result_of(instr);
    struct touch touch = {*access, .data = data_of(instr)};
    struct ptx_operand base = access->address.symbol ? ptx_sym(access->address.symbol) : ptx_int(0);
    touch.address = pass_emit_sum(pass, PTX_VALUE(builder, PTX_B64, "mov.u64", base), access->address.offset);
    uint32_t bytes = access->shape.element ? access->shape.element : sizeof(uint32_t);
    const struct ptx_operand *value = touch.data ? touch.data : result;
    touch.type =
        probe_type_of(pass, value ? ptx_element_at(value, 0)->symbol : NULL, instr->mnemonic->types[0],
                      bytes < sizeof(uint64_t) ? bytes : sizeof(uint64_t));
    touch.element = element_format(touch.type).bytes;
    if (element_format(touch.type).kind == ELEMENT_IS_FLOAT || ptx_opcode(instr) == PTX_OP_ATOM ||
        ptx_opcode(instr) == PTX_OP_RED)
        return touch;
    touch.is_untyped = !touch.data || !is_computed(pass, ptx_element_at(touch.data, 0)->symbol, 0);
    if (touch.data && touch.element >= sizeof(float) &&
        is_float_constant(pass_constant_in(pass, *ptx_element_at(touch.data, 0))))
        touch.type = float_of_size(touch.element);
    return touch;
}

/* As a register of the instruction's width. */
static struct ptx_operand bits_of(struct ptx_builder *builder, const struct ptx_stmt *instr,
                                  const struct ptx_operand *value)
{
    enum ptx_type type = instr->mnemonic->types[0];
    unsigned bits = ptx_type_info(type)->bits;
    enum ptx_type holder = bits == 64 ? PTX_B64 : bits == 32 ? PTX_B32 : PTX_B16;
    return value->symbol ? *value
                         : PTX_VALUE(builder, holder, ptx_typed(builder, "mov", holder),
                                     ptx_int((int64_t)ptx_literal_bits(value, type)));
}

static void store_element(struct probing *probing, const struct ptx_stmt *instr, uint32_t index,
                          struct ptx_operand value)
{
    struct ptx_builder *builder = &probing->pass->builder;
    unsigned bits = ptx_type_info(instr->mnemonic->types[0])->bits;
    struct ptx_operand slot = probe_value_slot(probing, VALUE_FIRST_STORED);
    slot.offset += index * bits / 8;
    PTX_EMIT(builder, arena_format(builder->arena, "st.local.b%u", bits), slot, value);
}

static void store_data(struct probing *probing, const struct touch *touch)
{
    const struct ptx_stmt *instr = touch->access.instr;
    for (uint32_t i = 0; i < ptx_element_count(touch->data); i++)
        store_element(probing, instr, i,
                      bits_of(&probing->pass->builder, instr, ptx_element_at(touch->data, i)));
}

static void emit_visit(struct probing *probing, const struct touch *touch, unsigned flags)
{
    struct ptx_builder *builder = &probing->pass->builder;
    const struct access *access = &touch->access;
    PTX_EMIT(builder, "st.local.b32", PROBE_VISIT(probing, flags),
             ptx_int(flags | (touch->is_untyped ? PROBE_IS_UNTYPED : 0)));
    PTX_EMIT(builder, "st.local.b32", PROBE_VISIT(probing, size),
             access->length ? ptx_sym(access->length) : ptx_int(access->most));
    PTX_EMIT(builder, "st.local.b64", PROBE_VISIT(probing, address), touch->address);
    PTX_EMIT(builder, "st.local.b32", PROBE_VISIT(probing, element), ptx_int(touch->element));
    struct site site = {.access = access->shape};
    VEC_PUSH(&probing->pass->kernel->rewrite->plan->arena, site.values,
             (struct probe_value){.type = touch->type, .bytes = touch->element});
    probe_emit_visit(probing, access->instr, site, 0, access_types(touch->type));
}

/* What follows, up to the label that this gives, runs only if `condition` and the access's guard hold. */
static struct ptx_symbol *begin_if(struct pass *pass, const struct touch *touch, struct ptx_operand condition)
{
    struct ptx_symbol *end = ptx_new_label(&pass->builder);
    if (touch->access.guard.symbol)
        condition = pass_emit_both(pass, touch->access.guard, condition);
    ptx_guard(PTX_EMIT(&pass->builder, "bra", ptx_sym(end)), condition.symbol, true);
    return end;
}

/* ---- Watchpoints ---- */

/* The instruction that gives an atomic's new value from its old one and its operand, or NULL. */
static const char *operation_of(struct pass *pass, const struct ptx_stmt *atom)
{
    static const char *const operations[] = {"add", "min", "max", "and", "or", "xor"};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (ptx_has(atom, operations[i]))
            return ptx_typed(&pass->builder, operations[i], atom->mnemonic->types[0]);
    return NULL;
}

/* Only an atomic's own result says what it found, among other threads' changes. */
static bool tells_old_value(const struct touch *touch)
{
    const struct ptx_stmt *instr = touch->access.instr;
    const struct ptx_symbol *result =
        ptx_opcode(instr) == PTX_OP_ATOM ? ptx_register_of(instr->operands) : NULL;
    for (uint32_t i = 2; result && i < instr->count; i++)
        result = instr->operands[i].symbol == result ? NULL : result;
    return result && touch->data && instr->mnemonic->vector == 1 && touch->element >= sizeof(uint32_t) &&
           touch->element == touch->access.most;
}

static unsigned store_atomic_values(struct probing *probing, const struct touch *touch)
{
    struct ptx_builder *builder = &probing->pass->builder;
    const struct ptx_stmt *atom = touch->access.instr;
    enum ptx_type bits = touch->element == sizeof(uint64_t) ? PTX_B64 : PTX_B32;
    struct ptx_operand old = atom->operands[0], value = bits_of(builder, atom, touch->data);
    PTX_EMIT(builder, "st.local.b64", probe_value_slot(probing, VALUE_OLD), ptx_int(0));
    PTX_EMIT(builder, ptx_typed(builder, "st.local", bits), probe_value_slot(probing, VALUE_OLD), old);
    const char *operation = operation_of(probing->pass, atom);
    if (operation)
        value = PTX_VALUE(builder, bits, operation, old, value);
    else if (ptx_has(atom, "cas") && atom->count > 3)
        value = PTX_VALUE(builder, bits, ptx_typed(builder, "selp", bits), atom->operands[3], old,
                          PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.eq", bits), old, value));
    else if (!ptx_has(atom, "exch"))
        return PROBE_HAS_OLD;
    store_element(probing, atom, 0, value);
    return PROBE_HAS_OLD | PROBE_HAS_NEW;
}

static void add_watch(struct watching *watching, const struct touch *touch)
{
    struct pass *pass = watching->probing->pass;
    struct ptx_builder *builder = &pass->builder;
    const struct access *access = &touch->access;
    unsigned flags = access->shape.flags & (PROBE_READS | PROBE_WRITES);
    if (!watching->hull[0].symbol)
        load_hull(watching);
    if (tells_old_value(touch))
        ptx_build_after(builder, access->instr);
    struct ptx_operand end = access->length
                                 ? pass_emit_reach(builder, touch->address, ptx_sym(access->length))
                                 : pass_emit_sum(pass, touch->address, access->most);
    struct ptx_operand is_above = PTX_VALUE(builder, PTX_PRED, "setp.gt.u64", end, watching->hull[0]);
    struct ptx_symbol *past = begin_if(
        pass, touch,
        PTX_VALUE(builder, PTX_PRED, "setp.lt.and.u64", touch->address, watching->hull[1], is_above));
    if (tells_old_value(touch)) {
        flags |= store_atomic_values(watching->probing, touch);
    } else if (touch->data && ptx_opcode(access->instr) == PTX_OP_ST) {
        store_data(watching->probing, touch);
        flags |= PROBE_HAS_NEW;
    }
    emit_visit(watching->probing, touch, flags);
    ptx_emit_label(builder, past);
}

/* ---- Values that are not finite ---- */

/* Each element has a visit of its own, so that the hit names the right one. */
static void add_finite_tests(struct probing *probing, const struct touch *whole)
{
    struct pass *pass = probing->pass;
    struct ptx_builder *builder = &pass->builder;
    const struct ptx_stmt *instr = whole->access.instr;
    struct element_format format = element_format(whole->type);
    uint32_t width = ptx_type_info(instr->mnemonic->types[0])->bits, lanes = width / 8 / format.bytes;
    uint64_t exponent = (1ULL << (format.bytes * 8 - 1)) - (1ULL << format.fraction_bits);
    for (uint32_t i = 0; i < ptx_element_count(whole->data) * lanes; i++) {
        struct ptx_operand value = bits_of(builder, instr, ptx_element_at(whole->data, i / lanes));
        unsigned held = ptx_type_info(value.symbol->type)->bits;
        enum ptx_type bits = held == 64 ? PTX_B64 : held == 32 ? PTX_B32 : PTX_B16;
        struct ptx_operand mask = ptx_int((int64_t)(exponent << i % lanes * format.bytes * 8));
        struct ptx_operand masked = PTX_VALUE(builder, bits, ptx_typed(builder, "and", bits), value, mask);
        struct ptx_symbol *past = begin_if(
            pass, whole, PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.eq", bits), masked, mask));
        struct touch part = *whole;
        part.address = pass_emit_sum(pass, whole->address, (int64_t)i * format.bytes);
        part.access.most = format.bytes;
        if (i % lanes)
            value = PTX_VALUE(builder, bits, ptx_typed(builder, "shr", bits), value,
                              ptx_int((int64_t)(i % lanes) * format.bytes * 8));
        store_element(probing, instr, 0, value);
        emit_visit(probing, &part, PROBE_IS_NONFINITE | PROBE_HAS_NEW);
        ptx_emit_label(builder, past);
    }
}

/* ---- The walk ---- */

static bool may_reach_global(const struct ptx_stmt *instr)
{
    const enum ptx_space *spaces = instr->mnemonic->spaces;
    return ptx_opcode(instr) != PTX_OP_MBARRIER &&
           (spaces[0] == PTX_GENERIC || spaces[0] == PTX_GLOBAL || spaces[1] == PTX_GLOBAL) &&
           !(ptx_opcode(instr) == PTX_OP_CP && instr->count == 1) && !ptx_has(instr, "mma_async");
}

static bool has_wide_address(const struct access *access)
{
    const struct ptx_symbol *base = access->address.symbol;
    if (base && base->kind == PTX_SYM_VARIABLE)
        return base->variable->space == PTX_GLOBAL;
    return !base ||
           (base->kind == PTX_SYM_REGISTER && base->vector == 1 && ptx_type_info(base->type)->bits == 64);
}

static void add_to_instr(struct watching *watching, struct ptx_stmt *instr, bool is_in_call)
{
    struct pass *pass = watching->probing->pass;
    struct access accesses[MAX_INSTR_ACCESSES];
    uint32_t count = is_in_call ? 0 : access_describe(pass, instr, accesses);
    pass->kernel->plan->has_unwatched_accesses |= !count;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        bool is_watched = access->shape.flags & watching->wanted & (PROBE_READS | PROBE_WRITES);
        bool is_tested = watching->wanted & PROBE_IS_NONFINITE && data_of(instr);
        if ((access->space != PTX_GLOBAL && access->space != PTX_GENERIC) || !has_wide_address(access) ||
            !(is_watched || is_tested))
            continue;
        ptx_build_before(&pass->builder, instr);
        struct touch touch = describe(pass, access);
        if (is_tested && element_format(touch.type).kind == ELEMENT_IS_FLOAT)
            add_finite_tests(watching->probing, &touch);
        if (is_watched)
            add_watch(watching, &touch);
    }
}

void probes_add_accesses(struct probing *probing)
{
    struct pass *pass = probing->pass;
    struct watching watching = {.probing = probing, .wanted = pass->kernel->rewrite->request->probes->flags};
    bool is_in_call = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!instr->line || !watching.wanted)
            continue;
        is_in_call = pass_is_in_call(pass, instr, is_in_call);
        if (access_is_in(instr) && may_reach_global(instr))
            add_to_instr(&watching, instr, is_in_call);
    }
}
