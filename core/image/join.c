/* Each shared name gets one owner, and the other parts' declarations and weak copies of it are dropped. A
 * private name that is taken already is changed. */
#include "core/image/join.h"

#include "core/ptx/lexer.h"
#include "core/ptx/print.h"

enum { MAX_INLINE_DEPTH = 64, MAX_REFERENCE_DEPTH = 1000 };

struct unit {
    const struct image_part *part;
    struct ptx_module *ptx;
    struct map renamed; /* from a private name to its replacement */
};

/* The symbol that has a name in the result. */
struct owner {
    const struct unit *unit;
    const struct ptx_symbol *symbol;
};

struct joining {
    struct arena *lasting, scratch;
    struct unit *units;
    size_t count;
    struct map owners;  /* by name */
    struct map copies;  /* of locations, by the address of the original */
    struct map emitted; /* declarations of variables, by address */
    struct text out, piece;
    VEC(const struct image_location *) locations; /* this and the next go by the lines of `out` */
    VEC(uint32_t) written_lines;
    struct image_part *joined;
};

static void *get_by_address(const struct map *map, const void *address)
{
    return map_get(map, &address, sizeof address);
}

static void put_by_address(struct joining *joining, struct map *map, const void *address, void *value)
{
    const void *key = arena_copy(&joining->scratch, &address, sizeof address);
    map_put(&joining->scratch, map, key, sizeof address, value);
}

/* ---- Names ---- */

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

/* Among equals, such as .common variables or dynamic shared memory, the most demanding one serves all. */
static bool outranks(const struct ptx_symbol *a, const struct ptx_symbol *b)
{
    if (strength_of(a) != strength_of(b) || a->kind != PTX_SYM_VARIABLE || b->kind != PTX_SYM_VARIABLE)
        return strength_of(a) > strength_of(b);
    if (a->variable->size != b->variable->size)
        return a->variable->size > b->variable->size;
    return a->variable->align > b->variable->align;
}

static const struct owner *owner_of(const struct joining *joining, const char *name)
{
    return map_get(&joining->owners, name, strlen(name));
}

static void give_name(struct joining *joining, const char *name, struct owner owner)
{
    map_put(&joining->scratch, &joining->owners, name, strlen(name),
            arena_copy(&joining->scratch, &owner, sizeof owner));
}

static void claim_shared(struct joining *joining, struct unit *unit, const struct ptx_symbol *symbol)
{
    const struct owner *owner = owner_of(joining, symbol->name);
    if (strength_of(symbol) == STRONG && owner && strength_of(owner->symbol) == STRONG)
        arena_fail(&joining->scratch, 0, 0, "%s is defined more than once", symbol->name);
    if (strength_of(symbol) != PRIVATE && (!owner || outranks(symbol, owner->symbol)))
        give_name(joining, symbol->name, (struct owner){unit, symbol});
}

static void claim_private(struct joining *joining, struct unit *unit, const struct ptx_symbol *symbol)
{
    if (strength_of(symbol) != PRIVATE)
        return;
    const char *name = symbol->name;
    while (owner_of(joining, name) || (name != symbol->name && ptx_find_symbol(unit->ptx, name)))
        name = arena_format(&joining->scratch, "%s$%td", name, unit - joining->units);
    give_name(joining, name, (struct owner){unit, symbol});
    if (name != symbol->name)
        map_put(&joining->scratch, &unit->renamed, symbol->name, strlen(symbol->name), (void *)name);
}

static void each_symbol(struct joining *joining,
                        void (*visit)(struct joining *, struct unit *, const struct ptx_symbol *))
{
    for (struct unit *unit = joining->units; unit < joining->units + joining->count; unit++) {
        VEC_EACH (function, unit->ptx->functions)
            visit(joining, unit, (*function)->symbol);
        VEC_EACH (variable, unit->ptx->variables)
            visit(joining, unit, *variable);
    }
}

/* What a unit's symbol stands for in the result. */
static struct owner resolve(const struct joining *joining, const struct unit *unit,
                            const struct ptx_symbol *symbol)
{
    return strength_of(symbol) == PRIVATE ? (struct owner){unit, symbol} : *owner_of(joining, symbol->name);
}

static bool is_kept(const struct joining *joining, const struct unit *unit, const struct ptx_symbol *symbol)
{
    return resolve(joining, unit, symbol).symbol == symbol;
}

