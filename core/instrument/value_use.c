#include "core/instrument/value_use.h"

enum { MAX_CALL_DEPTH = 4, MAX_REGION_INSTRS = 4096 };

/* ---- Instructions ---- */

unsigned step_width(const struct ptx_operand *operand)
{
    bool is_plain = operand->kind == PTX_OPERAND_SYMBOL && ptx_register_of(operand) && !operand->selector &&
                    operand->symbol->vector == 1;
    unsigned bits = is_plain ? ptx_type_info(operand->symbol->type)->bits : 0;
    return bits == 16 || bits == 32 || bits == 64 ? bits : 0;
}

unsigned step_narrowed_width(const struct ptx_stmt *instr, const struct ptx_operand *operand)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    unsigned bits = ptx_type_info(instr->mnemonic->types[opcode == PTX_OP_CVT])->bits;
    return (opcode == PTX_OP_CVT || opcode == PTX_OP_ST) && bits < step_width(operand) ? bits : 0;
}

bool step_moves_matrix(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_STMATRIX ||
           (opcode == PTX_OP_WMMA && !ptx_has(instr, "mma"));
}

static bool has_plain_operands(const struct ptx_stmt *instr)
{
    for (const struct ptx_operand *operand = instr->operands; operand < instr->operands + instr->count;
         operand++)
        for (uint32_t i = 0; i < ptx_element_count(operand); i++)
            if (ptx_element_at(operand, i)->symbol && !step_width(ptx_element_at(operand, i)))
                return false;
    return instr->count > 1;
}

static enum step step_of_conversion(const struct ptx_stmt *cvt)
{
    const struct ptx_type_info *to = ptx_type_info(cvt->mnemonic->types[0]),
                               *from = ptx_type_info(cvt->mnemonic->types[1]);
    if (to->class == PTX_CLASS_FLOAT)
        return cvt->count == 3 && to->lanes == 2 && to->bits == step_width(cvt->operands) ? STEP_PAIR
                                                                                          : STEP_ARITHMETIC;
    return from->class == PTX_CLASS_FLOAT || ptx_has(cvt, "sat") ? STEP_ARITHMETIC : STEP_REPACK;
}

static enum step step_of_pure(const struct ptx_stmt *instr)
{
    static const uint8_t steps[PTX_OP_COUNT] = {
        [PTX_OP_PRMT] = STEP_REPACK, [PTX_OP_BFI] = STEP_REPACK,   [PTX_OP_SHL] = STEP_SHIFT,
        [PTX_OP_SHR] = STEP_SHIFT,   [PTX_OP_SHF] = STEP_SHIFT,    [PTX_OP_BFE] = STEP_SHIFT,
        [PTX_OP_BREV] = STEP_SHIFT,  [PTX_OP_SZEXT] = STEP_SHIFT,  [PTX_OP_XOR] = STEP_BITWISE,
        [PTX_OP_NOT] = STEP_BITWISE, [PTX_OP_LOP3] = STEP_BITWISE, [PTX_OP_ADD] = STEP_CARRY,
        [PTX_OP_SUB] = STEP_CARRY,   [PTX_OP_NEG] = STEP_CARRY,    [PTX_OP_MUL] = STEP_CARRY,
        [PTX_OP_MAD] = STEP_CARRY,
    };
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct ptx_type_info *type = ptx_type_info(instr->mnemonic->types[0]);
    if (opcode == PTX_OP_SELP && instr->count == 4 && ptx_register_of(&instr->operands[3]) &&
        step_width(instr->operands))
        return STEP_SELECT;
    if ((opcode == PTX_OP_AND || opcode == PTX_OP_OR) && instr->count == 3)
        return STEP_MASK;
    if (!has_plain_operands(instr))
        return STEP_ARITHMETIC;
    if (opcode == PTX_OP_MOV)
        return instr->operands[0].count || instr->operands[1].count ? STEP_REPACK : STEP_COPY;
    if (opcode == PTX_OP_CVT)
        return step_of_conversion(instr);
    if (type->lanes > 1 && opcode != PTX_OP_SET)
        return STEP_BITWISE;
    bool keeps_low_bits = type->class != PTX_CLASS_FLOAT && !ptx_has(instr, "hi") &&
                          !ptx_has(instr, "wide") && !ptx_has(instr, "sat");
    return steps[opcode] && keeps_low_bits ? steps[opcode] : STEP_ARITHMETIC;
}

