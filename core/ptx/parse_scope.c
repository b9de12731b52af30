/* From names to symbols. */
#include "core/ptx/instr.h"
#include "core/ptx/parser.h"

/* `%r<9>`. Its registers become symbols when they are first named, so a huge count costs nothing. */
struct register_range {
    uint64_t count;
    enum ptx_type type;
    uint8_t vector;
};

enum { MAX_INDEX_DIGITS = 10 };

/* A trailing star stands for any ending. */
static const char *const special_registers[] = {
    "%aggr_smem_size",
    "%clock*",
    "%cluster*",
    "%ctaid",
    "%current_graph_exec",
    "%dynamic_smem_size",
    "%envreg*",
    "%globaltimer*",
    "%gridid",
    "%is_explicit_cluster",
    "%laneid",
    "%lanemask_*",
    "%nclusterid",
    "%nctaid",
    "%nsmid",
    "%ntid",
    "%nwarpid",
    "%pm*",
    "%reserved_smem_offset*",
    "%smid",
    "%tid",
    "%total_smem_size",
    "%warpid",
};

static bool is_special(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(special_registers); i++) {
        const char *pattern = special_registers[i];
        size_t fixed = strcspn(pattern, "*");
        if (strncmp(name, pattern, fixed) == 0 && (pattern[fixed] || !name[fixed]))
            return true;
    }
    return false;
}

void scope_open(struct parser *parser)
{
    struct scope *scope = ARENA_NEW(parser->arena, struct scope);
    scope->outer = parser->scope;
    parser->scope = scope;
}

static struct ptx_symbol *new_symbol(struct parser *parser, const char *name, size_t length,
                                     enum ptx_symbol_kind kind)
{
    struct ptx_symbol *symbol = ARENA_NEW(parser->arena, struct ptx_symbol);
    symbol->name = arena_string(parser->arena, name, length);
    symbol->kind = kind;
    symbol->vector = 1;
    return symbol;
}

static struct ptx_symbol *add_symbol(struct parser *parser, struct scope *scope, const char *name,
                                     size_t length, enum ptx_symbol_kind kind)
{
    struct ptx_symbol *symbol = new_symbol(parser, name, length, kind);
    symbol->is_nested = scope != parser->function_scope;
    map_put(parser->arena, scope ? &scope->names : &parser->module->symbols, symbol->name, length, symbol);
    if (kind == PTX_SYM_REGISTER) {
        symbol->index = parser->function->registers.count;
        VEC_PUSH(parser->arena, parser->function->registers, symbol);
    }
    return symbol;
}

static const struct register_range *range_holding(const struct scope *scope, const char *name, size_t length)
{
    uint64_t index = 0, weight = 1;
    for (size_t digits = 1; digits < length && digits <= MAX_INDEX_DIGITS; digits++, weight *= 10) {
        char digit = name[length - digits];
        if (digit < '0' || digit > '9')
            break;
        index += (digit - '0') * weight;
        const struct register_range *range = map_get(&scope->ranges, name, length - digits);
        if (range && index < range->count)
            return range;
    }
    return NULL;
}

static struct ptx_symbol *find_in(struct parser *parser, struct scope *scope, const char *name, size_t length)
{
    struct ptx_symbol *symbol = map_get(&scope->names, name, length);
    const struct register_range *range = symbol ? NULL : range_holding(scope, name, length);
    if (range) {
        symbol = add_symbol(parser, scope, name, length, PTX_SYM_REGISTER);
        symbol->type = range->type;
        symbol->vector = range->vector;
    }
    return symbol;
}

struct ptx_symbol *scope_find(struct parser *parser, const char *name, size_t length)
{
    for (struct scope *scope = parser->scope; scope; scope = scope->outer) {
        struct ptx_symbol *symbol = find_in(parser, scope, name, length);
        if (symbol)
            return symbol;
    }
    return map_get(&parser->module->symbols, name, length);
}

struct ptx_symbol *scope_use(struct parser *parser, struct ptx_token name)
{
    struct ptx_symbol *symbol = scope_find(parser, name.text, name.length);
    if (!symbol)
        symbol = map_get(&parser->specials, name.text, name.length);
    if (symbol)
        return symbol;
    symbol = new_symbol(parser, name.text, name.length, PTX_SYM_UNDECLARED);
    if (is_special(symbol->name)) {
        symbol->kind = PTX_SYM_SPECIAL;
        map_put(parser->arena, &parser->specials, symbol->name, name.length, symbol);
    }
    return symbol;
}

struct ptx_symbol *scope_declare(struct parser *parser, struct ptx_token name, enum ptx_symbol_kind kind)
{
    const struct map *names = parser->scope ? &parser->scope->names : &parser->module->symbols;
    struct ptx_symbol *earlier = map_get(names, name.text, name.length);
    /* At module scope a declaration may come before the definition. */
    if (earlier && !parser->scope && earlier->kind == kind)
        return earlier;
    if (earlier && !ptx_token_is(&name, "_"))
        parse_duplicate(parser, name, kind, "declared");
    return add_symbol(parser, parser->scope, name.text, name.length, kind);
}

void scope_declare_range(struct parser *parser, struct ptx_token prefix, uint64_t count, enum ptx_type type,
                         uint8_t vector)
{
    struct register_range range = {count, type, vector};
    map_put(parser->arena, &parser->scope->ranges, prefix.text, prefix.length,
            arena_copy(parser->arena, &range, sizeof range));
}

struct resolution {
    struct parser *parser;
    const struct ptx_stmt *stmt;
};

/* A label that was found may yet be hidden by one defined later in an inner scope. */
static void resolve_label(struct ptx_symbol **symbol, unsigned use, void *context)
{
    (void)use;
    if ((*symbol)->kind != PTX_SYM_UNDECLARED && (*symbol)->kind != PTX_SYM_LABEL)
        return;
    const struct resolution *resolution = context;
    struct ptx_symbol *found = scope_find(resolution->parser, (*symbol)->name, strlen((*symbol)->name));
    struct diag *undeclared = &resolution->parser->module->undeclared;
    if (found && found->kind == PTX_SYM_LABEL) {
        *symbol = found;
    } else if (!undeclared->line) {
        diag_fail(undeclared, "'%s' is not declared", (*symbol)->name);
        undeclared->line = resolution->stmt->line;
        undeclared->column = resolution->stmt->column;
    }
}

void scope_resolve_labels(struct parser *parser)
{
    uint32_t opened = 0;
    PTX_EACH_STMT (stmt, parser->function->body) {
        if (stmt->kind == PTX_STMT_OPEN)
            parser->scope = parser->opened.items[opened++];
        else if (stmt->kind == PTX_STMT_CLOSE)
            parser->scope = parser->scope->outer;
        else
            ptx_visit_symbols(stmt, resolve_label, &(struct resolution){parser, stmt});
    }
    parser->opened.count = 0;
}
