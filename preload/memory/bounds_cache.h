/* Keeps a kernel's cache of bounds from answering with what is no longer true; see struct device_kernel. */
#pragma once

#include "preload/kernel.h"

/* The salt for a launch that is about to be made. */
uint16_t bounds_cache_salt(struct instance *instance);
