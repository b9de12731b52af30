/* Turns a launch of an original into a launch of its clone. */
#pragma once

#include "preload/completion.h"
#include "preload/handles.h"

/* A launch as the program asked for it. */
struct request {
    void *function;    /* a CUfunction or a CUkernel */
    CUcontext context; /* that a CUkernel is to run in; NULL for the stream's */
    CUstream stream;
    uint64_t threads; /* in a block */
    void **arguments, **extra;
    uint64_t blocks; /* 0 if that is not known */
    uint32_t shared_bytes;
};

/* All zeroes but for `kernel`, `gap` and `context` if the original has to run. */
struct checked_launch {
    struct kernel *kernel; /* NULL only when memory has run out */
    const char *gap;
    CUcontext context; /* NULL if it is not known */
    struct instance *instance;
    void **arguments;           /* the program's, then `ours` */
    struct device_launch *ours; /* with the bounds after it */
    CUfunction clone;
    bool is_small;
};

/* Finds the clones, loading them if need be. `arguments` point into the program's memory. */
struct checked_launch launch_prepare(const struct request *request);
uint64_t launch_pointer(const struct checked_launch *launch, uint32_t argument, uint32_t offset);
/* Fills in the bounds, and chooses the clone. Gives whether either changed. */
bool launch_refresh(struct checked_launch *launch);
/* Gives the clone the part of its tag that says which launch it is, and gives whether that changed. */
bool launch_set_number(struct checked_launch *launch, uint64_t number);
/* From now on the original has to run. */
void launch_give_up(struct checked_launch *launch, const char *why);
void launch_release(struct checked_launch *launch);

/* Why the original has to run this time, though there is a clone; or NULL. */
const char *launch_hindrance(const struct checked_launch *launch, uint64_t number);

/* Numbers `count` launches, and gives the first. */
uint64_t launch_take_numbers(size_t count);
/* Counts a launch that is about to be made. */
struct launch_record launch_count(const struct checked_launch *launch, uint64_t number);
/* These two undo those two, when the driver refuses. */
void launch_take_back(const struct launch_record *record);
void launch_return_numbers(uint64_t first, size_t count);
