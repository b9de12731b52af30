#include "preload/breaks/channel.h"

#include "preload/breaks/breaks.h"
#include "preload/breaks/points.h"
#include "preload/process.h"

#include <utlist.h>

enum { TABLE_ROOM_BYTES = 1 << 16 };

_Static_assert(sizeof(struct probe_table) +
                       MAX_POINTS *
                           (sizeof(struct probe) + MAX_CONDITION_STEPS * sizeof(struct condition_step)) <=
                   TABLE_ROOM_BYTES,
               "every table fits");

struct table {
    CUdeviceptr address;
    UT_hash_handle hh;
    char bytes[];
};

/* Changed under both locks. */
static struct channel *channels;

static struct channel *find_channel(const struct context *context)
{
    HOLD(state_lock);
    struct channel *channel;
    LL_SEARCH_SCALAR(channels, channel, context, context);
    return channel;
}

static bool set_up(struct channel *channel)
{
    struct context *context = channel->context;
    const size_t bytes = PROBE_SLOTS * sizeof(struct probe_tally);
    AUTO_VISIT struct visit visit = driver_visit(context->handle);
    return (channel->inbox = context_pin(context, sizeof *channel->inbox, &channel->inbox_address, NULL)) &&
           (channel->samples = context_pin(context, SAMPLE_SLOTS * sizeof(struct sample),
                                           &channel->samples_address, NULL)) &&
           !driver.cuMemAlloc(&channel->tallies, bytes) &&
           !driver.cuMemsetD8Async(channel->tallies, 0, bytes, context->stream) &&
           !driver.cuStreamSynchronize(context->stream);
}

struct channel *channel_of(struct context *context)
{
    struct channel *channel = find_channel(context);
    if (!channel) {
        HOLD(device_lock);
        if (!(channel = find_channel(context)) && (channel = calloc(1, sizeof *channel))) {
            channel->context = context;
            if (!set_up(channel))
                channel->inbox = NULL;
            HOLD(state_lock);
            LL_PREPEND(channels, channel);
        }
    }
    return channel && channel->inbox ? channel : NULL;
}

void breaks_end_context(const struct context *context)
{
    struct channel *channel;
    LL_SEARCH_SCALAR(channels, channel, context, context);
    if (!channel)
        return;
    breaks_take_hits();
    transfers_give_up(channel);
    LL_DELETE(channels, channel);
    struct table *table = channel->tables;
    HASH_CLEAR(hh, channel->tables);
    for (struct table *next; table; table = next) {
        next = table->hh.next;
        free(table);
    }
    free(channel);
}

/* ---- Tables ---- */

static struct probe probe_of(const struct point *point)
{
    const struct condition *condition = &point->spec->condition;
    struct probe probe = {point->id, point->spec->accesses, point->range.base, point->range.end,
                          0,         condition->count};
    probe.flags |= (point->is_readable ? PROBE_HAS_OLD : 0) |
                   (condition_uses(condition, TERM_HITS) ? PROBE_COUNTS_HITS : 0);
    if (!point_is_in_code(point->spec))
        probe.flags |= (condition_uses_value(condition, VALUE_OLD) ? PROBE_NEEDS_OLD : 0) |
                       (condition_uses_value(condition, VALUE_NEW) ? PROBE_NEEDS_NEW : 0);
    if (point_holds_floats(point))
        probe.flags |= PROBE_HOLDS_FLOATS;
    if (point->kind == POINT_NONFINITE) {
        probe.flags |= PROBE_IS_NONFINITE;
        probe.end = UINT64_MAX;
    }
    return probe;
}

/* Gives the table's address if it is that of the latest launch; else 0, and its bytes. */
static CUdeviceptr compose(struct channel *channel, struct text *bytes, uint64_t *version)
{
    HOLD(state_lock);
    channel->may_have_more = true;
    if ((*version = points_refresh()) == channel->current_version)
        return channel->current;
    struct probe_table head = {{UINT64_MAX, 0}, channel->tallies, channel->inbox_address, 0};
    AUTO_TEXT struct text probes = {0}, steps = {0};
    EACH_ENABLED_POINT(point)
    {
        struct probe probe = probe_of(point);
        if (!point_is_in_code(point->spec) && !probe.end)
            continue;
        probe.first_step = steps.length / sizeof(struct condition_step);
        text_append(&probes, (const char *)&probe, sizeof probe);
        text_append(&steps, (const char *)point->spec->condition.steps,
                    probe.step_count * sizeof(struct condition_step));
        head.count++;
        if (point->kind == POINT_WATCH)
            head.hull = (struct device_bounds){probe.base < head.hull.base ? probe.base : head.hull.base,
                                               probe.end > head.hull.end ? probe.end : head.hull.end};
    }
    text_append(bytes, (const char *)&head, sizeof head);
    text_append(bytes, text_string(&probes), probes.length);
    text_append(bytes, text_string(&steps), steps.length);
    bytes->failed |= probes.failed || steps.failed;
    return 0;
}

