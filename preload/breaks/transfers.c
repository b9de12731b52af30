/* The host's copies and fills of watched memory. The bytes are sampled in stream order, so nothing waits. */
#include "core/inspect/element.h"
#include "preload/breaks/breaks.h"
#include "preload/breaks/channel.h"
#include "preload/breaks/points.h"
#include "preload/hooks.h"
#include "preload/process.h"

#include <inttypes.h>
#include <utlist.h>

/* One side of one transfer, in one watched range. */
struct brush {
    struct point *point;
    const char *call;
    const struct host_stack *stack;
    uint64_t address, size, launch;
    uint32_t bytes; /* that are sampled */
    unsigned flags;
    bool is_readable, is_void;
    CUstream stream;
    struct channel *channel; /* NULL if it has no sample */
    uint32_t slot;
    enum element_type type; /* as of the call, since later launches may come before the hit is read */
    struct brush *prev, *next;
};

static _Thread_local struct brush *begun;
static struct brush *queued;

/* The first byte of the box that is in the range, or 0. */
static uint64_t first_common(const struct box *box, struct device_bounds range)
{
    uint64_t extent = box->address ? box_extent(box) : 0;
    if (!extent || extent > UINT64_MAX - box->address || box->address >= range.end ||
        box->address + extent <= range.base)
        return 0;
    for (uint64_t slice = 0; slice < box->slices; slice++) {
        uint64_t start = box->address + slice * box->slice_pitch;
        uint64_t row = start + box->width > range.base || !box->pitch
                           ? 0
                           : (range.base - start - box->width) / box->pitch + 1;
        start += row * box->pitch;
        if (row < box->rows && start < range.end && start + box->width > range.base)
            return start > range.base ? start : range.base;
    }
    return 0;
}

/* One element; or, if its type is unknown, a word. */
static uint32_t sampled_bytes(const struct point *point, uint64_t address)
{
    uint64_t room = point->range.end - address;
    uint32_t bytes = point->type ? element_format(point->type).bytes : room == 8 ? 8 : 4;
    while (bytes > room)
        bytes /= 2;
    return bytes;
}

static void add_brush(struct brush **list, struct point *point, const struct box *box, unsigned access,
                      const char *call)
{
    uint64_t address = point->spec->accesses & access ? first_common(box, point->range) : 0;
    struct brush *brush = address ? malloc(sizeof *brush) : NULL;
    if (!brush)
        return;
    *brush = (struct brush){point,
                            call,
                            NULL,
                            address,
                            box->width * box->rows * box->slices,
                            process.launches,
                            sampled_bytes(point, address),
                            access,
                            .is_readable = point->is_readable};
    brush->type = hit_type_at(address, brush->bytes);
    DL_APPEND(*list, brush);
}

static struct brush *find_brushes(const struct transfer *transfer, const char *call)
{
    struct brush *list = NULL;
    HOLD(state_lock);
    points_refresh();
    EACH_ENABLED_POINT(point)
    {
        add_brush(&list, point, &transfer->from, PROBE_READS, call);
        add_brush(&list, point, &transfer->to, PROBE_WRITES, call);
    }
    return list;
}

static bool passes(const struct brush *brush, const uint64_t *values)
{
    const struct condition *condition = &brush->point->spec->condition;
    if (condition_uses(condition, TERM_BLOCK) || condition_uses(condition, TERM_THREAD) ||
        (condition_uses_value(condition, VALUE_OLD) && !(brush->flags & PROBE_HAS_OLD)) ||
        (condition_uses_value(condition, VALUE_NEW) && !(brush->flags & PROBE_HAS_NEW)))
        return false;
    uint64_t type =
        point_holds_floats(brush->point) ? float_of_size(brush->bytes) : element_integer(brush->bytes, true);
    return point_passes(
        brush->point,
        (struct condition_facts){.launch = brush->launch, .types = access_types(type), .values = values});
}

/* Frees it. Needs the state lock. */
static void settle(struct brush *brush, bool has_values)
{
    uint64_t values[2] = {0};
    if (has_values) {
        memcpy(values, brush->channel->samples[brush->slot].values, sizeof values);
        brush->flags |= PROBE_HAS_OLD | (brush->flags & PROBE_WRITES ? PROBE_HAS_NEW : 0);
        brush->channel->is_sample_taken[brush->slot] = false;
    }
    /* A point that has been removed since has lost its condition. */
    if (!brush->is_void && (brush->point->spec ? passes(brush, values) : !brush->point->has_condition)) {
        const char *action = brush->flags & PROBE_WRITES ? "write" : "read";
        struct finding hit = {
            .message = text_new("%s of %" PRIu64 " bytes by %s", action, brush->size, brush->call)};
        hit_describe_access(&hit, brush->address, brush->flags, values, brush->type, brush->bytes);
        AUTO_TEXT struct text place = {0};
        text_format(&place, "%p %s %s", (const void *)brush->stack, action, brush->call);
        hits_add(brush->point, text_string(&place), hit, brush->stack, 1);
    }
    free(brush);
}

