#include "core/instrument/arguments.h"

#include "core/instrument/access.h"
#include "core/instrument/roots.h"

static struct buffer_argument *buffer_of(struct pass *pass, const struct root *root)
{
    struct kernel_plan *plan = pass->kernel->plan;
    VEC_EACH (known, plan->buffers)
        if (known->argument == root->argument.argument && known->offset == root->argument.offset)
            return known;
    VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->buffers,
             (struct buffer_argument){.argument = root->argument.argument, .offset = root->argument.offset});
    return &plan->buffers.items[plan->buffers.count - 1];
}

/* An instruction has its destination first, whether that is an address or a register. */
static void note_address(struct roots *roots, const struct ptx_stmt *instr, uint32_t index,
                         enum ptx_space space)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct root *root = roots_of(roots, &instr->operands[index]);
    bool is_atomic = opcode == PTX_OP_ATOM || opcode == PTX_OP_RED;
    bool writes = is_atomic || index == 0, reads = is_atomic || index > 0;
    if ((space != PTX_GLOBAL && space != PTX_GENERIC) || root->kind == ROOT_VARIABLE)
        return;
    struct buffer_argument *buffer =
        root->kind == ROOT_ARGUMENT ? buffer_of(roots->pass, root) : &roots->pass->kernel->plan->elsewhere;
    buffer->is_read |= reads;
    buffer->is_written |= writes;
}

void arguments_note_uses(struct pass *pass)
{
    struct roots *roots = roots_find(pass);
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        size_t seen = 0;
        for (uint32_t i = 0;
             access_is_in(instr) && i < instr->count && seen < COUNT_OF(instr->mnemonic->spaces); i++)
            if (instr->operands[i].kind == PTX_OPERAND_ADDRESS)
                note_address(roots, instr, i, instr->mnemonic->spaces[seen++]);
    }
}
