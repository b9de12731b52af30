/* A tool's device code, which goes into every module that the tool changes. */
#include "core/instrument/instrument.h"
#include "core/instrument/survey.h"
#include "core/ptx/clone.h"
#include "core/ptx/lexer.h"
#include "core/ptx/print.h"
#include "core/tool/tool.h"

static void add_own_name(struct text *out, const struct tool *tool, const char *name, size_t length)
{
    text_format(out, INSTRUMENT_PREFIX "tool%u_%.*s", tool->index, (int)length, name);
}

static bool is_own(const struct ptx_symbol *symbol)
{
    return symbol && (symbol->kind == PTX_SYM_VARIABLE ||
                      (symbol->kind == PTX_SYM_FUNCTION && symbol->function->is_defined));
}

static struct ptx_module *parse(const char *ptx, struct diag *diag)
{
    struct diag cause;
    struct ptx_module *module = ptx_parse(ptx, strlen(ptx), &cause);
    if (!module)
        diag_fail(diag, "its device code is not PTX: line %u, column %u: %s", cause.line, cause.column,
                  cause.message);
    return module;
}

static bool has_no_state(const struct ptx_module *module, struct diag *diag)
{
    VEC_EACH (variable, module->variables)
        if (!survey_is_literal(*variable) && (*variable)->variable->space != PTX_CONST)
            return diag_fail(diag,
                             "its device code has the variable %s, of which each module would get a copy: "
                             "use gpudbg_pass_state()",
                             (*variable)->name);
    return true;
}

static void rename_own(const struct tool *tool, const struct ptx_module *module, struct text *out)
{
    const char *copied = module->source.start;
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, copied, module->source.length);
    for (struct ptx_token token; (token = ptx_lexer_next(&lexer)).kind > PTX_TOKEN_ERROR;) {
        if (token.kind != PTX_TOKEN_IDENTIFIER ||
            !is_own(map_get(&module->symbols, token.text, token.length)))
            continue;
        text_append(out, copied, (size_t)(token.text - copied));
        add_own_name(out, tool, token.text, token.length);
        copied = token.text + token.length;
    }
    text_add(out, copied);
}

bool tool_load_code(struct tool *tool, const char *ptx, struct diag *diag)
{
    AUTO_TEXT struct text renamed = {0};
    struct ptx_module *written = parse(ptx, diag);
    bool is_usable = written && has_no_state(written, diag);
    if (is_usable)
        rename_own(tool, written, &renamed);
    ptx_module_free(written);
    if (renamed.failed)
        return diag_fail(diag, "out of memory");
    return is_usable && (tool->code = parse(text_string(&renamed), diag));
}

const struct ptx_function *tool_find_function(const struct tool *tool, const char *name)
{
    AUTO_TEXT struct text own = {0};
    add_own_name(&own, tool, name, strlen(name));
    const struct ptx_symbol *symbol = tool->code ? ptx_find_symbol(tool->code, text_string(&own)) : NULL;
    return symbol && symbol->kind == PTX_SYM_FUNCTION && !symbol->function->is_kernel ? symbol->function
                                                                                      : NULL;
}

/* Copies are local to the module, and have no line information, which would name the module's files. */
void tool_print_code(const struct tool *tool, struct arena *arena, struct text *out)
{
    VEC(const struct ptx_function *) copies = {0};
    VEC_EACH (function, tool->code->functions) {
        struct ptx_builder builder = {
            .arena = arena, .function = *function, .prefix = INSTRUMENT_PREFIX "tool_"};
        if ((*function)->is_kernel)
            continue;
        if ((*function)->is_defined) {
            ptx_clone_function(&builder, *function, (*function)->symbol->name);
            ptx_declare_registers(&builder);
            VEC_PUSH(arena, copies, builder.function);
        }
        ptx_print_declaration(out, builder.function);
    }
    PTX_EACH_STMT (item, tool->code->items)
        if (item->kind == PTX_STMT_VARIABLES)
            ptx_print_stmt(out, item);
    VEC_EACH (copy, copies)
        ptx_print_function(out, *copy);
}
