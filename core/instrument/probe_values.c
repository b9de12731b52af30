/* Which registers a breakpoint shows, as what types, and under what names. */
#include "core/breaks/debug_info.h"
#include "core/breaks/places.h"
#include "core/instrument/probes.h"

enum { MAX_COPY_DEPTH = 4, MAX_OPERANDS = 16 };

/* ---- Types ---- */

static enum element_type float_element(enum ptx_type type)
{
    return type == PTX_F64                                            ? ELEMENT_F64
           : type == PTX_F32 || type == PTX_TF32 || type == PTX_F32X2 ? ELEMENT_F32
           : type == PTX_F16 || type == PTX_F16X2                     ? ELEMENT_F16
           : type == PTX_BF16 || type == PTX_BF16X2                   ? ELEMENT_BF16
                                                                      : ELEMENT_UNKNOWN;
}

static bool only_copies(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_MOV || ptx_opcode(instr) == PTX_OP_SELP;
}

static enum element_type float_written(const struct pass *pass, const struct ptx_symbol *symbol, int depth)
{
    enum element_type type =
        symbol && symbol->kind == PTX_SYM_REGISTER ? float_element(symbol->type) : ELEMENT_UNKNOWN;
    VEC_EACH (write, ptx_uses_of(&pass->uses, symbol)->writes) {
        bool is_product = ptx_opcode(*write) == PTX_OP_WGMMA;
        if (!type && (*write)->line && !is_product)
            type = float_element((*write)->mnemonic->types[0]);
        for (uint32_t i = 1; !type && only_copies(*write) && depth < MAX_COPY_DEPTH && i < (*write)->count;
             i++) {
            const struct ptx_operand *source = ptx_element_at(&(*write)->operands[i], 0);
            type = source->kind == PTX_OPERAND_F32 ? ELEMENT_F32
                                                   : float_written(pass, source->symbol, depth + 1);
        }
    }
    return type;
}

static enum element_type float_read(const struct pass *pass, const struct ptx_symbol *symbol)
{
    VEC_EACH (read, ptx_uses_of(&pass->uses, symbol)->reads) {
        const struct ptx_operand *address = (*read)->kind == PTX_STMT_INSTR ? ptx_address_of(*read) : NULL;
        if ((*read)->kind != PTX_STMT_INSTR || (address && address->symbol == symbol))
            continue;
        bool has_two = ptx_opcode(*read) == PTX_OP_CVT || ptx_opcode(*read) == PTX_OP_SET;
        enum element_type type = float_element((*read)->mnemonic->types[has_two]);
        if (type)
            return type;
    }
    return ELEMENT_UNKNOWN;
}

static bool is_unsigned_arithmetic(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return (opcode == PTX_OP_SHR || opcode == PTX_OP_DIV || opcode == PTX_OP_REM || opcode == PTX_OP_MIN ||
            opcode == PTX_OP_MAX) &&
           ptx_type_info(instr->mnemonic->types[0])->class == PTX_CLASS_UNSIGNED;
}

/* Compilers move every integer of 32 bits or more as unsigned, so that says nothing. */
enum element_type probe_type_of(const struct pass *pass, const struct ptx_symbol *symbol,
                                enum ptx_type stated, uint32_t bytes)
{
    enum element_type type = float_element(stated);
    type = type ? type : float_written(pass, symbol, 0);
    type = type ? type : float_read(pass, symbol);
    if (type && element_format(type).bytes <= bytes)
        return type;
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
    bool is_unsigned = (write && is_unsigned_arithmetic(write)) || (bytes == 1 && stated != PTX_S8);
    return element_integer(bytes, !is_unsigned);
}

/* ---- Names. A clone renames the registers that are nested, and those that are reused within a block. ----
 */

struct operands {
    struct ptx_symbol *symbols[MAX_OPERANDS];
    uint32_t count;
    unsigned wanted;
};

static void collect(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct operands *operands = context;
    if ((*symbol)->kind == PTX_SYM_REGISTER && use & operands->wanted && operands->count < MAX_OPERANDS)
        operands->symbols[operands->count++] = *symbol;
}

static struct operands registers_of(const struct ptx_stmt *stmt, unsigned use)
{
    struct operands operands = {.wanted = use};
    if (stmt->kind == PTX_STMT_INSTR)
        ptx_visit_symbols((struct ptx_stmt *)stmt, collect, &operands);
    return operands;
}

