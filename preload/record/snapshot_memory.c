/* The memory that a launch can reach. As for a conservative collector, any aligned word may be a pointer. */
#include "preload/process.h"
#include "preload/record/snapshot.h"
#include "preload/watch.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONGEST_NAME = 1024,
    LEAD_BYTES = 4096,            /* a 1-based pointer starts before its buffer */
    NEIGHBOURHOOD = 16 << 20,     /* a finding names no allocation that is farther off */
    NEIGHBOURS_CONTENTS = 4 << 20 /* for reads that stray there */
};

struct found {
    struct allocation allocation;
    char name[LONGEST_NAME];
};

static struct arena *arena_of(struct snapshot *snapshot)
{
    return &snapshot->recording.arena;
}

static bool is_new(struct snapshot *snapshot, char sort, uint64_t number)
{
    char key[24];
    int length = snprintf(key, sizeof key, "%c%" PRIx64, sort, number);
    if (map_get(&snapshot->seen, key, length))
        return false;
    map_put(arena_of(snapshot), &snapshot->seen, arena_string(arena_of(snapshot), key, length), length,
            snapshot);
    return true;
}

/* ---- Contents ---- */

/* Gives where the allocation's shadow is, or 0. */
static uint64_t find_shadow(const struct recorded_memory *memory, bool *is_on_host)
{
    HOLD(state_lock);
    const struct allocation *root = allocations_holding(&process.allocations, memory->base);
    bool is_whole = allocation_holds(root, memory->base, memory->size);
    *is_on_host = is_whole && (root->kind == ALLOCATION_PINNED || root->kind == ALLOCATION_REGISTERED);
    return is_whole && root->written ? root->written + (memory->base - root->base) : 0;
}

/* Empty if the driver refuses. */
static struct blob download(struct snapshot *snapshot, uint64_t address, uint64_t size, bool is_on_host)
{
    struct blob blob = {arena_alloc(arena_of(snapshot), size, 1), size};
    const struct context *context = snapshot->context;
    CUresult result = is_on_host ? driver.cuMemcpyAsync((uintptr_t)blob.data, address, size, context->stream)
                                 : context_download(context, blob.data, address, size);
    return result || (is_on_host && driver.cuStreamSynchronize(context->stream)) ? (struct blob){0} : blob;
}

static void read_before(struct snapshot *snapshot, struct recorded_memory *memory)
{
    bool is_on_host;
    uint64_t shadow = find_shadow(memory, &is_on_host);
    memory->before = download(snapshot, memory->base, memory->size, is_on_host);
    if (shadow && memory->before.size)
        memory->written = download(snapshot, shadow, memory->size, false);
}

static void read_after(struct snapshot *snapshot, struct recorded_memory *memory)
{
    bool is_on_host;
    find_shadow(memory, &is_on_host);
    struct blob after = download(snapshot, memory->base, memory->size, is_on_host);
    if (!after.size)
        return;
    memory->flags |= MEMORY_IS_OUTPUT;
    if (memcmp(after.data, memory->before.data, after.size) != 0)
        memory->after = after;
}

/* ---- What the launch can reach ---- */

static void count_bytes(struct snapshot *snapshot, uint64_t size)
{
    if ((snapshot->bytes += size) > process.options.record_size)
        arena_fail(arena_of(snapshot), 0, 0,
                   "its buffers take at least %" PRIu64 " bytes: raise GPUDBG_RECORD_SIZE", snapshot->bytes);
}

void snapshot_add_variable(struct snapshot *snapshot, const char *symbol, uint64_t base, uint64_t size)
{
    if (!is_new(snapshot, '0', base))
        return;
    count_bytes(snapshot, size);
    VEC_PUSH(arena_of(snapshot), snapshot->recording.memory,
             (struct recorded_memory){base, size, .flags = MEMORY_IS_VARIABLE, .symbol = symbol});
}

static bool add_allocation(struct snapshot *snapshot, const struct allocation *allocation)
{
    if (!is_new(snapshot, (char)('0' + allocation->layer), allocation->base))
        return false;
    const char *name = allocation->name;
    struct recorded_memory memory = {
        allocation->base,
        allocation->size,
        allocation->guard,
        allocation->layer,
        allocation->number,
        .flags = (allocation_is_live(allocation) ? 0 : MEMORY_IS_FREED) |
                 (allocation->is_held ? MEMORY_IS_HELD : 0) |
                 (allocation->is_read_only ? MEMORY_IS_READ_ONLY : 0) |
                 (allocation->is_pool ? MEMORY_IS_POOL : 0) |
                 (allocation->kind == ALLOCATION_VARIABLE ? MEMORY_IS_VARIABLE : 0),
        .name = name ? arena_string(arena_of(snapshot), name, strlen(name)) : NULL,
        .allocated_at = (uintptr_t)allocation->allocated_at,
        .freed_at = (uintptr_t)allocation->freed_at};
    VEC_PUSH(arena_of(snapshot), snapshot->recording.memory, memory);
    return true;
}

static bool find_pointee(uint64_t word, struct found *found)
{
    HOLD(state_lock);
    const struct allocation *it = allocations_at_or_before(&process.allocations, word);
    if (!it || word > allocation_end(it)) {
        it = allocations_after(&process.allocations, word);
        if (!it || it->base - word > LEAD_BYTES)
            return false;
    }
    found->allocation = *it;
    if (it->name) {
        snprintf(found->name, sizeof found->name, "%s", it->name);
        found->allocation.name = found->name;
    }
    return true;
}

