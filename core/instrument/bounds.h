/* Bounds checks on global and generic loads, stores and atomics.
 *
 * Accesses in straight-line code are grouped into regions. One test before a region covers all of its
 * addresses, and the region itself stays as it was. When the test fails, a helper looks at each access. If
 * all are good after all, the region runs; only if one must be skipped does a guarded copy run instead. So a
 * correct program always runs the original instructions. */
#pragma once

#include "core/instrument/accesses.h"

enum { MAX_REGION_ACCESSES = 32 }; /* each has a bit in a register */

struct access {
    struct ptx_stmt *instr;
    int32_t offset; /* from its span's address */
};

/* Accesses at constant offsets from one address, under one guard. */
struct span {
    struct ptx_operand address; /* a register, a variable or a constant */
    struct ptx_operand guard;   /* no symbol if there is none */
    struct root *root;
    VEC(struct access) accesses;
};

struct region {
    struct ptx_stmt *first, *last; /* both are accesses */
    VEC(struct span) spans;
    uint32_t access_count;
    /* Set by bounds_add_tests(). */
    struct ptx_symbol *start, *end; /* labels */
    struct ptx_symbol *skipped;
    struct ptx_stmt *way_out; /* of the cold code; the copy goes before it */
};

typedef VEC(struct region) regions;

regions bounds_add_tests(struct pass *pass);
/* Once the regions' code is final. */
void bounds_add_copies(struct pass *pass, const regions *all);

/* regions.c: also moves up what the tests need. The accesses are in the order of the text. */
regions regions_find(struct pass *pass, checked_accesses accesses);