static void find_originals(struct probing *probing)
{
    const struct pass *pass = probing->pass;
    probing->originals = ARENA_ARRAY(pass->arena, const struct ptx_symbol *, pass->uses.count);
    VEC_EACH (symbol, pass->original->registers)
        probing->originals[(*symbol)->index] = *symbol;
    const struct ptx_stmt *original = pass->original->body.first;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        while (instr->line && original && original->text.start != instr->text.start)
            original = original->next;
        if (!instr->line || !original)
            continue;
        struct operands own = registers_of(instr, PTX_WRITTEN), theirs = registers_of(original, PTX_WRITTEN);
        for (uint32_t i = 0; i < own.count && i < theirs.count; i++)
            probing->originals[own.symbols[i]->index] = theirs.symbols[i];
    }
}

struct search {
    struct probing *probing;
    const struct ptx_stmt *place;
    uint32_t ptx_line;
    struct probed_values found;
};

static const char *name_of(const struct search *search, const struct ptx_symbol *symbol)
{
    const struct ptx_symbol *original =
        symbol->index < search->probing->pass->uses.count ? search->probing->originals[symbol->index] : NULL;
    return original ? original->name : NULL;
}

static bool can_be_shown(const struct ptx_symbol *symbol)
{
    return symbol->vector == 1 && ptx_type_info(symbol->type)->bits <= 64;
}

/* The latest before the place with that name, or that is loaded from the parameter of that name. */
static struct ptx_symbol *find_holder(const struct search *search, const char *name)
{
    for (const struct ptx_stmt *stmt = search->place->previous; stmt; stmt = stmt->previous) {
        struct operands written = registers_of(stmt, PTX_WRITTEN);
        const struct ptx_operand *from = ptx_opcode(stmt) == PTX_OP_LD ? ptx_address_of(stmt) : NULL;
        bool is_loaded = from && from->symbol && from->symbol->kind == PTX_SYM_VARIABLE && !from->offset &&
                         same_text(from->symbol->name, name);
        for (uint32_t i = 0; i < written.count; i++) {
            const char *own = name_of(search, written.symbols[i]);
            if (own && (is_loaded || same_text(own, name)) && can_be_shown(written.symbols[i]))
                return written.symbols[i];
        }
    }
    return NULL;
}

static void add_value(struct search *search, struct ptx_symbol *symbol,
                      const struct source_variable *variable)
{
    struct pass *pass = search->probing->pass;
    uint32_t bytes = (ptx_type_info(symbol->type)->bits + 7) / 8;
    struct probe_value shown = {.holder = pass_keep_text(pass, name_of(search, symbol)),
                                .variable = variable ? pass_keep_text(pass, variable->name) : NULL,
                                .type = probe_type_of(pass, symbol, PTX_TYPE_NONE, bytes),
                                .bytes = bytes,
                                .is_predicate = symbol->type == PTX_PRED};
    if (variable && variable->type && element_format(variable->type).bytes <= bytes) {
        shown.type = variable->type;
        shown.bytes = element_format(variable->type).bytes;
    }
    if (shown.is_predicate)
        shown.type = ELEMENT_U8;
    search->found.items[search->found.count++] = (struct probed_value){shown, symbol};
}

static bool has_room_for(const struct search *search, const struct ptx_symbol *symbol, const char *variable)
{
    for (const struct probed_value *value = search->found.items;
         value < search->found.items + search->found.count; value++)
        if (variable ? value->shown.variable && same_text(value->shown.variable, variable)
                     : value->symbol == symbol)
            return false;
    return search->found.count < MAX_PROBE_VALUES;
}

/* ---- Variables ---- */

static uint32_t line_of_label(const struct ptx_function *function, const char *name)
{
    PTX_EACH_STMT (stmt, function->body)
        if (stmt->kind == PTX_STMT_LABEL && same_text(stmt->symbol->name, name))
            return stmt->line;
    return 0;
}

/* The innermost come first, since they hide others of the same name. */
static source_variables variables_in_scope(const struct search *search)
{
    const struct pass *pass = search->probing->pass;
    struct rewrite *rewrite = pass->kernel->rewrite;
    if (!rewrite->has_read_variables)
        rewrite->variables = debug_info_read(rewrite->arena, rewrite->request->module);
    rewrite->has_read_variables = true;
    source_variables found = {0};
    for (uint32_t i = rewrite->variables.count; i-- > 0;) {
        const struct source_variable *variable = &rewrite->variables.items[i];
        uint32_t from = line_of_label(pass->original, variable->from);
        if (from && from <= search->ptx_line &&
            search->ptx_line < line_of_label(pass->original, variable->to))
            VEC_PUSH(pass->arena, found, *variable);
    }
    return found;
}

static bool add_named(struct search *search, const source_variables *variables, const char *name)
{
    struct ptx_symbol *symbol = NULL;
    VEC_EACH (variable, *variables) {
        if (same_text(variable->name, name) && (symbol = find_holder(search, variable->holder))) {
            add_value(search, symbol, variable);
            return true;
        }
    }
    if ((symbol = find_holder(search, name)))
        add_value(search, symbol, NULL);
    return symbol;
}

