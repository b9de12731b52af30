/* Tells whether a register's floats are finite. A format is a PTX type; a packed one counts as not finite, or
 * as a NaN, if any of its lanes is. */
#pragma once

#include "core/instrument/pass.h"

enum float_class { FLOAT_FINITE, FLOAT_INF, FLOAT_NAN };

/* PTX_TYPE_NONE for a type that has neither NaN nor Inf, or that no register holds alone. */
enum ptx_type float_format(enum ptx_type type);
/* The format that fills 32 bits with lanes of this one. */
enum ptx_type float_packed(enum ptx_type type);
/* The format of each half of this one, or PTX_TYPE_NONE. */
enum ptx_type float_half_of(enum ptx_type format);
/* The untyped register that holds one. */
enum ptx_type float_bits_type(enum ptx_type format);
enum float_class float_class_of(uint64_t bits, enum ptx_type format);

struct float_value {
    struct ptx_operand operand; /* as float instructions accept it */
    enum ptx_type format;
};

/* The rest have code at the cursor. */
struct float_value float_value_in(struct pass *pass, struct ptx_symbol *symbol, enum ptx_type format);

/* Predicates. */
struct float_tests {
    struct ptx_operand is_nan, is_finite;
};

struct float_tests float_emit_tests(struct pass *pass, struct float_value value);

/* Many values of one format, tested at little cost each. All zeroes is empty. */
struct float_batch {
    struct float_value sum;
};

void float_batch_add(struct pass *pass, struct float_batch *batch, struct float_value value);
struct ptx_operand float_batch_is_finite(struct pass *pass, const struct float_batch *batch);
