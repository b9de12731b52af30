/* The code that keeps each root's bounds in registers. */
#include "core/instrument/roots.h"

typedef VEC(struct root *) root_list;

/* The argument's place among those whose bounds the launch passes, or -1 if there is no room for it. */
static int32_t pointer_place(struct pass *pass, struct pointer_argument argument)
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

struct ptx_operand root_bounds(struct pass *pass, const struct root *root)
{
    return ptx_vector(&pass->builder, PTX_OPERANDS(ptx_sym(root->base), ptx_sym(root->end)));
}

/* `slot` is a constant or a register. `guard` may be NULL. */
static void read_cache(struct pass *pass, const struct root *root, struct ptx_operand slot,
                       struct ptx_symbol *guard)
{
    struct ptx_builder *builder = &pass->builder;
    const struct ptx_operand *launch = pass_load_launch(pass).items;
    struct ptx_operand salt =
        PTX_VALUE(builder, PTX_B64, "and.b64", launch[1], ptx_int((int64_t)LAUNCH_SALT));
    struct ptx_operand entry =
        PTX_VALUE(builder, PTX_B64, "mad.wide.u32", slot, ptx_int(sizeof(struct device_bounds)), launch[0]);
    ptx_guard(PTX_EMIT(builder, "ld.global.v2.b64", root_bounds(pass, root),
                       ptx_mem(entry.symbol, offsetof(struct device_kernel, cache))),
              guard, false);
    ptx_guard(PTX_EMIT(builder, "xor.b64", ptx_sym(root->base), ptx_sym(root->base), salt), guard, false);
    ptx_guard(PTX_EMIT(builder, "xor.b64", ptx_sym(root->end), ptx_sym(root->end), salt), guard, false);
}

/* Such a pointer differs from thread to thread. Any other tends to lead every thread to one allocation. */
static bool is_loaded_from_memory(const struct pass *pass, const struct root *root)
{
    const struct ptx_stmt *write =
        root->kind == ROOT_VALUE ? ptx_only_write(&pass->uses, root->symbol) : NULL;
    return write && write->mnemonic->traits & PTX_MEMORY && write->mnemonic->spaces[0] != PTX_PARAM;
}

static void emit_first_bounds(struct pass *pass, struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    root->base = ptx_new_register(builder, PTX_B64);
    root->end = ptx_new_register(builder, PTX_B64);
    root->slot = CACHE_SLOTS;
    int32_t place = root->kind == ROOT_ARGUMENT ? pointer_place(pass, root->argument) : -1;
    root->is_fixed = place >= 0 || root->kind == ROOT_VARIABLE;
    pass->kernel->plan->caches_bounds |= !root->is_fixed;
    ptx_build_before(builder, pass->entry);
    if (place >= 0) {
        size_t offset = sizeof(struct device_launch) + place * sizeof(struct device_bounds);
        PTX_EMIT(builder, "ld.param.v2.b64", root_bounds(pass, root), ptx_mem(pass->launch, offset));
    } else if (root->kind == ROOT_VARIABLE) {
        PTX_EMIT(builder, "cvta.global.u64", ptx_sym(root->base), ptx_sym(root->symbol));
        PTX_EMIT(builder, "add.s64", ptx_sym(root->end), ptx_sym(root->base),
                 ptx_int(root->symbol->variable->size));
    } else if (!is_loaded_from_memory(pass, root)) {
        root->slot = pass->kernel->cache_slots++ % CACHE_SLOTS;
        read_cache(pass, root, ptx_int(root->slot), NULL);
    } else if (ptx_only_write(&pass->uses, root->symbol)->is_in_loop) {
        ptx_emit_move(builder, root->base, ptx_int(0));
        ptx_emit_move(builder, root->end, ptx_int(0));
    }
}

static void start(struct pass *pass, root_list *started, struct root *root)
{
    if (root->base)
        return;
    emit_first_bounds(pass, root);
    VEC_PUSH(pass->arena, *started, root);
}

static struct ptx_operand emit_slot(struct ptx_builder *builder, struct ptx_operand pointer)
{
    struct ptx_operand granule = PTX_VALUE(builder, PTX_B64, "shr.u64", pointer, ptx_int(CACHE_FINE_SHIFT));
    struct ptx_operand low = PTX_VALUE(builder, PTX_B32, "cvt.u32.u64", granule);
    struct ptx_operand hash = PTX_VALUE(builder, PTX_B32, "mul.lo.u32", low, ptx_int(CACHE_HASH));
    return PTX_VALUE(builder, PTX_B32, "shr.u32", hash, ptx_int(32 - CACHE_BITS));
}

static struct ptx_operand emit_is_outside(struct ptx_builder *builder, const struct root *root)
{
    struct ptx_operand pointer = ptx_sym(root->symbol);
    struct ptx_operand is_below = PTX_VALUE(builder, PTX_PRED, "setp.lt.u64", pointer, ptx_sym(root->base));
    return PTX_VALUE(builder, PTX_PRED, "setp.gt.or.u64", pointer, ptx_sym(root->end), is_below);
}

/* A new pointer keeps the bounds that are at hand if it lies within them. */
static void follow_value(struct pass *pass, struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_stmt *write = ptx_only_write(&pass->uses, root->symbol);
    ptx_build_after(builder, write);
    if (!is_loaded_from_memory(pass, root)) {
        PTX_EMIT(builder, "selp.b64", ptx_sym(root->end), ptx_int(0), ptx_sym(root->end),
                 emit_is_outside(builder, root));
        return;
    }
    struct ptx_symbol *guard = write->is_in_loop ? emit_is_outside(builder, root).symbol : NULL;
    read_cache(pass, root, emit_slot(builder, ptx_sym(root->symbol)), guard);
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
            follow_value(pass, root);
        else if (root->kind == ROOT_MIXED)
            VEC_EACH (write, ptx_uses_of(&pass->uses, root->symbol)->writes)
                follow_write(roots, &started, root, *write);
    }
}
