#include "preload/memory/bounds_cache.h"

#include "preload/process.h"

/* The cache is emptied each time that the salt has gone half way round, so no entry lives to see its salt
 * come again, even if a queued launch writes it late. */
enum { HALF_OF_THE_SALTS = 1 << 15 };

/* Gives whether it has changed. */
static bool take_salt(struct instance *instance, uint16_t *salt)
{
    HOLD(state_lock);
    bool has_changed = instance->frees_seen != process.allocations.frees;
    instance->frees_seen = process.allocations.frees;
    *salt = instance->salt += has_changed;
    return has_changed;
}

uint16_t bounds_cache_salt(struct instance *instance)
{
    static char
        zeroes[offsetof(struct device_kernel, written_cache) + sizeof(struct device_bounds) * CACHE_SLOTS];
    uint16_t salt;
    if (take_salt(instance, &salt) && salt % HALF_OF_THE_SALTS == 0) {
        AUTO_VISIT struct visit visit = driver_visit(instance->handle);
        context_upload(instance->context, instance->state, zeroes, sizeof zeroes);
    }
    return salt;
}
