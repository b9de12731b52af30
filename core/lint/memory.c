/* Accesses in the wrong state space, off their alignment, or outside their variable. */
#include "core/lint/addresses.h"
#include "core/lint/fold.h"
#include "core/lint/rules.h"

#include <inttypes.h>

struct access {
    const struct ptx_stmt *instr;
    const struct ptx_operand *operand;
    enum ptx_space space;
    uint32_t size; /* 0 if it is not known */
    bool writes;
    struct address address;
};

/* A device function's parameter is copied to the stack when its address is taken. */
static enum ptx_space space_of(const struct lint *lint, const struct access *access)
{
    enum ptx_space space = access->address.base->variable->space;
    bool is_copy = space == PTX_PARAM && !lint->function->is_kernel && ptx_register_of(access->operand);
    return is_copy && access->space != PTX_PARAM ? PTX_LOCAL : space;
}

static bool check_space(struct lint *lint, const struct access *access)
{
    const char *name = access->address.base->name, *instr = access->instr->mnemonic->text;
    enum ptx_space own = space_of(lint, access);
    bool is_named = !ptx_register_of(access->operand), is_generic = access->address.is_generic;
    /* Constants lie in global memory, and a global address is its own generic one. */
    bool is_in_global = own == PTX_GLOBAL || (is_generic && (own == PTX_CONST || own == PTX_PARAM));
    if (own == PTX_TEX || (access->space == PTX_GLOBAL && is_in_global))
        return true;
    if (access->space != PTX_GENERIC && access->space != own)
        lint_say(lint, access->instr, LINT_SPACE_MISMATCH, LINT_ERROR,
                 "%s is given the address of '%s', which is .%s", instr, name, ptx_space_name(own));
    else if (access->space == PTX_GENERIC && !is_generic && !is_named && own != PTX_GLOBAL)
        lint_say(lint, access->instr, LINT_SPACE_MISMATCH, LINT_ERROR,
                 "%s takes a generic address, but is given the .%s address of '%s' without cvta", instr,
                 ptx_space_name(own), name);
    else if (access->space != PTX_GENERIC && is_generic)
        lint_say(lint, access->instr, LINT_SPACE_MISMATCH, LINT_ERROR,
                 "%s takes a .%s address, but is given the generic address of '%s'", instr,
                 ptx_space_name(own), name);
    else
        return true;
    return false;
}

static void check_writable(struct lint *lint, const struct access *access)
{
    const struct ptx_variable *variable =
        access->address.kind == ADDRESS_VARIABLE ? access->address.base->variable : NULL;
    enum ptx_space space = variable ? variable->space : access->space;
    bool is_argument = variable && space == PTX_PARAM && lint->function->is_kernel && !variable->declaration;
    if (access->writes && (space == PTX_CONST || is_argument))
        lint_say(lint, access->instr, LINT_SPACE_MISMATCH, LINT_ERROR, "%s writes %s, which is read-only",
                 access->instr->mnemonic->text, is_argument ? "a kernel's parameter" : ".const memory");
}

/* A pointer that a kernel is given need not be aligned, unless .ptr says so, but nearly always is. */
static void check_alignment(struct lint *lint, const struct access *access)
{
    struct address address = access->address;
    const struct ptx_variable *variable = address.base ? address.base->variable : NULL;
    uint32_t promised = !variable                          ? access->size
                        : address.kind == ADDRESS_VARIABLE ? variable->align
                                                           : variable->pointee_align;
    uint64_t excess = low_bits(address.offset, address.known) % access->size;
    if (!excess)
        return;
    bool is_sure = promised && excess % promised;
    if (is_sure || (!promised && address.kind == ADDRESS_ARGUMENT))
        lint_say(lint, access->instr, LINT_MISALIGNED_ACCESS, lint_error_if(is_sure),
                 "%s needs an address that is a multiple of %u, but this one is not%s",
                 access->instr->mnemonic->text, access->size,
                 is_sure ? "" : arena_format(lint->arena, ", if the pointer in '%s' is", address.base->name));
}

static void check_bounds(struct lint *lint, const struct access *access)
{
    const struct ptx_symbol *base = access->address.base;
    int64_t offset = (int64_t)access->address.offset;
    uint64_t size = base->variable->size;
    if (access->address.known == 64 && (offset < 0 || (size && (uint64_t)offset + access->size > size)))
        lint_say(lint, access->instr, LINT_OUT_OF_BOUNDS, LINT_ERROR,
                 "%s %s %u bytes at offset %" PRId64 " of '%s'%s", access->instr->mnemonic->text,
                 access->writes ? "writes" : "reads", access->size, offset, base->name,
                 size ? arena_format(lint->arena, ", which has %" PRIu64 " bytes", size) : "");
}

