/* The arithmetic that the matrix products share. */
#pragma once

#include "sim/exec/fragment.h"

double matrix_value(enum ptx_type type, uint64_t bits);
/* `sums` and `a` go row by row, and so does `b`, which is K by N. `counts_differences` is for .xor.popc. */
void matrix_accumulate(struct matrix_shape shape, bool counts_differences, const double *a, const double *b,
                       double *restrict sums);
/* With the .satfinite of `op`. */
uint64_t matrix_result(const struct op *op, enum ptx_type type, double sum);
