#include "core/instrument/accesses.h"

static const char *gap_in(enum ptx_space space)
{
    static const char *const gaps[] = {
        [PTX_SHARED] = "shared memory accesses",
        [PTX_LOCAL] = "local memory accesses",
        [PTX_CONST] = "constant memory accesses",
        [PTX_PARAM] = "indexed kernel parameters",
        [PTX_TEX] = "textures",
    };
    return gaps[space] ? gaps[space] : "unusual addresses";
}

static bool is_plain_access(const struct ptx_stmt *instr)
{
    const struct ptx_operand *address = ptx_address_of(instr);
    return address && !address->count && ptx_access_size(instr) && ptx_opcode(instr) != PTX_OP_CP &&
           !ptx_has(instr, "async");
}

static bool touches_memory(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (opcode == PTX_OP_UNKNOWN)
        return instr->text.start && memchr(instr->text.start, '[', instr->text.length);
    return instr->mnemonic->traits & PTX_MEMORY &&
           (ptx_address_of(instr) || ptx_access_size(instr) || ptx_has(instr, "mma_async"));
}

static bool is_provably_inside(const struct pass *pass, const struct ptx_stmt *instr)
{
    struct fixed_address address = pass_fixed_address(pass, ptx_address_of(instr));
    return address.variable && address.offset >= 0 &&
           (uint64_t)address.offset + ptx_access_size(instr) <= address.variable->variable->size;
}

static const char *family_of(struct pass *pass, const struct ptx_stmt *instr)
{
    const char *text = instr->mnemonic->text;
    return arena_format(pass->arena, "%.*s%s", (int)strcspn(text, "."), text,
                        ptx_has(instr, "async") ? ".async" : "");
}

static bool has_wide_base(const struct ptx_operand *address)
{
    const struct ptx_symbol *base = address->symbol;
    if (!base || base->kind == PTX_SYM_VARIABLE)
        return true;
    return base->kind == PTX_SYM_REGISTER && base->vector == 1 && ptx_type_info(base->type)->bits == 64;
}

/* Gives the gap that the access leaves, or else sets its root, if it needs one. */
static const char *sort_access(struct pass *pass, struct roots *roots, const struct ptx_stmt *instr,
                               struct root **root)
{
    if (!is_plain_access(instr))
        return family_of(pass, instr);
    if (is_provably_inside(pass, instr))
        return NULL;
    enum ptx_space space = instr->mnemonic->spaces[0];
    const struct ptx_operand *address = ptx_address_of(instr);
    if ((space != PTX_GLOBAL && space != PTX_GENERIC) || !has_wide_base(address) ||
        address->offset != (int32_t)address->offset)
        return gap_in(space);
    struct root *found = roots_of(roots, address);
    if (found->kind == ROOT_ELSEWHERE)
        return gap_in(found->space);
    *root = found;
    pass->kernel->has_generic_access |= space == PTX_GENERIC && found->kind != ROOT_ARGUMENT;
    return NULL;
}

checked_accesses accesses_find(struct pass *pass, struct roots *roots)
{
    checked_accesses found = {0};
    bool is_in_call = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        is_in_call = pass_is_in_call(pass, instr, is_in_call);
        enum ptx_space space = instr->mnemonic->spaces[0];
        if (ptx_opcode(instr) == PTX_OP_CVTA && space != PTX_GLOBAL && !ptx_has(instr, "to"))
            pass->kernel->generic_gap = gap_in(space);
        struct root *root = NULL;
        const char *gap = touches_memory(instr) ? sort_access(pass, roots, instr, &root) : NULL;
        if (root && is_in_call)
            gap = "accesses among a call's arguments";
        if (gap)
            kernel_note_gap(pass->kernel, gap);
        else if (root)
            VEC_PUSH(pass->arena, found, (struct checked_access){instr, root});
    }
    return found;
}
