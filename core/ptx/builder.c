#include "core/ptx/builder.h"

enum { MAX_SOURCES = 7 };

void ptx_build_before(struct ptx_builder *builder, struct ptx_stmt *stmt)
{
    builder->list = &builder->function->body;
    builder->before = stmt;
}

void ptx_build_after(struct ptx_builder *builder, struct ptx_stmt *stmt)
{
    ptx_build_before(builder, stmt->next);
}

void ptx_build_at_end(struct ptx_builder *builder, struct ptx_list *list)
{
    builder->list = list;
    builder->before = NULL;
}

const char *ptx_new_name(struct ptx_builder *builder)
{
    char digits[DECIMAL_BYTES];
    return arena_join(builder->arena, builder->prefix, "", decimal(digits, builder->names++));
}

static struct ptx_symbol *new_symbol(struct ptx_builder *builder, enum ptx_symbol_kind kind,
                                     enum ptx_type type)
{
    struct ptx_symbol *symbol = ARENA_NEW(builder->arena, struct ptx_symbol);
    *symbol = (struct ptx_symbol){.name = ptx_new_name(builder), .kind = kind, .type = type, .vector = 1};
    return symbol;
}

struct ptx_symbol *ptx_new_register(struct ptx_builder *builder, enum ptx_type type)
{
    struct ptx_symbol *symbol = new_symbol(builder, PTX_SYM_REGISTER, type);
    symbol->index = builder->function->registers.count;
    VEC_PUSH(builder->arena, builder->function->registers, symbol);
    return symbol;
}

struct ptx_symbol *ptx_new_like(struct ptx_builder *builder, const struct ptx_symbol *model)
{
    struct ptx_symbol *symbol = ptx_new_register(builder, model->type);
    symbol->vector = model->vector;
    return symbol;
}

struct ptx_symbol *ptx_new_label(struct ptx_builder *builder)
{
    return new_symbol(builder, PTX_SYM_LABEL, PTX_TYPE_NONE);
}

struct ptx_symbol *ptx_new_variable(struct ptx_builder *builder, enum ptx_space space, enum ptx_type type)
{
    struct ptx_symbol *symbol = new_symbol(builder, PTX_SYM_VARIABLE, type);
    uint32_t size = ptx_type_info(type)->bits / 8;
    symbol->variable = ARENA_NEW(builder->arena, struct ptx_variable);
    *symbol->variable =
        (struct ptx_variable){.space = space, .align = size, .size = size, .owner = builder->function};
    return symbol;
}

struct ptx_symbol *ptx_new_bytes(struct ptx_builder *builder, enum ptx_space space, uint32_t size)
{
    struct ptx_symbol *symbol = ptx_new_variable(builder, space, PTX_B8);
    symbol->variable->align = PTX_BYTES_ALIGNMENT;
    symbol->variable->size = size;
    symbol->variable->is_array = true;
    return symbol;
}

const char *ptx_typed(struct ptx_builder *builder, const char *mnemonic, enum ptx_type type)
{
    return arena_join(builder->arena, mnemonic, ".", ptx_type_info(type)->spelling);
}

static struct ptx_stmt *add(struct ptx_builder *builder, enum ptx_stmt_kind kind,
                            const struct ptx_operand *operands, uint32_t count)
{
    struct ptx_stmt *stmt = ARENA_NEW(builder->arena, struct ptx_stmt);
    stmt->kind = kind;
    stmt->operands = arena_copy(builder->arena, operands, count * sizeof *operands);
    stmt->count = count;
    ptx_list_insert(builder->list, builder->before, stmt);
    return stmt;
}

struct ptx_stmt *ptx_emit(struct ptx_builder *builder, const char *mnemonic,
                          const struct ptx_operand *operands, uint32_t count)
{
    struct ptx_stmt *instr = add(builder, PTX_STMT_INSTR, operands, count);
    instr->mnemonic = ptx_mnemonic_intern(builder->arena, &builder->mnemonics, mnemonic, strlen(mnemonic));
    return instr;
}

