/* Runs NVIDIA's assembler. */
#pragma once

#include "core/base/diag.h"
#include "core/base/text.h"

/* `arguments` end with NULL, and name neither input nor output. Returns false if ptxas could not be run.
 * If it refused the PTX, `cubin` stays empty and `log` has what it said. */
bool ptxas_run(const char *ptxas, const char *const *arguments, const char *ptx, size_t length,
               struct text *cubin, struct text *log, struct diag *diag);
