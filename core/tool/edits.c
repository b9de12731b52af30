/* Takes down the changes that a tool asks for, and its mistakes. These run beneath the tool's own code, so
 * none may leave by the arena's way out. */
#include "core/tool/view.h"

#include <utlist.h>

static void note_mistake(const struct instr_view *instr, const char *format, ...) PRINTF_LIKE(2, 3);
static void note_mistake(const struct instr_view *instr, const char *format, ...)
{
    struct kernel_view *kernel = instr->function->kernel;
    AUTO_TEXT struct text what = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&what, format, arguments);
    va_end(arguments);
    if (!kernel->mistake.message[0])
        diag_fail(&kernel->mistake, "the tool %s, at PTX line %u: %s", kernel->tool->name,
                  instr->shown.ptx_line, text_string(&what));
}

struct insertion {
    struct gpudbg_call wanted, *made;
};

static void make_call(void *context)
{
    struct insertion *insertion = context;
    struct gpudbg_call *call = &insertion->wanted;
    struct arena *arena = call->instr->function->kernel->arena;
    call->name = arena_string(arena, call->name, strlen(call->name));
    call->arguments.capacity = call->callee->parameters.count;
    call->arguments.items = ARENA_ARRAY(arena, struct tool_argument, call->arguments.capacity);
    insertion->made = arena_copy(arena, call, sizeof *call);
}

gpudbg_call *gpudbg_insert_call(const gpudbg_instr *instr, const char *function, gpudbg_position position)
{
    struct instr_view *view = (struct instr_view *)instr;
    if (!view)
        return NULL;
    struct kernel_view *kernel = view->function->kernel;
    struct insertion insertion = {
        .wanted = {.instr = view,
                   .tool = kernel->tool,
                   .callee = function ? tool_find_function(kernel->tool, function) : NULL,
                   .name = function,
                   .position = position}};
    if (!insertion.wanted.callee)
        note_mistake(view, "its device code has no function %s", function ? function : "of no name");
    else if (position != GPUDBG_BEFORE && position != GPUDBG_AFTER)
        note_mistake(view, "%d is no position", position);
    else if (!arena_run(kernel->arena, make_call, &insertion, NULL))
        note_mistake(view, "out of memory");
    else
        LL_APPEND(view->calls, insertion.made);
    view->function->is_changed = true;
    return insertion.made;
}

void gpudbg_remove(const gpudbg_instr *instr)
{
    struct instr_view *view = (struct instr_view *)instr;
    if (view)
        view->is_removed = view->function->is_changed = true;
}

static unsigned bits_in(const struct ptx_symbol *symbol)
{
    return symbol->kind == PTX_SYM_VARIABLE ? symbol->variable->size * 8 : ptx_type_info(symbol->type)->bits;
}

static void pass(gpudbg_call *call, struct tool_argument argument)
{
    if (!call)
        return;
    uint32_t at = call->arguments.count;
    if (at == call->arguments.capacity)
        note_mistake(call->instr, "%s takes %u argument%s, and is given more", call->name, at,
                     at == 1 ? "" : "s");
    else if (bits_in(call->callee->parameters.items[at]) != argument.bits)
        note_mistake(call->instr, "argument %u of %s has %u bits, and is given %u", at, call->name,
                     bits_in(call->callee->parameters.items[at]), argument.bits);
    else
        call->arguments.items[call->arguments.count++] = argument;
}

static bool is_usable(gpudbg_call *call, const gpudbg_register *shown)
{
    const struct register_view *reg = (const struct register_view *)shown;
    if (!reg || reg->function != call->instr->function)
        note_mistake(call->instr, "%s is given no register of this function", call->name);
    else if (shown->bits > 64 || reg->symbol->vector > 1)
        note_mistake(call->instr, "%s is given %s, which is a vector or has more than 64 bits", call->name,
                     shown->name);
    else
        return true;
    return false;
}

static unsigned passed_bits(const gpudbg_register *reg)
{
    return reg->bits == 64 ? 64 : 32;
}

void gpudbg_pass_register(gpudbg_call *call, const gpudbg_register *reg)
{
    if (call && is_usable(call, reg))
        pass(call, (struct tool_argument){ARGUMENT_REGISTER, passed_bits(reg), 0,
                                          ((const struct register_view *)reg)->symbol});
}

void gpudbg_pass_predicate(gpudbg_call *call, const gpudbg_register *predicate)
{
    if (call && predicate && predicate->predicate < 0)
        note_mistake(call->instr, "%s is no predicate", predicate->name);
    gpudbg_pass_register(call, predicate);
}

void gpudbg_pass_guard(gpudbg_call *call)
{
    pass(call, (struct tool_argument){.kind = ARGUMENT_GUARD, .bits = 32});
}

void gpudbg_pass_predicates(gpudbg_call *call, unsigned word)
{
    pass(call, (struct tool_argument){ARGUMENT_PREDICATES, 32, word, NULL});
}

