#include "sim/exec/access.h"
#include "sim/exec/rows.h"

#include <inttypes.h>

/* Addresses whose bytes lie together on the host. */
struct region {
    uint64_t start, size;
    char *host;
    uint32_t lane_stride; /* for local memory, where each lane has its own */
    bool read_only, is_host_memory, is_managed;
};

static bool holds(const struct exec_range *range, uint64_t address)
{
    return address - range->address < range->size;
}

static const struct exec_range *search_ranges(struct worker *worker, uint8_t *hint, uint64_t address)
{
    for (*hint = 0; *hint < RECENT_RANGES; ++*hint)
        if (holds(&worker->ranges[*hint], address))
            return &worker->ranges[*hint];

    *hint = (uint8_t)(worker->oldest_range++ % RECENT_RANGES);
    const struct exec_device *device = worker->grid->device;
    struct exec_range range = {0};
    if (!device->translate(device->context, address, &range))
        return NULL;
    worker->ranges[*hint] = range;
    return &worker->ranges[*hint];
}

INLINED struct region global_region(struct warp *warp, const struct op *op, uint64_t address)
{
    struct grid *grid = warp->worker->grid;
    if (is_in_window(address, WORKSPACE_WINDOW) && grid->launch->cooperative)
        return (struct region){WORKSPACE_WINDOW, sizeof grid->workspace, .host = (char *)grid->workspace};
    uint8_t *hint = &warp->worker->range_hints[op->rank % RANGE_HINTS];
    const struct exec_range *range = &warp->worker->ranges[*hint];
    if (!holds(range, address))
        range = search_ranges(warp->worker, hint, address);
    return range ? (struct region){range->address,   range->size,           range->host,      0,
                                   range->read_only, range->is_host_memory, range->is_managed}
                 : (struct region){0};
}

INLINED struct region shared_region(const struct warp *warp, uint32_t address)
{
    const struct grid *grid = warp->worker->grid;
    uint32_t owner = address >> SHARED_RANK_SHIFT;
    if (owner > grid->cluster_blocks)
        return (struct region){0};
    const struct block *block = owner ? &warp->block->cluster->blocks[owner - 1] : warp->block;
    return (struct region){owner << SHARED_RANK_SHIFT, grid->shared_bytes, .host = block->shared};
}

INLINED struct region narrow_region(const struct warp *warp, enum ptx_space space, uint32_t address)
{
    const struct grid *grid = warp->worker->grid;
    if (space == PTX_SHARED)
        return shared_region(warp, address);
    if (space == PTX_CONST) {
        const struct exec_range *bank = &grid->launch->kernel->module->const_bank;
        return (struct region){0, bank->size, bank->host, .read_only = true};
    }
    if (space == PTX_PARAM && address >= ARGUMENTS_START)
        return (struct region){ARGUMENTS_START, grid->argument_bytes, grid->arguments, .read_only = true};
    return (struct region){0, warp->local_bytes, warp->local, .lane_stride = warp->local_bytes};
}

static bool is_narrow(enum ptx_space space)
{
    return space != PTX_GENERIC && space != PTX_GLOBAL;
}

/* The region that `address` would be in. The caller checks that it is. */
INLINED struct region find_region(struct warp *warp, const struct op *op, enum ptx_space space,
                                  uint64_t address)
{
    if (is_narrow(space))
        return narrow_region(warp, space, (uint32_t)address);
    enum ptx_space window = space == PTX_GLOBAL || address < EXEC_WINDOWS_START ? PTX_GLOBAL
                            : is_in_window(address, SHARED_WINDOW)              ? PTX_SHARED
                            : is_in_window(address, LOCAL_WINDOW)               ? PTX_LOCAL
                            : is_in_window(address, PARAM_WINDOW)               ? PTX_PARAM
                                                                                : PTX_GLOBAL;
    if (window == PTX_GLOBAL)
        return global_region(warp, op, address);
    struct region region = narrow_region(warp, window, (uint32_t)address);
    region.start += address - (uint32_t)address;
    return region;
}

INLINED void count_access(const struct warp *warp, const struct region *region, enum access access)
{
    struct grid *grid = warp->worker->grid;
    if (region->is_host_memory || region->is_managed)
        warp->worker->host_may_answer = true;
    if (region->is_host_memory)
        atomic_fetch_add(access == ACCESS_READ ? &grid->host_reads : &grid->host_writes, 1);
}

