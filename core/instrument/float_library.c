#include "core/instrument/float_library.h"

#include "core/instrument/fusion.h"

#include <math.h>

enum {
    MAX_DEPTH = 3,
    NEARBY_INSTRUCTIONS = 100,
    SHORTEST_POLYNOMIAL = 4,
    QUADRANT_BITS = 15,
    F32_INFINITY = 0x7f800000,
    F64_HIGH_INFINITY = 0x7ff00000,
};

/* NaN for anything but a constant f32 or f64, or an integer. */
static double constant_in(const struct pass *pass, const struct ptx_stmt *instr, uint32_t index)
{
    struct ptx_operand operand =
        index < instr->count ? pass_constant_in(pass, instr->operands[index]) : (struct ptx_operand){0};
    if (operand.kind == PTX_OPERAND_INTEGER && !float_format(instr->mnemonic->types[0]))
        return (double)operand.offset;
    if (operand.kind != PTX_OPERAND_F32 && operand.kind != PTX_OPERAND_F64)
        return NAN;
    uint64_t bits = ptx_literal_bits(&operand, PTX_F64);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

bool library_overflows_with(const struct pass *pass, const struct ptx_stmt *instr,
                            const struct ptx_operand *operand)
{
    return ptx_opcode(instr) != PTX_OP_CVT && constant_in(pass, instr, operand - instr->operands) == INFINITY;
}

/* fma(x, +Inf, +Inf) is how a logarithm treats what is not a positive number. */
static bool ends_logarithm(const struct pass *pass, const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_FMA && constant_in(pass, instr, 2) == INFINITY &&
           constant_in(pass, instr, 3) == INFINITY;
}

static bool selects_literal(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_SELP && !(instr->operands[1].symbol && instr->operands[2].symbol);
}

/* A mask on a logarithm comes
 * after the logarithm's own selection, so the search stops at one. */
static bool comes_from_logarithm(const struct pass *pass, const struct ptx_symbol *value, int depth)
{
    VEC_EACH (write, ptx_uses_of(&pass->uses, value)->writes) {
        enum ptx_opcode opcode = ptx_opcode(*write);
        if (ends_logarithm(pass, *write))
            return true;
        bool passes_on = opcode == PTX_OP_MOV || opcode == PTX_OP_MUL ||
                         (opcode == PTX_OP_SELP && !selects_literal(*write));
        for (uint32_t i = 1; passes_on && depth < MAX_DEPTH && i < (*write)->count; i++)
            if (comes_from_logarithm(pass, (*write)->operands[i].symbol, depth + 1))
                return true;
    }
    return false;
}

static bool is_near_polynomial(const struct pass *pass, const struct ptx_stmt *instr)
{
    unsigned terms = 0;
    for (int is_forwards = 0; is_forwards < 2; is_forwards++) {
        unsigned seen = 0;
        for (const struct ptx_stmt *stmt = instr; stmt && seen < NEARBY_INSTRUCTIONS;
             stmt = is_forwards ? stmt->next : stmt->previous) {
            seen += stmt->line > 0;
            terms += stmt->line && ptx_opcode(stmt) == PTX_OP_FMA && !isnan(constant_in(pass, stmt, 3));
        }
    }
    return terms >= SHORTEST_POLYNOMIAL;
}

/* The exponentials test their argument against where they overflow, or its sign once it is known to be far
 * out.
 */
static bool is_overflow_test(const struct ptx_stmt *test, double limit, double other)
{
    const double float_exponent = 128, double_logarithm = 710.4758600739439;
    if (ptx_has(test, "gt") || ptx_has(test, "ge"))
        return isnan(other) && (limit == float_exponent || fabs(limit - double_logarithm) < 1e-9);
    return ptx_has(test, "lt") ? limit == 0 && (other == 0 || other == -1)
                               : ptx_has(test, "le") && limit == INFINITY;
}

bool library_selects(const struct pass *pass, const struct ptx_stmt *select,
                     const struct ptx_operand *literal)
{
    if (ptx_opcode(select) != PTX_OP_SELP || select->count != 4 || !select->operands[3].symbol)
        return false;
    const struct ptx_stmt *test = ptx_only_write(&pass->uses, select->operands[3].symbol);
    if (!test || ptx_opcode(test) != PTX_OP_SETP)
        return false;
    uint32_t own = literal - select->operands, other = 3 - own;
    double limit = constant_in(pass, test, 2);
    if (constant_in(pass, select, own) == -INFINITY)
        return limit == 0 && comes_from_logarithm(pass, select->operands[other].symbol, 0);
    const ptx_stmts *reads = &ptx_uses_of(&pass->uses, select->operands->symbol)->reads;
    if (ptx_has(test, "lt") && (reads->count != 1 || ptx_opcode(reads->items[0]) != PTX_OP_SELP))
        return false;
    return is_overflow_test(test, limit, constant_in(pass, select, other)) &&
           is_near_polynomial(pass, select);
}

struct ptx_operand library_tested_by(const struct pass *pass, const struct ptx_stmt *select)
{
    bool overflows = false;
    for (uint32_t i = 1; ptx_opcode(select) == PTX_OP_SELP && i < 3; i++)
        overflows |=
            constant_in(pass, select, i) == INFINITY && library_selects(pass, select, &select->operands[i]);
    if (!overflows)
        return (struct ptx_operand){0};
    struct ptx_operand tested = ptx_only_write(&pass->uses, select->operands[3].symbol)->operands[1];
    const struct ptx_stmt *write =
        ptx_register_of(&tested) ? ptx_only_write(&pass->uses, tested.symbol) : NULL;
    /* A double's sign is tested in its high half. */
    if (write && ptx_opcode(write) == PTX_OP_MOV && write->operands->count == 2)
        tested = write->operands[1];
    return ptx_register_of(&tested) && ptx_only_write(&pass->uses, tested.symbol) ? tested
                                                                                  : (struct ptx_operand){0};
}

/* A selection among literals is how the library passes on an infinite argument, which is no birth. */
static bool sets_exponent(const struct pass *pass, const struct ptx_symbol *high, int depth)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, high);
    if (!write || write->count < 3)
        return false;
    if (ptx_opcode(write) == PTX_OP_SELP)
        return depth < 1 && sets_exponent(pass, write->operands[1].symbol, depth + 1);
    const struct ptx_stmt *source = ptx_only_write(&pass->uses, write->operands[1].symbol);
    return (ptx_opcode(write) == PTX_OP_OR || ptx_opcode(write) == PTX_OP_XOR) &&
           constant_in(pass, write, 2) == F64_HIGH_INFINITY &&
           !(source && ptx_opcode(source) == PTX_OP_SELP &&
             constant_in(pass, source, 1) == F64_HIGH_INFINITY);
}

