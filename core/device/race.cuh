/* The helpers of the race check. Each takes the local address of the thread's struct race_thread. */
#pragma once

#include "race_order.cuh"
#include "race_quick.cuh"

namespace race {

/* ---- A thread's start ---- */

/* The body of a graph's loop runs again under the same launch number, one run after another. False if another
 * launch has taken the counter. */
PART bool find_run(const thread_state *t, uint32_t launch, uint32_t *run)
{
    enum { COUNT_BITS = 40 };
    auto *counter = (unsigned long long *)&tables_of(t)->runs[launch % RACE_RUNS];
    uint64_t stamp = (uint64_t)(launch / RACE_RUNS) << COUNT_BITS;
    atomicMax(counter, stamp);
    uint64_t started = atomicAdd(counter, 1) - stamp;
    *run = started / ((uint64_t)gridDim.x * gridDim.y * gridDim.z * blockDim.x * blockDim.y * blockDim.z);
    return !(started >> COUNT_BITS);
}

template <race_space SPACE>
PART race_thread::race_cells place_cells(uint64_t tables, uint32_t shape, uint64_t salt, uint32_t block)
{
    uint32_t table_bits = (uint8_t)tables, limit = 0, shift = shape >> 1, has_atomics = shape & 1;
    uint64_t base = (tables & ~(uint64_t)UINT8_MAX) + sizeof(race_tables);
    if (SPACE == RACE_SHARED) {
        asm("mov.u32 %0, %%total_smem_size;" : "=r"(limit));
        limit += SHARED_SLACK;
        base += 3ULL << (table_bits - 2);
        salt += (uint64_t)block * ((limit >> shift | CELL_RUN - 1) + 1);
    }
    return {base,  salt, ATOMIC_SLOTS + has_atomics * (FULL_CELL - ATOMIC_SLOTS),
            shift, table_bits - (SPACE == RACE_SHARED ? 8 : 6) - has_atomics, limit};
}

/* Each shape is RACE_UNWRITTEN, or the logarithm of the space's granule above a bit for having atomics. */
HELPER void race_start(uint64_t state, uint32_t features, uint32_t global_shape, uint32_t shared_shape)
{
    thread_state *t = state_at(state);
    const device_frame *f = (const device_frame *)__cvta_local_to_generic(t->frame);
    device_launch own = f->launch;
    auto *counters = global_at<volatile device_counters>(global_at<device_kernel>(own.kernel)->counters);
    uint64_t tables = counters->race_tables;
    uint32_t launch = own.tag & LAUNCH_IN_GRAPH ? launch_number((frame *)f) : own.tag, run = 0;
    uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    uint32_t who = block << RACE_THREAD_BITS | (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    t->tables = tables;
    if (features & (RACE_SIGNALS | RACE_PART_WARPS | RACE_COPIES)) {
        t->lanes = t->lanes_clock = t->older_lanes = t->older_clock = t->news = 0;
        t->grid_phase = t->cluster_phase = t->first_copy = t->copy_count = t->groups = 0;
        t->lock_name = 0;
        for (int i = 0; i < RACE_KNOWLEDGE; i++)
            t->knowledge[i] = 0;
    }
    bool is_on = tables && (!(own.tag & LAUNCH_MAY_REPEAT) || find_run(t, launch, &run));
    if (tables && (!is_on || block >> (32 - RACE_THREAD_BITS)))
        note_gap(frame_of(t), is_on ? GAP_RACE_BLOCKS : GAP_RACE_RUNS);
    /* The table starts as zeroes, which must be no launch's. */
    uint32_t launch_bits = ((launch + run) * 2 + 1) << (LAUNCH_SHIFT - 32);
    uint64_t salt = ((uint64_t)run << 32 | launch) * (GOLDEN * CELL_RUN);
    /* A record is exchanged by its clock and thread alone, so those must differ from what the slot held before. */
    *(uint4 *)&t->clock = {launch_bits >> (LAUNCH_SHIFT - 32 - SHARED_STEP_BITS), who, 0, 0};
    *(uint4 *)&t->shuffles = {0, launch_bits, features & RACE_SIGNALS ? UINT32_MAX : RACE_WARP - 1, features};
    *(uint4 *)&t->launch = {launch, run, 0, 0};
    t->cells[RACE_GLOBAL].base = t->cells[RACE_SHARED].base = 0;
    if (is_on && global_shape != RACE_UNWRITTEN)
        t->cells[RACE_GLOBAL] = place_cells<RACE_GLOBAL>(tables, global_shape, salt, block);
    if (is_on && shared_shape != RACE_UNWRITTEN)
        t->cells[RACE_SHARED] = place_cells<RACE_SHARED>(tables, shared_shape, salt, block % (1 << (32 - RACE_THREAD_BITS)));
}

/* ---- Accesses ---- */

PART uint32_t with_value(uint32_t site, uint32_t value)
{
    return site | (value ^ value >> 16) * CACHE_HASH >> 24 << RACE_VALUE_SHIFT;
}

HELPER void race_read(uint64_t state, uint64_t address, uint32_t size, uint32_t site)
{
    each_granule(state_at(state), address, size, site, [](visit &v) { v.run<CLASS_READ>(false); });
}

HELPER void race_atomic(uint64_t state, uint64_t address, uint32_t size, uint32_t site)
{
    each_granule(state_at(state), address, size, site, [](visit &v) { v.run<CLASS_ATOMIC>(false); });
}

HELPER void race_write(uint64_t state, uint64_t address, uint32_t size, uint32_t site, uint32_t value)
{
    each_granule(state_at(state), address, size, with_value(site, value),
                 [](visit &v) { v.run<CLASS_WRITE>(false); });
}

/* Each gives 0 if the helper above is needed after all. */
#define QUICK_HELPERS(space, SPACE)                                                                                   \
    HELPER uint32_t race_read_##space(uint64_t state, uint64_t address, uint32_t size, uint32_t site)                 \
    {                                                                                                                 \
        return glance_at<SPACE, CLASS_READ>(state, address, size, site);                                              \
    }                                                                                                                 \
    HELPER uint32_t race_atomic_##space(uint64_t state, uint64_t address, uint32_t size, uint32_t site)               \
    {                                                                                                                 \
        return glance_at<SPACE, CLASS_ATOMIC>(state, address, size, site);                                            \
    }                                                                                                                 \
    HELPER uint32_t race_write_##space(uint64_t state, uint64_t address, uint32_t size, uint32_t site, uint32_t value) \
    {                                                                                                                 \
        return glance_at<SPACE, CLASS_WRITE>(state, address, size, with_value(site, value));                          \
    }

QUICK_HELPERS(global, RACE_GLOBAL)
QUICK_HELPERS(shared, RACE_SHARED)

/* ---- Asynchronous copies. One is in flight until its thread waits, and then is a write at that time. ---- */

enum { COPY_SIZE_SHIFT = 24 };

PART void land_oldest_copy(thread_state *t)
{
    race_thread::race_copy copy = t->copies[t->first_copy++ % RACE_COPY_SLOTS];
    t->copy_count--;
    uint64_t address;
    /* With the builtin, nvcc 13.0 never finishes. */
    asm("cvta.shared.u64 %0, %1;" : "=l"(address) : "l"((uint64_t)copy.address));
    each_granule(t, address, copy.site_and_size >> COPY_SIZE_SHIFT,
                 copy.site_and_size % (1 << COPY_SIZE_SHIFT), [](visit &v) { v.take_write_slot<false>(v.clock); });
}

HELPER void race_copy(uint64_t state, uint64_t address, uint32_t size, uint32_t site, uint32_t source)
{
    thread_state *t = state_at(state);
    uint32_t what = with_value(site, source);
    if (t->copy_count == RACE_COPY_SLOTS) {
        note_gap(frame_of(t), GAP_RACE_COPIES);
        land_oldest_copy(t);
    }
    t->copies[(t->first_copy + t->copy_count++) % RACE_COPY_SLOTS] = {
        (uint32_t)__cvta_generic_to_shared((void *)address), what | size << COPY_SIZE_SHIFT, t->groups};
    each_granule(t, address, size, what, [](visit &v) { v.run<CLASS_WRITE>(true); });
}

/* Closes `commits` groups, and waits for all copies but those of the latest `kept`, of which the open
 * group is the first. */
HELPER void race_wait_for_copies(uint64_t state, uint32_t commits, uint32_t kept)
{
    thread_state *t = state_at(state);
    t->groups += commits;
#pragma unroll 1
    while (t->copy_count && t->groups - t->copies[t->first_copy % RACE_COPY_SLOTS].group >= kept)
        land_oldest_copy(t);
}

/* ---- Synchronisation ---- */

HELPER void race_enter_barrier(uint64_t state)
{
    if (state_at(state)->tables)
        enter_barrier(state_at(state));
}

HELPER void race_leave_barrier(uint64_t state)
{
    enum { LAST_EPOCH = 0xffff0000 };
    thread_state *t = state_at(state);
    if (!t->tables)
        return;
    leave_barrier(t);
    if (t->clock < LAST_EPOCH)
        return;
    /* The clock has run out, so the block is followed no further. */
    t->clock = t->warp_clock = t->block_clock = LAST_EPOCH;
    t->cells[RACE_GLOBAL].base = t->cells[RACE_SHARED].base = 0;
    note_gap(frame_of(t), GAP_RACE_CLOCK);
}

HELPER void race_leave_warp_barrier(uint64_t state, uint32_t mask)
{
    leave_warp_barrier(state_at(state), mask);
}

HELPER void race_after_shuffle(uint64_t state, uint32_t mask)
{
    after_shuffle(state_at(state), mask);
}

HELPER void race_arrive(uint64_t state, uint32_t meeting, uint32_t name, uint32_t phase)
{
    if (state_at(state)->tables)
        arrive(state_at(state), meeting, name, phase);
}

HELPER void race_depart(uint64_t state, uint32_t meeting, uint32_t name, uint32_t phase)
{
    if (state_at(state)->tables)
        depart(state_at(state), meeting, name, phase);
}

HELPER void race_fence(uint64_t state, uint32_t order)
{
    if (state_at(state)->tables)
        fence(state_at(state), order);
}

HELPER void race_write_flag(uint64_t state, uint64_t address, uint32_t order)
{
    if (state_at(state)->tables)
        write_flag(state_at(state), address, order);
}

HELPER void race_read_flag(uint64_t state, uint64_t address, uint32_t order)
{
    if (state_at(state)->tables)
        read_flag(state_at(state), address, order);
}

} // namespace race
