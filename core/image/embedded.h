/* The PTX that ptxas leaves in a cubin when it generates line information. */
#pragma once

#include "core/image/cubin.h"

/* Adds a part for each piece of PTX in the cubin. Needs `arena` running. */
void embedded_add_parts(struct arena *arena, image_parts *parts, const struct cubin *cubin);
