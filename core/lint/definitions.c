/* Registers that are read before they are written.
 *
 * Compilers copy and pack undefined registers freely, and leave one unwritten on a path where a second test
 * of the same condition keeps it from being used. So copies are followed to a real use, and a register that
 * only some paths write is reported only where nothing stands between such a path and that use. */
#include "core/lint/rules.h"

struct origin {
    bool may_be_written;
    /* Where an undefined value joins the written ones, if every path from there leads here. */
    const struct ptx_block *gap;
};

struct search {
    struct lint *lint;
    struct origin *origins;
    ptx_values work;
};

/* The value that a plain move copies; else NULL. */
static const struct ptx_value *copied_by(const struct ptx_dataflow *data, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) != PTX_OP_MOV || instr->count != 2 || instr->guard || instr->operands[0].selector)
        return NULL;
    return ptx_value_read(data, instr, instr->operands[1].symbol);
}

static void mark_written(struct search *search, struct ptx_value *value)
{
    if (search->origins[value->index].may_be_written)
        return;
    search->origins[value->index].may_be_written = true;
    VEC_PUSH(search->lint->arena, search->work, value);
}

static void find_written(struct search *search)
{
    const struct ptx_dataflow *data = search->lint->data;
    VEC_EACH (value, data->all)
        if ((*value)->kind == PTX_VALUE_PARAMETER ||
            ((*value)->kind == PTX_VALUE_RESULT && !copied_by(data, (*value)->instr)))
            mark_written(search, *value);
    while (search->work.count) {
        const struct ptx_value *value = search->work.items[--search->work.count];
        VEC_EACH (heir, value->heirs)
            mark_written(search, *heir);
        VEC_EACH (reader, value->readers)
            if (copied_by(data, *reader))
                VEC_EACH (copy, data->writes[(*reader)->position])
                    mark_written(search, *copy);
    }
}

static void mark_gap(struct search *search, struct ptx_value *value, const struct ptx_block *gap)
{
    if (search->origins[value->index].gap || !ptx_dominates(value->block, gap, PTX_BACKWARD))
        return;
    search->origins[value->index].gap = gap;
    VEC_PUSH(search->lint->arena, search->work, value);
}

/* The lanes that such a load leaves out carry rubbish that is dropped later. */
static bool is_masked_load(const struct ptx_value *value)
{
    return value->kind == PTX_VALUE_RESULT && ptx_opcode(value->instr) == PTX_OP_LD;
}

static void find_gaps(struct search *search)
{
    VEC_EACH (value, search->lint->data->all)
        if ((*value)->kind == PTX_VALUE_UNDEFINED)
            VEC_EACH (heir, (*value)->heirs)
                if (!is_masked_load(*heir))
                    mark_gap(search, *heir, (*heir)->block);
    while (search->work.count) {
        const struct ptx_value *value = search->work.items[--search->work.count];
        /* A second guarded write, or a second test, may be just what fills the gap. */
        VEC_EACH (heir, value->heirs)
            if ((*heir)->kind == PTX_VALUE_JOIN && ptx_dominates((*heir)->block, value->block, PTX_FORWARD))
                mark_gap(search, *heir, search->origins[value->index].gap);
    }
}

static bool is_named_outside_vectors(const struct ptx_stmt *instr, const struct ptx_symbol *reg)
{
    for (uint32_t i = ptx_result_of(instr) ? 1 : 0; i < instr->count; i++)
        if (instr->operands[i].symbol == reg)
            return true;
    return instr->guard == reg;
}

/* Debug code reaches its stack through generic addresses. */
static bool stores_to_stack(const struct lint *lint, const struct ptx_stmt *store)
{
    enum ptx_space space = store->mnemonic->spaces[0];
    return space == PTX_PARAM || space == PTX_LOCAL || (space == PTX_GENERIC && lint->module->is_debug);
}

/* Whether the instruction may well ignore what it reads there, or only carry it along, as it would a
 * structure's padding. Writing one element of a vector register reads the others. */
static bool may_ignore(const struct lint *lint, const struct ptx_stmt *instr, const struct ptx_value *value)
{
    bool is_arithmetic = ptx_opcode(instr) == PTX_OP_MMA || ptx_opcode(instr) == PTX_OP_WMMA;
    if (!is_named_outside_vectors(instr, value->reg))
        return !is_arithmetic || ptx_has(instr, "store");
    switch (ptx_opcode(instr)) {
    case PTX_OP_ST:
        return instr->count > 1 && instr->operands[1].symbol == value->reg && stores_to_stack(lint, instr);
    case PTX_OP_SHFL:
        return instr->count > 1 && instr->operands[1].symbol == value->reg;
    case PTX_OP_UNKNOWN:
    case PTX_OP_WGMMA:
    case PTX_OP_SELP:
    case PTX_OP_PRMT:
    case PTX_OP_BFI:
        return value->reg->type != PTX_PRED;
    default:
        return false;
    }
}

/* A copy that something reads is judged there, and one that paths merge is a compiler's. */
static bool is_passed_on(const struct ptx_dataflow *data, const struct ptx_stmt *instr)
{
    if (!copied_by(data, instr))
        return false;
    VEC_EACH (copy, data->writes[instr->position])
        if ((*copy)->readers.count || (*copy)->heirs.count)
            return true;
    return false;
}

static void check_value(const struct search *search, const struct ptx_value *value)
{
    struct lint *lint = search->lint;
    const struct origin *origin = &search->origins[value->index];
    if (origin->may_be_written && !origin->gap)
        return;
    const struct ptx_stmt *first = NULL;
    VEC_EACH (reader, value->readers) {
        bool is_certain = !origin->may_be_written ||
                          ((!(*reader)->guard || (*reader)->guard == value->reg) &&
                           ptx_dominates(ptx_block_of(lint->flow, *reader), origin->gap, PTX_BACKWARD));
        if (is_certain && !may_ignore(lint, *reader, value) && !is_passed_on(lint->data, *reader) &&
            (!first || (*reader)->position < first->position))
            first = *reader;
    }
    if (!first)
        return;
    /* A matrix may be padded with anything. */
    enum lint_severity severity = lint_error_if(is_named_outside_vectors(first, value->reg));
    if (origin->may_be_written)
        lint_say(lint, first, LINT_USE_BEFORE_DEFINITION, LINT_WARNING,
                 "'%s' is read, but not every path to here writes it", value->reg->name);
    else if (value->kind == PTX_VALUE_RESULT)
        lint_say(lint, first, LINT_USE_BEFORE_DEFINITION, severity,
                 "'%s' is a copy of '%s', which line %u reads before anything writes it", value->reg->name,
                 value->instr->operands[1].symbol->name, value->instr->line);
    else
        lint_say(lint, first, LINT_USE_BEFORE_DEFINITION, severity, "'%s' is read before anything writes it",
                 value->reg->name);
}

void lint_definitions(struct lint *lint)
{
    struct search search = {.lint = lint,
                            .origins = ARENA_ARRAY(lint->arena, struct origin, lint->data->all.count)};
    find_written(&search);
    find_gaps(&search);
    VEC_EACH (value, lint->data->all)
        check_value(&search, *value);
}
