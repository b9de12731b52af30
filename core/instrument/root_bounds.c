/* The code that keeps each root's bounds in registers. */
#include "core/instrument/roots.h"

typedef VEC(struct root *) root_list;

/* The argument's place among those whose bounds the launch passes, or -1 if there is no room for it. */
static int32_t pointer_slot(struct pass *pass, struct pointer_argument argument)
{
    struct kernel_plan *plan = pass->kernel->plan;
    VEC_EACH (known, plan->pointers)
        if (known->argument == argument.argument && known->offset == argument.offset)
            return known - plan->pointers.items;
    if (plan->pointers.count == pass->kernel->pointer_room)
        return -1;
    VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->pointers, argument);
    return plan->pointers.count - 1;
}

struct ptx_operand root_emit_pointer(struct pass *pass, const struct root *root)
{
    switch (root->kind) {
    case ROOT_ARGUMENT:
        return PTX_VALUE(&pass->builder, PTX_B64, "ld.param.b64",
                         ptx_mem(root->symbol, root->argument.offset));
    case ROOT_VARIABLE:
        return ptx_sym(root->base);
    case ROOT_VALUE:
        return ptx_sym(root->symbol);
    default:
        return ptx_int(0);
    }
}

static void emit_first_bounds(struct pass *pass, struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand base = ptx_sym(root->base = ptx_new_register(builder, PTX_B64));
    struct ptx_operand end = ptx_sym(root->end = ptx_new_register(builder, PTX_B64));
    int32_t slot = root->kind == ROOT_ARGUMENT ? pointer_slot(pass, root->argument) : -1;
    ptx_build_before(builder, pass->entry);
    if (slot >= 0) {
        size_t offset = sizeof(struct device_launch) + slot * sizeof(struct device_bounds);
        PTX_EMIT(builder, "ld.param.v2.b64", ptx_vector(builder, PTX_OPERANDS(base, end)),
                 ptx_mem(pass->launch, offset));
    } else if (root->kind == ROOT_VARIABLE) {
        PTX_EMIT(builder, "cvta.global.u64", base, ptx_sym(root->symbol));
        PTX_EMIT(builder, "add.s64", end, base, ptx_int(root->symbol->variable->size));
    } else {
        ptx_emit_move(builder, root->base, ptx_int(0));
        ptx_emit_move(builder, root->end, ptx_int(0));
    }
    root->is_fixed = slot >= 0 || root->kind == ROOT_VARIABLE;
}

static void start(struct pass *pass, root_list *started, struct root *root)
{
    if (root->base)
        return;
    emit_first_bounds(pass, root);
    VEC_PUSH(pass->arena, *started, root);
}

/* A pointer that is loaded again keeps the bounds of the last one while it lies within them. */
static void follow_reloads(struct pass *pass, struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_stmt *write = ptx_only_write(&pass->uses, root->symbol);
    if (!write->is_in_loop)
        return;
    ptx_build_after(builder, write);
    struct ptx_operand pointer = ptx_sym(root->symbol), end = ptx_sym(root->end);
    struct ptx_operand is_below = PTX_VALUE(builder, PTX_PRED, "setp.lt.u64", pointer, ptx_sym(root->base));
    struct ptx_operand is_outside = PTX_VALUE(builder, PTX_PRED, "setp.gt.or.u64", pointer, end, is_below);
    PTX_EMIT(builder, "selp.b64", end, ptx_int(0), end, is_outside);
}

struct bounds {
    struct ptx_operand base, end;
    bool is_fixed;
};

/* Empty for a source that has nothing to hand on. */
static struct bounds bounds_from(struct pass *pass, root_list *started, const struct root *own,
                                 struct root *source)
{
    if (!source || source == own || source->kind == ROOT_VALUE || source->kind == ROOT_ELSEWHERE)
        return (struct bounds){ptx_int(0), ptx_int(0), false};
    start(pass, started, source);
    return (struct bounds){ptx_sym(source->base), ptx_sym(source->end), source->is_fixed};
}

static struct bounds select_bounds(struct ptx_builder *builder, struct bounds a, struct bounds b,
                                   struct ptx_operand condition)
{
    struct bounds selected = {.is_fixed = a.is_fixed && b.is_fixed};
    selected.base = PTX_VALUE(builder, PTX_B64, "selp.b64", a.base, b.base, condition);
    selected.end = PTX_VALUE(builder, PTX_B64, "selp.b64", a.end, b.end, condition);
    return selected;
}

static void follow_write(struct roots *roots, root_list *started, struct root *root, struct ptx_stmt *write)
{
    struct pass *pass = roots->pass;
    struct ptx_builder *builder = &pass->builder;
    const struct ptx_operand *sources[2];
    uint32_t count = roots_sources(roots, write, sources);
    struct root *first = roots_started_by(roots, write, root->symbol);
    if (!first && count)
        first = roots_of_operand(roots, sources[0]);
    struct bounds taken = bounds_from(pass, started, root, first);
    struct bounds other =
        bounds_from(pass, started, root, count == 2 ? roots_of_operand(roots, sources[1]) : NULL);
    if (!taken.end.symbol && !other.end.symbol)
        return;

    ptx_build_before(builder, write);
    if (count == 2 && write->count == 4)
        taken = select_bounds(builder, taken, other, write->operands[3]);
    /* Bounds that were never looked up do not replace those that were. */
    struct ptx_operand guard = {.symbol = write->guard, .negated = write->guard_negated};
    if (!taken.is_fixed && guard.symbol)
        guard = PTX_VALUE(builder, PTX_PRED, "setp.ne.and.b64", taken.end, ptx_int(0), guard);
    else if (!taken.is_fixed)
        guard = PTX_VALUE(builder, PTX_PRED, "setp.ne.b64", taken.end, ptx_int(0));
    ptx_guard(PTX_EMIT(builder, "mov.b64", ptx_sym(root->base), taken.base), guard.symbol, guard.negated);
    ptx_guard(PTX_EMIT(builder, "mov.b64", ptx_sym(root->end), taken.end), guard.symbol, guard.negated);
}

void roots_keep_bounds(struct roots *roots, struct root *root)
{
    struct pass *pass = roots->pass;
    root_list started = {0};
    start(pass, &started, root);
    while (started.count) {
        root = started.items[--started.count];
        if (root->kind == ROOT_VALUE)
            follow_reloads(pass, root);
        else if (root->kind == ROOT_MIXED)
            VEC_EACH (write, ptx_uses_of(&pass->uses, root->symbol)->writes)
                follow_write(roots, &started, root, *write);
    }
}