bool library_builds_pole(const struct pass *pass, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) != PTX_OP_MOV || instr->count != 2 || instr->operands[1].count != 2)
        return false;
    struct ptx_operand low = pass_constant_in(pass, instr->operands[1].items[0]);
    return !low.symbol && !low.bits && sets_exponent(pass, instr->operands[1].items[1].symbol, 0);
}

bool library_flips_exponent(const struct ptx_stmt *instr)
{
    const struct ptx_operand *mask = &instr->operands[instr->count - 1];
    return ptx_opcode(instr) == PTX_OP_XOR && instr->mnemonic->types[0] == PTX_B32 &&
           mask->kind == PTX_OPERAND_INTEGER && mask->bits == F32_INFINITY;
}

/* The library makes its Inf beside the polynomial, and then selects one of the two. */
static bool is_chosen_by_library(const struct pass *pass, const struct ptx_stmt *instr)
{
    const struct ptx_register_uses *uses = ptx_uses_of(&pass->uses, instr->operands->symbol);
    bool is_chosen = uses->writes.count > 1 ||
                     (uses->reads.count == 1 && fusion_is_relay(uses->reads.items[0])) ||
                     (uses->reads.count == 1 && ptx_opcode(uses->reads.items[0]) == PTX_OP_SELP);
    return is_chosen && is_near_polynomial(pass, instr);
}

enum birth_cause library_cause_of(const struct pass *pass, const struct ptx_stmt *instr)
{
    if (ends_logarithm(pass, instr))
        return CAUSE_LOGARITHM;
    for (uint32_t i = 1; i < instr->count; i++)
        if (library_overflows_with(pass, instr, &instr->operands[i]))
            return is_chosen_by_library(pass, instr) ? CAUSE_OVERFLOW : CAUSE_CONSTANT;
    return library_flips_exponent(instr) || library_builds_pole(pass, instr) ? CAUSE_OVERFLOW
                                                                             : CAUSE_ARITHMETIC;
}

bool library_starts_exponential(const struct ptx_stmt *instr)
{
    enum { F32_FRACTION_BITS = 23, F64_HIGH_FRACTION_BITS = 20 };
    if (ptx_opcode(instr) != PTX_OP_SHL || instr->count != 3 ||
        instr->operands[2].kind != PTX_OPERAND_INTEGER)
        return ptx_opcode(instr) == PTX_OP_EX2;
    return instr->operands[2].bits == F32_FRACTION_BITS || instr->operands[2].bits == F64_HIGH_FRACTION_BITS;
}

/* The compiler may use the register that holds the constant for a variable later. */
static bool may_add_one(const struct pass *pass, const struct ptx_stmt *fma)
{
    VEC_EACH (write, ptx_uses_of(&pass->uses, fma->operands[fma->count - 1].symbol)->writes)
        if (ptx_opcode(*write) == PTX_OP_MOV && fabs(constant_in(pass, *write, 1)) == 1)
            return true;
    return fabs(constant_in(pass, fma, 3)) == 1;
}

bool library_divides(const struct pass *pass, const struct ptx_stmt *division)
{
    const struct ptx_stmt *write =
        ptx_only_write(&pass->uses, division->operands[division->count - 1].symbol);
    if (!ptx_has(division, "approx") || !ptx_has(division, "ftz"))
        return false;
    return division->mnemonic->types[0] == PTX_F64 ||
           (write && ptx_opcode(write) == PTX_OP_FMA && may_add_one(pass, write) &&
            is_near_polynomial(pass, division));
}

bool library_takes_quadrant(const struct pass *pass, const struct ptx_symbol *integer, int depth)
{
    const struct ptx_register_uses *uses = ptx_uses_of(&pass->uses, integer);
    VEC_EACH (read, uses->reads) {
        enum ptx_opcode opcode = ptx_opcode(*read);
        double mask = constant_in(pass, *read, 2);
        if (opcode == PTX_OP_AND && mask >= 0 && mask <= QUADRANT_BITS)
            continue;
        bool keeps_low_bits =
            opcode == PTX_OP_CVT || ((opcode == PTX_OP_ADD || opcode == PTX_OP_SHL) && !isnan(mask));
        if (!keeps_low_bits || depth == MAX_DEPTH ||
            !library_takes_quadrant(pass, (*read)->operands->symbol, depth + 1))
            return false;
    }
    return uses->reads.count;
}
