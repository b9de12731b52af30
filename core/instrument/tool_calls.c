#include "core/instrument/tool_calls.h"

#include "core/instrument/variables.h"

enum { WORD_BITS = 32 };

struct editing {
    struct pass *pass;
    const struct function_view *view;
    struct ptx_stmt *instr;
    /* As they were before the instruction, which may overwrite them. */
    struct ptx_symbol *runs;
    struct ptx_operand addresses[3];
    ptx_stmts arguments; /* the stores of a call of the program's, which must come just before it */
};

const struct function_view *tool_calls_for(const struct pass *pass)
{
    const struct kernel_view *view = pass->kernel->view;
    for (uint32_t i = 0; view && i < pass->kernel->survey->functions.count; i++)
        if (view->functions[i].function == pass->original && view->functions[i].is_changed)
            return &view->functions[i];
    return NULL;
}

/* ---- Arguments ---- */

static struct ptx_operand own_register(const struct pass *pass, const struct ptx_symbol *original)
{
    return ptx_sym(pass->builder.function->registers.items[original->index]);
}

static struct ptx_operand widened(struct ptx_builder *builder, struct ptx_operand reg)
{
    unsigned bits = ptx_type_info(reg.symbol->type)->bits;
    if (bits == 1)
        return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(1), ptx_int(0), reg);
    if (reg.symbol->type == PTX_F16)
        reg = PTX_VALUE(builder, PTX_B16, "mov.b16", reg);
    if (bits < WORD_BITS)
        return PTX_VALUE(builder, PTX_B32, bits == 8 ? "cvt.u32.u8" : "cvt.u32.u16", reg);
    return bits == WORD_BITS ? PTX_VALUE(builder, PTX_B32, "mov.b32", reg)
                             : PTX_VALUE(builder, PTX_B64, "mov.b64", reg);
}

static struct ptx_operand packed_predicates(struct editing *editing, uint64_t word)
{
    struct ptx_builder *builder = &editing->pass->builder;
    struct ptx_operand packed = PTX_VALUE(builder, PTX_B32, "mov.b32", ptx_int(0));
    for (size_t i = 0; i < editing->view->shown.register_count; i++) {
        const struct register_view *reg = &editing->view->registers[i];
        if (reg->shown.predicate >= 0 && (uint64_t)reg->shown.predicate / WORD_BITS == word)
            ptx_guard(
                PTX_EMIT(builder, "or.b32", packed, packed, ptx_int(1U << reg->shown.predicate % WORD_BITS)),
                own_register(editing->pass, reg->symbol).symbol, false);
    }
    return packed;
}

static struct ptx_operand kernels_word(struct pass *pass, const struct tool_argument *argument)
{
    struct ptx_builder *builder = &pass->builder;
    struct kernel_word wanted = {argument->kind == ARGUMENT_PARAMETER_WORD, argument->value};
    __typeof__(pass->kernel->words) *words = &pass->kernel->words;
    size_t at = 0;
    while (at < words->count &&
           (words->items[at].is_parameter != wanted.is_parameter || words->items[at].place != wanted.place))
        at++;
    if (at == words->count)
        VEC_PUSH(pass->arena, *words, wanted);
    struct ptx_operand all = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, tool_words));
    enum ptx_type type = argument->bits == WORD_BITS ? PTX_B32 : PTX_B64;
    return PTX_VALUE(builder, type, ptx_typed(builder, "ld.local", type),
                     ptx_mem(all.symbol, at * sizeof(uint64_t)));
}

/* The bytes of a word from `offset` on, out of a variable that starts at `start`; the others stay as they
 * are. */
static void take_bytes(struct ptx_builder *builder, struct ptx_operand word, struct ptx_symbol *variable,
                       int64_t start, int64_t offset)
{
    const char *load = arena_format(builder->arena, "ld.%s.u8", ptx_space_name(variable->variable->space));
    for (int64_t at = offset; at < offset + WORD_BITS / 8; at++)
        if (at >= start && at - start < (int64_t)variable->variable->size)
            PTX_EMIT(builder, "bfi.b32", word,
                     PTX_VALUE(builder, PTX_B32, load, ptx_mem(variable, at - start)), word,
                     ptx_int(8 * (at - offset)), ptx_int(8));
}

