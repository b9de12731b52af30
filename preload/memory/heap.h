/* The host's side of the table of blocks that kernels take with malloc(); see core/device/heap.cuh. */
#pragma once

#include "preload/kernel.h"

/* Gives the context its table, unless it has one. Needs the device lock, and the context to be current. */
CUresult heap_prepare(struct context *context);
/* False if no kernel of that code can call malloc or free. */
bool heap_is_named_in(const struct image_code *code);
/* The original of a kernel, or with NULL of an unknown one, is about to run. */
void heap_note_unchecked(struct kernel *kernel);
/* Blocks may come and go unseen from now on. */
void heap_distrust(void);