static CUdeviceptr upload(struct channel *channel, const struct text *bytes)
{
    struct table *table;
    HOLD(device_lock);
    HASH_FIND(hh, channel->tables, bytes->data, bytes->length, table);
    if (table)
        return table->address;
    AUTO_VISIT struct visit visit = driver_visit(channel->context->handle);
    CUdeviceptr address = channel->room;
    if (channel->room_end - address < bytes->length) {
        if (driver.cuMemAlloc(&address, TABLE_ROOM_BYTES))
            return 0;
        channel->room = address;
        channel->room_end = address + TABLE_ROOM_BYTES;
    }
    if (context_upload(channel->context, address, bytes->data, bytes->length))
        return 0;
    channel->room += bytes->length;
    if ((table = malloc(sizeof *table + bytes->length))) {
        table->address = address;
        memcpy(table->bytes, bytes->data, bytes->length);
        HASH_ADD_KEYPTR(hh, channel->tables, table->bytes, bytes->length, table);
    }
    return address;
}

static CUdeviceptr current_table(struct channel *channel)
{
    AUTO_TEXT struct text bytes = {0};
    uint64_t version;
    CUdeviceptr address = compose(channel, &bytes, &version);
    if (address || bytes.failed || !(address = upload(channel, &bytes)))
        return address;
    HOLD(state_lock);
    channel->current_version = version;
    return channel->current = address;
}

static struct probe_launch *table_place(const struct checked_launch *launch)
{
    const struct kernel_plan *plan = launch->kernel->plan;
    return plan->has_probes ? (struct probe_launch *)((char *)launch->ours + plan->probes_at) : NULL;
}

bool breaks_refresh_launch(struct checked_launch *launch)
{
    struct probe_launch *place = table_place(launch);
    struct channel *channel = place ? channel_of(launch->instance->context) : NULL;
    CUdeviceptr table = channel ? current_table(channel) : 0;
    if (!table || table == place->table)
        return false;
    place->table = table;
    return true;
}

bool breaks_lack_table(const struct checked_launch *launch)
{
    const struct probe_launch *place = table_place(launch);
    return place && !place->table;
}

/* ---- Hits ---- */

void breaks_take_hits(void)
{
    for (struct channel *channel = channels; channel; channel = channel->next)
        if (channel->inbox)
            records_take(channel);
    transfers_take();
}

static bool is_due(struct channel *channel, bool is_last)
{
    HOLD(state_lock);
    bool is_due = channel->has_hits && !channel->context->has_failed && (channel->may_have_more || is_last);
    channel->may_have_more &= !is_due;
    return is_due;
}

static void read_counts(struct channel *channel)
{
    AUTO_FREE struct probe_tally *tallies = calloc(PROBE_SLOTS, sizeof *tallies);
    AUTO_VISIT struct visit visit = driver_visit(channel->context->handle);
    if (!tallies ||
        context_download(channel->context, tallies, channel->tallies, PROBE_SLOTS * sizeof *tallies))
        return;
    HOLD(state_lock);
    for (uint32_t i = 0; i < PROBE_SLOTS; i++) {
        struct slot *slot = &channel->slots[i];
        if (!slot->finding || tallies[i].count <= slot->counted)
            continue;
        session_count(process.session, slot->finding, tallies[i].count - slot->counted);
        slot->point->hits += tallies[i].count - slot->counted;
        slot->counted = tallies[i].count;
    }
}

void breaks_read_counts(const struct context *context, bool is_last)
{
    for (struct channel *channel = channels; channel; channel = channel->next)
        if ((!context || channel->context == context) && is_due(channel, is_last))
            read_counts(channel);
}
