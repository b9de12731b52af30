/* The checks on accesses: their bounds, their alignment, and whether what they read was written.
 *
 * Accesses in straight-line code are grouped into regions. One test before a region covers all of its
 * addresses, and the region itself stays as it was. When the test fails, a helper looks at each access. If
 * all are good after all, the region runs; only if one must be skipped does a guarded copy run instead. So a
 * correct program always runs the original instructions. For `init`, see marks.h.
 *
 * A warp takes a region with a matrix instruction as one, and skips that instruction as one. */
#pragma once

#include "core/instrument/accesses.h"

enum { MAX_REGION_ACCESSES = 32 }; /* each has a bit in a register */

/* Accesses at constant offsets from one address, under one guard. All else is as the first one says. */
struct span {
    struct ptx_operand address; /* a register, a variable or a constant */
    access_list accesses;
};

struct region {
    struct ptx_stmt *first, *last; /* both are accesses */
    VEC(struct span) spans;
    uint32_t access_count;
    const struct ptx_stmt *collective; /* its first matrix instruction, or NULL */
    /* Set by bounds_add_tests(). */
    struct ptx_symbol *start, *end; /* labels */
    struct ptx_symbol *skipped;
    struct ptx_stmt *way_out; /* of the cold code; the copy goes before it */
};

typedef VEC(struct region) regions;

regions bounds_add_tests(struct pass *pass);
/* skips.c: once the regions' code is final. */
void bounds_add_copies(struct pass *pass, const regions *all);

/* regions.c: also moves up what the tests need. The accesses are in the order of the text. */
regions regions_find(struct pass *pass, access_list accesses);
/* close_look.c: calls the helper at the cursor, and gives the bits of the accesses to skip. */
struct ptx_operand region_emit_close_look(struct pass *pass, const struct region *region);
/* How the span's address is written, once its test has been emitted. */
struct form span_form(const struct span *span);
