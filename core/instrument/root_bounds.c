/* The code that keeps each root's bounds in registers. */
#include "core/instrument/roots.h"

typedef VEC(struct root *) root_list;

/* The bounds of an argument that is not the start of its allocation may be a neighbour's. */
static struct ptx_operand emit_base_if_sure(struct pass *pass, const struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    if (!root->comes_from_argument)
        return ptx_sym(root->base);
    struct ptx_operand flag = PTX_VALUE(builder, PTX_B64, "and.b64", pass_load_launch(pass).items[1],
                                        ptx_int(LAUNCH_HAS_INNER_POINTER));
    return PTX_VALUE(builder, PTX_B64, "selp.b64", ptx_sym(root->base), ptx_int(0),
                     PTX_VALUE(builder, PTX_PRED, "setp.eq.b64", flag, ptx_int(0)));
}

struct ptx_operand root_emit_pointer(struct pass *pass, const struct root *root)
{
    switch (root->kind) {
    case ROOT_ARGUMENT:
        return PTX_VALUE(&pass->builder, PTX_B64, "ld.param.b64",
                         ptx_mem(root->symbol, root->argument.offset));
    case ROOT_VARIABLE:
        return object_emit_start(pass, root->object, GENERIC_FORM, 0);
    case ROOT_VALUE:
        return ptx_sym(root->symbol);
    default:
        return root->is_handed_on ? emit_base_if_sure(pass, root) : ptx_int(0);
    }
}

struct ptx_operand root_emit_bounds(struct pass *pass, const struct root *root)
{
    if (!root->is_fixed)
        return ptx_vector(&pass->builder, PTX_OPERANDS(ptx_sym(root->base), ptx_sym(root->end)));
    if (root->kind == ROOT_ARGUMENT)
        return pass_load_limits(pass, pass_pointer_place(pass, root->argument), PTX_B64);
    struct ptx_operand base = root_emit_pointer(pass, root);
    return ptx_vector(&pass->builder,
                      PTX_OPERANDS(base, object_emit_end(pass, root->object, GENERIC_FORM, 0)));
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
    ptx_guard(PTX_EMIT(builder, "ld.global.v2.b64", root_emit_bounds(pass, root),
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

/* The roots that a write takes its pointer from: one, two for selp, or none. Either may be NULL. */
static uint32_t roots_before(struct roots *roots, const struct ptx_stmt *write, const struct root *own,
                             struct root *found[2])
{
    const struct ptx_operand *sources[2];
    if ((found[0] = roots_started_by(roots, write, own->symbol)))
        return 1;
    uint32_t count = roots_sources(roots, write, sources);
    for (uint32_t i = 0; i < count; i++)
        found[i] = roots_may_have_root(roots, sources[i]) ? roots_of_operand(roots, sources[i])
                                                          : roots_unknown(roots);
    return count;
}

static bool comes_from_fixed(struct roots *roots, struct root *root, struct root *visitor, int depth)
{
    enum { MAX_DEPTH = 32 };
    if (!root || root->visitor == visitor)
        return root;
    visitor->comes_from_argument |= root->kind == ROOT_ARGUMENT;
    if (root->kind != ROOT_MIXED || !root->symbol || depth == MAX_DEPTH)
        return root->kind == ROOT_ARGUMENT ? pass_pointer_place(roots->pass, root->argument) >= 0
                                           : root->kind == ROOT_VARIABLE && root->space != PTX_PARAM;
    root->visitor = visitor;
    const struct ptx_register_uses *uses = ptx_uses_of(&roots->pass->uses, root->symbol);
    VEC_EACH (write, uses->writes) {
        struct root *before[2];
        uint32_t count = roots_before(roots, *write, root, before);
        if (!count || !comes_from_fixed(roots, before[0], visitor, depth + 1) ||
            !comes_from_fixed(roots, before[count - 1], visitor, depth + 1))
            return false;
    }
    return !uses->is_parameter;
}

static void emit_first_bounds(struct pass *pass, struct root *root)
{
    struct ptx_builder *builder = &pass->builder;
    root->base = ptx_new_register(builder, PTX_B64);
    root->end = ptx_new_register(builder, PTX_B64);
    pass->kernel->plan->caches_bounds |= !root->is_handed_on;
    ptx_build_before(builder, pass->entry);
    if (!root->is_handed_on && !is_loaded_from_memory(pass, root)) {
        root->slot = pass->kernel->cache_slots++ % CACHE_SLOTS;
        read_cache(pass, root, ptx_int(root->slot), NULL);
    } else if (root->is_handed_on || ptx_only_write(&pass->uses, root->symbol)->is_in_loop) {
        ptx_emit_move(builder, root->base, ptx_int(0));
        ptx_emit_move(builder, root->end, ptx_int(0));
    }
}

static void start(struct roots *roots, root_list *started, struct root *root)
{
    struct pass *pass = roots->pass;
    if (root->is_started)
        return;
    root->is_started = true;
    root->slot = CACHE_SLOTS;
    root->is_fixed = root->kind == ROOT_VARIABLE ||
                     (root->kind == ROOT_ARGUMENT && pass_pointer_place(pass, root->argument) >= 0);
    if (root->is_fixed)
        return;
    root->is_handed_on = comes_from_fixed(roots, root, root, 0);
    if (root->is_handed_on)
        root->slot = SLOT_OF_SURE_ROOT;
    emit_first_bounds(pass, root);
    VEC_PUSH(pass->arena, *started, root);
    VEC_PUSH(pass->arena, roots->changing, root);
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

/* With code before `write`. Empty for a source that has nothing to hand on. */
static struct bounds bounds_from(struct roots *roots, root_list *started, struct root *source,
                                 struct ptx_stmt *write)
{
    if (!source || source->kind == ROOT_VALUE || source->space == PTX_PARAM || !source->symbol)
        return (struct bounds){ptx_int(0), ptx_int(0), false};
    start(roots, started, source);
    ptx_build_before(&roots->pass->builder, write);
    const struct ptx_operand *bounds = root_emit_bounds(roots->pass, source).items;
    return (struct bounds){bounds[0], bounds[1], source->is_fixed || source->is_handed_on};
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
    struct root *before[2] = {0};
    uint32_t count = roots_before(roots, write, root, before);
    if (count == 1 && before[0] == root)
        return;
    struct bounds taken = bounds_from(roots, started, before[0], write);
    struct bounds other = bounds_from(roots, started, before[1], write);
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
    start(roots, &started, root);
    while (started.count) {
        root = started.items[--started.count];
        if (root->kind == ROOT_VALUE)
            follow_value(pass, root);
        else if (root->kind == ROOT_MIXED)
            VEC_EACH (write, ptx_uses_of(&pass->uses, root->symbol)->writes)
                follow_write(roots, &started, root, *write);
    }
}

void roots_forget_bounds_after_calls(struct roots *roots)
{
    struct ptx_builder *builder = &roots->pass->builder;
    PTX_EACH_INSTR (call, builder->function->body) {
        if (!call->line || ptx_opcode(call) != PTX_OP_CALL)
            continue;
        ptx_build_after(builder, call);
        VEC_EACH (root, roots->changing)
            if (!(*root)->is_handed_on)
                ptx_emit_move(builder, (*root)->end, ptx_int(0));
    }
}
