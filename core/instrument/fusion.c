#include "core/instrument/fusion.h"

#include "core/instrument/float_format.h"

enum { MAX_CHAIN = 8 };

static bool is_unrounded_float(const struct ptx_stmt *instr)
{
    return ptx_type_info(instr->mnemonic->types[0])->class == PTX_CLASS_FLOAT && !ptx_has(instr, "rn") &&
           !ptx_has(instr, "rz") && !ptx_has(instr, "rm") && !ptx_has(instr, "rp");
}

/* The approximate divisions end in a multiplication by the reciprocal. */
bool fusion_is_product(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return (opcode == PTX_OP_MUL || opcode == PTX_OP_DIV) && instr->count == 3 && is_unrounded_float(instr);
}

static bool is_sum(const struct ptx_stmt *instr)
{
    return (ptx_opcode(instr) == PTX_OP_ADD || ptx_opcode(instr) == PTX_OP_SUB) && is_unrounded_float(instr);
}

bool fusion_is_relay(const struct ptx_stmt *instr)
{
    return (ptx_opcode(instr) == PTX_OP_MOV || ptx_opcode(instr) == PTX_OP_NEG) && instr->count == 2 &&
           ptx_register_of(&instr->operands[0]) && ptx_register_of(&instr->operands[1]);
}

bool fusion_may_absorb(const struct ptx_stmt *instr)
{
    return is_sum(instr) || fusion_is_relay(instr);
}

static bool feeds_only_sums(const struct pass *pass, const struct ptx_stmt *write, int depth)
{
    const struct ptx_symbol *result = ptx_register_of(write->operands);
    if (depth == MAX_CHAIN || !result || ptx_only_write(&pass->uses, result) != write)
        return false;
    const struct ptx_register_uses *uses = ptx_uses_of(&pass->uses, result);
    VEC_EACH (read, uses->reads) {
        if ((*read)->kind == PTX_STMT_PRINT)
            continue;
        if ((*read)->block != write->block || (*read)->position <= write->position)
            return false;
        if (!is_sum(*read) && !(fusion_is_relay(*read) && feeds_only_sums(pass, *read, depth + 1)))
            return false;
    }
    return uses->reads.count > 0;
}

/* In any block, since other passes may have cut the product's own in two. */
static bool ends_in_sums(const struct pass *pass, const struct ptx_symbol *reg, int depth)
{
    VEC_EACH (read, ptx_uses_of(&pass->uses, reg)->reads)
        if (!is_sum(*read) && !(fusion_is_relay(*read) && depth < MAX_CHAIN &&
                                ends_in_sums(pass, (*read)->operands->symbol, depth + 1)))
            return false;
    return true;
}

bool fusion_may_fuse(const struct pass *pass, const struct ptx_symbol *reg)
{
    for (int depth = 0; depth < MAX_CHAIN; depth++) {
        const struct ptx_stmt *write = ptx_only_write(&pass->uses, reg);
        if (!write || (!fusion_is_product(write) && !fusion_is_relay(write)))
            return false;
        if (fusion_is_product(write))
            return ends_in_sums(pass, reg, 0);
        reg = write->operands[1].symbol;
    }
    return false;
}

struct ptx_operand fusion_emit_twin(struct pass *pass, const struct ptx_stmt *product)
{
    struct ptx_builder *builder = &pass->builder;
    enum ptx_type type = product->mnemonic->types[0];
    struct ptx_operand factor = product->operands[2];
    if (ptx_opcode(product) == PTX_OP_DIV)
        factor = PTX_VALUE(builder, type, ptx_typed(builder, "rcp.approx", type), factor);
    const char *multiply = arena_format(pass->arena, "mul.rn%s%s", ptx_has(product, "ftz") ? ".ftz" : "",
                                        ptx_has(product, "sat") ? ".sat" : "");
    return PTX_VALUE(builder, float_bits_type(type), ptx_typed(builder, multiply, type), product->operands[1],
                     factor);
}

struct ptx_symbol *fusion_look_at(struct pass *pass, struct ptx_symbol *reg)
{
    if (!fusion_may_fuse(pass, reg))
        return reg;
    struct ptx_stmt *write = ptx_only_write(&pass->uses, reg);
    struct ptx_symbol *source =
        fusion_is_relay(write) ? fusion_look_at(pass, write->operands[1].symbol) : NULL;
    ptx_build_before(&pass->builder, write);
    if (!source)
        return fusion_emit_twin(pass, write).symbol;
    struct ptx_stmt *relay = ptx_emit_copy(&pass->builder, write);
    relay->line = 0;
    relay->operands[1].symbol = source;
    return relay->operands->symbol = ptx_new_like(&pass->builder, reg);
}

void fusion_forbid(struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!is_sum(instr))
            continue;
        const char *text = instr->mnemonic->text, *modifiers = strchr(text, '.');
        const char *rounded =
            arena_format(pass->arena, "%.*s.rn%s", (int)(modifiers - text), text, modifiers);
        instr->mnemonic =
            ptx_mnemonic_intern(pass->arena, &pass->builder.mnemonics, rounded, strlen(rounded));
    }
}

