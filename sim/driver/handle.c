#include "sim/driver/driver.h"

#include <search.h>

static void *valid_handles;

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

uint64_t next_id(void)
{
    static uint64_t last;
    return ++last;
}

void *handle_new(enum handle_kind kind, size_t size)
{
    struct handle *handle = calloc(1, size);
    if (!handle || !tsearch(handle, &valid_handles, compare_addresses)) {
        free(handle);
        return NULL;
    }
    *handle = (struct handle){kind, next_id()};
    return handle;
}

bool handle_is(const void *object, enum handle_kind kind)
{
    return object && tfind(object, &valid_handles, compare_addresses) &&
           ((const struct handle *)object)->kind == kind;
}

void handle_retire(void *object)
{
    tdelete(object, &valid_handles, compare_addresses);
}

void handle_delete(void *object)
{
    handle_retire(object);
    free(object);
}
