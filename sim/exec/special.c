/* Special registers. Reading one is an op of its own, which fills a temporary. */
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

#include <time.h>

enum { WARPS_PER_SM = 64, RESERVED_SHARED_SLOT = 256 };

static uint64_t nanoseconds(struct warp *warp, clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    warp_note_poll(warp, 0);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t block_number(const struct warp *warp)
{
    return warp->block->cluster->number * warp->worker->grid->cluster_blocks + warp->block->rank;
}

static uint32_t sm_count(const struct grid *grid)
{
    return grid->device->sm_count ? grid->device->sm_count : 1;
}

static uint64_t workspace_address(const struct exec_launch *launch)
{
    return launch->cooperative ? WORKSPACE_WINDOW : 0;
}

/* PER_LANE or UNIFORM(name, value), in terms of `warp`, `grid`, `launch`, `axis` and, per lane, `lane`. */
#define SPECIAL_REGISTERS(PER_LANE, UNIFORM)                                                     \
    PER_LANE(tid, warp->thread_id[axis][lane])                                                   \
    PER_LANE(laneid, lane)                                                                       \
    PER_LANE(lanemask_eq, lane_bits[lane])                                                       \
    PER_LANE(lanemask_lt, lane_bits[lane] - 1)                                                   \
    PER_LANE(lanemask_le, lane_bits[lane] * 2 - 1)                                               \
    PER_LANE(lanemask_ge, -lane_bits[lane])                                                      \
    PER_LANE(lanemask_gt, -(lane_bits[lane] * 2))                                                \
    UNIFORM(ntid, launch->block[axis])                                                           \
    UNIFORM(ctaid, warp->block->id[axis])                                                        \
    UNIFORM(nctaid, launch->grid[axis])                                                          \
    UNIFORM(warpid, warp->index)                                                                 \
    UNIFORM(nwarpid, WARPS_PER_SM)                                                               \
    UNIFORM(smid, block_number(warp) % sm_count(grid))                                           \
    UNIFORM(nsmid, sm_count(grid))                                                               \
    UNIFORM(gridid, launch->grid_id)                                                             \
    UNIFORM(is_explicit_cluster, launch->cluster[0] || launch->kernel->info.required_cluster[0]) \
    UNIFORM(clusterid, warp->block->cluster->id[axis])                                           \
    UNIFORM(nclusterid, grid->clusters[axis])                                                    \
    UNIFORM(cluster_ctaid, warp->block->id[axis] % grid->cluster_shape[axis])                    \
    UNIFORM(cluster_nctaid, grid->cluster_shape[axis])                                           \
    UNIFORM(cluster_ctarank, warp->block->rank)                                                  \
    UNIFORM(cluster_nctarank, grid->cluster_blocks)                                              \
    UNIFORM(clock, (uint32_t)nanoseconds(warp, CLOCK_MONOTONIC))                                 \
    UNIFORM(clock_hi, nanoseconds(warp, CLOCK_MONOTONIC) >> 32)                                  \
    UNIFORM(clock64, nanoseconds(warp, CLOCK_MONOTONIC))                                         \
    UNIFORM(globaltimer, nanoseconds(warp, CLOCK_REALTIME))                                      \
    UNIFORM(globaltimer_lo, (uint32_t)nanoseconds(warp, CLOCK_REALTIME))                         \
    UNIFORM(globaltimer_hi, nanoseconds(warp, CLOCK_REALTIME) >> 32)                             \
    UNIFORM(envreg1, workspace_address(launch) >> 32)                                            \
    UNIFORM(envreg2, (uint32_t)workspace_address(launch))                                        \
    UNIFORM(dynamic_smem_size, launch->dynamic_shared_bytes)                                     \
    UNIFORM(total_smem_size, grid->shared_bytes - RESERVED_SHARED_BYTES)                         \
    UNIFORM(aggr_smem_size, grid->shared_bytes)                                                  \
    UNIFORM(reserved_smem_offset_end, RESERVED_SHARED_BYTES)                                     \
    UNIFORM(reserved_smem_offset_cap, RESERVED_SHARED_BYTES)                                     \
    UNIFORM(reserved_smem_offset_1, RESERVED_SHARED_SLOT)

#define READER_CONTEXT                                                       \
    __attribute__((unused)) const struct grid *grid = warp->worker->grid;    \
    __attribute__((unused)) const struct exec_launch *launch = grid->launch; \
    __attribute__((unused)) unsigned axis = op->mode

#define PER_LANE_READER(name, value)                                               \
    static void read_##name(struct warp *warp, const struct op *op, uint32_t mask) \
    {                                                                              \
        READER_CONTEXT;                                                            \
        uint32_t values[LANES];                                                    \
        for (uint32_t lane = 0; lane < LANES; lane++)                              \
            values[lane] = (value);                                                \
        write_narrow(warp, op, values, mask);                                      \
    }
#define UNIFORM_READER(name, value)                                                \
    static void read_##name(struct warp *warp, const struct op *op, uint32_t mask) \
    {                                                                              \
        READER_CONTEXT;                                                            \
        write_everywhere(warp, op, (value), mask);                                 \
    }

VECTORISED static void write_narrow(struct warp *warp, const struct op *op, const uint32_t *values,
                                    uint32_t mask)
{
    blend_32(row_of(warp, op->out[0]), values, mask);
}

VECTORISED static void write_everywhere(struct warp *warp, const struct op *op, uint64_t value, uint32_t mask)
{
    write_uniform(warp, op->out[0], value, mask);
}

SPECIAL_REGISTERS(PER_LANE_READER, UNIFORM_READER)

static const struct {
    const char *name;
    op_action *read;
} readers[] = {
#define READER_ROW(name, value) {"%" #name, read_##name},
    SPECIAL_REGISTERS(READER_ROW, READER_ROW)
#undef READER_ROW
};

/* The other environment registers, the performance counters, and these offsets and handles. */
static bool reads_as_zero(const char *name)
{
    static const char *const prefixes[] = {"%envreg", "%pm", "%reserved_smem_offset_", "%current_graph_exec"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

static enum width width_of_special(const char *name)
{
    if (same_text(name, "%is_explicit_cluster"))
        return WIDTH_PREDICATE;
    return same_text(name, "%clock64") || same_text(name, "%globaltimer") || same_text(name, "%gridid")
               ? WIDTH_64
               : WIDTH_32;
}

struct operand special_register(struct decoder *decoder, const struct ptx_operand *operand)
{
    const char *name = operand->symbol->name;
    int axis = operand->selector ? operand->selector[1] - 'x' : 0;
    if (same_text(name, "WARP_SZ"))
        return constant(decoder, LANES);
    if (axis < 0 || axis > 2) {
        require(decoder, same_text(operand->selector, ".w"));
        return constant(decoder, 0);
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!same_text(readers[i].name, name))
            continue;
        struct op read = blank_op(decoder);
        read.run = readers[i].read;
        read.mode = (uint8_t)axis;
        read.out[0] = temporary(decoder, width_of_special(name));
        emit(decoder, read);
        return read.out[0];
    }
    require(decoder, reads_as_zero(name));
    return constant(decoder, 0);
}
