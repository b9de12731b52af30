#include "preload/breaks/breaks.h"
#include "preload/breaks/points.h"
#include "preload/process.h"

#include <utlist.h>

/* What the points ask of any kernel. With `is_lasting`, also what they may ask later. */
static struct probe_set *gather(bool is_lasting)
{
    struct probe_set *set = calloc(1, probe_set_size(MAX_POINTS));
    HOLD(state_lock);
    for (const struct point *point = points; point && set; point = point->next)
        if (point->is_enabled || is_lasting)
            probe_set_add(set, point->id, point->spec);
    if (set && is_lasting && set->flags & (PROBE_READS | PROBE_WRITES))
        set->flags |= PROBE_READS | PROBE_WRITES;
    return set;
}

struct probe_set *breaks_lasting_probes(void)
{
    struct probe_set *set = points_exist() ? gather(true) : NULL;
    if (set && (set->flags || set->count))
        return set;
    free(set);
    return NULL;
}

static struct surroundings *surroundings_of(const struct stop *stop)
{
    HOLD(state_lock);
    return &point_with_id(stop->point)->seen;
}

/* The device lock guards what the points have seen. */
static void keep_own_stops(struct probe_set *set, const struct source *source,
                           const struct ptx_function *function)
{
    uint32_t kept = 0;
    for (const struct stop *stop = set->stops; stop < set->stops + set->count; stop++)
        if (stop_search(stop, (struct code){source->module, &source->part}, function, surroundings_of(stop)))
            set->stops[kept++] = *stop;
    set->count = kept;
}

static bool is_replaced(const struct kernel *kernel)
{
    VEC_EACH (plan, kernel->program->replacement.kernels)
        if (same_text(plan->name, kernel->name))
            return true;
    return false;
}

static void note_unfollowed(const struct kernel *kernel, const struct probe_set *set)
{
    static const char why[] = "came after a module that has variables was loaded, so it is not in effect "
                              "there: set it before the module's first launch";
    const struct probe_set *had = kernel->program->probes;
    HOLD(state_lock);
    EACH_ENABLED_POINT(point)
    {
        unsigned flags = point->kind == POINT_NONFINITE ? PROBE_IS_NONFINITE : point->spec->accesses;
        bool is_missing = flags & ~(had ? had->flags : 0);
        for (uint32_t i = 0; i < set->count; i++)
            is_missing |= set->stops[i].point == point->id;
        for (uint32_t i = 0; had && i < had->count; i++)
            is_missing &= had->stops[i].point != point->id;
        if (is_missing)
            hits_note(kernel->shown_name, "%s %u (%s) %s", point_noun(point), point->id, point->text, why);
    }
}

static struct kernel *twin_for(struct kernel *kernel, const struct probe_set *set)
{
    size_t size = probe_set_size(set->count);
    for (struct kernel *twin = kernel->twin; twin; twin = twin->twin)
        if (twin->probes->count == set->count && !memcmp(twin->probes, set, size))
            return twin;
    struct kernel *twin = malloc(sizeof *twin);
    if (!twin)
        return kernel;
    *twin = (struct kernel){.program = kernel->program,
                            .name = strdup(kernel->name),
                            .shown_name = strdup(kernel->shown_name),
                            .probes = malloc(size)};
    if (!twin->name || !twin->shown_name || !twin->probes) {
        kernel_free(twin);
        return kernel;
    }
    memcpy(twin->probes, set, size);
    twin->attributes_set = kernel->attributes_set;
    twin->cache_config = kernel->cache_config;
    twin->has_functions_cache_config = kernel->has_functions_cache_config;
    HOLD(state_lock);
    twin->twin = kernel->twin;
    return kernel->twin = twin;
}

static struct kernel *choose(struct kernel *kernel)
{
    struct program *program = kernel->program;
    AUTO_FREE struct probe_set *set = program && !program->refusal ? gather(false) : NULL;
    const struct ptx_function *function =
        set && (set->flags || set->count) ? source_find_kernel(&program->source, kernel->name, NULL) : NULL;
    if (!function)
        return kernel;
    keep_own_stops(set, &program->source, function);
    if (!set->flags && !set->count)
        return kernel;
    if (!is_replaced(kernel))
        return twin_for(kernel, set);
    note_unfollowed(kernel, set);
    return kernel;
}

static struct kernel *earlier_choice(const struct kernel *kernel, uint64_t generation)
{
    HOLD(state_lock);
    return kernel->chosen_in == generation ? kernel->chosen : NULL;
}

struct kernel *breaks_choose_kernel(struct kernel *kernel)
{
    uint64_t generation = breaks_generation();
    if (!generation)
        return kernel;
    struct kernel *chosen = earlier_choice(kernel, generation);
    if (chosen)
        return chosen;
    HOLD(device_lock);
    chosen = choose(kernel);
    HOLD(state_lock);
    kernel->chosen_in = generation;
    return kernel->chosen = chosen;
}