/* ptxas makes a branch of these before it fuses. */
static bool hides_branch(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    if (opcode == PTX_OP_DIV || opcode == PTX_OP_SQRT || opcode == PTX_OP_RCP)
        return ptx_type_info(stmt->mnemonic->types[0])->class == PTX_CLASS_FLOAT &&
               !ptx_has(stmt, "approx") && !ptx_has(stmt, "full");
    if (opcode == PTX_OP_CALL)
        return true;
    return stmt->kind == PTX_STMT_INSTR && stmt->guard && stmt->mnemonic->traits & PTX_MEMORY;
}

static void cut_blocks_as_ptxas_does(struct pass *pass)
{
    uint32_t cuts = 0;
    PTX_EACH_STMT (stmt, pass->builder.function->body) {
        stmt->block += cuts;
        cuts += hides_branch(stmt);
    }
}

struct fusion fusion_find(struct pass *pass)
{
    cut_blocks_as_ptxas_does(pass);
    struct fusion fusion = {ARENA_ARRAY(pass->arena, bool, pass->uses.count), pass->uses.count};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        bool is_fused = fusion_is_product(instr)
                            ? feeds_only_sums(pass, instr, 0)
                            : fusion_is_relay(instr) && fusion.is_fused[instr->operands[1].symbol->index];
        if (is_fused)
            fusion.is_fused[instr->operands[0].symbol->index] = true;
    }
    return fusion;
}

struct restoration {
    struct pass *pass;
    const struct fusion *fusion;
    struct ptx_stmt *sum;
    struct ptx_stmt **latest; /* by register, the newest copy of its write */
};

static bool is_fused(const struct fusion *fusion, const struct ptx_symbol *symbol)
{
    return symbol && symbol->kind == PTX_SYM_REGISTER && symbol->index < fusion->count &&
           fusion->is_fused[symbol->index];
}

/* A factor that may change before the product is made again is saved first. */
static void pin_factors(struct pass *pass, struct ptx_stmt *product)
{
    for (struct ptx_operand *factor = product->operands + 1; factor < product->operands + product->count;
         factor++) {
        bool may_change = factor->selector;
        VEC_EACH (write, ptx_uses_of(&pass->uses, factor->symbol)->writes)
            may_change |= (*write)->position >= product->position;
        if (!may_change || !ptx_register_of(factor))
            continue;
        struct ptx_symbol *saved = ptx_new_register(&pass->builder, factor->symbol->type);
        ptx_build_before(&pass->builder, product);
        ptx_emit_move(&pass->builder, saved, *factor);
        *factor = ptx_sym(saved);
    }
}

static void bring_to_sum(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct restoration *restoration = context;
    struct pass *pass = restoration->pass;
    if (use != PTX_READ || !is_fused(restoration->fusion, *symbol))
        return;
    struct ptx_stmt *write = ptx_only_write(&pass->uses, *symbol),
                    **latest = &restoration->latest[(*symbol)->index];
    if (!write || write->block == restoration->sum->block)
        return;
    if (!*latest || (*latest)->block != restoration->sum->block) {
        if (fusion_is_product(write))
            pin_factors(pass, write);
        ptx_build_before(&pass->builder, restoration->sum);
        struct restoration inner = *restoration;
        inner.sum = *latest = ptx_emit_copy(&pass->builder, write);
        inner.sum->block = restoration->sum->block;
        inner.sum->operands[0].symbol = ptx_new_like(&pass->builder, *symbol);
        ptx_visit_symbols(inner.sum, bring_to_sum, &inner);
    }
    *symbol = (*latest)->operands[0].symbol;
}

static void mark_read(struct ptx_symbol **symbol, unsigned use, void *is_read)
{
    if (use & PTX_READ && (*symbol)->kind == PTX_SYM_REGISTER)
        ((bool *)is_read)[(*symbol)->index] = true;
}

/* Going backwards is enough, as every read of such a register follows its write. */
static void remove_unread(struct pass *pass, const struct fusion *fusion)
{
    struct ptx_function *function = pass->builder.function;
    bool *is_read = ARENA_ARRAY(pass->arena, bool, function->registers.count);
    for (struct ptx_stmt *stmt = function->body.last, *previous; stmt; stmt = previous) {
        previous = stmt->previous;
        const struct ptx_operand *result = ptx_result_of(stmt);
        if (result && is_fused(fusion, result->symbol) && !is_read[result->symbol->index])
            ptx_list_remove(&function->body, stmt);
        else
            ptx_visit_symbols(stmt, mark_read, is_read);
    }
}

void fusion_restore(struct pass *pass, const struct fusion *fusion)
{
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    cut_blocks_as_ptxas_does(pass);
    struct restoration restoration = {pass, fusion, NULL,
                                      ARENA_ARRAY(pass->arena, struct ptx_stmt *, fusion->count)};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        restoration.sum = instr;
        if (fusion_may_absorb(instr))
            ptx_visit_symbols(instr, bring_to_sum, &restoration);
    }
    remove_unread(pass, fusion);
}