/* ---- Source lines ---- */

static const struct image_location *keep_location(struct joining *joining, const void *original,
                                                  struct image_location location)
{
    char *file = get_by_address(&joining->copies, location.file);
    if (!file) {
        file = arena_string(joining->lasting, location.file, strlen(location.file));
        put_by_address(joining, &joining->copies, location.file, file);
    }
    location.file = file;
    struct image_location *copy = arena_copy(joining->lasting, &location, sizeof location);
    put_by_address(joining, &joining->copies, original, copy);
    return copy;
}

static const struct image_location *from_loc(struct joining *joining, const struct unit *unit,
                                             const struct ptx_loc *loc, int depth)
{
    const struct image_location *known = get_by_address(&joining->copies, loc);
    const char *file = loc && !known ? ptx_file_path(unit->ptx, loc->file) : NULL;
    if (!file || depth == MAX_INLINE_DEPTH)
        return known;
    const struct image_location *caller = from_loc(joining, unit, loc->inlined_at, depth + 1);
    return keep_location(joining, loc, (struct image_location){file, loc->line, loc->column, caller});
}

static const struct image_location *from_table(struct joining *joining, const struct image_location *found,
                                               int depth)
{
    const struct image_location *known = get_by_address(&joining->copies, found);
    if (!found || known || depth == MAX_INLINE_DEPTH)
        return known;
    struct image_location copy = *found;
    copy.inlined_at = from_table(joining, found->inlined_at, depth + 1);
    return keep_location(joining, found, copy);
}

/* For the line that comes next. */
static void note_origin(struct joining *joining, const struct unit *unit, const struct ptx_stmt *instr)
{
    uint32_t line = joining->locations.count - 1;
    joining->locations.items[line] = instr->loc
                                         ? from_loc(joining, unit, instr->loc, 0)
                                         : from_table(joining, image_locate(unit->part, instr->line), 0);
    joining->written_lines.items[line] = image_written_line(unit->part, instr->line);
}

static void start_line(struct joining *joining)
{
    VEC_PUSH(joining->lasting, joining->locations, NULL);
    VEC_PUSH(joining->lasting, joining->written_lines, 0);
}

/* ---- Text ---- */

/* Moves the piece to the result, with the unit's private names changed. */
static void emit_piece(struct joining *joining, const struct unit *unit)
{
    const char *copied = text_string(&joining->piece);
    for (const char *at = copied; (at = strchr(at, '\n')); at++)
        start_line(joining);
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, copied, joining->piece.length);
    for (struct ptx_token token;
         unit->renamed.entries && (token = ptx_lexer_next(&lexer)).kind > PTX_TOKEN_ERROR;) {
        bool is_name = ptx_token_is_name(&token) && token.kind != PTX_TOKEN_INSTRUCTION;
        const char *name = is_name ? map_get(&unit->renamed, token.text, token.length) : NULL;
        if (!name)
            continue;
        text_append(&joining->out, copied, (size_t)(token.text - copied));
        text_add(&joining->out, name);
        copied = token.text + token.length;
    }
    text_add(&joining->out, copied);
    joining->out.failed |= joining->piece.failed;
    text_release(&joining->piece);
}

static void emit_stmt(struct joining *joining, const struct unit *unit, const struct ptx_stmt *stmt)
{
    if (stmt->kind == PTX_STMT_INSTR) {
        note_origin(joining, unit, stmt);
        text_format(&joining->piece, "\t%.*s\n", (int)stmt->text.length, stmt->text.start);
    } else {
        ptx_print_stmt(&joining->piece, stmt);
    }
    emit_piece(joining, unit);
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
    text_format(&joining->piece, ".version %u.%u\n.target sm_%u%.1s\n.address_size 64\n",
                newest->version / 10, newest->version % 10, highest->target, &highest->target_suffix);
    emit_piece(joining, joining->units);
}

static void emit_prototype(struct joining *joining, struct unit *unit, const struct ptx_symbol *symbol)
{
    if (symbol->kind != PTX_SYM_FUNCTION || !is_kept(joining, unit, symbol))
        return;
    ptx_print_declaration(&joining->piece, symbol->function);
    emit_piece(joining, unit);
}

