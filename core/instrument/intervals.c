#include "core/instrument/intervals.h"

/* No value up to LARGEST wraps or changes sign in 32 bits. */
enum { LARGEST = INT32_MAX, MOST_STEPS = 64, MOST_THREADS = 1024, WARP = 32 };

/* The values from `low` to `high`, counted from the variable if there is one. */
struct interval {
    int64_t low, high;
    const struct ptx_symbol *variable;
    bool is_known;
};

struct search {
    const struct pass *pass;
    unsigned steps;
};

static const struct interval unknown;

static struct interval between(int64_t low, int64_t high)
{
    return (struct interval){low, high, NULL, low >= 0 && high <= LARGEST};
}

static bool is_number(struct interval a)
{
    return a.is_known && !a.variable;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static struct interval sum(struct interval a, struct interval b)
{
    struct interval both = between(a.low + b.low, a.high + b.high);
    both.variable = a.variable ? a.variable : b.variable;
    return a.is_known && b.is_known && !(a.variable && b.variable) ? both : unknown;
}

static struct interval product(struct interval a, struct interval b)
{
    return is_number(a) && is_number(b) ? between(a.low * b.low, a.high * b.high) : unknown;
}

static struct interval at_most_either(struct interval a, struct interval b)
{
    return between(0, least(is_number(a) ? a.high : INT64_MAX, is_number(b) ? b.high : INT64_MAX));
}

static struct interval mixed_bits(struct interval a, struct interval b)
{
    return is_number(a) && is_number(b)
               ? between(0,
                         least(a.high + b.high, UINT32_MAX >> __builtin_clz((uint32_t)(a.high | b.high | 1))))
               : unknown;
}

static struct interval shifted_right(struct interval a, struct interval by, const struct ptx_type_info *type)
{
    if (!is_number(by) || by.high >= type->bits)
        return unknown;
    if (is_number(a))
        return between(a.low >> by.high, a.high >> by.low);
    return type->class == PTX_CLASS_SIGNED || type->bits > 32 ? unknown : between(0, UINT32_MAX >> by.low);
}

static struct interval of_special(const struct pass *pass, const char *name)
{
    uint32_t threads = ptx_stated_threads(pass->kernel->survey->functions.items[0]);
    if (starts_with(name, "%tid"))
        return between(0, (threads ? threads : MOST_THREADS) - 1);
    return same_text(name, "%laneid") ? between(0, WARP - 1) : unknown;
}

static struct interval of_operand(struct search *search, const struct ptx_operand *operand);

static struct interval of_arithmetic(struct search *search, const struct ptx_stmt *write)
{
    const struct ptx_type_info *type = ptx_type_info(write->mnemonic->types[0]);
    struct interval a = of_operand(search, &write->operands[1]), b = of_operand(search, &write->operands[2]);
    bool is_unsigned = type->class == PTX_CLASS_UNSIGNED;
    switch (ptx_opcode(write)) {
    case PTX_OP_ADD:
        return sum(a, b);
    case PTX_OP_MUL:
        return product(a, b);
    case PTX_OP_MAD:
        return sum(product(a, b), of_operand(search, &write->operands[write->count - 1]));
    case PTX_OP_SHL:
        return is_number(b) && b.high < 31 ? product(a, between(1 << b.low, 1 << b.high)) : unknown;
    case PTX_OP_SHR:
        return shifted_right(a, b, type);
    case PTX_OP_AND:
        return at_most_either(a, b);
    case PTX_OP_MIN:
        return is_unsigned || (is_number(a) && is_number(b)) ? at_most_either(a, b) : unknown;
    case PTX_OP_REM:
        return (is_unsigned || is_number(a)) && is_number(b) && b.low ? between(0, b.high - 1) : unknown;
    case PTX_OP_OR:
    case PTX_OP_XOR:
        return mixed_bits(a, b);
    case PTX_OP_SELP:
        return is_number(a) && is_number(b) ? between(least(a.low, b.low), most(a.high, b.high)) : unknown;
    case PTX_OP_BFE:
        b = of_operand(search, &write->operands[write->count - 1]);
        return is_unsigned && is_number(b) && b.high < 31 ? between(0, (1 << b.high) - 1) : unknown;
    default:
        return unknown;
    }
}

static bool is_whole_word(enum ptx_type type)
{
    return ptx_type_info(type)->bits >= 32 && ptx_type_info(type)->class != PTX_CLASS_FLOAT &&
           type != PTX_U16X2 && type != PTX_S16X2;
}

static struct interval of_write(struct search *search, const struct ptx_stmt *write)
{
    enum ptx_opcode opcode = ptx_opcode(write);
    const enum ptx_type *types = write->mnemonic->types;
    if (opcode == PTX_OP_LD)
        return types[0] == PTX_U8 || types[0] == PTX_U16
                   ? between(0, (1 << ptx_type_info(types[0])->bits) - 1)
                   : unknown;
    if (write->operands[0].count || write->count < 2 || !is_whole_word(types[0]) ||
        !(write->mnemonic->traits & PTX_PURE) || ptx_has(write, "hi"))
        return unknown;
    if (opcode == PTX_OP_MOV || (opcode == PTX_OP_CVT && is_whole_word(types[1])))
        return of_operand(search, &write->operands[1]);
    return write->count > 2 ? of_arithmetic(search, write) : unknown;
}

/* A register with one write holds that write's result, whenever it ran. */
static struct interval of_operand(struct search *search, const struct ptx_operand *operand)
{
    const struct ptx_symbol *symbol = operand->symbol;
    if (operand->count || operand->selector || operand->negated || ++search->steps > MOST_STEPS)
        return unknown;
    if (!symbol)
        return operand->kind == PTX_OPERAND_INTEGER ? between(operand->offset, operand->offset) : unknown;
    if (symbol->kind == PTX_SYM_SPECIAL)
        return of_special(search->pass, symbol->name);
    const struct ptx_stmt *write = ptx_only_write(&search->pass->uses, symbol);
    struct interval base =
        write ? of_write(search, write) : (struct interval){0, 0, symbol, symbol->kind == PTX_SYM_VARIABLE};
    base.low += operand->offset;
    base.high += operand->offset;
    base.is_known &= between(base.low, base.high).is_known;
    return base.is_known ? base : unknown;
}

bool interval_is_inside(const struct pass *pass, const struct ptx_operand *address, uint32_t size,
                        struct object object)
{
    struct interval start = of_operand(&(struct search){pass, 0}, address);
    return start.is_known && start.variable == object.symbol && (uint64_t)start.low >= object.start &&
           (uint64_t)start.high + size <= object.start + object.size;
}