/* ---- Registers in use ---- */

static bool names(const struct ptx_stmt *stmt, const ptx_stmts *uses)
{
    VEC_EACH (use, *uses)
        if (*use == stmt)
            return true;
    return false;
}

static bool may_be_read_later(const struct ptx_register_uses *uses, const struct ptx_stmt *place,
                              const struct ptx_stmt *write)
{
    VEC_EACH (read, uses->reads)
        if ((*read)->position >= place->position ||
            (place->is_in_loop && (*read)->is_in_loop &&
             ((*read)->block != write->block || (*read)->position <= write->position)))
            return true;
    return false;
}

/* Whether some path from the place reads it before writing it. */
static bool is_live(const struct search *search, const struct ptx_symbol *symbol,
                    const struct ptx_stmt *write)
{
    const struct pass *pass = search->probing->pass;
    const struct ptx_register_uses *uses = ptx_uses_of(&pass->uses, symbol);
    if (!may_be_read_later(uses, search->place, write))
        return false;
    bool *is_entered = ARENA_ARRAY(pass->arena, bool, pass->builder.function->body.last->block + 1);
    VEC(const struct ptx_stmt *) starts = {0};
    VEC_PUSH(pass->arena, starts, search->place);
    while (starts.count) {
        for (const struct ptx_stmt *stmt = starts.items[--starts.count]; stmt; stmt = stmt->next) {
            if (stmt->kind == PTX_STMT_LABEL && is_entered[stmt->block])
                break;
            is_entered[stmt->block] |= stmt->kind == PTX_STMT_LABEL;
            if (names(stmt, &uses->reads) || ptx_opcode(stmt) == PTX_OP_BRX)
                return true;
            if (ptx_opcode(stmt) == PTX_OP_BRA && stmt->count && stmt->operands->symbol &&
                stmt->operands->symbol->kind == PTX_SYM_LABEL)
                VEC_PUSH(pass->arena, starts, stmt->operands->symbol->label);
            if ((ptx_ends_block(stmt) || names(stmt, &uses->writes)) && !stmt->guard)
                break;
        }
    }
    return false;
}

/* To read a product that is fused into a sum could change how the sum is rounded. */
static bool is_wanted(const struct search *search, const struct ptx_symbol *symbol)
{
    const struct fusion *fusion = search->probing->fusion;
    return name_of(search, symbol) && can_be_shown(symbol) &&
           !(symbol->index < fusion->count && fusion->is_fused[symbol->index]) &&
           has_room_for(search, symbol, NULL);
}

static void add_operands(struct search *search, const struct ptx_stmt *instr, unsigned use)
{
    struct operands operands = registers_of(instr, use);
    for (uint32_t i = 0; i < operands.count; i++)
        if (is_wanted(search, operands.symbols[i]))
            add_value(search, operands.symbols[i], NULL);
}

static void add_registers(struct search *search, const struct stop *stop, const struct ptx_stmt *anchor)
{
    const struct instrument_request *request = search->probing->pass->kernel->rewrite->request;
    if (anchor == search->place)
        add_operands(search, anchor, PTX_READ);
    for (const struct ptx_stmt *stmt = search->place->previous; stmt && stmt->block == anchor->block;
         stmt = stmt->previous)
        if (stop_covers(stop, (struct code){request->module, request->part}, stmt))
            add_operands(search, stmt, PTX_READ | PTX_WRITTEN);
    for (const struct ptx_stmt *stmt = search->place->previous; stmt; stmt = stmt->previous) {
        struct operands written = registers_of(stmt, PTX_WRITTEN);
        for (uint32_t i = 0; i < written.count; i++)
            if (is_wanted(search, written.symbols[i]) && is_live(search, written.symbols[i], stmt))
                add_value(search, written.symbols[i], NULL);
    }
}

struct probed_values probe_find_values(struct probing *probing, const struct stop *stop,
                                       const struct ptx_stmt *anchor, const struct ptx_stmt *place)
{
    if (!probing->originals)
        find_originals(probing);
    struct search search = {.probing = probing, .place = place, .ptx_line = anchor->line};
    source_variables variables = variables_in_scope(&search);
    for (uint32_t i = 0; i < stop->values.count; i++)
        if (!add_named(&search, &variables, stop->values.names[i]))
            return (struct probed_values){.missing = stop->values.names[i]};
    VEC_EACH (variable, variables)
        if (has_room_for(&search, NULL, variable->name))
            add_named(&search, &variables, variable->name);
    add_registers(&search, stop, anchor);
    return search.found;
}
