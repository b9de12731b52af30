/* The ways in which CUDA's math library, once inlined, makes an Inf on purpose or discards a conversion.
 * Anywhere else a literal Inf is a mask. These need pass->uses. */
#pragma once

#include "core/instrument/float_format.h"

/* The operand is a literal +Inf that arithmetic takes in, which is how the library overflows. */
bool library_overflows_with(const struct pass *pass, const struct ptx_stmt *instr,
                            const struct ptx_operand *operand);
/* Why an Inf or a NaN would come of this arithmetic. */
enum birth_cause library_cause_of(const struct pass *pass, const struct ptx_stmt *instr);
/* The instruction selects this literal Inf for an argument that is out of range, or at a pole. */
bool library_selects(const struct pass *pass, const struct ptx_stmt *select,
                     const struct ptx_operand *literal);
/* For an instruction that so selects +Inf: the float that it has tested, in a register with one write. */
struct ptx_operand library_tested_by(const struct pass *pass, const struct ptx_stmt *select);
/* The instruction turns zero into Inf by flipping its exponent. */
bool library_flips_exponent(const struct ptx_stmt *instr);
/* The instruction puts a double Inf together from its halves, as for pow(0, -1). */
bool library_builds_pole(const struct pass *pass, const struct ptx_stmt *instr);
/* Only the lowest bits of this integer matter, as they do of a quadrant. */
bool library_takes_quadrant(const struct pass *pass, const struct ptx_symbol *integer, int depth);
/* The instruction makes a power of two, with ex2 or by shifting an integer into the place of an exponent. */
bool library_starts_exponential(const struct ptx_stmt *instr);
/* The division is a step of a math function, which has another way for arguments that overflow here. */
bool library_divides(const struct pass *pass, const struct ptx_stmt *division);
