#include "preload/memory/shortage.h"

#include "preload/memory/driver_pools.h"
#include "preload/memory/memory.h"
#include "preload/memory/quarantine.h"
#include "preload/memory/shadow.h"
#include "preload/races.h"

#include <unistd.h>

static __thread bool is_hopeless __attribute__((tls_model("initial-exec")));

uint64_t shortage_spare_bytes(void)
{
    CUcontext context = driver_context();
    return quarantine_bytes(context) + driver_pools_spare_bytes(context) + shadows_bytes() +
           races_bytes(context);
}

static bool could_fit(size_t size, enum shortage_place place)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    size_t free_bytes, total;
    if (place == ON_THE_HOST)
        return size / sysconf(_SC_PAGESIZE) <= (size_t)sysconf(_SC_PHYS_PAGES);
    if (driver.cuMemGetInfo(&free_bytes, &total))
        return true;
    /* Another context of this device may hold some too. */
    uint64_t spare = shortage_spare_bytes() + quarantine_bytes_elsewhere(driver_context());
    return size <= (place == ON_THIS_DEVICE ? free_bytes + spare : total);
}

/* Libraries ask for too much on purpose, and then for less. That should not cost the checks anything. */
bool shortage_note(size_t size, enum shortage_place place)
{
    is_hopeless = !could_fit(size, place);
    return !is_hopeless;
}

bool memory_yield(void)
{
    bool may_help = !is_hopeless;
    is_hopeless = false;
    return may_help && (quarantine_yield() || shadows_yield() || races_yield());
}
