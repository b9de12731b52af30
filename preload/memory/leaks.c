/* Memory that is still allocated when its context or the process ends, by where it was allocated. */
#include "preload/memory/leaks.h"

#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>
#include <uthash.h>

struct site {
    const void *stack;
    const struct allocation *first;
    uint64_t count, bytes;
    UT_hash_handle hh;
};

/* A caching allocator keeps its memory on purpose. */
static bool is_leak(const struct allocation *allocation, CUcontext context)
{
    enum allocation_kind kind = allocation->kind;
    bool needs_free = kind == ALLOCATION_DEVICE || kind == ALLOCATION_MANAGED || kind == ALLOCATION_PINNED ||
                      kind == ALLOCATION_POOLED || kind == ALLOCATION_GRAPH || kind == ALLOCATION_MAPPED;
    return needs_free && !allocation->is_pool && (!context || allocation->context == context);
}

static void count(struct site **sites, const struct allocation *leak)
{
    struct site *site;
    HASH_FIND_PTR(*sites, &leak->allocated_at, site);
    if (!site && (site = calloc(1, sizeof *site))) {
        *site = (struct site){.stack = leak->allocated_at, .first = leak};
        HASH_ADD_PTR(*sites, stack, site);
    }
    if (!site || !site->hh.tbl) {
        free(site);
        return;
    }
    site->count++;
    site->bytes += leak->size;
}

static void report(const struct site *site, const char *when)
{
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%" PRIu64 " byte%s leaked in %" PRIu64 " allocation%s", site->bytes,
                plural(site->bytes), site->count, plural(site->count));
    text_format(&detail, "%s at %s: ", site->count > 1 ? "the first of those not freed" : "not freed", when);
    text_add_buffer(&detail, site->first);
    host_finding_add((struct host_finding){FINDING_LEAK, SEVERITY_WARNING, text_string(&message),
                                           text_string(&detail), .stack = site->stack, .buffer = site->first,
                                           .count = site->count});
}

void leaks_report(CUcontext context)
{
    if (!(process.options.checks & CHECK_LEAK))
        return;
    struct site *sites = NULL;
    for (const struct allocation *each = process.allocations.live; each; each = each->next)
        if (is_leak(each, context))
            count(&sites, each);
    struct site *site = sites;
    HASH_CLEAR(hh, sites);
    for (struct site *next; site; site = next) {
        next = site->hh.next;
        report(site, context ? "the end of its context" : "exit");
        free(site);
    }
}
