/* The PTX that ptxas leaves in a cubin when it generates line information. */
#pragma once

#include "core/image/cubin.h"

/* Adds a part for each piece of PTX in the cubin. Needs code->arena running. */
void embedded_add_parts(struct image_code *code, const struct cubin *cubin);
