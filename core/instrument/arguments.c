#include "core/instrument/arguments.h"

#include "core/instrument/access.h"
#include "core/instrument/element_flow.h"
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

static struct buffer_argument *variable_of(struct pass *pass, const struct root *root)
{
    struct kernel_plan *plan = pass->kernel->plan;
    const char *name = root->symbol->name;
    uint32_t *place = map_get(&pass->kernel->variable_places, name, strlen(name));
    if (!place) {
        place = arena_copy(pass->arena, &plan->variable_uses.count, sizeof *place);
        map_put(pass->arena, &pass->kernel->variable_places, name, strlen(name), place);
        VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->variable_uses,
                 (struct variable_use){.name = pass_keep_text(pass, name)});
    }
    return &plan->variable_uses.items[*place].use;
}

static void note_type(const struct pass *pass, struct buffer_argument *buffer, const struct ptx_stmt *instr,
                      bool writes)
{
    uint32_t bytes = writes ? ptx_access_size(instr) : 0;
    if (bytes && (!buffer->narrowest_write || bytes < buffer->narrowest_write))
        buffer->narrowest_write = bytes;
    buffer->element = evidence_combine(buffer->element, element_flow_judge(pass, instr));
    /* A write of part of an element is of a structure's member. */
    if (buffer->narrowest_write && buffer->narrowest_write < element_format(buffer->element.type).bytes)
        buffer->element = (struct element_evidence){.is_mixed = true};
}

static void note_address(struct roots *roots, const struct ptx_stmt *instr, uint32_t index,
                         enum ptx_space space)
{
    const struct ptx_operand *address = &instr->operands[index];
    /* An address with items is that of a tensor map, and not of the data. */
    const struct root *root = address->count ? roots_unknown(roots) : roots_of(roots, address);
    bool writes = ptx_address_use(instr, index) & PTX_WRITTEN,
         reads = ptx_address_use(instr, index) & PTX_READ;
    if ((space != PTX_GLOBAL && space != PTX_GENERIC) || root_is_outside_global(root))
        return;
    struct pass *pass = roots->pass;
    struct buffer_argument *buffer = root->kind == ROOT_ARGUMENT   ? buffer_of(pass, root)
                                     : root->kind == ROOT_VARIABLE ? variable_of(pass, root)
                                                                   : &pass->kernel->plan->elsewhere;
    buffer->is_read |= reads;
    buffer->is_written |= writes;
    if (buffer != &pass->kernel->plan->elsewhere)
        note_type(pass, buffer, instr, writes);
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
