/* From a line to the instructions where a thread stops for it. */
#pragma once

#include "core/breaks/spec.h"
#include "core/image/image.h"
#include "core/ptx/uses.h"

struct code {
    const struct ptx_module *module;
    const struct image_part *part; /* may be NULL */
};

/* What has been seen of a stop's file. All zeroes is nothing. */
struct surroundings {
    bool has_code, has_line_table, is_matched;
    uint32_t below, above; /* the nearest lines with code, or 0 */
};

bool stop_covers(const struct stop *stop, struct code code, const struct ptx_stmt *instr);
/* Adds what a kernel and its callees show, and gives whether they have the line. */
bool stop_search(const struct stop *stop, struct code code, const struct ptx_function *kernel,
                 struct surroundings *seen);

struct anchor {
    struct ptx_stmt *instr;
    bool is_after; /* the thread stops after it, so that its result is there */
};

typedef VEC(struct anchor) anchors;

/* One for each copy of the line, as far as that can be told. Needs ptx_find_uses() to have run. */
anchors stop_find_anchors(struct arena *arena, const struct stop *stop, struct code code,
                          struct ptx_function *function);