void transfers_take(void)
{
    struct brush *brush, *next;
    DL_FOREACH_SAFE (queued, brush, next) {
        if (!__atomic_load_n(&brush->channel->samples[brush->slot].is_done, __ATOMIC_ACQUIRE))
            continue;
        DL_DELETE(queued, brush);
        settle(brush, true);
    }
}

void transfers_give_up(const struct channel *channel)
{
    struct brush *brush, *next;
    DL_FOREACH_SAFE (queued, brush, next) {
        if (channel && brush->channel != channel)
            continue;
        DL_DELETE(queued, brush);
        settle(brush, false);
    }
}

/* ---- Samples ---- */

static bool take_slot(struct brush *brush, struct channel *channel)
{
    HOLD(state_lock);
    const bool *free_one = memchr(channel->is_sample_taken, false, sizeof channel->is_sample_taken);
    if (!free_one)
        return false;
    brush->channel = channel;
    brush->slot = free_one - channel->is_sample_taken;
    channel->samples[brush->slot] = (struct sample){0};
    return channel->is_sample_taken[brush->slot] = true;
}

static CUdeviceptr sample_address(const struct brush *brush)
{
    return brush->channel->samples_address + brush->slot * sizeof(struct sample);
}

static bool send_sample(const struct brush *brush, int which)
{
    return !driver.cuMemcpyAsync(sample_address(brush) + which * sizeof(uint64_t), brush->address,
                                 brush->bytes, brush->stream);
}

static void begin_sample(struct brush *brush)
{
    CUcontext handle;
    if (!brush->is_readable || driver.cuStreamGetCtx(brush->stream, &handle))
        return;
    AUTO_VISIT struct visit visit = driver_visit(handle);
    struct context *context = context_current();
    struct channel *channel = context ? channel_of(context) : NULL;
    if (channel && take_slot(brush, channel) && !send_sample(brush, VALUE_OLD))
        brush->channel = NULL;
}

static bool end_sample(const struct brush *brush)
{
    if (!brush->channel)
        return false;
    AUTO_VISIT struct visit visit = driver_visit(brush->channel->context->handle);
    return (!(brush->flags & PROBE_WRITES) || send_sample(brush, VALUE_NEW)) &&
           !driver.cuMemsetD32Async(sample_address(brush) + offsetof(struct sample, is_done), 1, 1,
                                    brush->stream);
}

void breaks_begin_transfer(const struct call *call, const struct transfer *transfer, CUstream stream)
{
    struct brush *list = points_exist() ? find_brushes(transfer, call->route->base_name) : NULL;
    /* A captured one counts when its graph is launched. */
    bool is_captured = list && is_capturing(call, stream);
    for (struct brush *brush = list; brush; brush = brush->next) {
        brush->stack = host_stack_capture();
        brush->stream = call_stream(call, stream);
        brush->is_void = is_captured;
        if (!is_captured)
            begin_sample(brush);
    }
    DL_CONCAT(begun, list);
}

void breaks_end_transfers(bool were_sent)
{
    bool may_hit = false;
    CUstream stream = NULL;
    for (struct brush *brush; (brush = begun);) {
        DL_DELETE(begun, brush);
        brush->is_void |= !were_sent;
        may_hit |= !brush->is_void;
        stream = brush->stream;
        bool is_sampled = end_sample(brush);
        HOLD(state_lock);
        if (is_sampled)
            DL_APPEND(queued, brush);
        else
            settle(brush, false);
    }
    if (may_hit)
        pause_after(stream);
}

bool breaks_note_graph_transfer(const struct transfer *transfer)
{
    struct brush *list =
        points_exist() ? find_brushes(transfer, transfer->from.address ? "a graph's copy" : "a graph's fill")
                       : NULL;
    bool is_watched = list;
    for (struct brush *next; list; list = next) {
        next = list->next;
        list->stack = host_stack_capture();
        HOLD(state_lock);
        settle(list, false);
    }
    return is_watched;
}
