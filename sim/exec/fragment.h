/* How a matrix is spread over the registers of a warp.
 *
 * Every fragment is made of tiles of eight rows. Four lanes share a row of a tile, and each holds a run of
 * neighbouring elements. Tiles are numbered down the matrix first, then across. B is seen transposed, N by
 * K, so that it is laid out like A. */
#pragma once

#include "sim/exec/decode.h"

enum matrix_role { MATRIX_A, MATRIX_B, MATRIX_C };
enum { MAX_MATRIX_ELEMENTS = 16 * 256, MAX_ACCUMULATOR_ELEMENTS = 256 };

struct matrix_shape {
    uint32_t m, n, k;
};

struct fragment {
    const struct operand *registers;
    uint32_t register_count; /* wmma's f16 fragments have more than they need, and repeat themselves */
    uint32_t rows, columns, run;
    enum ptx_type type;
    uint32_t bits, register_bits;
};

/* Takes a modifier such as m16n8k16. */
struct matrix_shape take_matrix_shape(struct decoder *decoder);
struct fragment decode_fragment(struct decoder *decoder, uint32_t operand, struct matrix_shape shape,
                                enum matrix_role role, enum ptx_type type, bool is_written);

/* The bits of each element, row by row. */
void fragment_read(const struct warp *warp, const struct fragment *fragment, uint64_t *matrix);
void fragment_write(struct warp *warp, const struct fragment *fragment, const uint64_t *matrix);