static struct ptx_operand emit_argument(struct editing *editing, const struct tool_argument *argument)
{
    struct pass *pass = editing->pass;
    struct ptx_builder *builder = &pass->builder;
    switch (argument->kind) {
    case ARGUMENT_GUARD:
        return editing->runs ? widened(builder, ptx_sym(editing->runs)) : ptx_int(1);
    case ARGUMENT_REGISTER:
        return widened(builder, own_register(pass, argument->symbol));
    case ARGUMENT_PREDICATES:
        return packed_predicates(editing, argument->value);
    case ARGUMENT_CONSTANT:
        return ptx_int((int64_t)argument->value);
    case ARGUMENT_ADDRESS:
        return editing->addresses[argument->value];
    case ARGUMENT_CONSTANT_WORD: {
        struct ptx_operand word = PTX_VALUE(builder, PTX_B32, "mov.b32", ptx_int(0));
        take_bytes(builder, word, argument->symbol, 0, (int64_t)argument->value);
        return word;
    }
    default:
        return kernels_word(pass, argument);
    }
}

static struct ptx_operand generic_address(struct pass *pass, const struct ptx_stmt *instr, size_t index)
{
    struct ptx_builder *builder = &pass->builder;
    enum ptx_space space = PTX_GENERIC;
    const struct ptx_operand *operand = view_address(instr, index, &space);
    if (operand->symbol && !ptx_register_of(operand))
        return object_emit_start(pass, object_whole(operand->symbol), GENERIC_FORM, operand->offset);
    struct ptx_operand base = operand->symbol ? widened(builder, ptx_sym(operand->symbol))
                                              : PTX_VALUE(builder, PTX_B64, "mov.b64", ptx_int(0));
    return pass_emit_generic(pass, pass_emit_sum(pass, base, operand->offset), space);
}

static bool passes_address(const struct instr_view *view, size_t index)
{
    for (const struct gpudbg_call *call = view->calls; call; call = call->next)
        VEC_EACH (argument, call->arguments)
            if (argument->kind == ARGUMENT_ADDRESS && argument->value == index)
                return true;
    return false;
}

static void save_before(struct editing *editing, const struct instr_view *view)
{
    const struct ptx_stmt *instr = editing->instr;
    editing->runs = instr->guard
                        ? PTX_VALUE(&editing->pass->builder, PTX_PRED,
                                    instr->guard_negated ? "not.pred" : "mov.pred", ptx_sym(instr->guard))
                              .symbol
                        : NULL;
    for (size_t i = 0; i < COUNT_OF(editing->addresses); i++)
        if (passes_address(view, i))
            editing->addresses[i] = generic_address(editing->pass, instr, i);
}

/* ---- Calls ---- */

static void write_result(struct editing *editing, struct ptx_operand to, struct ptx_operand result)
{
    struct ptx_builder *builder = &editing->pass->builder;
    unsigned bits = ptx_type_info(to.symbol->type)->bits;
    if (bits == 16)
        result = PTX_VALUE(builder, PTX_B16, "cvt.u16.u32", result);
    struct ptx_stmt *write =
        bits == 1   ? PTX_EMIT(builder, "setp.ne.b32", to, result, ptx_int(0))
        : bits == 8 ? PTX_EMIT(builder, "cvt.u8.u32", to, result)
                    : PTX_EMIT(builder, arena_format(builder->arena, "mov.b%u", bits), to, result);
    ptx_guard(write, editing->runs, false);
}

static void emit_calls(struct editing *editing, const struct instr_view *view, gpudbg_position position)
{
    struct pass *pass = editing->pass;
    for (const struct gpudbg_call *call = view->calls; call; call = call->next) {
        if (call->position != position)
            continue;
        struct ptx_operand *arguments = ARENA_ARRAY(pass->arena, struct ptx_operand, call->arguments.count);
        for (uint32_t i = 0; i < call->arguments.count; i++)
            arguments[i] = emit_argument(editing, &call->arguments.items[i]);
        struct ptx_operand result =
            ptx_emit_call(&pass->builder, call->callee, arguments, call->arguments.count);
        if (call->result)
            write_result(editing, own_register(pass, call->result), result);
        pass->kernel->rewrite->called_tools |= 1U << call->tool->index;
    }
}

/* It stays where it is as a copy of its value. */
static void put_off_argument(struct editing *editing)
{
    struct ptx_builder *builder = &editing->pass->builder;
    struct ptx_operand *value = &editing->instr->operands[editing->instr->count - 1];
    for (uint32_t i = 0; i < ptx_element_count(value); i++) {
        struct ptx_operand *element = (struct ptx_operand *)ptx_element_at(value, i);
        if (!ptx_register_of(element) || element->symbol->vector > 1 ||
            ptx_type_info(element->symbol->type)->bits == 8)
            continue;
        struct ptx_symbol *copy = ptx_new_like(builder, element->symbol);
        ptx_emit_move(builder, copy, *element);
        element->symbol = copy;
    }
    VEC_PUSH(builder->arena, editing->arguments, editing->instr);
}

