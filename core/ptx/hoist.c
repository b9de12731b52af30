#include "core/ptx/hoist.h"

#include "core/base/text.h"
#include "core/ptx/instr.h"
#include "core/ptx/lexer.h"

struct hoisting {
    struct arena arena;
    const struct ptx_module *module;
    struct map names, taken; /* from a symbol's address to its new name; and those names */
    ptx_symbols named;       /* the moved variables that the current statement names */
    struct text out;
    const char *copied; /* how far into the source */
};

static bool is_inner_global(const struct ptx_symbol *symbol)
{
    return symbol->kind == PTX_SYM_VARIABLE && symbol->variable->owner &&
           (symbol->variable->space == PTX_GLOBAL || symbol->variable->space == PTX_CONST);
}

static bool declares_globals(const struct ptx_stmt *stmt)
{
    return stmt->kind == PTX_STMT_VARIABLES && stmt->count && is_inner_global(stmt->operands->symbol);
}

bool ptx_has_inner_globals(const struct ptx_module *module)
{
    VEC_EACH (function, module->functions)
        VEC_EACH (variable, (*function)->variables)
            if (is_inner_global(*variable))
                return true;
    return false;
}

static bool is_taken(const struct hoisting *hoisting, const char *name)
{
    return ptx_find_symbol(hoisting->module, name) || map_get(&hoisting->taken, name, strlen(name));
}

/* Findings show the name, so it stays if it can. One from inner braces might be hidden by the function's own.
 */
static const char *name_of(struct hoisting *hoisting, const struct ptx_symbol *symbol)
{
    struct arena *arena = &hoisting->arena;
    uintptr_t key = (uintptr_t)symbol;
    const char *name = map_get(&hoisting->names, &key, sizeof key);
    if (name)
        return name;
    name = symbol->name;
    for (uint32_t number = symbol->variable->declaration->line;
         is_taken(hoisting, name) || (symbol->is_nested && name == symbol->name); number++)
        name = arena_format(arena, "%s$inner%u", symbol->name, number);
    map_put(arena, &hoisting->taken, name, strlen(name), hoisting);
    map_put(arena, &hoisting->names, arena_copy(arena, &key, sizeof key), sizeof key, (void *)name);
    return name;
}

static void note_named(struct ptx_symbol **symbol, unsigned use, void *context)
{
    (void)use;
    struct hoisting *hoisting = context;
    if (is_inner_global(*symbol))
        VEC_PUSH(&hoisting->arena, hoisting->named, *symbol);
}

/* NULL unless the current statement names a moved variable so. */
static const char *new_name(struct hoisting *hoisting, const char *name, size_t length)
{
    VEC_EACH (symbol, hoisting->named)
        if (strlen((*symbol)->name) == length && memcmp((*symbol)->name, name, length) == 0)
            return name_of(hoisting, *symbol);
    return NULL;
}

/* Whether `name<N>` starts here. */
static bool is_range(struct ptx_lexer lexer, struct ptx_token name)
{
    struct ptx_token next = ptx_lexer_next(&lexer);
    return ptx_token_is_name(&name) && ptx_token_is(&next, "<");
}

/* Lists its variables one by one, and gives its last token. */
static struct ptx_token add_range(struct hoisting *hoisting, struct ptx_lexer *lexer, struct ptx_token stem)
{
    ptx_lexer_next(lexer);
    uint64_t count = ptx_lexer_next(lexer).bits;
    for (uint64_t i = 0; i < count; i++) {
        const char *name = arena_format(&hoisting->arena, "%.*s%u", (int)stem.length, stem.text, (unsigned)i);
        const char *moved = new_name(hoisting, name, strlen(name));
        text_format(&hoisting->out, "%s%s", i ? ", " : "", moved ? moved : name);
    }
    return ptx_lexer_next(lexer);
}

/* Adds the statement's tokens on one line, with the new names. */
static void add_renamed(struct hoisting *hoisting, const struct ptx_stmt *stmt)
{
    const char *end = stmt->text.start;
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, end, hoisting->module->source.start + hoisting->module->source.length - end);
    for (struct ptx_token token; end < stmt->text.start + stmt->text.length &&
                                 (token = ptx_lexer_next(&lexer)).kind > PTX_TOKEN_ERROR;
         end = token.text + token.length) {
        const char *name = end > stmt->text.start ? new_name(hoisting, token.text, token.length) : NULL;
        text_add(&hoisting->out, token.text > end || token.kind == PTX_TOKEN_COMMENT ? " " : "");
        if (name)
            text_add(&hoisting->out, name);
        else if (stmt->kind == PTX_STMT_VARIABLES && is_range(lexer, token))
            token = add_range(hoisting, &lexer, token);
        else if (token.kind != PTX_TOKEN_COMMENT)
            text_append(&hoisting->out, token.text, token.length);
    }
}

static void copy_up_to(struct hoisting *hoisting, const char *place)
{
    text_append(&hoisting->out, hoisting->copied, place - hoisting->copied);
    hoisting->copied = place;
}

static void add_declaration(struct hoisting *hoisting, const struct ptx_stmt *stmt)
{
    hoisting->named.count = 0;
    for (uint32_t i = 0; i < stmt->count; i++) {
        note_named(&stmt->operands[i].symbol, PTX_READ, hoisting);
        VEC_EACH (relocation, stmt->operands[i].symbol->variable->relocations)
            note_named(&relocation->symbol, PTX_READ, hoisting);
    }
    add_renamed(hoisting, stmt);
    text_add(&hoisting->out, " ");
}

static void hoist_from(struct hoisting *hoisting, const struct ptx_function *function)
{
    copy_up_to(hoisting, function->start);
    PTX_EACH_STMT (stmt, function->body)
        if (declares_globals(stmt))
            add_declaration(hoisting, stmt);
    PTX_EACH_STMT (stmt, function->body) {
        hoisting->named.count = 0;
        if (stmt->kind == PTX_STMT_INSTR)
            ptx_visit_symbols(stmt, note_named, hoisting);
        if (!hoisting->named.count && !declares_globals(stmt))
            continue;
        copy_up_to(hoisting, stmt->text.start);
        if (hoisting->named.count)
            add_renamed(hoisting, stmt);
        for (; hoisting->copied < stmt->text.start + stmt->text.length; hoisting->copied++)
            text_add(&hoisting->out, *hoisting->copied == '\n' ? "\n" : "");
    }
}

static void hoist(void *context)
{
    struct hoisting *hoisting = context;
    const struct ptx_module *module = hoisting->module;
    PTX_EACH_STMT (item, module->items)
        if (item->kind == PTX_STMT_FUNCTION && !item->text.start)
            hoist_from(hoisting, item->symbol->function);
    copy_up_to(hoisting, module->source.start + module->source.length);
    if (hoisting->out.failed)
        arena_fail(&hoisting->arena, 0, 0, "out of memory");
}

struct ptx_module *ptx_hoist_globals(const struct ptx_module *module, struct diag *diag)
{
    struct hoisting hoisting = {.module = module, .copied = module->source.start};
    struct ptx_module *hoisted = arena_run(&hoisting.arena, hoist, &hoisting, diag)
                                     ? ptx_parse(text_string(&hoisting.out), hoisting.out.length, diag)
                                     : NULL;
    text_release(&hoisting.out);
    arena_release(&hoisting.arena);
    return hoisted;
}
