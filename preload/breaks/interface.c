/* The points' part of gpudbg.h. Programs depend on these for good: add, and never change. */
#include "preload/interface.h"
#include "preload/breaks/breaks.h"
#include "preload/breaks/points.h"
#include "preload/memory/findings.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

static bool refuse(const char *call, const struct diag *diag)
{
    AUTO_TEXT struct text message = {0};
    text_format(&message, "%s was refused", call);
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    host_finding_add((struct host_finding){FINDING_API, SEVERITY_WARNING, text_string(&message),
                                           diag->message, .stack = stack});
    return false;
}

static bool add(spec_parser *parse, const char *text, unsigned *id, struct diag *diag)
{
    HOLD(state_lock);
    const struct point *point = points_add(parse, text ? text : "", diag);
    if (id)
        *id = point ? point->id : 0;
    return point;
}

static bool add_watchpoint(uintptr_t base, size_t size, gpudbg_watch accesses, const char *condition,
                           unsigned *id, struct diag *diag)
{
    bool has_condition = condition && *condition;
    const char *mode = accesses == GPUDBG_WATCH_READS    ? "r"
                       : accesses == GPUDBG_WATCH_WRITES ? "w"
                       : accesses == GPUDBG_WATCH_BOTH   ? "rw"
                                                         : "";
    AUTO_FREE char *text = text_new("0x%" PRIxPTR "+%zu:%s%s%s", base, size, mode,
                                    has_condition ? " if " : "", has_condition ? condition : "");
    return add(watchpoint_parse, text, id, diag);
}

enum change { CHANGE_ENABLE, CHANGE_DISABLE, CHANGE_REMOVE };

static bool change(unsigned id, enum change change, struct diag *diag)
{
    HOLD(state_lock);
    struct point *point = point_with_id(id);
    if (!point || !point->spec)
        return diag_fail(diag, point ? "point %u has been removed" : "no point has the id %u", id);
    if (change == CHANGE_REMOVE)
        point_remove(point);
    else
        point_set_enabled(point, change == CHANGE_ENABLE);
    return true;
}

static void read_counts(void)
{
    if (pthread_mutex_trylock(&process.device_lock) != 0)
        return;
    watch_last_look(NULL, false);
    pthread_mutex_unlock(&process.device_lock);
}

static bool list(gpudbg_point *out, size_t room, size_t *count, struct diag *diag)
{
    if (!count || (room && !out))
        return diag_fail(diag, "it was given a null pointer");
    read_counts();
    HOLD(state_lock);
    *count = 0;
    for (const struct point *point = points; point; point = point->next, ++*count)
        if (*count < room)
            out[*count] = (gpudbg_point){.id = point->id,
                                         .is_watchpoint = point->kind == POINT_WATCH,
                                         .is_enabled = point->is_enabled,
                                         .hits = point->hits,
                                         .text = point->text};
    return true;
}

/* The environment's points come first, so that their ids do not depend on the program. */
#define ANSWER(action)                   \
    ({                                   \
        struct diag diag = {0};          \
        points_exist();                  \
        (action) || refuse(call, &diag); \
    })

/* clang-format off */
DEFINE_CALL(add_breakpoint, (const char *place, unsigned *id), process_has_session(), ANSWER(add(breakpoint_parse, place, id, &diag)))
DEFINE_CALL(add_watchpoint,
            (const void *base, size_t size, gpudbg_watch accesses, const char *condition, unsigned *id), process_has_session(),
            ANSWER(add_watchpoint((uintptr_t)base, size, accesses, condition, id, &diag)))
DEFINE_CALL(enable_point, (unsigned id), process_has_session(), ANSWER(change(id, CHANGE_ENABLE, &diag)))
DEFINE_CALL(disable_point, (unsigned id), process_has_session(), ANSWER(change(id, CHANGE_DISABLE, &diag)))
DEFINE_CALL(remove_point, (unsigned id), process_has_session(), ANSWER(change(id, CHANGE_REMOVE, &diag)))
DEFINE_CALL(clear_points, (void), process_has_session(), (breakpoints_clear(), true))
DEFINE_CALL(list_points, (gpudbg_point *out, size_t room, size_t *count), process_has_session(), ANSWER(list(out, room, count, &diag)))
/* clang-format on */