static void store_arguments(struct editing *editing)
{
    struct ptx_list *body = &editing->pass->builder.function->body;
    VEC_EACH (store, editing->arguments) {
        ptx_list_remove(body, *store);
        ptx_list_insert(body, editing->instr, *store);
    }
    editing->arguments.count = 0;
}

static bool loads_result(const struct ptx_stmt *stmt)
{
    const struct ptx_operand *address = stmt && ptx_opcode(stmt) == PTX_OP_LD ? ptx_address_of(stmt) : NULL;
    const struct ptx_symbol *from = address ? address->symbol : NULL;
    return from && from->kind == PTX_SYM_VARIABLE && from->variable->space == PTX_PARAM &&
           from->variable->declaration;
}

/* Nothing may come between a call and the loads of its result, so what belongs there goes after them. */
static void edit(struct editing *editing, const struct instr_view *view, struct ptx_stmt *after)
{
    struct ptx_builder *builder = &editing->pass->builder;
    struct ptx_stmt *instr = editing->instr;
    ptx_build_before(builder, loads_result(instr) ? after : instr);
    if (view->calls)
        save_before(editing, view);
    emit_calls(editing, view, GPUDBG_BEFORE);
    if (ptx_opcode(instr) == PTX_OP_CALL)
        store_arguments(editing);
    else if (pass_is_in_call(editing->pass, instr, false) && !view->is_removed)
        put_off_argument(editing);
    ptx_build_before(builder, after);
    emit_calls(editing, view, GPUDBG_AFTER);
    if (view->is_removed)
        ptx_list_remove(&builder->function->body, instr);
}

void tool_calls_add(struct pass *pass, const struct function_view *view)
{
    struct ptx_list *body = &pass->builder.function->body;
    struct editing editing = {.pass = pass, .view = view};
    /* The last instruction may be removed, or get a call after it. */
    ptx_build_at_end(&pass->builder, body);
    ptx_emit(&pass->builder, "trap", NULL, 0);
    ptx_stmts instrs = {0}, afters = {0};
    PTX_EACH_INSTR (instr, *body) {
        struct ptx_stmt *after = instr->next;
        while ((ptx_opcode(instr) == PTX_OP_CALL || loads_result(instr)) && loads_result(after))
            after = after->next;
        const struct ptx_stmt *own =
            instrs.count < view->shown.instr_count ? view->instrs[instrs.count].stmt : NULL;
        if (!own || instr->line != own->line || instr->column != own->column ||
            instr->mnemonic->opcode != own->mnemonic->opcode)
            continue;
        VEC_PUSH(pass->arena, instrs, instr);
        VEC_PUSH(pass->arena, afters, after);
    }
    for (uint32_t i = 0; i < instrs.count; i++) {
        editing.instr = instrs.items[i];
        edit(&editing, &view->instrs[i], afters.items[i]);
    }
}

void tool_calls_add_words(struct pass *kernel, uint32_t at)
{
    struct ptx_builder *builder = &kernel->builder;
    const struct ptx_function *original = kernel->original;
    if (!kernel->kernel->words.count)
        return;
    struct ptx_symbol *words =
        ptx_new_bytes(builder, PTX_LOCAL, kernel->kernel->words.count * sizeof(uint64_t));
    ptx_build_before(builder, kernel->entry);
    ptx_emit_declaration(builder, words);
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(kernel, tool_words),
             PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(words)));
    VEC_EACH (word, kernel->kernel->words) {
        struct ptx_operand to = ptx_mem(words, (word - kernel->kernel->words.items) * sizeof(uint64_t));
        if (!word->is_parameter) {
            PTX_EMIT(builder, "st.local.b64", to,
                     PTX_VALUE(builder, PTX_B64, "ld.param.b64",
                               ptx_mem(kernel->launch, at + word->place * sizeof(uint64_t))));
            continue;
        }
        struct ptx_operand value = PTX_VALUE(builder, PTX_B32, "mov.b32", ptx_int(0));
        for (uint32_t i = 0; i < original->parameters.count; i++)
            take_bytes(builder, value, original->parameters.items[i], ptx_parameter_offset(original, i),
                       word->place);
        PTX_EMIT(builder, "st.local.b32", to, value);
    }
}
