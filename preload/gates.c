#include "preload/gates.h"

#include "preload/memory/parameters.h"
#include "preload/process.h"

static bool is_given_hosts_memory(const struct request *request, bool counts_managed)
{
    struct words words;
    words.count = 0;
    parameters_read_words(&words, request);
    HOLD(state_lock);
    for (size_t i = 0; i < words.count; i++) {
        const struct allocation *given = allocations_root_or_guard(&process.allocations, words.items[i]);
        if (given && (given->kind == ALLOCATION_PINNED || given->kind == ALLOCATION_REGISTERED ||
                      (given->kind == ALLOCATION_MANAGED && counts_managed)))
            return true;
    }
    return false;
}

/* Some programs keep all their data in managed memory, so that alone says little. */
enum waiting gates_judge(const struct kernel *kernel, const struct request *request, bool is_one_block)
{
    if (!kernel || !kernel->plan)
        return is_given_hosts_memory(request, is_one_block) ? WAITS_FOR_HOST : WAITS_UNKNOWN;
    if (!kernel->plan->may_wait)
        return WAITS_NEVER;
    return is_one_block || is_given_hosts_memory(request, true) ? WAITS_FOR_HOST : WAITS_FOR_BLOCKS;
}
