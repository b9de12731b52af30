#include "sim/exec/access.h"
#include "sim/exec/rows.h"

#include <inttypes.h>

/* Addresses whose bytes lie together on the host. */
struct region {
    uint64_t start, size;
    char *host;
    uint32_t lane_stride; /* for local memory, where each lane has its own */
    bool read_only;
};

static bool holds(const struct exec_range *range, uint64_t address)
{
    return address - range->address < range->size;
}

static const struct exec_range *find_range(struct worker *worker, const struct op *op, uint64_t address)
{
    uint8_t *hint = &worker->range_hints[op->rank % RANGE_HINTS];
    if (holds(&worker->ranges[*hint], address))
        return &worker->ranges[*hint];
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

static struct region global_region(struct warp *warp, const struct op *op, uint64_t address)
{
    struct grid *grid = warp->worker->grid;
    if (is_in_window(address, WORKSPACE_WINDOW) && grid->launch->cooperative)
        return (struct region){WORKSPACE_WINDOW, sizeof grid->workspace, (char *)grid->workspace, 0, false};
    const struct exec_range *range = find_range(warp->worker, op, address);
    return range ? (struct region){range->address, range->size, range->host, 0, range->read_only}
                 : (struct region){0};
}

static struct region shared_region(const struct warp *warp, uint32_t address)
{
    const struct grid *grid = warp->worker->grid;
    uint32_t owner = address >> SHARED_RANK_SHIFT;
    if (owner > grid->cluster_blocks)
        return (struct region){0};
    const struct block *block = owner ? &warp->block->cluster->blocks[owner - 1] : warp->block;
    return (struct region){owner << SHARED_RANK_SHIFT, grid->shared_bytes, block->shared, 0, false};
}

static struct region narrow_region(const struct warp *warp, enum ptx_space space, uint32_t address)
{
    const struct grid *grid = warp->worker->grid;
    if (space == PTX_SHARED)
        return shared_region(warp, address);
    if (space == PTX_CONST) {
        const struct exec_range *bank = &grid->launch->kernel->module->const_bank;
        return (struct region){0, bank->size, bank->host, 0, true};
    }
    if (space == PTX_PARAM && address >= ARGUMENTS_START)
        return (struct region){ARGUMENTS_START, grid->argument_bytes, grid->arguments, 0, true};
    return (struct region){0, warp->local_bytes, warp->local, warp->local_bytes, false};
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

static char *find_bytes(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                        uint64_t address, uint64_t size, enum access access)
{
    struct region region = find_region(warp, op, space, address);
    uint64_t offset = (is_narrow(space) ? (uint32_t)address : address) - region.start;
    if (offset >= region.size || size > region.size - offset || (region.read_only && access == ACCESS_WRITE))
        return NULL;
    return region.host + (size_t)lane * region.lane_stride + offset;
}

char *try_locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                 uint64_t address, uint64_t size)
{
    return find_bytes(warp, op, lane, space, address, size, ACCESS_READ);
}

char *locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space, uint64_t address,
             uint64_t size, uint32_t alignment, enum access access)
{
    bool is_misaligned = address & (alignment - 1);
    char *host = is_misaligned ? NULL : find_bytes(warp, op, lane, space, address, size, access);
    if (!host)
        fault(warp, op, lane, is_misaligned ? EXEC_MISALIGNED : EXEC_ILLEGAL_ADDRESS,
              "%s address 0x%" PRIx64 " in %s of %" PRIu64 " bytes by %s",
              is_misaligned ? "misaligned" : "illegal", is_narrow(space) ? (uint32_t)address : address,
              access == ACCESS_WRITE ? "a write" : "a read", size, op->stmt->mnemonic->text);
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

/* The usual case, with every lane in the region of the first. */
VECTORISED static bool locate_in_one_region(struct warp *warp, const struct op *op, uint32_t mask,
                                            uint32_t size, enum access access, char **restrict hosts)
{
    uint64_t addresses[LANES], keep = is_narrow(op->at.space) ? UINT32_MAX : UINT64_MAX;
    read_row(warp, op->at.base, addresses);
    uint64_t first = addresses[first_lane(mask)], offset = (uint64_t)op->at.offset;
    for (int lane = 0; mask != ALL_LANES && lane < LANES; lane++)
        addresses[lane] = mask & lane_bits[lane] ? addresses[lane] : first;

    struct region region = find_region(warp, op, op->at.space, first + offset);
    if (region.size < size || (region.read_only && access == ACCESS_WRITE))
        return false;
    /* A place before the region or after `last` sets the top bit of one of the differences. */
    uint64_t last = region.size - size, outside = 0, all_bits = 0;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint64_t address = (addresses[lane] + offset) & keep, place = address - region.start;
        outside |= place | (last - place);
        all_bits |= address;
        hosts[lane] = (char *)((uintptr_t)region.host + place + lane * region.lane_stride);
    }
    return !(outside >> 63) && !(all_bits & (size - 1));
}

void locate_lanes(struct warp *warp, const struct op *op, uint32_t mask, uint32_t size, enum access access,
                  char *hosts[LANES])
{
    if (locate_in_one_region(warp, op, mask, size, access, hosts))
        return;
    for (unsigned lane = 0; lane < LANES; lane++)
        hosts[lane] = locate_operand(warp, op, mask & lane_bit(lane) ? lane : first_lane(mask), &op->at, size,
                                     size, access);
}
