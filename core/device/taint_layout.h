/* What the passes and the helpers that follow suspect values share; see core/instrument/taint.h. */
#pragma once

#include <stdint.h>

enum taint_kind { TAINT_SHUFFLED, TAINT_UNWRITTEN, TAINT_UNRECORDED, TAINT_KINDS };

enum { PASSED_BYTES = 128, MOST_PRIVATE_TAINTS = 256 };

/* One for each thread and kind, in local memory. An array of private_taint follows it. */
struct taint_memory {
    uint32_t count, capacity; /* of those */
    /* Of the arguments of the latest call, side by side, or else of the latest result. */
    uint32_t passed_origins[PASSED_BYTES / sizeof(uint32_t)];
    uint8_t passed_bits[PASSED_BYTES];
};

/* A word of the thread's own memory that holds a suspect value. */
struct private_taint {
    uint32_t address, origin, bits;
};

/* ---- Of `init` ---- */

/* The low bits of an origin. Above them it has the site of a read, plus one, in as few bits as its kernel
 * needs. The rest is the read's place in unwritten_table.reads. */
enum taint_history {
    TAINT_COMPUTED, /* or read from shared memory that nothing has written */
    TAINT_PADDING,  /* only copied, and there are written bytes near where it was read */
    TAINT_COPIED,   /* from global memory */
    TAINT_STAGED, /* likewise, and then through shared memory, as a transposition does with whatever is there
                   */
    TAINT_HISTORY = 3,
    TAINT_HISTORY_BITS = 2,
};

enum { UNWRITTEN_READS = 1 << 15, UNWRITTEN_CALLERS = 4, SHARED_TAINTS = 1 << 20 };
/* The `stretch` of a wmma.store has its number of lines above the bytes in each. */
enum { TILE_LINES_SHIFT = 16 };
enum { TILE_LINES = 32, TILE_LINE_BYTES = 128 };

/* What a finding says of a read, if its value comes to matter. */
struct unwritten_read {
    uint32_t origin, owner_tag; /* the second stands for the launch and the block */
    uint64_t address, base, end;
    uint16_t size, owner, thread[3], caller_count;
    uint32_t callers[UNWRITTEN_CALLERS];
};

/* One per context. */
struct unwritten_table {
    /* Two matrices, in which each byte is the number of its line, and its place in that. Loading them shows
     * which bytes of a tile each lane gets. */
    uint8_t lines[TILE_LINES][TILE_LINE_BYTES], offsets[TILE_LINES][TILE_LINE_BYTES];
    uint64_t read_count;
    struct unwritten_read reads[UNWRITTEN_READS]; /* the latest */
    uint64_t shared_taints[SHARED_TAINTS];        /* a tag above the origin of what a shared word holds */
};