/* A variable must come after those whose addresses it holds. */
static void emit_in_order(struct joining *joining, struct owner owner, int depth)
{
    if (owner.symbol->kind != PTX_SYM_VARIABLE || depth == MAX_REFERENCE_DEPTH)
        return;
    const struct ptx_stmt *declaration = owner.symbol->variable->declaration;
    if (get_by_address(&joining->emitted, declaration))
        return;
    put_by_address(joining, &joining->emitted, declaration, joining);
    for (uint32_t i = 0; i < declaration->count; i++)
        VEC_EACH (address, declaration->operands[i].symbol->variable->relocations)
            emit_in_order(joining, resolve(joining, owner.unit, address->symbol), depth + 1);
    emit_stmt(joining, owner.unit, declaration);
}

static void emit_variable(struct joining *joining, struct unit *unit, const struct ptx_symbol *symbol)
{
    emit_in_order(joining, resolve(joining, unit, symbol), 0);
}

static void emit_function(struct joining *joining, struct unit *unit, const struct ptx_symbol *symbol)
{
    if (symbol->kind != PTX_SYM_FUNCTION || !symbol->function->is_defined || !is_kept(joining, unit, symbol))
        return;
    ptx_print_signature(&joining->piece, symbol->function);
    text_add(&joining->piece, "\n{\n");
    emit_piece(joining, unit);
    PTX_EACH_STMT (stmt, symbol->function->body)
        if (stmt->kind != PTX_STMT_DEBUG)
            emit_stmt(joining, unit, stmt);
    text_add(&joining->piece, "}\n");
    emit_piece(joining, unit);
}

static void emit_directives(struct joining *joining, const struct unit *unit)
{
    PTX_EACH_STMT (stmt, unit->ptx->items)
        if (stmt->kind == PTX_STMT_DIRECTIVE)
            emit_stmt(joining, unit, stmt);
}

/* One set of options has to serve for all the parts, so it is the most cautious. */
static struct image_options common_options(const struct joining *joining)
{
    struct image_options common = {.text = "", .optimisation = -1};
    for (const struct unit *unit = joining->units; unit < joining->units + joining->count; unit++) {
        const struct image_options *own = &unit->part->options;
        if (own->max_registers && (!common.max_registers || own->max_registers < common.max_registers))
            common.max_registers = own->max_registers;
        if ((unsigned)own->optimisation < (unsigned)common.optimisation)
            common.optimisation = own->optimisation;
        if (own->load_cache > common.load_cache)
            common.load_cache = own->load_cache;
        common.no_fma |= own->no_fma;
        common.debug |= own->debug || unit->ptx->is_debug;
    }
    return common;
}

static void join(void *context)
{
    struct joining *joining = context;
    each_symbol(joining, claim_shared);
    each_symbol(joining, claim_private);
    start_line(joining); /* there is no line 0 */
    start_line(joining);
    emit_header(joining);
    each_symbol(joining, emit_prototype);
    each_symbol(joining, emit_variable);
    each_symbol(joining, emit_function);
    for (size_t i = 0; i < joining->count; i++)
        emit_directives(joining, &joining->units[i]);
    if (joining->out.failed)
        arena_fail(joining->lasting, 0, 0, "out of memory");
    *joining->joined = (struct image_part){
        .ptx = arena_string(joining->lasting, joining->out.data, joining->out.length),
        .length = joining->out.length,
        .options = common_options(joining),
        .is_embedded = true,
        .locations = joining->locations.items,
        .written_lines = joining->written_lines.items,
        .line_count = joining->locations.count - 1,
    };
}

bool image_join(struct arena *arena, const struct image_part *parts, size_t count, struct image_part *joined,
                struct diag *diag)
{
    if (count == 0)
        return diag_fail(diag, "nothing to link");
    AUTO_FREE struct unit *units = calloc(count, sizeof *units);
    if (!units)
        return diag_fail(diag, "out of memory");
    size_t parsed = 0;
    while (parsed < count && (units[parsed].ptx = ptx_parse(parts[parsed].ptx, parts[parsed].length, diag))) {
        units[parsed].part = &parts[parsed];
        parsed++;
    }
    struct joining joining = {.lasting = arena, .units = units, .count = count, .joined = joined};
    bool succeeded = parsed == count &&
                     arena_run_together((struct arena *[]){arena, &joining.scratch}, 2, join, &joining, diag);
    arena_release(&joining.scratch);
    text_release(&joining.out);
    text_release(&joining.piece);
    while (parsed > 0)
        ptx_module_free(units[--parsed].ptx);
    return succeeded;
}