static char *find_bytes(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                        uint64_t address, uint64_t size, enum access access)
{
    struct region region = find_region(warp, op, space, address);
    uint64_t offset = (is_narrow(space) ? (uint32_t)address : address) - region.start;
    if (offset >= region.size || size > region.size - offset || (region.read_only && access == ACCESS_WRITE))
        return NULL;
    count_access(warp, &region, access);
    return region.host + (size_t)lane * region.lane_stride + offset;
}

char *try_locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                 uint64_t address, uint64_t size)
{
    return find_bytes(warp, op, lane, space, address, size, ACCESS_READ);
}

static _Noreturn void fault_access(struct warp *warp, const struct op *op, unsigned lane,
                                   enum ptx_space space, uint64_t address, uint64_t size, uint32_t alignment,
                                   enum access access)
{
    bool is_misaligned = address & (alignment - 1);
    fault(warp, op, lane, is_misaligned ? EXEC_MISALIGNED : EXEC_ILLEGAL_ADDRESS,
          "%s address 0x%" PRIx64 " in %s of %" PRIu64 " bytes by %s",
          is_misaligned ? "misaligned" : "illegal", is_narrow(space) ? (uint32_t)address : address,
          access == ACCESS_WRITE ? "a write" : "a read", size, op->stmt->mnemonic->text);
}

char *locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space, uint64_t address,
             uint64_t size, uint32_t alignment, enum access access)
{
    char *host = address & (alignment - 1) ? NULL : find_bytes(warp, op, lane, space, address, size, access);
    if (!host)
        fault_access(warp, op, lane, space, address, size, alignment, access);
    return host;
}

uint64_t lane_address(const struct warp *warp, const struct address *at, unsigned lane)
{
    return read_lane(warp, at->base, lane) + (uint64_t)at->offset;
}

char *locate_operand(struct warp *warp, const struct op *op, unsigned lane, const struct address *at,
                     uint64_t size, uint32_t alignment, enum access access)
{
    return locate(warp, op, lane, at->space, lane_address(warp, at, lane), size, alignment, access);
}

/* Offsets have 31 bits, so only so much of a region round the first lane's address is in reach. */
enum { REACH = 1 << 30 };

INLINED uint32_t in_mask(uint32_t mask, int lane)
{
    return -(uint32_t)((mask & lane_bits[lane]) != 0);
}

/* Whether the register in each lane of `mask` is `start` plus `step` for each lane before it. */
INLINED bool is_even(const struct warp *warp, struct operand base, uint32_t mask, uint64_t start,
                     uint32_t step)
{
    const uint32_t *narrow = row_of(warp, base);
    const uint64_t *wide = row_of(warp, base);
    uint32_t narrow_gaps = 0;
    uint64_t wide_gaps = 0;
    if (base.width == WIDTH_32)
        for (uint32_t lane = 0, at = (uint32_t)start; lane < LANES; lane++, at += step)
            narrow_gaps |= (narrow[lane] ^ at) & in_mask(mask, (int)lane);
    else if (base.width == WIDTH_64 && mask == ALL_LANES)
        for (uint64_t lane = 0, at = start; lane < LANES; lane++, at += step)
            wide_gaps |= wide[lane] ^ at;
    else if (base.width == WIDTH_64)
        for (uint64_t lane = 0, at = start; lane < LANES; lane++, at += step)
            wide_gaps |= (wide[lane] ^ at) & -((mask >> lane) & 1);
    else
        return !base.width;
    return !narrow_gaps && !wide_gaps;
}

/* The two commonest shapes, which the first and last lanes nearly always give away. `place` is the first
 * lane's in the region. */
INLINED bool spread_evenly(const struct warp *warp, const struct op *op, uint32_t size,
                           const struct region *region, uint64_t place, struct spread *spread)
{
    uint32_t mask = spread->lanes, first = first_lane(mask), last = LANES - 1 - (uint32_t)__builtin_clz(mask);
    uint64_t base = read_lane(warp, op->at.base, first), span = read_lane(warp, op->at.base, last) - base;
    uint32_t step = span ? size : 0, before = first * step;
    if (span != (uint64_t)(last - first) * step || place < before ||
        place - before + (uint64_t)LANES * step > region->size ||
        !is_even(warp, op->at.base, mask, base - before, step))
        return false;
    spread->base = region->host + place - before;
    spread->shape = region->lane_stride ? SPREAD_ANY : step ? SPREAD_ROW : SPREAD_SAME;
    for (uint32_t lane = 0, at = 0; lane < LANES; lane++, at += step + region->lane_stride)
        spread->offsets[lane] = at;
    return true;
}