static enum step step_of_access(const struct ptx_stmt *instr)
{
    const struct ptx_operand *address = ptx_address_of(instr);
    if (!address || address->count || instr->count < 2 || ptx_has(instr, "async") || ptx_has(instr, "bulk"))
        return STEP_EFFECT;
    return address == instr->operands ? STEP_STORE : STEP_LOAD;
}

/* The dense forms, with no scales. A sum of differing bits is no sum of products. */
static bool is_product(const struct ptx_stmt *instr)
{
    for (uint32_t i = 0; i < instr->count; i++)
        for (uint32_t j = 0; j < ptx_element_count(&instr->operands[i]); j++)
            if (ptx_element_at(&instr->operands[i], j)->symbol &&
                !step_width(ptx_element_at(&instr->operands[i], j)))
                return false;
    return instr->count == 4 && !instr->guard && !ptx_has(instr, "xor");
}

enum step step_of(const struct ptx_stmt *instr)
{
    if (instr->kind != PTX_STMT_INSTR || !instr->line)
        return STEP_NONE;
    switch (ptx_opcode(instr)) {
    case PTX_OP_ADDC:
    case PTX_OP_SUBC:
    case PTX_OP_MADC:
        return STEP_ARITHMETIC;
    case PTX_OP_SHFL:
        return instr->count == 5 ? STEP_SHUFFLE : STEP_EFFECT;
    case PTX_OP_VOTE:
    case PTX_OP_MATCH:
    case PTX_OP_REDUX:
        return instr->count == 3 ? STEP_VOTE : STEP_EFFECT;
    case PTX_OP_MOVMATRIX:
        return has_plain_operands(instr) && !instr->guard ? STEP_TRANSPOSE : STEP_EFFECT;
    case PTX_OP_MMA:
    case PTX_OP_WMMA:
        return step_moves_matrix(instr) ? step_of_access(instr)
               : is_product(instr)      ? STEP_PRODUCT
                                        : STEP_EFFECT;
    case PTX_OP_LD:
    case PTX_OP_LDU:
    case PTX_OP_LDMATRIX:
    case PTX_OP_ST:
    case PTX_OP_STMATRIX:
        return step_of_access(instr);
    case PTX_OP_BRA:
        return STEP_BRANCH;
    default:
        return instr->mnemonic->traits & PTX_PURE && ptx_result_of(instr) ? step_of_pure(instr) : STEP_EFFECT;
    }
}

enum ptx_space value_use_space(const struct value_use *use, const struct ptx_stmt *access)
{
    if (access->mnemonic->spaces[0] != PTX_GENERIC)
        return access->mnemonic->spaces[0];
    const struct root *root = roots_of(use->roots, ptx_address_of(access));
    return root->kind <= ROOT_VARIABLE && root->space != PTX_PARAM ? root->space : PTX_GENERIC;
}

/* ---- Branches ---- */

static bool is_plain_load(const struct ptx_stmt *instr)
{
    return step_of(instr) == STEP_LOAD && !ptx_has(instr, "volatile") && !ptx_has(instr, "acquire") &&
           !ptx_has(instr, "relaxed") && !step_moves_matrix(instr);
}

static enum influence influence_of_function(const struct ptx_function *function, int depth);

/* A store to a parameter passes an argument, or in a callee gives the result. */
static enum influence influence_of(const struct ptx_stmt *instr, int depth)
{
    enum step step = step_of(instr);
    if (ptx_opcode(instr) == PTX_OP_CALL && instr->line)
        return influence_of_function(survey_callee(instr), depth + 1);
    if (step < STEP_SHUFFLE || step == STEP_BRANCH || ptx_opcode(instr) == PTX_OP_RET ||
        is_plain_load(instr) || (step == STEP_STORE && instr->mnemonic->spaces[0] == PTX_PARAM))
        return INFLUENCE_RESULTS;
    return step <= STEP_PRODUCT ? INFLUENCE_LANES : INFLUENCE_ANYTHING;
}

