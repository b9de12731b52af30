#include "preload/breaks/points.h"

#include "core/inspect/element.h"
#include "preload/breaks/breaks.h"
#include "preload/process.h"

#include <inttypes.h>
#include <utlist.h>

struct point *points;

static struct {
    struct point **items;
    uint32_t count;
} by_id;

static atomic_uint_fast64_t generation;
static uint64_t moves; /* of ranges */

uint64_t points_generation(void)
{
    return generation;
}

static void add_listed(const char *list, spec_parser *parse)
{
    for (char *item; list && (item = spec_list_next(&list)); free(item))
        points_add(parse, item, NULL);
}

static void read_options(void)
{
    if (!process_has_session())
        return;
    HOLD(state_lock);
    add_listed(process.options.breakpoints, breakpoint_parse);
    add_listed(process.options.watchpoints, watchpoint_parse);
}

bool points_exist(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return generation > 0;
}

uint64_t breaks_generation(void)
{
    return points_exist() ? generation : 0;
}

static bool has_room(struct diag *diag)
{
    const struct point *point;
    int count;
    DL_COUNT(points, point, count);
    if (count == MAX_POINTS)
        return diag_fail(diag, "there are %d points already: remove one", MAX_POINTS);
    if (by_id.count + 1 == 1 << POINT_BITS)
        return diag_fail(diag, "all ids have been used");
    struct point **items = reallocarray(by_id.items, by_id.count + 1, sizeof(struct point *));
    by_id.items = items ? items : by_id.items;
    return items || diag_fail(diag, "out of memory");
}

struct point *points_add(spec_parser *parse, const char *text, struct diag *diag)
{
    struct point *point = calloc(1, sizeof *point);
    struct point_spec *spec = malloc(sizeof *spec);
    char *copy = strdup(text);
    if (!(point && spec && copy ? parse(spec, text, diag) && has_room(diag)
                                : diag_fail(diag, "out of memory"))) {
        free(point);
        free(spec);
        free(copy);
        return NULL;
    }
    by_id.items[by_id.count++] = point;
    *point = (struct point){.id = by_id.count,
                            .kind = spec->kind,
                            .text = copy,
                            .spec = spec,
                            .has_condition = spec->condition.count > 0};
    DL_APPEND(points, point);
    point_set_enabled(point, true);
    return point;
}

struct point *point_with_id(uint64_t id)
{
    return id && id <= by_id.count ? by_id.items[id - 1] : NULL;
}

void point_set_enabled(struct point *point, bool is_enabled)
{
    generation += point->is_enabled != is_enabled;
    point->is_enabled = is_enabled;
    point->has_fired &= !is_enabled;
}

void point_remove(struct point *point)
{
    point_set_enabled(point, false);
    DL_DELETE(points, point);
    free(point->spec);
    point->spec = NULL;
}

void breakpoints_set_enabled(bool is_enabled)
{
    points_exist();
    HOLD(state_lock);
    for (struct point *point = points; point; point = point->next)
        point_set_enabled(point, is_enabled);
}

void breakpoints_clear(void)
{
    points_exist();
    HOLD(state_lock);
    while (points)
        point_remove(points);
}

bool point_holds_floats(const struct point *point)
{
    return condition_uses(&point->spec->condition, TERM_REAL) ||
           element_format(point->type).kind == ELEMENT_IS_FLOAT;
}

const char *point_noun(const struct point *point)
{
    return point->kind == POINT_WATCH ? "watchpoint" : "breakpoint";
}

/* ---- Ranges ---- */

static struct device_bounds part_of_allocation(const struct point *point)
{
    const struct point_spec *spec = point->spec;
    const struct allocation *owner;
    DL_SEARCH_SCALAR(process.allocations.live, owner, number, spec->allocation);
    if (!owner)
        return (struct device_bounds){0};
    uint64_t size = spec->size ? spec->size : owner->size;
    if (spec->offset + size > owner->size)
        hits_note(NULL,
                  "watchpoint %u (%s) reaches past the end of that allocation, which has %" PRIu64 " bytes",
                  point->id, point->text, owner->size);
    return (struct device_bounds){owner->base + spec->offset, owner->base + spec->offset + size};
}

static void refresh_range(struct point *point)
{
    const struct point_spec *spec = point->spec;
    struct device_bounds range = spec->allocation
                                     ? part_of_allocation(point)
                                     : (struct device_bounds){spec->offset, spec->offset + spec->size};
    bool is_readable = allocation_holds(allocations_holding(&process.allocations, range.base), range.base,
                                        range.end - range.base);
    moves +=
        range.base != point->range.base || range.end != point->range.end || is_readable != point->is_readable;
    point->range = range;
    point->is_readable = is_readable;
}

uint64_t points_refresh(void)
{
    static uint64_t latest;
    uint64_t now = generation + process.allocations.numbered + process.allocations.frees;
    for (struct point *point = points; point && now != latest; point = point->next)
        if (point->kind == POINT_WATCH)
            refresh_range(point);
    EACH_ENABLED_POINT(point)
    {
        const struct allocation *buffer =
            point->is_readable ? allocations_at_or_before(&process.allocations, point->range.base) : NULL;
        enum element_type type = buffer ? buffer->element.type : ELEMENT_UNKNOWN;
        moves += type != point->type;
        point->type = type;
    }
    latest = now;
    return generation + moves;
}
