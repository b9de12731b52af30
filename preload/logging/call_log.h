/* The live log of the program's driver calls. Nothing here needs a session, or takes a lock. */
#pragma once

#include "preload/logging/arguments.h"
#include "preload/routes.h"

/* When a call that is to be logged began; 0 for one that is not. */
uint64_t call_log_begin(const struct route *route);
/* `arguments` ends with one that has no name. */
void call_log_end(const struct route *route, uint64_t began, CUresult result,
                  const struct argument *arguments);
