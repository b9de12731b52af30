#include "core/instrument/indices.h"

enum { MAX_STEPS = 16, MAX_SHIFT = 16, MAX_WRITES = 16 };

struct reading {
    const struct ptx_uses *uses;
    const struct ptx_stmt *at;
};

/* Whether the register that `write` read has not changed since. */
static bool is_unchanged(const struct reading *reading, const struct ptx_stmt *write,
                         const struct ptx_operand *operand)
{
    const struct ptx_symbol *source = operand->symbol;
    const ptx_stmts *writes = &ptx_uses_of(reading->uses, source)->writes;
    if (operand->kind != PTX_OPERAND_SYMBOL || !roots_follows(source) || writes->count > MAX_WRITES)
        return false;
    if (write->block != reading->at->block) {
        const struct ptx_stmt *only = ptx_only_write(reading->uses, source);
        return only &&
               (!only->is_in_loop || (only->block == write->block && only->position < write->position));
    }
    VEC_EACH (other, *writes)
        if ((*other)->position >= write->position && (*other)->position < reading->at->position)
            return false;
    return write->position < reading->at->position;
}

/* The write of what `symbol` is a constant away from. Without a `reading`'s `at`, that is known not to
 * change. */
static const struct ptx_stmt *past_constants(const struct reading *reading, const struct ptx_symbol *symbol,
                                             int64_t *total)
{
    const struct ptx_stmt *write = ptx_only_write(reading->uses, symbol);
    for (int steps = 0; write && steps < MAX_STEPS; steps++) {
        int64_t offset;
        const struct ptx_operand *source = pass_displaced_operand(write, &offset);
        if (!source || offset != (int32_t)offset || (reading->at && !is_unchanged(reading, write, source)) ||
            (ptx_opcode(write) == PTX_OP_CVTA && write->mnemonic->spaces[0] != PTX_GLOBAL))
            break;
        *total += offset;
        write = ptx_only_write(reading->uses, source->symbol);
    }
    return write;
}

static bool is_argument(struct roots *roots, const struct root *argument, const struct ptx_operand *operand,
                        int64_t *total)
{
    int64_t offset = 0;
    const struct ptx_stmt *write =
        ptx_register_of(operand) && roots_of_operand(roots, operand) == argument
            ? past_constants(&(struct reading){&roots->pass->uses, NULL}, operand->symbol, &offset)
            : NULL;
    if (!write || ptx_opcode(write) != PTX_OP_LD)
        return false;
    *total += offset;
    return true;
}

/* Takes in a product with a power of two, a shift or a widening, if `write` is one. */
static bool narrow(const struct reading *reading, const struct ptx_stmt *write, struct indexed *form)
{
    if (!write || write->count < 2 || !is_unchanged(reading, write, &write->operands[1]))
        return false;
    enum ptx_opcode opcode = ptx_opcode(write);
    enum ptx_type type = write->mnemonic->types[opcode == PTX_OP_CVT];
    uint64_t constant = write->count > 2 && write->operands[2].kind == PTX_OPERAND_INTEGER
                            ? write->operands[2].bits
                            : UINT64_MAX,
             shift = 0;
    bool is_narrow =
        (type == PTX_S32 || type == PTX_U32) && ptx_type_info(write->operands[1].symbol->type)->bits == 32;
    if (opcode == PTX_OP_SHL && type == PTX_B64)
        shift = constant;
    else if (is_narrow && ptx_has(write, "wide") && __builtin_popcountll(constant) == 1)
        shift = __builtin_ctzll(constant);
    else if (!is_narrow || opcode != PTX_OP_CVT || ptx_has(write, "sat") ||
             (write->mnemonic->types[0] != PTX_S64 && write->mnemonic->types[0] != PTX_U64))
        return false;
    if (shift > MAX_SHIFT - form->shift)
        return false;
    form->index = write->operands[1].symbol;
    form->type = is_narrow ? type : PTX_S64;
    form->shift += shift;
    return true;
}

struct indexed indexed_form(struct roots *roots, const struct root *argument, struct ptx_symbol *address,
                            const struct ptx_stmt *at)
{
    const struct reading reading = {&roots->pass->uses, at};
    struct indexed form = {.type = PTX_S64};
    const struct ptx_stmt *sum = past_constants(&reading, address, &form.offset);
    if (sum && ptx_opcode(sum) == PTX_OP_MAD && sum->count == 4 &&
        is_argument(roots, argument, &sum->operands[3], &form.offset))
        narrow(&reading, sum, &form);
    for (int i = 1; sum && ptx_opcode(sum) == PTX_OP_ADD && sum->count == 3 && i <= 2 && !form.index; i++)
        if (is_unchanged(&reading, sum, &sum->operands[3 - i]) &&
            is_argument(roots, argument, &sum->operands[i], &form.offset))
            form.index = sum->operands[3 - i].symbol;
    for (int steps = 0; form.index && form.type == PTX_S64 && steps < MAX_STEPS; steps++) {
        const struct ptx_stmt *write = ptx_only_write(reading.uses, form.index);
        if (!write || ptx_opcode(write) == PTX_OP_MAD || !narrow(&reading, write, &form))
            break;
    }
    return form;
}