struct ptx_operand ptx_emit_value(struct ptx_builder *builder, enum ptx_type type, const char *mnemonic,
                                  const struct ptx_operand *sources, uint32_t count)
{
    struct ptx_operand operands[1 + MAX_SOURCES] = {ptx_sym(ptx_new_register(builder, type))};
    if (count > MAX_SOURCES)
        arena_fail(builder->arena, 0, 0, "too many operands for %s", mnemonic);
    memcpy(operands + 1, sources, count * sizeof *sources);
    ptx_emit(builder, mnemonic, operands, 1 + count);
    return operands[0];
}

struct ptx_operand ptx_vector(struct ptx_builder *builder, const struct ptx_operand *items, uint32_t count)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_VECTOR,
                                .count = count,
                                .items = arena_copy(builder->arena, items, count * sizeof *items)};
}

void ptx_emit_move(struct ptx_builder *builder, struct ptx_symbol *to, struct ptx_operand from)
{
    /* mov has no half-precision types. */
    enum ptx_type type = to->type == PTX_F16 ? PTX_B16 : to->type == PTX_F16X2 ? PTX_B32 : to->type;
    PTX_EMIT(builder, ptx_typed(builder, "mov", type), ptx_sym(to), from);
}

static void emit_scalar_zero(struct ptx_builder *builder, struct ptx_operand to, struct ptx_symbol *guard)
{
    unsigned bits = ptx_type_info(to.symbol->type)->bits;
    struct ptx_stmt *instr;
    /* mov has no 8-bit form, and takes no 128-bit constant. */
    if (bits == 8)
        instr = PTX_EMIT(builder, "cvt.u8.u16", to, ptx_int(0));
    else if (bits == 128)
        instr = PTX_EMIT(builder, "mov.b128", to, ptx_vector(builder, PTX_OPERANDS(ptx_int(0), ptx_int(0))));
    else
        instr = PTX_EMIT(builder, arena_format(builder->arena, "mov.b%u", bits), to, ptx_int(0));
    ptx_guard(instr, guard, false);
}

void ptx_emit_zero(struct ptx_builder *builder, const struct ptx_operand *result, struct ptx_symbol *guard)
{
    static const char *const elements[] = {".x", ".y", ".z", ".w"};
    for (uint32_t i = 0; i < result->count; i++)
        ptx_emit_zero(builder, &result->items[i], guard);
    if (!ptx_register_of(result))
        return;
    if (result->symbol->vector == 1 || result->selector) {
        emit_scalar_zero(builder, *result, guard);
        return;
    }
    for (size_t i = 0; i < result->symbol->vector && i < COUNT_OF(elements); i++)
        emit_scalar_zero(builder, (struct ptx_operand){.symbol = result->symbol, .selector = elements[i]},
                         guard);
}

struct ptx_stmt *ptx_emit_label(struct ptx_builder *builder, struct ptx_symbol *label)
{
    label->label = add(builder, PTX_STMT_LABEL, NULL, 0);
    label->label->symbol = label;
    label->label->position = UINT32_MAX; /* after everything, until it is numbered */
    return label->label;
}

void ptx_emit_declaration(struct ptx_builder *builder, struct ptx_symbol *variable)
{
    variable->variable->declaration = add(builder, PTX_STMT_VARIABLES, PTX_OPERANDS(ptx_sym(variable)));
}

static void own_items(struct arena *arena, struct ptx_operand *operands, uint32_t count)
{
    for (struct ptx_operand *operand = operands; operand < operands + count; operand++) {
        if (!operand->count)
            continue;
        operand->items = arena_copy(arena, operand->items, operand->count * sizeof *operand);
        own_items(arena, operand->items, operand->count);
    }
}

struct ptx_stmt *ptx_emit_copy(struct ptx_builder *builder, const struct ptx_stmt *stmt)
{
    struct ptx_stmt *copy = arena_copy(builder->arena, stmt, sizeof *stmt);
    copy->operands = arena_copy(builder->arena, stmt->operands, stmt->count * sizeof *stmt->operands);
    own_items(builder->arena, copy->operands, copy->count);
    ptx_list_insert(builder->list, builder->before, copy);
    return copy;
}

