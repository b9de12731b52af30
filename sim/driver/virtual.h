/* Addresses and memory that a program reserves and maps by itself. */
#pragma once

#include "sim/driver/memory.h"

/* NULL if the address lies in none. */
struct span *virtual_find_reservation(uint64_t address);
