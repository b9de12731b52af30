/* Puts a recording's memory back: at its own addresses where the driver grants them, and else moved. */
#include "preload/memory/hooks.h"
#include "preload/memory/memory.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"
#include "preload/record/replay.h"

#include <inttypes.h>

/* Of an allocation whose contents were not saved, only the ends are there to stray into. */
enum { END_BYTES = 16 << 20, WRITTEN = 0xff };

_Static_assert(RECORDING_MAX_LAYER < (int)LAYER_COUNT, "every recorded block has a layer");

static struct arena *arena_of(struct replay *replay)
{
    return &replay->recording.arena;
}

/* ---- Addresses ---- */

static void add_granules(struct replay *replay, placements *ranges, uint64_t base, uint64_t end)
{
    VEC_PUSH(arena_of(replay), *ranges,
             (struct placement){base - base % replay->granule, align_up(end, replay->granule), 0});
}

static int by_base(const void *a, const void *b)
{
    const struct placement *left = a, *right = b;
    return (left->base > right->base) - (left->base < right->base);
}

static placements merged(placements ranges)
{
    if (!ranges.count)
        return ranges;
    qsort(ranges.items, ranges.count, sizeof *ranges.items, by_base);
    struct placement *last = ranges.items;
    VEC_EACH (range, ranges) {
        if (range->base > last->end)
            *++last = *range;
        else if (range->end > last->end)
            last->end = range->end;
    }
    ranges.count = last + 1 - ranges.items;
    return ranges;
}

static CUmemAllocationProp device_memory(const struct replay *replay)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, replay->device}};
}

static bool reserve_in_place(const struct placement *range)
{
    CUdeviceptr granted;
    if (driver.cuMemAddressReserve(&granted, range->end - range->base, 0, range->base, 0))
        return false;
    if (granted != range->base)
        driver.cuMemAddressFree(granted, range->end - range->base);
    return granted == range->base;
}

void replay_reserve(struct replay *replay)
{
    size_t granule;
    CUmemAllocationProp properties = device_memory(replay);
    replay_require(
        replay, driver.cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "use virtual memory");
    replay->granule = granule;
    placements ranges = {0};
    VEC_EACH (memory, replay->recording.memory)
        if (!memory->symbol)
            add_granules(replay, &ranges, memory->base, memory->base + memory->size + memory->guard);
    replay->reservations = merged(ranges);
    /* Those that must move wait, so as not to take another's place. */
    VEC_EACH (range, replay->reservations)
        range->shift = !reserve_in_place(range);
    VEC_EACH (range, replay->reservations) {
        CUdeviceptr granted = range->base;
        if (range->shift)
            replay_require(replay, driver.cuMemAddressReserve(&granted, range->end - range->base, 0, 0, 0),
                           "reserve addresses");
        range->shift = granted - range->base;
    }
}

static uint64_t moved(const placements *moves, uint64_t address)
{
    VEC_EACH (move, *moves)
        if (address >= move->base && address < move->end)
            return address + move->shift;
    VEC_EACH (move, *moves)
        if (address == move->end)
            return address + move->shift;
    return address;
}

static void map_all(struct replay *replay)
{
    placements ranges = {0};
    VEC_EACH (memory, replay->recording.memory) {
        uint64_t end = memory->base + memory->size + memory->guard;
        uint64_t part =
            memory->before.size || end - memory->base < END_BYTES ? end - memory->base : END_BYTES;
        if (memory->symbol)
            continue;
        add_granules(replay, &ranges, memory->base, memory->base + part);
        add_granules(replay, &ranges, end - part, end);
    }
    ranges = merged(ranges);
    CUmemAllocationProp properties = device_memory(replay);
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    VEC_EACH (range, ranges) {
        uint64_t base = moved(&replay->reservations, range->base), size = range->end - range->base;
        CUmemGenericAllocationHandle physical;
        replay_require(replay, driver.cuMemCreate(&physical, size, &properties, 0), "allocate the buffers");
        replay_require(replay, driver.cuMemMap(base, size, 0, physical, 0), "map the buffers");
        replay_require(replay, driver.cuMemSetAccess(base, size, &access, 1), "map the buffers");
        replay_require(replay, driver.cuMemsetD8Async(base, 0, size, replay->context->stream),
                       "clear the buffers");
    }
}

/* ---- Pointers to what has moved ---- */

/* A variable comes first, since it may have been within a range that stays. */
static void find_moves(struct replay *replay)
{
    VEC_EACH (memory, replay->recording.memory) {
        CUdeviceptr base;
        size_t size;
        if (!memory->symbol)
            continue;
        if (driver.cuModuleGetGlobal(&base, &size, replay->module, memory->symbol) || size < memory->size)
            arena_fail(arena_of(replay), 0, 0, "the module, as loaded here, lacks its variable %s",
                       memory->symbol);
        VEC_PUSH(arena_of(replay), replay->moves,
                 (struct placement){memory->base, memory->base + memory->size, base - memory->base});
    }
    VEC_EACH (range, replay->reservations) {
        if (!range->shift)
            continue;
        VEC_PUSH(arena_of(replay), replay->moves, *range);
        process_say(LEVEL_WARN,
                    "the addresses 0x%" PRIx64 " to 0x%" PRIx64
                    " are not to be had here, so their buffers are moved "
                    "to 0x%" PRIx64 ", and each aligned word that points there is changed to suit",
                    range->base, range->end, range->base + range->shift);
    }
}

