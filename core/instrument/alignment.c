/* Counts the low bits of each integer register that are always zero. In a pointer that comes from an
 * argument, they are those of its distance from the argument. */
#include "core/instrument/alignment.h"

enum { MOST_ZEROS = 7 };

struct alignments {
    struct roots *roots;
    uint8_t *missing; /* by register: MOST_ZEROS less its zeros */
};

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static unsigned zeros_in(uint64_t value)
{
    return __builtin_ctzll(value | 1U << MOST_ZEROS);
}

static const struct root *argument_of(const struct alignments *all, const struct ptx_operand *operand)
{
    const struct root *root = ptx_register_of(operand) ? roots_of_operand(all->roots, operand) : NULL;
    return root && root->kind == ROOT_ARGUMENT ? root : NULL;
}

/* `argument` is the one to count from, or NULL. */
static unsigned zeros_of(const struct alignments *all, const struct ptx_operand *operand,
                         const struct root *argument)
{
    const struct ptx_symbol *symbol = operand->symbol;
    bool is_scalar = operand->kind == PTX_OPERAND_SYMBOL || operand->kind == PTX_OPERAND_ADDRESS ||
                     operand->kind == PTX_OPERAND_INTEGER;
    if (!is_scalar || operand->selector || operand->count)
        return 0;
    if (!symbol)
        return zeros_in(operand->bits);
    if (symbol->kind == PTX_SYM_VARIABLE)
        return zeros_in(symbol->variable->align | operand->bits);
    const struct root *own = argument_of(all, operand);
    if (!roots_follows(symbol) || symbol->index >= all->roots->count || (own && own != argument))
        return 0;
    return least(MOST_ZEROS - all->missing[symbol->index], zeros_in(operand->bits));
}

/* Only the operand that carries the pointer counts from the argument. */
static void count_operands(const struct alignments *all, const struct ptx_stmt *write, unsigned zeros[4])
{
    const struct root *argument = argument_of(all, write->operands);
    const struct ptx_operand *sources[2] = {0};
    uint32_t count = argument ? roots_sources(all->roots, write, sources) : 0;
    for (uint32_t i = 1; i < write->count && i < 4; i++) {
        const struct ptx_operand *operand = &write->operands[i];
        bool carries = count && (operand == sources[0] || operand == sources[count - 1]);
        zeros[i] = zeros_of(all, operand, carries ? argument : NULL);
    }
}

static unsigned zeros_after(const struct alignments *all, const struct ptx_stmt *write,
                            const struct ptx_symbol *result)
{
    bool is_relative = argument_of(all, &(struct ptx_operand){.symbol = (struct ptx_symbol *)result});
    const enum ptx_type *types = write->mnemonic->types;
    if (ptx_opcode(write) == PTX_OP_LD)
        return is_relative ? MOST_ZEROS : 0;
    if (write->operands[0].symbol != result || ptx_has(write, "hi") || ptx_has(write, "sat") ||
        ptx_type_info(types[0])->class == PTX_CLASS_FLOAT ||
        ptx_type_info(types[1])->class == PTX_CLASS_FLOAT)
        return 0;
    unsigned zeros[4] = {0};
    count_operands(all, write, zeros);
    bool shifts_by_constant = write->count == 3 && write->operands[2].kind == PTX_OPERAND_INTEGER;
    unsigned shift = shifts_by_constant ? least(write->operands[2].bits, MOST_ZEROS) : 0;
    switch (ptx_opcode(write)) {
    case PTX_OP_MOV:
    case PTX_OP_CVT:
    case PTX_OP_CVTA:
    case PTX_OP_NEG:
        return zeros[1];
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_OR:
    case PTX_OP_XOR:
    case PTX_OP_SELP:
    case PTX_OP_MIN:
    case PTX_OP_MAX:
        return least(zeros[1], zeros[2]);
    case PTX_OP_AND:
        return zeros[1] > zeros[2] ? zeros[1] : zeros[2];
    case PTX_OP_MUL:
        return zeros[1] + zeros[2];
    case PTX_OP_MAD:
        return least(zeros[1] + zeros[2], zeros[3]);
    case PTX_OP_SHL:
        return zeros[1] + shift;
    case PTX_OP_SHR:
        return shifts_by_constant && zeros[1] > shift ? zeros[1] - shift : 0;
    default:
        return 0;
    }
}

static bool update_zeros(void *context, struct ptx_symbol *symbol)
{
    struct alignments *all = context;
    const struct ptx_register_uses *uses = ptx_uses_of(&all->roots->pass->uses, symbol);
    unsigned before = MOST_ZEROS - all->missing[symbol->index], after = uses->is_parameter ? 0 : before;
    VEC_EACH (write, uses->writes)
        after = least(after, zeros_after(all, *write, symbol));
    all->missing[symbol->index] = MOST_ZEROS - after;
    return after != before;
}

struct alignments *alignments_find(struct roots *roots)
{
    struct alignments *all = ARENA_NEW(roots->pass->arena, struct alignments);
    *all = (struct alignments){roots, ARENA_ARRAY(roots->pass->arena, uint8_t, roots->count)};
    roots_settle(roots->pass, update_zeros, all);
    return all;
}

bool alignment_is_known(const struct alignments *all, const struct ptx_operand *address, uint32_t alignment)
{
    return zeros_of(all, address, argument_of(all, address)) >= zeros_in(alignment);
}
