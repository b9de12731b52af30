/* Describes a region to the helper that judges it. */
#include "core/instrument/bounds.h"

/* Padding shares the smaller stretch with a member, unless the structure is large enough to take several
 * loads.
 */
enum { SMALL_STRETCH = 16, LARGE_STRETCH = 128, CLUSTER_OFFSET_BITS = 24 };

static enum site_kind kind_of(const struct access *access)
{
    if (!(access->shape.flags & ACCESS_WRITES))
        return SITE_READ;
    return access->shape.flags & ACCESS_READS ? SITE_ATOMIC : SITE_WRITE;
}

/* In the form that struct device_span has. */
static uint32_t add_sites(struct pass *pass, const struct span *span)
{
    uint32_t first = pass->kernel->plan->sites.count;
    VEC_EACH (access, span->accesses) {
        const struct root *root = access->root;
        struct site site = {.kind = kind_of(access),
                            .access = access->shape,
                            .argument = root->kind == ROOT_ARGUMENT ? (int32_t)root->argument.argument : -1};
        if (site.kind == SITE_READ && !access->may_read_unwritten)
            site.access.stretch = span->accesses.count > 1 ? LARGE_STRETCH : SMALL_STRETCH;
        if (root_is_outside_global(root)) {
            site.access.flags |= ACCESS_IN_VARIABLE | (root->space == PTX_SHARED ? ACCESS_IN_SHARED : 0);
            site.access.owner = object_owner(pass, root->object);
        }
        pass_add_site(pass, access->instr, site);
    }
    return first | span->accesses.count << SITE_BITS;
}

static struct ptx_operand span_member(const struct pass *pass, uint32_t index, size_t offset)
{
    return ptx_mem(pass->frame, sizeof(struct device_frame) + index * sizeof(struct device_span) + offset);
}

#define SPAN_MEMBER(pass, index, member) span_member(pass, index, offsetof(struct device_span, member))

/* As 64-bit addresses within the variable's own state space, however the span's is written. */
static void describe_place_in_variable(struct pass *pass, const struct span *span, uint32_t index)
{
    struct ptx_builder *builder = &pass->builder;
    const struct access *first = span->accesses.items;
    struct object object = first->root->object;
    struct form form = span_form(span), own = {false, PTX_S64};
    struct ptx_operand offset = PTX_VALUE(builder, form.type, ptx_typed(builder, "sub", form.type),
                                          span->address, object_emit_start(pass, object, form, 0));
    /* The bits above the offset choose a block of the cluster. */
    if (first->may_be_remote)
        offset = PTX_VALUE(builder, PTX_S32, "bfe.s32", offset, ptx_int(0), ptx_int(CLUSTER_OFFSET_BITS));
    if (form.type == PTX_S32)
        offset = PTX_VALUE(builder, PTX_S64, "cvt.s64.s32", offset);
    struct ptx_operand start = object_emit_start(pass, object, own, 0),
                       end = object_emit_end(pass, object, own, 0);
    PTX_EMIT(builder, "st.local.v2.b64", SPAN_MEMBER(pass, index, bounds),
             ptx_vector(builder, PTX_OPERANDS(start, end)));
    PTX_EMIT(builder, "st.local.b64", SPAN_MEMBER(pass, index, address),
             PTX_VALUE(builder, PTX_S64, "add.s64", start, offset));
}

static void describe_place(struct pass *pass, const struct span *span, uint32_t index)
{
    struct ptx_builder *builder = &pass->builder;
    const struct root *root = span->accesses.items->root;
    PTX_EMIT(builder, "st.local.v2.b64", SPAN_MEMBER(pass, index, bounds), root_emit_bounds(pass, root));
    PTX_EMIT(builder, "st.local.b64", SPAN_MEMBER(pass, index, address), span->address);
    PTX_EMIT(builder, "st.local.b64", SPAN_MEMBER(pass, index, root), root_emit_pointer(pass, root));
    PTX_EMIT(builder, "st.local.b32", SPAN_MEMBER(pass, index, slot), ptx_int(root->slot));
}

static void describe_span(struct pass *pass, const struct span *span, uint32_t index)
{
    struct ptx_builder *builder = &pass->builder;
    const struct access *first = span->accesses.items;
    struct ptx_operand sites = ptx_int(add_sites(pass, span));
    if (first->guard.symbol) {
        struct ptx_operand choices[] = {sites, ptx_int(sites.bits | SPAN_IS_OFF)};
        sites = PTX_VALUE(builder, PTX_B32, "selp.b32", choices[first->guard.negated],
                          choices[!first->guard.negated], ptx_sym(first->guard.symbol));
    }
    PTX_EMIT(builder, "st.local.b32", SPAN_MEMBER(pass, index, sites), sites);
    if (first->length)
        PTX_EMIT(builder, "st.local.b32", SPAN_MEMBER(pass, index, length), ptx_sym(first->length));
    if (root_is_outside_global(first->root))
        describe_place_in_variable(pass, span, index);
    else
        describe_place(pass, span, index);
}

struct ptx_operand region_emit_close_look(struct pass *pass, const struct region *region)
{
    struct ptx_builder *builder = &pass->builder;
    uint32_t count = region->spans.count;
    pass->kernel->has_regions = true;
    pass_need_frame(pass, sizeof(struct device_frame) + count * sizeof(struct device_span));
    for (uint32_t i = 0; i < count; i++)
        describe_span(pass, &region->spans.items[i], i);
    PTX_EMIT(builder, "st.local.b32", PASS_FRAME(pass, span_count), ptx_int(count));
    ptx_emit_call(builder, &pass->kernel->region_helper, PTX_OPERANDS(pass_prepare_frame(pass)));
    for (uint32_t i = 0; i < count; i++) {
        const struct root *root = region->spans.items[i].accesses.items->root;
        pass->kernel->has_changing_root |= !root->is_fixed;
        if (!root->is_fixed)
            PTX_EMIT(builder, "ld.local.v2.b64", root_emit_bounds(pass, root), SPAN_MEMBER(pass, i, bounds));
    }
    return PTX_VALUE(builder, PTX_B32, "ld.local.b32", PASS_FRAME(pass, skip));
}
