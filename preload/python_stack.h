/* The Python frames of the calling thread, in a process that runs CPython. */
#pragma once

#include "core/session/finding.h"

enum { MAX_PYTHON_DEPTH = 24 };

/* What tells one place in Python code from another. It holds only until the hook returns. */
struct python_mark {
    const void *code, *file;
    uintptr_t position;
};

/* Innermost first; gives how many. It takes no lock, not even the interpreter's. */
size_t python_capture(struct python_mark marks[MAX_PYTHON_DEPTH]);
/* The frame for a mark that this thread has just captured. It lasts as long as the process. NULL when memory
 * runs out. Needs the state lock. */
const struct frame *python_frame(const struct python_mark *mark);
