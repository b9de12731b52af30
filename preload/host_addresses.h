/* The addresses of the program's calls, and the lines that libbacktrace does not find for them. */
#pragma once

#include "core/image/host_line.h"

/* The calling thread's, innermost first and without gpudbg's own. Each lies within a call instruction. */
size_t host_addresses_capture(uintptr_t *addresses, size_t room);
/* `offset` is the address as the object's file has it. The result stays ours. Needs the state lock. */
struct host_line host_address_line(const char *object, uintptr_t offset);
