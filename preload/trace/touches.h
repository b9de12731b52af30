/* The memory that an operation reads and writes. */
#pragma once

#include "core/trace/trace.h"
#include "preload/launch.h"
#include "preload/memory/transfer.h"

struct touch {
    uint64_t address;
    uint64_t size; /* 0 for a kernel's pointer, which stands for its whole buffer */
    bool is_read, is_written;
    bool is_guess; /* it may be no pointer at all */
};

/* All zeroes is none. */
struct touches {
    struct touch *items;
    size_t count;
    bool is_guess; /* there may be more, or fewer */
};

/* Call it while `launch` still has its arguments. */
struct touches touches_of_launch(const struct checked_launch *launch, const struct request *request);
void touches_add_transfer(struct touches *touches, const struct transfer *transfer);
void touches_release(struct touches *touches);

/* Gives their buffers to the latest operation. `kernel` may be NULL. Needs the state lock. */
void touches_record(const struct touches *touches, const struct kernel *kernel, struct trace *trace);
