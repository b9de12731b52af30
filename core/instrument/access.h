/* What an instruction does to memory. */
#pragma once

#include "core/instrument/pass.h"

enum { MAX_INSTR_ACCESSES = 2 }; /* a copy reads and writes */

struct access {
    struct ptx_stmt *instr;
    struct ptx_operand address;
    enum ptx_space space;
    struct ptx_operand guard;   /* no symbol if every thread that gets here takes part */
    struct ptx_symbol *length;  /* holds the number of bytes, if that varies; else NULL */
    uint32_t most;              /* bytes; 0 if only `length` tells */
    uint32_t lines, line_bytes; /* of a tile, whose lines have gaps between them; else 0 */
    struct device_access shape;
    bool is_collective;      /* a warp runs the instruction as one */
    bool may_read_unwritten; /* of what it does not compute with */
    bool may_be_remote;      /* in another block's shared memory */
    /* Set by accesses_find(). */
    struct root *root;
    bool is_aligned; /* if its root is an argument, as long as that is */
};

/* The first byte that must be valid, and the one after the last, counted from the address. */
static inline uint32_t access_first_used(const struct access *access)
{
    return __builtin_ctz(~access->shape.unused_bytes);
}

uint32_t access_end_of_used(const struct access *access);

/* The compiler widens a load to a size that it has an instruction for, even past the end of the data. This
 * notes which bytes those are, before any pass adds uses of its own. */
void access_find_unused_bytes(struct pass *pass);
bool access_is_in(const struct ptx_stmt *instr);
/* Gives how many accesses the instruction makes, or 0 if they are not modelled. What a guard or a length
 * needs is computed before the instruction. Needs pass->uses. */
uint32_t access_describe(struct pass *pass, struct ptx_stmt *instr, struct access found[MAX_INSTR_ACCESSES]);
/* What coverage calls those that are not. */
const char *access_family(struct pass *pass, const struct ptx_stmt *instr);
/* An address operand's generic address, in a new register. */
struct ptx_operand access_emit_address(struct pass *pass, struct ptx_operand address, enum ptx_space space);
/* The bytes from one line of a wmma's tile to the next. */
struct ptx_operand access_emit_tile_stride(struct pass *pass, const struct ptx_stmt *instr);
