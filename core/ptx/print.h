/* From the IR back to PTX text. */
#pragma once

#include "core/base/text.h"
#include "core/ptx/ir.h"

void ptx_print_operand(struct text *out, const struct ptx_operand *operand);
/* An instruction on one line, with its guard and without its semicolon. */
void ptx_print_instr(struct text *out, const struct ptx_stmt *instr);
/* Any statement, and a newline. A function's definition comes whole. */
void ptx_print_stmt(struct text *out, const struct ptx_stmt *stmt);
/* A function without its body; the second adds a semicolon and a newline. */
void ptx_print_signature(struct text *out, const struct ptx_function *function);
void ptx_print_declaration(struct text *out, const struct ptx_function *function);
void ptx_print_function(struct text *out, const struct ptx_function *function);
void ptx_print_module(struct text *out, const struct ptx_module *module);