void gpudbg_pass_u32(gpudbg_call *call, uint32_t value)
{
    pass(call, (struct tool_argument){ARGUMENT_CONSTANT, 32, value, NULL});
}

void gpudbg_pass_u64(gpudbg_call *call, uint64_t value)
{
    pass(call, (struct tool_argument){ARGUMENT_CONSTANT, 64, value, NULL});
}

static void pass_launch_word(gpudbg_call *call, unsigned word, unsigned bits)
{
    if (call)
        pass(call,
             (struct tool_argument){ARGUMENT_LAUNCH_WORD, bits, call->tool->index * TOOL_WORDS + word, NULL});
}

static void pass_launch_value(gpudbg_call *call, unsigned slot, unsigned bits)
{
    if (call && slot >= GPUDBG_LAUNCH_VALUES)
        note_mistake(call->instr, "there is no launch value %u", slot);
    pass_launch_word(call, slot, bits);
}

void gpudbg_pass_launch_u32(gpudbg_call *call, unsigned slot)
{
    pass_launch_value(call, slot, 32);
}

void gpudbg_pass_launch_u64(gpudbg_call *call, unsigned slot)
{
    pass_launch_value(call, slot, 64);
}

void gpudbg_pass_state(gpudbg_call *call)
{
    if (call && !call->tool->has_state)
        note_mistake(call->instr, "it passes its state, but has no state_size");
    pass_launch_word(call, TOOL_STATE_WORD, 64);
}

void gpudbg_pass_channel(gpudbg_call *call)
{
    if (call && !call->tool->has_channel)
        note_mistake(call->instr, "it passes its channel, but has no record_size or no record callback");
    pass_launch_word(call, TOOL_CHANNEL_WORD, 64);
}

static bool is_word_in(uint32_t offset, uint64_t size)
{
    return offset % sizeof(uint32_t) == 0 && offset < size;
}

void gpudbg_pass_constant_word(gpudbg_call *call, const char *variable, uint32_t offset)
{
    if (!call)
        return;
    const struct ptx_module *module = call->instr->function->kernel->rewrite->rewrite->request->module;
    struct ptx_symbol *symbol = variable ? ptx_find_symbol(module, variable) : NULL;
    if (!symbol || symbol->kind != PTX_SYM_VARIABLE || symbol->variable->space != PTX_CONST)
        note_mistake(call->instr, "the module has no constant variable %s",
                     variable ? variable : "of no name");
    else if (!is_word_in(offset, symbol->variable->size))
        note_mistake(call->instr, "no word of %s starts at byte %u", variable, offset);
    pass(call, (struct tool_argument){ARGUMENT_CONSTANT_WORD, 32, offset, symbol});
}

void gpudbg_pass_parameter_word(gpudbg_call *call, uint32_t offset)
{
    const struct ptx_function *kernel = call ? call->instr->function->kernel->functions->function : NULL;
    if (kernel && !is_word_in(offset, ptx_parameter_offset(kernel, kernel->parameters.count)))
        note_mistake(call->instr, "no word of the kernel's parameters starts at byte %u", offset);
    pass(call, (struct tool_argument){ARGUMENT_PARAMETER_WORD, 32, offset, NULL});
}

void gpudbg_pass_address(gpudbg_call *call, size_t index)
{
    if (call && index >= call->instr->shown.address_count)
        note_mistake(call->instr, "%s has no address %zu", call->instr->shown.opcode, index);
    pass(call, (struct tool_argument){ARGUMENT_ADDRESS, 64, index, NULL});
}

void gpudbg_write_result(gpudbg_call *call, const gpudbg_register *reg)
{
    if (!call || !is_usable(call, reg))
        return;
    const ptx_symbols *results = &call->callee->results;
    if (results->count != 1 || bits_in(results->items[0]) != passed_bits(reg))
        note_mistake(call->instr, "%s does not return the %u bits that %s takes", call->name,
                     passed_bits(reg), reg->name);
    call->result = ((const struct register_view *)reg)->symbol;
}

static void count_arguments(const struct function_view *function)
{
    for (const struct instr_view *instr = function->instrs;
         instr < function->instrs + function->shown.instr_count; instr++)
        for (const struct gpudbg_call *call = instr->calls; call; call = call->next)
            if (call->arguments.count < call->arguments.capacity)
                note_mistake(instr, "%s takes %u argument%s, and is given %u", call->name,
                             call->arguments.capacity, call->arguments.capacity == 1 ? "" : "s",
                             call->arguments.count);
}

bool view_show_to_tools(struct kernel_view *view)
{
    const struct toolbox *toolbox = view->rewrite->rewrite->request->toolbox;
    struct function_view *end = view->functions + view->rewrite->survey->functions.count;
    for (size_t i = 0; i < toolbox->count; i++) {
        view->tool = toolbox->tools[i];
        for (struct function_view *function = view->functions; function < end; function++)
            if (function->shown.is_defined && view->tool->show_function)
                view->tool->show_function(&function->shown);
        for (struct function_view *function = view->functions; function < end; function++)
            count_arguments(function);
    }
    return !view->mistake.message[0];
}
