#include "core/instrument/accesses.h"

#include "core/instrument/alignment.h"
#include "core/instrument/intervals.h"

struct sorting {
    struct pass *pass;
    struct roots *roots;
    struct alignments *alignments;
    access_list found;
};

static bool is_provably_inside(const struct pass *pass, const struct access *access)
{
    const struct root *root = access->root;
    struct ptx_operand start = access->address;
    start.offset += access_first_used(access);
    uint32_t size = access_end_of_used(access) - access_first_used(access);
    struct fixed_address address = pass_fixed_address(pass, &start);
    if (!address.variable && root->kind == ROOT_VARIABLE && root->space == access->space && size &&
        !variable_is_dynamic(root->symbol))
        return interval_is_inside(pass, &start, size, root->object);
    return address.variable && !variable_is_dynamic(address.variable) && address.offset >= 0 && size &&
           (uint64_t)address.offset + size <= address.variable->variable->size &&
           !(address.variable->variable->space == PTX_CONST && access->shape.flags & ACCESS_WRITES);
}

static bool has_usual_address(const struct access *access)
{
    const struct ptx_symbol *base = access->address.symbol;
    if (access->address.kind != PTX_OPERAND_ADDRESS ||
        access->address.offset != (int32_t)access->address.offset)
        return false;
    if (!base || base->kind == PTX_SYM_VARIABLE)
        return true;
    unsigned bits = base->kind == PTX_SYM_REGISTER && base->vector == 1 ? ptx_type_info(base->type)->bits : 0;
    return bits == 64 || (bits == 32 && access->space != PTX_GLOBAL && access->space != PTX_GENERIC);
}

/* A root in another state space than the access's is a wrong guess. */
static bool suits(const struct root *root, const struct access *access)
{
    if (root->kind != ROOT_ARGUMENT && root->kind != ROOT_VARIABLE)
        return true;
    if (root->space == PTX_CONST && access->shape.flags & ACCESS_WRITES)
        return false;
    return root->space == access->space || (access->space == PTX_GENERIC && root->space != PTX_PARAM);
}

bool access_has_marks(const struct pass *pass, const struct access *access)
{
    enum ptx_space space = root_is_outside_global(access->root) ? access->root->space : access->space;
    return pass_checks(pass) & CHECK_INIT &&
           (space == PTX_GLOBAL || space == PTX_GENERIC || space == PTX_SHARED) &&
           !(access->root->kind == ROOT_VARIABLE && space == PTX_GLOBAL);
}

/* A cooperative launch passes the address of the driver's own workspace in two special registers. */
static bool comes_from_driver(const struct pass *pass, const struct ptx_symbol *symbol, int depth)
{
    enum { MAX_DEPTH = 4 };
    if (symbol && symbol->kind == PTX_SYM_SPECIAL)
        return starts_with(symbol->name, "%envreg");
    const struct ptx_stmt *write = symbol && depth < MAX_DEPTH ? ptx_only_write(&pass->uses, symbol) : NULL;
    for (uint32_t i = 1; write && write->mnemonic->traits & PTX_PURE && i < write->count; i++)
        if (comes_from_driver(pass, ptx_element_at(&write->operands[i], 0)->symbol, depth + 1))
            return true;
    return false;
}

static void note_reach(struct kernel_rewrite *kernel, const struct access *access)
{
    if (access->root->kind == ROOT_ARGUMENT || access->root->kind == ROOT_VARIABLE)
        return;
    kernel->has_generic_access |= access->space == PTX_GENERIC;
    kernel->reaches_anywhere |= access->space != PTX_GENERIC && access->space != PTX_GLOBAL;
}

/* Gives the gap that the access leaves, or NULL. */
static const char *sort_access(struct sorting *sorting, struct access *access, bool is_in_call)
{
    struct pass *pass = sorting->pass;
    if (!has_usual_address(access))
        return "unusual addresses";
    access->root = roots_of(sorting->roots, &access->address);
    access->is_aligned = alignment_is_known(sorting->alignments, &access->address, access->shape.alignment);
    if (access->is_aligned && is_provably_inside(pass, access) && !access_has_marks(pass, access))
        return NULL;
    if (access->root->kind == ROOT_VALUE && comes_from_driver(pass, access->root->symbol, 0))
        return NULL;
    if (!suits(access->root, access)) {
        access->root = roots_unknown(sorting->roots);
        access->is_aligned = false;
    }
    if (access->root->kind != ROOT_VARIABLE && access->may_be_remote)
        return "other blocks' shared memory";
    if (access->root->kind != ROOT_VARIABLE && access->space == PTX_PARAM)
        return "parameters reached through pointers";
    if (is_in_call)
        return "accesses among a call's arguments";
    note_reach(pass->kernel, access);
    VEC_PUSH(pass->arena, sorting->found, *access);
    return NULL;
}

static void note_unseen(struct kernel_rewrite *kernel, const char *gap)
{
    kernel_note_gap(kernel, gap);
    if (kernel->rewrite->request->checks & CHECK_INIT)
        kernel_note_gap(kernel, "unwritten reads");
    kernel->plan->has_unseen_accesses = true;
}

static void sort_instr(struct sorting *sorting, struct ptx_stmt *instr, bool is_in_call)
{
    struct access accesses[MAX_INSTR_ACCESSES];
    uint32_t count = access_describe(sorting->pass, instr, accesses);
    if (!count)
        note_unseen(sorting->pass->kernel, access_family(sorting->pass, instr));
    for (uint32_t i = 0; i < count; i++) {
        const char *gap = sort_access(sorting, &accesses[i], is_in_call);
        if (gap)
            note_unseen(sorting->pass->kernel, gap);
    }
}

access_list accesses_find(struct pass *pass, struct roots *roots)
{
    struct sorting sorting = {pass, roots, alignments_find(roots), {0}};
    bool is_in_call = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!instr->line)
            continue;
        is_in_call = pass_is_in_call(pass, instr, is_in_call);
        enum ptx_opcode opcode = ptx_opcode(instr);
        pass->kernel->has_generic_variable |=
            opcode == PTX_OP_CVTA && instr->mnemonic->spaces[0] != PTX_GLOBAL && !ptx_has(instr, "to");
        if (opcode == PTX_OP_MAPA)
            note_unseen(pass->kernel, "other blocks' shared memory");
        else if (opcode == PTX_OP_ALLOCA)
            kernel_note_gap(pass->kernel, "memory from alloca");
        else if (access_is_in(instr))
            sort_instr(&sorting, instr, is_in_call);
    }
    return sorting.found;
}
