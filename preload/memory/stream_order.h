/* A block is freed, for a launch, only if the free is ordered before that launch. The map takes every free as
 * done at once; this lengthens a block's life for launches that a free in another stream need not precede. */
#pragma once

#include "core/memory/allocation.h"
#include "preload/launch.h"

/* `done` is an event that has taken the place of the free in the stream, or NULL. */
void stream_order_note_free(const struct allocation *freed, CUstream stream, struct shared_event *done);
/* See memory_note_launch(). */
void stream_order_note_launch(const struct checked_launch *launch, uint64_t number, CUstream handle);
void stream_order_end_context(CUcontext context);
