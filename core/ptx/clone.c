#include "core/ptx/clone.h"

#include "core/ptx/uses.h"

struct cloning {
    struct ptx_builder *builder;
    struct map copies; /* from the address of a label or variable of the original's */
};

static bool is_copied(const struct ptx_symbol *symbol)
{
    if (symbol->kind == PTX_SYM_VARIABLE)
        return symbol->is_nested && symbol->variable->linkage != PTX_EXTERN;
    return symbol->kind == PTX_SYM_LABEL;
}

static struct ptx_symbol *copy_symbol(struct cloning *cloning, const struct ptx_symbol *symbol)
{
    struct ptx_symbol *copy = arena_copy(cloning->builder->arena, symbol, sizeof *symbol);
    if (symbol->is_nested)
        copy->name = ptx_new_name(cloning->builder);
    return copy;
}

static struct ptx_symbol *existing_copy(const struct cloning *cloning, const struct ptx_symbol *symbol)
{
    uintptr_t key = (uintptr_t)symbol;
    return map_get(&cloning->copies, &key, sizeof key);
}

static void translate(struct ptx_symbol **symbol, unsigned use, void *context)
{
    (void)use;
    struct cloning *cloning = context;
    struct arena *arena = cloning->builder->arena;
    if ((*symbol)->kind == PTX_SYM_REGISTER) {
        *symbol = cloning->builder->function->registers.items[(*symbol)->index];
    } else if (is_copied(*symbol)) {
        struct ptx_symbol *copy = existing_copy(cloning, *symbol);
        if (!copy) {
            uintptr_t key = (uintptr_t)*symbol;
            copy = copy_symbol(cloning, *symbol);
            map_put(arena, &cloning->copies, arena_copy(arena, &key, sizeof key), sizeof key, copy);
        }
        *symbol = copy;
    }
}

static ptx_symbols translate_all(struct cloning *cloning, ptx_symbols symbols)
{
    ptx_symbols copies = {0};
    VEC_EACH (symbol, symbols) {
        struct ptx_symbol *copy = *symbol;
        translate(&copy, 0, cloning);
        VEC_PUSH(cloning->builder->arena, copies, copy);
    }
    return copies;
}

static void copy_stmt(struct cloning *cloning, const struct ptx_stmt *stmt)
{
    bool is_dropped = stmt->kind == PTX_STMT_REGISTERS || stmt->kind == PTX_STMT_OPEN ||
                      stmt->kind == PTX_STMT_CLOSE || stmt->kind == PTX_STMT_DEBUG;
    if (is_dropped)
        return;
    struct ptx_stmt *copy = ptx_emit_copy(cloning->builder, stmt);
    ptx_visit_symbols(copy, translate, cloning);
    if (copy->kind == PTX_STMT_VARIABLES && copy->count && is_copied(copy->operands->symbol))
        copy->text = (struct ptx_span){0};
}

/* A label that nothing names would cut a block in two for nothing. */
static void settle_labels(struct cloning *cloning)
{
    struct ptx_list *body = &cloning->builder->function->body;
    for (struct ptx_stmt *stmt = body->first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind != PTX_STMT_LABEL && stmt->kind != PTX_STMT_TARGETS &&
            stmt->kind != PTX_STMT_PROTOTYPE)
            continue;
        stmt->symbol = existing_copy(cloning, stmt->symbol);
        if (stmt->symbol)
            stmt->symbol->label = stmt;
        else
            ptx_list_remove(body, stmt);
    }
}

/* Going backwards through a block, what each register is called above the current statement. */
struct splitting {
    struct ptx_builder *builder;
    struct ptx_stmt *stmt;
    uint32_t block;
    struct {
        uint32_t overwritten_in;           /* the block, if it is overwritten further down */
        VEC(struct ptx_symbol **) waiting; /* the uses between here and there */
        const struct ptx_stmt *writer;
        struct ptx_symbol *written_as;
    } * registers;
};

static void split_at_write(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct splitting *splitting = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER || use != PTX_WRITTEN || splitting->stmt->guard)
        return;
    __typeof__(splitting->registers) state = &splitting->registers[(*symbol)->index];
    /* One instruction may name a register twice among its results. */
    if (state->writer == splitting->stmt) {
        *symbol = state->written_as;
        return;
    }
    if (state->overwritten_in == splitting->block) {
        *symbol = ptx_new_like(splitting->builder, *symbol);
        VEC_EACH (later, state->waiting)
            **later = *symbol;
    }
    state->overwritten_in = splitting->block;
    state->waiting.count = 0;
    state->writer = splitting->stmt;
    state->written_as = *symbol;
}

static void wait_for_write(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct splitting *splitting = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER || (use == PTX_WRITTEN && !splitting->stmt->guard))
        return;
    __typeof__(splitting->registers) state = &splitting->registers[(*symbol)->index];
    if (state->overwritten_in == splitting->block)
        VEC_PUSH(splitting->builder->arena, state->waiting, symbol);
}

/* Asynchronous results, and whatever an unknown instruction does, are tied to their registers. */
static bool pins_registers(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return opcode == PTX_OP_UNKNOWN || opcode == PTX_OP_WGMMA || opcode == PTX_OP_TCGEN05;
}

static void split_reused_registers(struct ptx_builder *builder)
{
    struct splitting splitting = {.builder = builder, .block = 1};
    splitting.registers =
        arena_alloc(builder->arena, builder->function->registers.count, sizeof *splitting.registers);
    for (struct ptx_stmt *stmt = builder->function->body.last; stmt; stmt = stmt->previous) {
        splitting.block += stmt->kind == PTX_STMT_LABEL || ptx_ends_block(stmt) || pins_registers(stmt);
        if (pins_registers(stmt))
            continue;
        splitting.stmt = stmt;
        ptx_visit_symbols(stmt, split_at_write, &splitting);
        ptx_visit_symbols(stmt, wait_for_write, &splitting);
    }
}

void ptx_copy_function(struct ptx_builder *builder, const struct ptx_function *original, const char *name)
{
    struct cloning cloning = {.builder = builder};
    struct ptx_function *clone = builder->function = ARENA_NEW(builder->arena, struct ptx_function);
    clone->symbol = ARENA_NEW(builder->arena, struct ptx_symbol);
    *clone->symbol = (struct ptx_symbol){.name = name, .kind = PTX_SYM_FUNCTION, .function = clone};
    clone->is_kernel = original->is_kernel;
    clone->linkage = original->is_kernel ? PTX_VISIBLE : PTX_INTERNAL;
    clone->is_defined = true;
    VEC_EACH (attribute, original->attributes)
        VEC_PUSH(builder->arena, clone->attributes, *attribute);
    VEC_EACH (symbol, original->registers) {
        struct ptx_symbol *copy = copy_symbol(&cloning, *symbol);
        VEC_PUSH(builder->arena, clone->registers, copy);
    }
    clone->results = translate_all(&cloning, original->results);
    clone->parameters = translate_all(&cloning, original->parameters);

    ptx_build_at_end(builder, &clone->body);
    PTX_EACH_STMT (stmt, original->body)
        copy_stmt(&cloning, stmt);
    settle_labels(&cloning);
}

void ptx_clone_function(struct ptx_builder *builder, const struct ptx_function *original, const char *name)
{
    ptx_copy_function(builder, original, name);
    split_reused_registers(builder);
}