/* An offset from `start` that does not fit has its top bit set. */
INLINED void find_offsets(const struct warp *warp, const struct op *op, uint64_t start,
                          uint32_t *restrict offsets)
{
    uint64_t shift = (uint64_t)op->at.offset - start, widened[LANES];
    const uint32_t *narrow = row_of(warp, op->at.base);
    const uint64_t *wide = row_of(warp, op->at.base);
    uint32_t upper_bits = is_narrow(op->at.space) ? 0 : UINT32_MAX;
    if (op->at.base.width == WIDTH_32 && !upper_bits) {
        for (int lane = 0; lane < LANES; lane++)
            offsets[lane] = narrow[lane] + (uint32_t)shift;
        return;
    }
    if (op->at.base.width < WIDTH_64) {
        read_row(warp, op->at.base, widened);
        wide = widened;
    }
    for (int lane = 0; lane < LANES; lane++)
        offsets[lane] = (uint32_t)(wide[lane] + shift) |
                        -(uint32_t)(((uint32_t)((wide[lane] + shift) >> 32) & upper_bits) != 0);
}

INLINED void keep_offsets(struct spread *spread, uint32_t otherwise)
{
    for (int lane = 0; lane < LANES; lane++)
        spread->offsets[lane] =
            otherwise ^ ((spread->offsets[lane] ^ otherwise) & in_mask(spread->lanes, lane));
}

/* Not 0 for an offset that is misaligned or past `last`. */
INLINED uint32_t flaws_of(uint32_t offset, uint32_t last, uint32_t size)
{
    return ((offset | (last - offset)) & ~(uint32_t)INT32_MAX) | (offset & (size - 1));
}

INLINED void spread_anyhow(const struct warp *warp, const struct op *op, uint32_t size,
                           const struct region *region, uint64_t place, struct spread *spread)
{
    /* Going back by a multiple of the size keeps offsets aligned as their addresses are. */
    uint32_t first = (place < REACH ? (uint32_t)place : REACH) & -size, flaws = 0;
    uint64_t skipped = place - first, room = region->size - skipped - size;
    uint32_t last = room < INT32_MAX ? (uint32_t)room : INT32_MAX;
    spread->base = region->host + skipped;
    spread->shape = SPREAD_ANY;
    find_offsets(warp, op, region->start + skipped, spread->offsets);
    if (spread->lanes != ALL_LANES)
        keep_offsets(spread, first);
    for (int lane = 0; lane < LANES; lane++)
        flaws |= flaws_of(spread->offsets[lane], last, size);
    if (flaws) {
        EACH_LANE (lane, spread->lanes & (spread->lanes - 1))
            spread->lanes &= flaws_of(spread->offsets[lane], last, size) ? ~lane_bit(lane) : ALL_LANES;
        keep_offsets(spread, first);
    }
    for (uint32_t lane = 0; region->lane_stride && lane < LANES; lane++)
        spread->offsets[lane] += lane * region->lane_stride;
}

VECTORISED void locate_spread(struct warp *warp, const struct op *op, uint32_t mask, uint32_t size,
                              enum access access, struct spread *restrict spread)
{
    uint64_t first = read_lane(warp, op->at.base, first_lane(mask)) + (uint64_t)op->at.offset;
    first = is_narrow(op->at.space) ? (uint32_t)first : first;
    struct region region = find_region(warp, op, op->at.space, first);
    uint64_t place = first - region.start;
    if (place >= region.size || size > region.size - place || first & (size - 1) ||
        (region.read_only && access == ACCESS_WRITE))
        fault_access(warp, op, first_lane(mask), op->at.space, first, size, size, access);
    count_access(warp, &region, access);
    spread->lanes = mask;
    spread->is_private = region.lane_stride;
    if (!spread_evenly(warp, op, size, &region, place, spread))
        spread_anyhow(warp, op, size, &region, place, spread);
}

VECTORISED void locate_lanes(struct warp *warp, const struct op *op, uint32_t mask, uint32_t size,
                             enum access access, char *hosts[LANES])
{
    struct spread spread;
    locate_spread(warp, op, mask, size, access, &spread);
    for (int lane = 0; lane < LANES; lane++)
        hosts[lane] = spread.base + spread.offsets[lane];
    EACH_LANE (lane, mask & ~spread.lanes)
        hosts[lane] = locate_operand(warp, op, lane, &op->at, size, size, access);
}