static void relocate(const struct replay *replay, struct blob bytes, uint64_t address)
{
    uint64_t lowest = UINT64_MAX, highest = 0, word;
    VEC_EACH (move, replay->moves) {
        lowest = move->base < lowest ? move->base : lowest;
        highest = move->end > highest ? move->end : highest;
    }
    for (uint64_t at = -address % sizeof word; highest && at + sizeof word <= bytes.size; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        if (word >= lowest && word <= highest)
            memcpy(bytes.data + at, &(uint64_t){moved(&replay->moves, word)}, sizeof word);
    }
}

/* A table of functions, such as a class's, keeps the addresses that this load gave it. */
static void keep_functions(struct replay *replay, struct recorded_memory *memory)
{
    const struct ptx_symbol *symbol =
        replay->source.module ? ptx_find_symbol(replay->source.module, memory->symbol) : NULL;
    if (!symbol || symbol->kind != PTX_SYM_VARIABLE)
        return;
    VEC_EACH (entry, symbol->variable->relocations) {
        if (entry->symbol->kind != PTX_SYM_FUNCTION || entry->offset + entry->size > memory->size)
            continue;
        uint8_t *loaded = memory->before.data + entry->offset;
        replay_require(replay,
                       context_download(replay->context, loaded, memory->base + entry->offset, entry->size),
                       "read a variable");
        if (memory->after.size)
            memcpy(memory->after.data + entry->offset, loaded, entry->size);
    }
}

static void relocate_all(struct replay *replay)
{
    VEC_EACH (argument, replay->recording.arguments)
        relocate(replay, *argument, 0);
    VEC_EACH (memory, replay->recording.memory) {
        relocate(replay, memory->before, memory->base);
        relocate(replay, memory->after, memory->base);
        memory->base = moved(memory->symbol ? &replay->moves : &replay->reservations, memory->base);
        if (memory->symbol)
            keep_functions(replay, memory);
    }
}

/* ---- The map of allocations ---- */

static bool has_shadow_within(const struct recording *recording, const struct recorded_memory *root)
{
    VEC_EACH (memory, recording->memory)
        if (memory->written.size && memory->base - root->base < root->size)
            return true;
    return false;
}

static void set_next_number(uint64_t number)
{
    HOLD(state_lock);
    process.allocations.numbered = number - 1;
}

static void finish_allocation(const struct recorded_memory *memory, const void *freed_at)
{
    HOLD(state_lock);
    struct allocations *all = &process.allocations;
    struct allocation *added = layers_any(&all->layers, (int)memory->layer, memory->base, memory->base + 1);
    if (added && memory->flags & MEMORY_IS_FREED) {
        allocations_set_freed(all, added, 0, freed_at);
        allocations_set_held(all, added, true);
    } else if (added && !added->layer) {
        memory_count(added, 1);
    }
}

static void add_allocation(struct replay *replay, const struct recorded_memory *memory)
{
    /* Once the driver had it back, another may have been put where its guard was. */
    bool has_guard = !(memory->flags & MEMORY_IS_FREED) || memory->flags & MEMORY_IS_HELD;
    struct allocation wanted = {memory->base,
                                memory->size,
                                has_guard ? memory->guard : 0,
                                .kind = memory->flags & MEMORY_IS_VARIABLE ? ALLOCATION_VARIABLE
                                        : memory->layer                    ? ALLOCATION_BLOCK
                                                                           : ALLOCATION_DEVICE,
                                .context = replay->context->handle,
                                .allocated_at = replay_stack(replay, memory->allocated_at),
                                .name = (char *)memory->name,
                                .is_read_only = memory->flags & MEMORY_IS_READ_ONLY,
                                .is_pool = memory->flags & MEMORY_IS_POOL,
                                .layer = memory->layer};
    if (!memory->layer && process.options.checks & CHECK_INIT &&
        has_shadow_within(&replay->recording, memory))
        shadow_make(&wanted);
    if (wanted.written)
        replay_require(replay,
                       driver.cuMemsetD8Async(wanted.written, WRITTEN, wanted.size, replay->context->stream),
                       "fill a shadow");
    set_next_number(memory->number);
    contexts_add_allocation(wanted, false);
    finish_allocation(memory, replay_stack(replay, memory->freed_at));
}

static uint64_t shadow_of(const struct recorded_memory *memory)
{
    HOLD(state_lock);
    const struct allocation *root = allocations_holding(&process.allocations, memory->base);
    return allocation_holds(root, memory->base, memory->size) && root->written
               ? root->written + (memory->base - root->base)
               : 0;
}

static void upload(struct replay *replay, uint64_t address, struct blob bytes)
{
    if (address && bytes.size)
        replay_require(replay, context_upload(replay->context, address, bytes.data, bytes.size),
                       "fill the buffers");
}

void replay_restore_memory(struct replay *replay)
{
    const struct recording *recording = &replay->recording;
    map_all(replay);
    memory_trust_map();
    find_moves(replay);
    relocate_all(replay);
    for (uint64_t layer = 0; layer <= RECORDING_MAX_LAYER; layer++)
        VEC_EACH (memory, recording->memory)
            if (memory->layer == layer && !memory->symbol)
                add_allocation(replay, memory);
    uint64_t highest = 0;
    VEC_EACH (memory, recording->memory)
        highest = memory->number > highest ? memory->number : highest;
    set_next_number(highest + 1);
    /* Backwards, since a neighbour may hold a block that the launch reached, and was read later. */
    for (uint32_t i = recording->memory.count; i-- > 0;) {
        const struct recorded_memory *memory = &recording->memory.items[i];
        upload(replay, memory->base, memory->before);
        upload(replay, shadow_of(memory), memory->written);
        if (memory->symbol)
            contexts_add_variable(memory->base, memory->size, memory->symbol, NULL, false);
    }
    replay_require(replay, driver.cuStreamSynchronize(replay->context->stream), "fill the buffers");
}
