/* Finds the floats that printf is given. The compiler stores them in a local buffer just before the call. */
#include "core/instrument/float_flow.h"

/* The address that the call's argument holds, or none. */
static struct fixed_address address_passed(const struct pass *pass, const struct ptx_stmt *call,
                                           const struct ptx_operand *argument)
{
    if (ptx_register_of(argument))
        return pass_fixed_address(pass, argument);
    for (const struct ptx_stmt *stmt = call->previous; stmt && ptx_opcode(stmt) != PTX_OP_CALL;
         stmt = stmt->previous)
        if (ptx_opcode(stmt) == PTX_OP_ST && stmt->count > 1 && stmt->operands->symbol == argument->symbol)
            return pass_fixed_address(pass, &stmt->operands[1]);
    return (struct fixed_address){0};
}

/* At least as many as the format takes. Other variables may follow the buffer. */
static int64_t most_arguments(struct fixed_address format)
{
    const struct ptx_variable *text = format.variable ? format.variable->variable : NULL;
    if (!text || !text->initial)
        return PRINT_MOST_ARGUMENTS;
    int64_t count = 0;
    for (uint64_t i = format.offset; i < text->initial_size && text->initial[i]; i++)
        count += text->initial[i] == '%' || text->initial[i] == '*';
    return count;
}

static void note_arguments(struct float_flow *flow, struct ptx_stmt *call, struct ptx_stmt *first)
{
    struct ptx_operand arguments = survey_arguments(call);
    if (arguments.count != 2)
        return;
    struct fixed_address buffer = address_passed(flow->pass, call, &arguments.items[1]);
    int64_t size =
        most_arguments(address_passed(flow->pass, call, arguments.items)) * (int64_t)sizeof(double);
    for (struct ptx_stmt *stmt = first; buffer.variable && stmt != call; stmt = stmt->next) {
        if (ptx_opcode(stmt) != PTX_OP_ST || !stmt->line || !ptx_address_of(stmt))
            continue;
        struct fixed_address place = pass_fixed_address(flow->pass, ptx_address_of(stmt));
        if (place.variable == buffer.variable && place.offset >= buffer.offset &&
            place.offset - buffer.offset < size && ptx_type_info(stmt->mnemonic->types[0])->bits == 64)
            VEC_PUSH(flow->pass->arena, flow->printed, stmt);
    }
}

void float_find_prints(struct float_flow *flow)
{
    struct ptx_stmt *first = flow->pass->entry;
    PTX_EACH_INSTR (instr, flow->pass->builder.function->body) {
        if (!instr->line || (!ptx_callee_of(instr) && !ptx_ends_block(instr)))
            continue;
        const struct ptx_function *callee = ptx_callee_of(instr) ? survey_callee(instr) : NULL;
        if (callee && same_text(callee->symbol->name, "vprintf"))
            note_arguments(flow, instr, first);
        first = instr;
    }
}

static int compare_positions(const void *a, const void *b)
{
    uint32_t first = (*(struct ptx_stmt *const *)a)->position,
             second = (*(struct ptx_stmt *const *)b)->position;
    return (first > second) - (first < second);
}

bool float_is_printed(const struct float_flow *flow, const struct ptx_stmt *store)
{
    return flow->printed.count && store->line &&
           bsearch(&store, flow->printed.items, flow->printed.count, sizeof(struct ptx_stmt *),
                   compare_positions);
}