static void check_access(struct lint *lint, const struct access *access)
{
    bool is_in_variable = access->address.kind == ADDRESS_VARIABLE;
    if (is_in_variable && !check_space(lint, access))
        return;
    check_writable(lint, access);
    if (!access->size)
        return;
    check_alignment(lint, access);
    /* The source of a copy may be told to give fewer bytes. */
    bool may_be_short = ptx_opcode(access->instr) == PTX_OP_CP && !access->writes && access->instr->count > 3;
    if (is_in_variable && !may_be_short)
        check_bounds(lint, access);
}

static void check_conversion(struct lint *lint, const struct addresses *addresses,
                             const struct ptx_stmt *cvta)
{
    struct access access = {.instr = cvta, .operand = &cvta->operands[1], .space = cvta->mnemonic->spaces[0]};
    access.address = address_in(addresses, cvta, access.operand);
    if (access.address.kind != ADDRESS_VARIABLE)
        return;
    /* Compilers convert early, on paths that may never use the result, so only a plain mistake is judged. */
    if (!ptx_has(cvta, "to") && !access.address.is_generic)
        check_space(lint, &access);
    else if (ptx_has(cvta, "to") && access.space != access.address.base->variable->space &&
             access.address.base->variable->space != PTX_CONST &&
             access.address.base->variable->space != PTX_PARAM)
        lint_say(lint, cvta, LINT_SPACE_MISMATCH, LINT_WARNING,
                 "%s is given the address of '%s', which is .%s", cvta->mnemonic->text,
                 access.address.base->name, ptx_space_name(access.address.base->variable->space));
}

static void check_instr(struct lint *lint, const struct addresses *addresses, const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (opcode == PTX_OP_CVTA && instr->count == 2)
        check_conversion(lint, addresses, instr);
    bool is_matrix = opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_STMATRIX;
    uint32_t size = is_matrix ? 16 : ptx_access_size(instr), seen = 0;
    if (!size || size & (size - 1) || ptx_has(instr, "bulk"))
        return;
    for (uint32_t i = 0; i < instr->count && seen < (opcode == PTX_OP_CP ? 2 : 1); i++) {
        const struct ptx_operand *operand = &instr->operands[i];
        if (operand->kind != PTX_OPERAND_ADDRESS)
            continue;
        struct access access = {.instr = instr,
                                .operand = operand,
                                .space = instr->mnemonic->spaces[seen++],
                                .size = size,
                                .writes = i == 0 || opcode == PTX_OP_ATOM,
                                .address = address_in(addresses, instr, operand)};
        check_access(lint, &access);
    }
}

/* 1 or 0 if the guard always or never lets the instruction run; else -1. */
static int guard_of(const struct addresses *addresses, const struct ptx_stmt *instr)
{
    if (!instr->guard)
        return 1;
    struct address guard = address_in(addresses, instr, &(struct ptx_operand){.symbol = instr->guard});
    return guard.kind == ADDRESS_NUMBER && guard.known ? (guard.offset & 1) != instr->guard_negated : -1;
}

static void mark_successors(const struct addresses *addresses, const struct ptx_block *block, bool *is_live)
{
    const struct ptx_stmt *branch = ptx_branch_of(block);
    int guard = branch && ptx_opcode(branch) != PTX_OP_BRX ? guard_of(addresses, branch) : -1;
    for (uint32_t i = 0; i < block->successors.count; i++)
        is_live[block->successors.items[i]->index] |= guard != (int)i || guard < 0;
}

/* Code that a constant condition turns off is left alone. */
void lint_memory(struct lint *lint)
{
    struct addresses addresses = find_addresses(lint->arena, lint->data);
    bool *is_live = ARENA_ARRAY(lint->arena, bool, lint->flow->count + 1);
    is_live[0] = true;
    VEC_EACH (block, lint->flow->order) {
        if (!is_live[(*block)->index])
            continue;
        mark_successors(&addresses, *block, is_live);
        VEC_EACH (instr, (*block)->instrs)
            if (guard_of(&addresses, *instr))
                check_instr(lint, &addresses, *instr);
    }
}
