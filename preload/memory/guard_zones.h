#pragma once
#include "core/memory/allocation.h"
static inline void guard_zones_check(const struct allocation *a)
{
    (void)a;
}
