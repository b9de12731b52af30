/* Where an instruction's addresses lead, in a tool's terms. */
#include "core/instrument/access.h"
#include "core/tool/view.h"

gpudbg_space view_space(const struct ptx_stmt *instr)
{
    static const gpudbg_space spaces[] = {
        [PTX_GENERIC] = GPUDBG_SPACE_GENERIC, [PTX_GLOBAL] = GPUDBG_SPACE_GLOBAL,
        [PTX_SHARED] = GPUDBG_SPACE_SHARED,   [PTX_LOCAL] = GPUDBG_SPACE_LOCAL,
        [PTX_CONST] = GPUDBG_SPACE_CONSTANT,  [PTX_PARAM] = GPUDBG_SPACE_PARAMETER,
        [PTX_TEX] = GPUDBG_SPACE_TEXTURE,
    };
    enum ptx_opcode opcode = ptx_opcode(instr);
    const enum ptx_space *own = instr->mnemonic->spaces;
    if (!access_is_in(instr) || !ptx_address_of(instr))
        return GPUDBG_SPACE_NONE;
    if (opcode == PTX_OP_TEX || opcode == PTX_OP_TLD4)
        return GPUDBG_SPACE_TEXTURE;
    if (opcode == PTX_OP_SULD || opcode == PTX_OP_SUST || opcode == PTX_OP_SURED)
        return GPUDBG_SPACE_SURFACE;
    if (own[1] != PTX_GENERIC && own[1] != own[0])
        return own[0] == PTX_SHARED ? GPUDBG_SPACE_GLOBAL_TO_SHARED : GPUDBG_SPACE_SHARED_TO_GLOBAL;
    return spaces[own[0]];
}

const struct ptx_operand *view_address(const struct ptx_stmt *instr, size_t index, enum ptx_space *space)
{
    gpudbg_space whole = view_space(instr);
    if (!whole || whole == GPUDBG_SPACE_TEXTURE || whole == GPUDBG_SPACE_SURFACE ||
        whole == GPUDBG_SPACE_PARAMETER)
        return NULL;
    for (size_t i = 0, seen = 0; i < instr->count; i++) {
        if (instr->operands[i].kind != PTX_OPERAND_ADDRESS || seen++ != index)
            continue;
        /* After a copy's two sides comes its mbarrier. */
        *space = index < COUNT_OF(instr->mnemonic->spaces) ? instr->mnemonic->spaces[index] : PTX_SHARED;
        return &instr->operands[i];
    }
    return NULL;
}
