#include "core/instrument/argument_uses.h"

#include "core/instrument/element_flow.h"
#include "core/instrument/roots.h"

static bool is_written_at(const struct ptx_stmt *instr, const struct ptx_operand *address)
{
    switch (ptx_opcode(instr)) {
    case PTX_OP_ST:
    case PTX_OP_RED:
    case PTX_OP_ATOM:
    case PTX_OP_SUST:
    case PTX_OP_SURED:
    case PTX_OP_UNKNOWN:
        return true;
    case PTX_OP_CP:
    case PTX_OP_WMMA:
    case PTX_OP_MULTIMEM:
        return address == instr->operands && !ptx_has(instr, "prefetch");
    default:
        return false;
    }
}

static bool may_be_global(const struct ptx_stmt *instr, const struct ptx_operand *address)
{
    bool is_source = ptx_opcode(instr) == PTX_OP_CP && address != instr->operands;
    enum ptx_space space = instr->mnemonic->spaces[is_source];
    return space == PTX_GLOBAL || space == PTX_GENERIC;
}

static struct argument_use *use_of(struct pass *pass, const struct pointer_argument *pointer)
{
    struct kernel_plan *plan = pass->kernel->plan;
    VEC_EACH (use, plan->uses)
        if (use->argument == pointer->argument && use->offset == pointer->offset)
            return use;
    VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->uses,
             (struct argument_use){.argument = pointer->argument, .offset = pointer->offset});
    return &plan->uses.items[plan->uses.count - 1];
}

static void note_access(struct pass *pass, struct roots *roots, const struct ptx_stmt *instr,
                        const struct ptx_operand *address)
{
    bool is_written = is_written_at(instr, address);
    /* An address with items is that of a texture, a surface or a tensor map, and not of the data. */
    const struct root *root = address->count ? roots_unknown(roots) : roots_of(roots, address);
    if (root->kind != ROOT_ARGUMENT) {
        pass->kernel->plan->has_other_writes |= is_written && !root_is_outside_global(root);
        return;
    }
    struct argument_use *use = use_of(pass, &root->argument);
    use->is_written |= is_written;
    use->is_read |= !is_written || ptx_opcode(instr) == PTX_OP_ATOM || ptx_opcode(instr) == PTX_OP_RED;
    use->element = evidence_combine(use->element, element_flow_judge(pass, instr));
    uint32_t bytes = ptx_access_size(instr);
    if (is_written && bytes && (!use->narrowest_write || bytes < use->narrowest_write))
        use->narrowest_write = bytes;
}

void argument_uses_note(struct pass *pass)
{
    struct roots *roots = roots_find(pass);
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!(instr->mnemonic->traits & PTX_MEMORY) && ptx_opcode(instr) != PTX_OP_UNKNOWN)
            continue;
        for (const struct ptx_operand *each = instr->operands; each < instr->operands + instr->count; each++)
            if (each->kind == PTX_OPERAND_ADDRESS && may_be_global(instr, each))
                note_access(pass, roots, instr, each);
    }
    /* A write of part of an element is of a structure's member. */
    VEC_EACH (use, pass->kernel->plan->uses)
        if (use->narrowest_write && use->narrowest_write < element_format(use->element.type).bytes)
            use->element = (struct element_evidence){.is_mixed = true};
}
