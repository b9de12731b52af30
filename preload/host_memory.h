/* Tells a pointer to the host's ordinary memory, which was given to a kernel by mistake. */
#pragma once

#include <stdint.h>

/* Words such as "the host's stack", or NULL if it is none of the host's. This is slow. */
const char *host_memory_at(uint64_t address);
