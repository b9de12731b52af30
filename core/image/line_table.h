/* DWARF line tables: those of a cubin, and those of a program for the host. */
#pragma once

#include "core/image/cubin.h"

struct line_row {
    uint64_t address;
    const struct image_location *location;
};

/* The rows of one function. Addresses start at 0 in each, so only the symbol tells functions apart. */
struct line_sequence {
    uint32_t symbol;
    VEC(struct line_row) rows;
};

typedef VEC(struct line_sequence) line_sequences;

/* Gives what can be read of a damaged table, since the PTX is of use without it. */
line_sequences line_table_read(struct arena *arena, const struct cubin *cubin, const char *section);
/* For a linked program or library. It keeps no rows, so each call reads through the table. NULL if no row has
 * the address. */
const struct image_location *line_table_search(struct arena *arena, const struct cubin *elf,
                                               uint64_t address);
/* The last row at or below the address, or NULL. */
const struct image_location *line_table_find(const struct line_sequence *sequence, uint64_t address);