static enum influence influence_of_function(const struct ptx_function *function, int depth)
{
    enum influence most = INFLUENCE_RESULTS;
    if (!function || !function->is_defined || depth > MAX_CALL_DEPTH)
        return INFLUENCE_ANYTHING;
    if (starts_with(function->symbol->name, "__internal_") || starts_with(function->symbol->name, "__nv_"))
        return most;
    for (struct ptx_stmt *instr = function->body.first; instr && most < INFLUENCE_ANYTHING;
         instr = instr->next) {
        enum influence own = instr->kind == PTX_STMT_INSTR ? influence_of(instr, depth) : most;
        most = own > most ? own : most;
    }
    return most;
}

enum influence value_use_influence(const struct ptx_stmt *instr)
{
    return influence_of(instr, 0);
}

struct region_search {
    ptx_blocks blocks;
    struct map seen;
    uint32_t instrs;
    bool stores_locally, loads, loops, has_library_table;
};

static bool gives_result(const struct pass *pass, const struct ptx_stmt *instr)
{
    VEC_EACH (result, pass->builder.function->results)
        if (step_of(instr) == STEP_STORE && instr->operands->symbol == *result)
            return true;
    return false;
}

static bool scan_block(const struct value_use *use, struct region_search *search,
                       const struct ptx_block *block)
{
    VEC_EACH (each, block->instrs) {
        const struct ptx_stmt *instr = *each;
        const struct ptx_symbol *source = instr->count == 2 ? instr->operands[1].symbol : NULL;
        search->loads |= step_of(instr) == STEP_LOAD && instr->mnemonic->spaces[0] != PTX_PARAM;
        search->has_library_table |= source && starts_with(source->name, "__cudart_");
        if (step_of(instr) == STEP_STORE && value_use_space(use, instr) == PTX_LOCAL)
            search->stores_locally = true;
        else if (influence_of(instr, 0) != INFLUENCE_RESULTS || gives_result(use->pass, instr))
            return false;
    }
    VEC_EACH (next, block->successors)
        search->loops |= ptx_dominates(*next, block, PTX_FORWARD) &&
                         map_get(&search->seen, &(*next)->index, sizeof(uint32_t));
    return (search->instrs += block->instrs.count) < MAX_REGION_INSTRS;
}

static void add_successors(struct arena *arena, struct region_search *search, const struct ptx_block *block,
                           const struct ptx_block *join)
{
    VEC_EACH (next, block->successors) {
        if (*next == join || map_get(&search->seen, &(*next)->index, sizeof(uint32_t)))
            continue;
        map_put(arena, &search->seen, &(*next)->index, sizeof(uint32_t), *next);
        VEC_PUSH(arena, search->blocks, *next);
    }
}

/* How far a loop goes through memory matters. But sin() and cos() reduce a large argument in a loop, with a
 * local array of their own and a table of the library's. */
const ptx_blocks *value_use_idle_region(struct value_use *use, const struct ptx_stmt *branch)
{
    static ptx_blocks decides;
    struct arena *arena = use->pass->arena;
    const struct ptx_block *block = ptx_block_of(use->flow, branch),
                           *join = block->dominance[PTX_BACKWARD].parent;
    ptx_blocks **known = &use->regions[block->index];
    if (!*known) {
        struct region_search search = {0};
        bool is_idle = join;
        add_successors(arena, &search, block, join);
        for (uint32_t i = 0; is_idle && i < search.blocks.count; i++) {
            is_idle = scan_block(use, &search, search.blocks.items[i]);
            add_successors(arena, &search, search.blocks.items[i], join);
        }
        is_idle &= !(search.stores_locally || (search.loads && search.loops)) || search.has_library_table;
        *known = is_idle ? arena_copy(arena, &search.blocks, sizeof search.blocks) : &decides;
    }
    return *known == &decides ? NULL : *known;
}

struct value_use *value_use_find(struct pass *pass)
{
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct value_use use = {
        .pass = pass, .flow = ptx_find_flow(pass->arena, pass->builder.function), .roots = roots_find(pass)};
    use.regions = ARENA_ARRAY(pass->arena, ptx_blocks *, use.flow->count);
    return arena_copy(pass->arena, &use, sizeof use);
}