struct ptx_operand ptx_emit_argument(struct ptx_builder *builder, enum ptx_type type,
                                     struct ptx_operand value)
{
    struct ptx_symbol *parameter = ptx_new_variable(builder, PTX_PARAM, type);
    ptx_emit_declaration(builder, parameter);
    PTX_EMIT(builder, ptx_typed(builder, "st.param", type), ptx_mem(parameter, 0), value);
    return ptx_sym(parameter);
}

/* A function may take its arguments, and give its result, in registers. */
static struct ptx_operand emit_passed(struct ptx_builder *builder, const struct ptx_symbol *parameter,
                                      struct ptx_operand value)
{
    if (parameter->kind != PTX_SYM_REGISTER)
        return ptx_emit_argument(builder, parameter->type, value);
    struct ptx_symbol *own = ptx_new_like(builder, parameter);
    ptx_emit_move(builder, own, value);
    return ptx_sym(own);
}

static struct ptx_operand emit_call_for_result(struct ptx_builder *builder, const struct ptx_function *callee,
                                               struct ptx_operand passed)
{
    const struct ptx_symbol *model = callee->results.items[0];
    bool is_register = model->kind == PTX_SYM_REGISTER;
    enum ptx_type type = (is_register ? ptx_type_info(model->type)->bits : model->variable->size * 8) == 64
                             ? PTX_B64
                             : PTX_B32;
    struct ptx_symbol *result =
        is_register ? ptx_new_register(builder, type) : ptx_new_variable(builder, PTX_PARAM, type);
    struct ptx_operand results = ptx_vector(builder, PTX_OPERANDS(ptx_sym(result)));
    results.kind = PTX_OPERAND_LIST;
    if (!is_register)
        ptx_emit_declaration(builder, result);
    PTX_EMIT(builder, "call", results, ptx_sym(callee->symbol), passed);
    return is_register ? ptx_sym(result)
                       : PTX_VALUE(builder, type, ptx_typed(builder, "ld.param", type), ptx_mem(result, 0));
}

struct ptx_operand ptx_emit_call(struct ptx_builder *builder, const struct ptx_function *callee,
                                 const struct ptx_operand *arguments, uint32_t count)
{
    if (count != callee->parameters.count)
        arena_fail(builder->arena, 0, 0, "wrong number of arguments for %s", callee->symbol->name);
    struct ptx_operand passed = ptx_vector(builder, arguments, count);
    passed.kind = PTX_OPERAND_LIST;
    for (uint32_t i = 0; i < count; i++)
        passed.items[i] = emit_passed(builder, callee->parameters.items[i], arguments[i]);
    if (callee->results.count)
        return emit_call_for_result(builder, callee, passed);
    PTX_EMIT(builder, "call", ptx_sym(callee->symbol), passed);
    return (struct ptx_operand){0};
}

static void mark_register(struct ptx_symbol **symbol, unsigned use, void *marks)
{
    if ((*symbol)->kind == PTX_SYM_REGISTER)
        ((bool *)marks)[(*symbol)->index] = use != 0;
}

void ptx_declare_registers(struct ptx_builder *builder)
{
    struct ptx_function *function = builder->function;
    bool *is_needed = ARENA_ARRAY(builder->arena, bool, function->registers.count);
    PTX_EACH_INSTR (instr, function->body)
        ptx_visit_symbols(instr, mark_register, is_needed);
    VEC_EACH (parameter, function->parameters)
        mark_register(parameter, 0, is_needed);
    VEC_EACH (result, function->results)
        mark_register(result, 0, is_needed);

    VEC(struct ptx_operand) needed = {0};
    VEC_EACH (symbol, function->registers)
        if (is_needed[(*symbol)->index])
            VEC_PUSH(builder->arena, needed, ptx_sym(*symbol));
    ptx_build_before(builder, function->body.first);
    add(builder, PTX_STMT_REGISTERS, needed.items, needed.count);
}
