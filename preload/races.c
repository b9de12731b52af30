#include "preload/races.h"

#include "core/session/race_events.h"
#include "preload/completion.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <utlist.h>

/* A larger GPU runs more threads at once, on more data. */
enum { BYTES_PER_MULTIPROCESSOR = 16 << 20, SHARE_OF_FREE_MEMORY = 8 };

/* One verdict on one pair of sites. */
struct race_hit {
    struct finding *finding;
    uint64_t count;
    struct device_event event;
    unsigned needs; /* see race_needs(); only in the hit that the finding was made from */
    struct race_hit *next;
};

/* ---- The table ---- */

static uint64_t wanted_bytes(const struct context *context)
{
    int multiprocessors = 1;
    size_t free_bytes = 0, total;
    if (process.options.race_memory)
        return process.options.race_memory;
    driver.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, context->device);
    driver.cuMemGetInfo(&free_bytes, &total);
    uint64_t wanted = (uint64_t)multiprocessors * BYTES_PER_MULTIPROCESSOR;
    return wanted < free_bytes / SHARE_OF_FREE_MEMORY ? wanted : free_bytes / SHARE_OF_FREE_MEMORY;
}

static size_t table_bytes(uint8_t bits)
{
    return sizeof(struct race_tables) + (1ULL << bits);
}

static CUdeviceptr address_of(uint64_t tables)
{
    return tables & ~(uint64_t)UINT8_MAX;
}

static CUresult install(const struct context *context, uint64_t tables)
{
    return context_upload(context, context->counters + offsetof(struct device_counters, race_tables), &tables,
                          sizeof tables);
}

void races_prepare(struct context *context)
{
    if (!(process.options.checks & CHECK_RACE) || context->has_tried_race_tables)
        return;
    context->has_tried_race_tables = true;
    uint8_t bits = RACE_LEAST_BITS;
    for (uint64_t wanted = wanted_bytes(context); bits < RACE_MOST_BITS && 2ULL << bits <= wanted;)
        bits++;
    CUdeviceptr address;
    while (driver.cuMemAlloc(&address, table_bytes(bits)))
        if (bits-- == RACE_LEAST_BITS)
            return;
    if (driver.cuMemsetD32Async(address, 0, table_bytes(bits) / sizeof(uint32_t), context->stream) ||
        install(context, address | bits)) {
        driver.cuMemFree(address);
        return;
    }
    HOLD(state_lock);
    context->race_tables = address | bits;
}

uint64_t races_bytes(CUcontext handle)
{
    HOLD(state_lock);
    const struct context *context;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    return context && context->race_tables ? table_bytes(context->race_tables) : 0;
}

/* A kernel's threads must all have the table or all lack it, so it goes only while none is running. */
static bool give_up_table(struct context *context)
{
    AUTO_VISIT struct visit visit = driver_visit(context->handle);
    uint64_t tables = context->race_tables;
    if (!tables || completion_wait_for_context(context))
        return false;
    watch_last_look(context, false);
    if (install(context, 0))
        return false;
    {
        HOLD(state_lock);
        context->race_tables = 0;
    }
    return !completion_wait_for_context(context) && !driver.cuMemFree(address_of(tables));
}

bool races_yield(void)
{
    if (!(process.options.checks & CHECK_RACE))
        return false;
    HOLD(device_lock);
    bool has_freed = false;
    for (struct context *context = contexts; context; context = context->next)
        has_freed |= give_up_table(context);
    return has_freed;
}

const char *races_gap(const struct instance *instance)
{
    if (process.options.checks & CHECK_RACE && !instance->context->race_tables)
        return "not checked: races, as there is no room for their table";
    return NULL;
}

/* ---- Events ---- */

static struct finding *add_finding(const char *key, const struct sighting *sighting)
{
    const struct allocation *buffer;
    struct finding finding = race_describe(sighting, &process.allocations, &buffer);
    finding.host_stack = host_stack_resolve(watch_launch_stack(finding.launch));
    if (buffer)
        finding.buffer.allocated_at = host_stack_resolve(buffer->allocated_at);
    return session_add(process.session, key, finding);
}

/* A pair of lines has at most an error and a note, and no note once it has an error. */
static struct finding *finding_for(const struct sighting *sighting, bool *is_new)
{
    AUTO_TEXT struct text key = {0};
    race_add_key(&key, sighting);
    struct finding *finding = session_find(process.session, text_string(&key));
    if (!finding && !race_is_error(&sighting->event)) {
        text_add(&key, " note");
        finding = session_find(process.session, text_string(&key));
    }
    *is_new = !finding;
    return finding ? finding : add_finding(text_string(&key), sighting);
}

/* The advice must also mend the race where it is between threads that are further apart. */
static void widen_advice(const struct instance *instance, struct finding *finding, unsigned needs)
{
    for (struct race_hit *hit = instance->race_hits; hit; hit = hit->next) {
        if (hit->finding != finding || !hit->needs || !(needs & ~hit->needs))
            continue;
        AUTO_FREE char *remark = race_remark(&hit->event, hit->needs |= needs);
        if (remark)
            session_revise(process.session, finding, remark);
    }
}

void races_take_event(struct instance *instance, const struct device_event *event)
{
    if (!race_event_is_sound(event, instance->kernel->plan))
        return;
    bool is_new;
    struct sighting sighting = {.event = *event, .plan = instance->kernel->plan};
    struct finding *finding = finding_for(&sighting, &is_new);
    if (!finding)
        return;
    session_count(process.session, finding, 1);
    unsigned needs = race_needs(&sighting);
    widen_advice(instance, finding, needs);
    struct race_hit *hit = malloc(sizeof *hit);
    if (hit) {
        *hit = (struct race_hit){finding, 1, *event, is_new ? needs : 0, NULL};
        LL_PREPEND(instance->race_hits, hit);
    }
    if (is_new && finding->severity == SEVERITY_ERROR)
        process_react_to_error();
}

void races_forget(struct instance *instance)
{
    struct race_hit *hit, *next;
    LL_FOREACH_SAFE (instance->race_hits, hit, next)
        free(hit);
}

static struct race_hit *first_hit(const struct instance *instance)
{
    HOLD(state_lock);
    return instance->race_hits;
}

void races_read_counts(const struct instance *instance)
{
    CUdeviceptr pairs = address_of(instance->context->race_tables) + offsetof(struct race_tables, pairs);
    for (struct race_hit *hit = first_hit(instance); hit && instance->context->race_tables; hit = hit->next) {
        struct race_pair pair;
        if (context_download(instance->context, &pair, pairs + hit->event.other.pair * sizeof pair,
                             sizeof pair))
            return;
        HOLD(state_lock);
        if (pair.count <= hit->count)
            continue;
        session_count(process.session, hit->finding, pair.count - hit->count);
        hit->count = pair.count;
    }
}

CUresult races_clear_pairs(const struct context *context)
{
    if (!context->race_tables)
        return CUDA_SUCCESS;
    return driver.cuMemsetD8Async(address_of(context->race_tables) + offsetof(struct race_tables, pairs), 0,
                                  RACE_PAIRS * sizeof(struct race_pair), context->stream);
}
