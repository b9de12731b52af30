#include "preload/python/arguments.h"

#include "preload/memory/pools.h"

/* Several streams' queues. A finding of an older launch counts in bytes. */
enum { REMEMBERED_LAUNCHES = 1 << 13 };

static struct described {
    uint64_t number;
    struct tensor *items;
    size_t count;
} launches[REMEMBERED_LAUNCHES];

static _Thread_local const void *packed;
static _Thread_local size_t packed_size;

/* The caller keeps the bytes until it calls again. */
EXPORTED void gpudbg_glue_describe_launches(const void *bytes, size_t size);

void gpudbg_glue_describe_launches(const void *bytes, size_t size)
{
    packed = bytes;
    packed_size = size;
}

void arguments_note_launch(uint64_t number)
{
    struct described *launch = &launches[number % REMEMBERED_LAUNCHES];
    struct tensor *items = packed_size ? realloc(launch->items, packed_size) : NULL;
    if (items)
        *launch = (struct described){number, memcpy(items, packed, packed_size), packed_size / sizeof *items};
}

struct tensors arguments_of_launch(uint64_t number)
{
    const struct described *launch = &launches[number % REMEMBERED_LAUNCHES];
    return (struct tensors){launch->items, launch->number == number ? launch->count : 0};
}
