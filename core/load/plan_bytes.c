/* Structures are copied as they lie in memory, each followed by what it points to. One walk serves for both
 * writing and reading, so a new number in plan.h needs nothing here, and a new pointer needs one line.
 *
 * A pointer's old value is only a name. What it points to comes once, where that name is first met. */
#include "core/load/plan_bytes.h"

#include "core/base/map.h"

struct walk {
    struct plan *plan;
    struct text *out;      /* NULL when reading */
    struct image_bytes in; /* what is left */
    struct arena scratch;
    struct map met; /* from an old address to the new one */
};

static const void *take(struct walk *walk, size_t size)
{
    if (size > walk->in.size)
        arena_fail(&walk->scratch, 0, 0, "cut short");
    walk->in = (struct image_bytes){walk->in.data + size, walk->in.size - size};
    return walk->in.data - size;
}

static void walk_bytes(struct walk *walk, void *bytes, size_t size)
{
    if (walk->out)
        text_append(walk->out, bytes, size);
    else
        memcpy(bytes, take(walk, size), size);
}

/* Whether the pointer at `field` leads to something that has not been met. */
static bool is_new(struct walk *walk, void *field)
{
    void *address;
    memcpy(&address, field, sizeof address);
    void *known = address ? map_get(&walk->met, &address, sizeof address) : NULL;
    if (known && !walk->out)
        memcpy(field, &known, sizeof known);
    return address && !known;
}

static void walk_target(struct walk *walk, void *field, size_t size)
{
    void **old = arena_copy(&walk->scratch, field, sizeof *old), *address = *old;
    if (walk->out) {
        text_append(walk->out, address, size);
    } else {
        address = arena_copy(&walk->plan->arena, take(walk, size), size);
        memcpy(field, &address, sizeof address);
    }
    map_put(&walk->scratch, &walk->met, old, sizeof *old, address);
}

static void walk_string(struct walk *walk, const char *const *string)
{
    if (!is_new(walk, (void *)string))
        return;
    size_t size = walk->out ? strlen(*string) + 1 : 0;
    walk_bytes(walk, &size, sizeof size);
    walk_target(walk, (void *)string, size);
}

/* The items, but not what they point to. */
#define WALK_VEC(walk, vec)                                                                  \
    do {                                                                                     \
        if ((vec).count)                                                                     \
            walk_target(walk, &(vec).items, (vec).count * sizeof(__typeof__(*(vec).items))); \
        if (!(walk)->out)                                                                    \
            (vec).items = ((vec).capacity = (vec).count) ? (vec).items : NULL;               \
    } while (0)

static void walk_location(struct walk *walk, const struct image_location *const *location)
{
    for (; is_new(walk, (void *)location); location = &(*location)->inlined_at) {
        walk_target(walk, (void *)location, sizeof **location);
        walk_string(walk, &(*location)->file);
    }
}

static void walk_site(struct walk *walk, struct site *site)
{
    walk_string(walk, &site->instruction);
    walk_string(walk, &site->function);
    walk_string(walk, &site->callee);
    walk_location(walk, &site->location);
    WALK_VEC(walk, site->values);
    VEC_EACH (value, site->values) {
        walk_string(walk, &value->holder);
        walk_string(walk, &value->variable);
    }
}

static void walk_kernel(struct walk *walk, struct kernel_plan *kernel)
{
    walk_string(walk, &kernel->name);
    for (size_t i = 0; i < COUNT_OF(kernel->clones); i++)
        walk_string(walk, &kernel->clones[i]);
    walk_string(walk, &kernel->state);
    walk_string(walk, &kernel->refusal);
    walk_string(walk, &kernel->gap);
    WALK_VEC(walk, kernel->parameters);
    WALK_VEC(walk, kernel->pointers);
    WALK_VEC(walk, kernel->buffers);
    WALK_VEC(walk, kernel->variable_uses);
    VEC_EACH (variable, kernel->variable_uses)
        walk_string(walk, &variable->name);
    WALK_VEC(walk, kernel->sites);
    VEC_EACH (site, kernel->sites)
        walk_site(walk, site);
    WALK_VEC(walk, kernel->lapses);
    VEC_EACH (lapse, kernel->lapses)
        walk_string(walk, &lapse->name);
    WALK_VEC(walk, kernel->owners);
    VEC_EACH (owner, kernel->owners)
        walk_string(walk, &owner->name);
    WALK_VEC(walk, kernel->variables);
    VEC_EACH (name, kernel->variables)
        walk_string(walk, name);
}

/* The PTX comes last, and the arena and it are the plan's own. */
static void walk_plan(void *context)
{
    struct walk *walk = context;
    struct plan *plan = walk->plan, fields = *plan;
    fields.arena = (struct arena){0};
    fields.ptx = NULL;
    walk_bytes(walk, &fields, sizeof fields);
    fields.arena = plan->arena;
    if (!walk->out)
        *plan = fields;
    WALK_VEC(walk, plan->kernels);
    VEC_EACH (kernel, plan->kernels)
        walk_kernel(walk, kernel);
}

bool plan_to_bytes(const struct plan *plan, struct text *bytes)
{
    struct walk walk = {.plan = (struct plan *)plan, .out = bytes};
    bool is_done = arena_run(&walk.scratch, walk_plan, &walk, NULL);
    arena_release(&walk.scratch);
    text_add(bytes, plan->ptx);
    return is_done && !bytes->failed;
}

bool plan_from_bytes(struct plan *plan, const struct text *bytes)
{
    *plan = (struct plan){0};
    struct walk walk = {.plan = plan, .in = {(const uint8_t *)text_string(bytes), bytes->length}};
    bool is_done =
        arena_run_together((struct arena *[]){&plan->arena, &walk.scratch}, 2, walk_plan, &walk, NULL);
    arena_release(&walk.scratch);
    plan->ptx = is_done ? strndup((const char *)walk.in.data, walk.in.size) : NULL;
    return plan->ptx;
}
