/* From a device address to the host bytes behind it. */
#pragma once

#include "sim/exec/machine.h"

enum access { ACCESS_READ, ACCESS_WRITE };

/* NULL unless all `size` bytes are there. */
char *try_locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                 uint64_t address, uint64_t size);

/* The others fault instead, and also if the address is not a multiple of `alignment`, a power of two. */
char *locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space, uint64_t address,
             uint64_t size, uint32_t alignment, enum access access);
char *locate_operand(struct warp *warp, const struct op *op, unsigned lane, const struct address *at,
                     uint64_t size, uint32_t alignment, enum access access);

/* Where some lanes' bytes are. Those at the other lanes' offsets may be read too. */
struct spread {
    uint32_t offsets[LANES];
    char *base;
    uint32_t lanes;
    enum { SPREAD_SAME, SPREAD_ROW, SPREAD_ANY } shape; /* the first two start at `base` */
    bool is_private;                                    /* it is local memory */
};

/* The `size` aligned bytes at op->at, for the first lane of `mask` and the others that are near it. */
void locate_spread(struct warp *warp, const struct op *op, uint32_t mask, uint32_t size, enum access access,
                   struct spread *spread);
/* The same for all of `mask`. The other lanes get bytes that may be read. */
void locate_lanes(struct warp *warp, const struct op *op, uint32_t mask, uint32_t size, enum access access,
                  char *hosts[LANES]);

uint64_t lane_address(const struct warp *warp, const struct address *at, unsigned lane);

static inline bool is_in_window(uint64_t address, uint64_t window)
{
    return address - window <= UINT32_MAX;
}

/* The same place in the shared memory of another block of the cluster. */
static inline uint64_t in_block(uint64_t shared_address, uint32_t rank)
{
    return low_bits(shared_address, SHARED_RANK_SHIFT) | (rank + 1) << SHARED_RANK_SHIFT;
}

/* Whether other host threads can reach what the lane's address names. */
static inline bool is_global(const struct warp *warp, const struct address *at, unsigned lane)
{
    return at->space == PTX_GLOBAL ||
           (at->space == PTX_GENERIC && !is_in_window(lane_address(warp, at, lane), SHARED_WINDOW));
}

#define LOAD_AS(type, host)                 \
    __extension__({                         \
        type value;                         \
        memcpy(&value, host, sizeof value); \
        (uint64_t) value;                   \
    })

/* `size` is 1, 2, 4 or 8. The host is little-endian, like the device. */
static inline uint64_t load_bytes(const char *host, unsigned size)
{
    if (size == 4)
        return LOAD_AS(uint32_t, host);
    return size == 8 ? LOAD_AS(uint64_t, host) : size == 2 ? LOAD_AS(uint16_t, host) : (uint8_t)*host;
}
