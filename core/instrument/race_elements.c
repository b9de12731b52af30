/* Recognises `buffer[blockIdx.x * blockDim.x + threadIdx.x]`, which no other thread of a flat launch means.
 */
#include "core/instrument/indices.h"
#include "core/instrument/race_pass.h"

enum { MAX_STEPS = 4 };

/* The write that gives the operand its value, past copies and widenings. */
static const struct ptx_stmt *source_of(const struct pass *pass, const struct ptx_operand *operand)
{
    const struct ptx_stmt *write = NULL;
    for (int steps = 0; steps < MAX_STEPS && ptx_register_of(operand); steps++) {
        write = ptx_only_write(&pass->uses, operand->symbol);
        if (!write || write->guard || write->count < 2 || write->operands->count)
            return NULL;
        const enum ptx_type *types = write->mnemonic->types;
        bool widens = ptx_opcode(write) == PTX_OP_CVT && (types[0] == PTX_U64 || types[0] == PTX_S64) &&
                      (types[1] == PTX_U32 || types[1] == PTX_S32);
        if (ptx_opcode(write) != PTX_OP_MOV && !widens)
            break;
        operand = &write->operands[1];
    }
    return write;
}

static bool is_x_of(const struct pass *pass, const struct ptx_operand *operand, const char *name)
{
    const struct ptx_stmt *write = source_of(pass, operand);
    const struct ptx_operand *source = write && ptx_opcode(write) == PTX_OP_MOV ? &write->operands[1] : NULL;
    return source && source->symbol && source->symbol->kind == PTX_SYM_SPECIAL &&
           ptx_type_info(write->mnemonic->types[0])->bits == 32 && same_text(source->symbol->name, name) &&
           source->selector && same_text(source->selector, ".x");
}

static bool multiplies_out_blocks(const struct pass *pass, const struct ptx_stmt *product)
{
    if (!ptx_has(product, "lo") && !ptx_has(product, "wide"))
        return false;
    for (int i = 1; i <= 2; i++)
        if (is_x_of(pass, &product->operands[i], "%ctaid") &&
            is_x_of(pass, &product->operands[3 - i], "%ntid"))
            return true;
    return false;
}

static bool is_thread_number(const struct pass *pass, struct ptx_symbol *index)
{
    struct ptx_operand operand = ptx_sym(index);
    const struct ptx_stmt *sum = source_of(pass, &operand);
    if (sum && ptx_opcode(sum) == PTX_OP_MAD)
        return multiplies_out_blocks(pass, sum) && is_x_of(pass, &sum->operands[3], "%tid");
    for (int i = 1; sum && ptx_opcode(sum) == PTX_OP_ADD && i <= 2; i++) {
        const struct ptx_stmt *product = source_of(pass, &sum->operands[i]);
        if (product && ptx_opcode(product) == PTX_OP_MUL && multiplies_out_blocks(pass, product) &&
            is_x_of(pass, &sum->operands[3 - i], "%tid"))
            return true;
    }
    return false;
}

uint32_t race_own_element(struct race_pass *race, const struct access *access)
{
    if (access->root->kind != ROOT_ARGUMENT || !access->most || !roots_follows(access->address.symbol))
        return 0;
    struct indexed form = indexed_form(race->roots, access->root, access->address.symbol, access->instr);
    int64_t offset = form.offset + access->address.offset, bytes = 1 << form.shift;
    return form.index && offset >= 0 && offset + access->most <= bytes &&
                   is_thread_number(race->pass, form.index)
               ? bytes
               : 0;
}

struct ptx_operand race_emit_is_not_flat(struct pass *pass)
{
    static const char *const others[] = {"%ntid.z", "%nctaid.y", "%nctaid.z"};
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand depth = pass_read_special(pass, "%ntid.y"),
                       blocks = pass_read_special(pass, "%nctaid.x");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        depth = PTX_VALUE(builder, PTX_B32, "or.b32", depth, pass_read_special(pass, others[i]));
    /* Past 2^32 threads, their numbers wrap around. */
    depth = PTX_VALUE(builder, PTX_B32, "mad.hi.u32", blocks, pass_read_special(pass, "%ntid.x"), depth);
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.u32", depth, ptx_int(1));
}