/* No word outside these points at anything. */
static struct device_bounds whole_map(void)
{
    HOLD(state_lock);
    const struct allocation *first = allocations_after(&process.allocations, 0);
    const struct allocation *last = allocations_at_or_before(&process.allocations, INT64_MAX);
    return first && last ? (struct device_bounds){first->base - LEAD_BYTES, allocation_end(last)}
                         : (struct device_bounds){0};
}

static void scan(struct snapshot *snapshot, struct blob bytes, uint64_t address)
{
    struct device_bounds whole = whole_map();
    struct found found = {.allocation = {0}};
    uint64_t word;
    for (uint64_t at = -address % sizeof word; at + sizeof word <= bytes.size; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        if (word <= whole.base || word > whole.end || !find_pointee(word, &found))
            continue;
        if (add_allocation(snapshot, &found.allocation) && allocation_is_live(&found.allocation))
            count_bytes(snapshot, found.allocation.size);
    }
}

void snapshot_add_reachable(struct snapshot *snapshot)
{
    struct recording *recording = &snapshot->recording;
    VEC_EACH (argument, recording->arguments)
        scan(snapshot, *argument, 0);
    for (; snapshot->reached < recording->memory.count; snapshot->reached++) {
        struct recorded_memory *memory = &recording->memory.items[snapshot->reached];
        if (memory->flags & MEMORY_IS_FREED)
            continue;
        read_before(snapshot, memory);
        if (!memory->before.size)
            arena_fail(arena_of(snapshot), 0, 0,
                       "the driver does not let the buffer at 0x%" PRIx64 " be read", memory->base);
        scan(snapshot, memory->before, memory->base);
    }
}

/* ---- Its surroundings ---- */

/* That includes the pools and the allocations that its blocks are in. */
static void add_neighbours(struct snapshot *snapshot, struct recorded_memory of)
{
    uint64_t from = of.base > NEIGHBOURHOOD ? of.base - NEIGHBOURHOOD : 0,
             end = of.base + of.size + NEIGHBOURHOOD;
    /* Small buffers come in crowds, and share their surroundings. */
    for (uint64_t part = from / NEIGHBOURHOOD; part <= end / NEIGHBOURHOOD; part++) {
        for (int layer = is_new(snapshot, 'n', part) ? 0 : LAYER_COUNT; layer < LAYER_COUNT; layer++) {
            uint64_t at = part * NEIGHBOURHOOD, until = at + NEIGHBOURHOOD;
            for (const struct allocation *next;
                 at < until && (next = layers_first(&process.allocations.layers, layer, at, until));
                 at = allocation_end(next))
                add_allocation(snapshot, next);
        }
    }
}

static const char *kept_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

struct describing {
    struct snapshot *snapshot;
    struct stack stack; /* the one in hand */
};

static void add_stack(struct describing *describing, uint64_t id)
{
    struct arena *arena = arena_of(describing->snapshot);
    if (!id || !is_new(describing->snapshot, 's', id))
        return;
    describing->stack = host_stack_resolve((const void *)id);
    for (uint32_t i = 0; i < describing->stack.count; i++) {
        const struct frame *frame = &describing->stack.frames[i];
        VEC_PUSH(arena, describing->snapshot->recording.frames,
                 (struct recorded_frame){id, kept_text(arena, frame->function), kept_text(arena, frame->file),
                                         kept_text(arena, frame->object), frame->line, frame->offset,
                                         kept_text(arena, frame->build_id)});
    }
    stack_release(&describing->stack);
}

static void add_surroundings(void *context)
{
    struct describing *describing = context;
    struct snapshot *snapshot = describing->snapshot;
    struct recording *recording = &snapshot->recording;
    for (uint32_t i = 0; i < snapshot->reached; i++)
        add_neighbours(snapshot, recording->memory.items[i]);
    add_stack(describing, recording->launch.stack = (uintptr_t)watch_launch_stack(recording->launch.number));
    VEC_EACH (memory, recording->memory) {
        add_stack(describing, memory->allocated_at);
        add_stack(describing, memory->freed_at);
    }
}

bool snapshot_add_surroundings(struct snapshot *snapshot, struct diag *diag)
{
    struct describing describing = {snapshot, {0}};
    if (!snapshot->has_surroundings)
        snapshot->has_surroundings = arena_run(arena_of(snapshot), add_surroundings, &describing, diag);
    stack_release(&describing.stack);
    return snapshot->has_surroundings;
}

/* A neighbour's contents are read after the launch, which had no business changing them. */
static void add_outputs(void *context)
{
    struct snapshot *snapshot = context;
    uint64_t room = NEIGHBOURS_CONTENTS;
    VEC_EACH (memory, snapshot->recording.memory) {
        if (memory->before.size) {
            read_after(snapshot, memory);
        } else if (!(memory->flags & (MEMORY_IS_FREED | MEMORY_IS_POOL)) && memory->size <= room) {
            room -= memory->size;
            read_before(snapshot, memory);
        }
    }
}

bool snapshot_add_outputs(struct snapshot *snapshot, struct diag *diag)
{
    return arena_run(arena_of(snapshot), add_outputs, snapshot, diag);
}
