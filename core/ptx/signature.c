#include "core/ptx/signature.h"

#include <ctype.h>

static const char *const signatures[PTX_OP_COUNT] = {
    [PTX_OP_ABS] = "TT",      [PTX_OP_ACTIVEMASK] = "T", [PTX_OP_ADD] = "TTT",      [PTX_OP_ADDC] = "TTT",
    [PTX_OP_AND] = "TTT",     [PTX_OP_ATOM] = "TATxx",   [PTX_OP_BFE] = "TTUU",     [PTX_OP_BFI] = "TTTUU",
    [PTX_OP_BFIND] = "UT",    [PTX_OP_BRA] = "X",        [PTX_OP_BREV] = "TT",      [PTX_OP_BRX] = "UX",
    [PTX_OP_CLZ] = "UT",      [PTX_OP_CNOT] = "TT",      [PTX_OP_COPYSIGN] = "TTT", [PTX_OP_COS] = "TT",
    [PTX_OP_CVT] = "RQxx",    [PTX_OP_CVTA] = "TT",      [PTX_OP_DIV] = "TTT",      [PTX_OP_EX2] = "TT",
    [PTX_OP_FMA] = "TTTT",    [PTX_OP_LD] = "RAx",       [PTX_OP_LDU] = "RA",       [PTX_OP_LG2] = "TT",
    [PTX_OP_LOP3] = "TTTTXp", [PTX_OP_MAD] = "WTTW",     [PTX_OP_MAD24] = "TTTT",   [PTX_OP_MADC] = "TTTT",
    [PTX_OP_MAX] = "TTTt",    [PTX_OP_MIN] = "TTTt",     [PTX_OP_MOV] = "TT",       [PTX_OP_MUL] = "WTT",
    [PTX_OP_MUL24] = "TTT",   [PTX_OP_NEG] = "TT",       [PTX_OP_NOT] = "TT",       [PTX_OP_OR] = "TTT",
    [PTX_OP_POPC] = "UT",     [PTX_OP_PRMT] = "TTTT",    [PTX_OP_RCP] = "TT",       [PTX_OP_RED] = "ATx",
    [PTX_OP_REDUX] = "TTU",   [PTX_OP_REM] = "TTT",      [PTX_OP_RSQRT] = "TT",     [PTX_OP_SAD] = "TTTT",
    [PTX_OP_SELP] = "TTTP",   [PTX_OP_SET] = "TSSp",     [PTX_OP_SETP] = "PTTp",    [PTX_OP_SHF] = "TTTU",
    [PTX_OP_SHFL] = "TTTTu",  [PTX_OP_SHL] = "TTU",      [PTX_OP_SHR] = "TTU",      [PTX_OP_SIN] = "TT",
    [PTX_OP_SLCT] = "TTTS",   [PTX_OP_SQRT] = "TT",      [PTX_OP_ST] = "ARx",       [PTX_OP_SUB] = "TTT",
    [PTX_OP_SUBC] = "TTT",    [PTX_OP_TANH] = "TT",      [PTX_OP_TESTP] = "PT",     [PTX_OP_VOTE] = "TPu",
    [PTX_OP_XOR] = "TTT",
};

const char *ptx_signature(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = instr->mnemonic->opcode;
    bool takes_two_types = opcode == PTX_OP_CVT || opcode == PTX_OP_SET || opcode == PTX_OP_SLCT;
    if (takes_two_types != (instr->mnemonic->types[1] != PTX_TYPE_NONE) || ptx_has(instr, "rs") ||
        ptx_has(instr, "pack") || ptx_has(instr, "bulk") || ptx_has(instr, "async"))
        return NULL;
    return opcode == PTX_OP_ATOM && ptx_has(instr, "cas") ? "TATTx" : signatures[opcode];
}

/* Of the opcodes that lack a signature, always or in some forms. */
static const uint8_t least_operands[PTX_OP_COUNT] = {
    [PTX_OP_ALLOCA] = 2,    [PTX_OP_CALL] = 1, [PTX_OP_LDMATRIX] = 2, [PTX_OP_STMATRIX] = 2,
    [PTX_OP_MOVMATRIX] = 2, [PTX_OP_MAPA] = 3, [PTX_OP_MATCH] = 3,    [PTX_OP_MBARRIER] = 1,
    [PTX_OP_MMA] = 4,       [PTX_OP_WMMA] = 2, [PTX_OP_MULTIMEM] = 2, [PTX_OP_TEX] = 2,
    [PTX_OP_TLD4] = 2,      [PTX_OP_SULD] = 2, [PTX_OP_SUST] = 2,
};

uint32_t ptx_least_operands(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = instr->mnemonic->opcode;
    if (opcode == PTX_OP_CP && ptx_address_of(instr) && !ptx_has(instr, "mbarrier") &&
        !ptx_has(instr, "prefetch"))
        return ptx_has(instr, "tensor") ? 2 : 3 + ptx_has(instr, "mbarrier::complete_tx::bytes");
    if (opcode == PTX_OP_WGMMA && ptx_has(instr, "mma_async"))
        return 4;
    const char *signature = ptx_signature(instr) ? ptx_signature(instr) : signatures[opcode];
    uint32_t least = 0;
    while (signature && isupper((unsigned char)signature[least]))
        least++;
    return signature ? least : least_operands[opcode];
}
