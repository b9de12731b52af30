/* Links separately compiled PTX modules into the text of one.
 *
 * Each shared name gets one owner, and the other parts' declarations and weak copies of it are dropped. A
 * private name that is taken already is changed. Line information is left out. */
#include "core/ptx/lexer.h"
#include "core/ptx/print.h"
#include "sim/driver/program.h"

struct unit {
    struct ptx_module *ptx;
    struct map renamed; /* from a private name to its replacement */
};

struct joining {
    struct arena arena;
    struct unit *units;
    size_t count;
    struct map owners; /* from a name to the symbol that has it in the result */
    struct text *out;
};

enum strength { DECLARED, WEAK, STRONG, PRIVATE };

static enum strength strength_of(const struct ptx_symbol *symbol)
{
    bool is_function = symbol->kind == PTX_SYM_FUNCTION;
    enum ptx_linkage linkage = is_function ? symbol->function->linkage : symbol->variable->linkage;
    if (linkage == PTX_EXTERN ||
        (is_function && !symbol->function->is_defined && !symbol->function->alias_of))
        return DECLARED;
    return linkage == PTX_INTERNAL ? PRIVATE : linkage == PTX_VISIBLE ? STRONG : WEAK;
}

static struct ptx_symbol *owner_of(const struct joining *joining, const char *name)
{
    return map_get(&joining->owners, name, strlen(name));
}

static void claim_shared(struct joining *joining, struct unit *unit, struct ptx_symbol *symbol)
{
    (void)unit;
    const struct ptx_symbol *owner = owner_of(joining, symbol->name);
    enum strength strength = strength_of(symbol);
    if (strength == STRONG && owner && strength_of(owner) == STRONG)
        arena_fail(&joining->arena, 0, 0, "%s is defined more than once", symbol->name);
    if (strength != PRIVATE && (!owner || strength > strength_of(owner)))
        map_put(&joining->arena, &joining->owners, symbol->name, strlen(symbol->name), symbol);
}

static void claim_private(struct joining *joining, struct unit *unit, struct ptx_symbol *symbol)
{
    if (strength_of(symbol) != PRIVATE)
        return;
    const char *name = symbol->name;
    while (owner_of(joining, name))
        name = arena_format(&joining->arena, "%s$%td", name, unit - joining->units);
    map_put(&joining->arena, &joining->owners, name, strlen(name), symbol);
    if (name != symbol->name)
        map_put(&joining->arena, &unit->renamed, symbol->name, strlen(symbol->name), (void *)name);
}

static void each_symbol(struct joining *joining,
                        void (*visit)(struct joining *, struct unit *, struct ptx_symbol *))
{
    for (struct unit *unit = joining->units; unit < joining->units + joining->count; unit++) {
        VEC_EACH (function, unit->ptx->functions)
            visit(joining, unit, (*function)->symbol);
        VEC_EACH (variable, unit->ptx->variables)
            visit(joining, unit, *variable);
    }
}

static bool is_kept(const struct joining *joining, const struct ptx_symbol *symbol)
{
    return strength_of(symbol) == PRIVATE || owner_of(joining, symbol->name) == symbol;
}

/* Moves `piece` to the result, with the unit's private names changed. */
static void emit(struct joining *joining, const struct unit *unit, struct text *piece)
{
    const char *copied = text_string(piece);
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, copied, piece->length);
    for (struct ptx_token token; (token = ptx_lexer_next(&lexer)).kind > PTX_TOKEN_ERROR;) {
        const char *name =
            ptx_token_is_name(&token) ? map_get(&unit->renamed, token.text, token.length) : NULL;
        if (!name)
            continue;
        text_append(joining->out, copied, (size_t)(token.text - copied));
        text_add(joining->out, name);
        copied = token.text + token.length;
    }
    text_add(joining->out, copied);
    joining->out->failed |= piece->failed;
    text_release(piece);
}

static void emit_prototype(struct joining *joining, struct unit *unit, struct ptx_symbol *symbol)
{
    if (symbol->kind != PTX_SYM_FUNCTION || !is_kept(joining, symbol))
        return;
    struct text piece = {0};
    ptx_print_declaration(&piece, symbol->function);
    emit(joining, unit, &piece);
}

/* In this order, so that each name is declared before it is used. */
enum section { PLAIN_VARIABLES, VARIABLES_WITH_ADDRESSES, FUNCTIONS, DIRECTIVES, DROPPED };

static enum section section_of(const struct joining *joining, const struct ptx_stmt *stmt)
{
    if (stmt->kind == PTX_STMT_FUNCTION)
        return !stmt->text.start && is_kept(joining, stmt->symbol) ? FUNCTIONS : DROPPED;
    if (stmt->kind != PTX_STMT_VARIABLES)
        return stmt->kind == PTX_STMT_DIRECTIVE ? DIRECTIVES : DROPPED;
    const struct ptx_symbol *symbol = stmt->operands[0].symbol;
    if (!is_kept(joining, symbol) || symbol->variable->declaration != stmt)
        return DROPPED;
    return symbol->variable->relocations.count ? VARIABLES_WITH_ADDRESSES : PLAIN_VARIABLES;
}

static void drop_line_information(struct ptx_function *function)
{
    for (struct ptx_stmt *stmt = function->body.first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind == PTX_STMT_DEBUG)
            ptx_list_remove(&function->body, stmt);
    }
}

static void emit_section(struct joining *joining, const struct unit *unit, enum section section)
{
    PTX_EACH_STMT (stmt, unit->ptx->items) {
        if (section_of(joining, stmt) != section)
            continue;
        if (section == FUNCTIONS)
            drop_line_information(stmt->symbol->function);
        struct text piece = {0};
        ptx_print_stmt(&piece, stmt);
        emit(joining, unit, &piece);
    }
}

static void emit_header(struct joining *joining)
{
    const struct ptx_module *newest = joining->units->ptx, *highest = newest;
    for (size_t i = 1; i < joining->count; i++) {
        const struct ptx_module *ptx = joining->units[i].ptx;
        if (ptx->version > newest->version)
            newest = ptx;
        if (ptx->target > highest->target || (ptx->target == highest->target && ptx->target_suffix))
            highest = ptx;
    }
    text_format(joining->out, ".version %u.%u\n.target sm_%u%.1s\n.address_size 64\n", newest->version / 10,
                newest->version % 10, highest->target, &highest->target_suffix);
}

static void join(void *context)
{
    struct joining *joining = context;
    each_symbol(joining, claim_shared);
    each_symbol(joining, claim_private);
    emit_header(joining);
    each_symbol(joining, emit_prototype);
    for (enum section section = 0; section < DROPPED; section++)
        for (size_t i = 0; i < joining->count; i++)
            emit_section(joining, &joining->units[i], section);
    if (joining->out->failed)
        arena_fail(&joining->arena, 0, 0, "out of memory");
}

bool join_parts(const struct image_part *parts, size_t count, struct text *joined, struct diag *diag)
{
    AUTO_FREE struct unit *units = calloc(count, sizeof *units);
    if (!units)
        return diag_fail(diag, "out of memory");
    size_t parsed = 0;
    while (parsed < count && (units[parsed].ptx = ptx_parse(parts[parsed].ptx, parts[parsed].length, diag)))
        parsed++;
    struct joining joining = {.units = units, .count = count, .out = joined};
    bool succeeded = parsed == count && arena_run(&joining.arena, join, &joining, diag);
    arena_release(&joining.arena);
    while (parsed > 0)
        ptx_module_free(units[--parsed].ptx);
    return succeeded;
}
