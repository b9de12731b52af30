/* Memory that is still allocated when its context or the process ends, by where it was allocated. */
#include "preload/memory/leaks.h"

#include "core/report/frames.h"
#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>
#include <link.h>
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

/* Gives 1, which ends the search, if one of the object's variables has that value. */
__attribute__((no_sanitize("address", "thread"))) static int find_in_variables(struct dl_phdr_info *object,
                                                                               size_t size, void *value)
{
    (void)size;
    const char *name = basename(object->dlpi_name);
    if (starts_with(name, "libcuda") || starts_with(name, "libgpudbg"))
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t start = object->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        for (uintptr_t at = align_up(start, sizeof(uint64_t)); at + sizeof(uint64_t) <= end;
             at += sizeof(uint64_t))
            if (*(const uint64_t *)at == *(const uint64_t *)value)
                return 1;
    }
    return 0;
}

static bool is_python_packages(const struct site *site)
{
    __attribute__((cleanup(stack_release))) struct stack stack = host_stack_resolve(site->stack);
    /* A package's native code, such as PyTorch's cache of pinned memory, may have no Python frame of its own.
     */
    if (stack.count &&
        is_installed_python(&(struct frame){.file = stack.frames[users_host_frame(&stack, NULL)].object}))
        return true;
    for (uint32_t i = 0; i < stack.count; i++)
        if (is_python_frame(&stack.frames[i]))
            return is_installed_python(&stack.frames[i]);
    return false;
}

/* Why the program may not be at fault, or NULL. */
static const char *find_doubt(const struct site *site, CUcontext context)
{
    /* A runtime that ends its context at exit does so before older global objects are destroyed, and then
     * keeps their frees from the driver. */
    if (context && process.is_exiting && dl_iterate_phdr(find_in_variables, &(uint64_t){site->first->base}))
        return "a global variable still points to it, so a destructor may free it after CUDA has shut down";
    if (is_python_packages(site))
        return "a Python package allocated it, and may put off its frees or skip them as Python shuts down";
    return NULL;
}

static void report(const struct site *site, CUcontext context)
{
    const char *when = context ? "the end of its context" : "exit", *doubt = find_doubt(site, context);
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%" PRIu64 " byte%s leaked in %" PRIu64 " allocation%s", site->bytes,
                plural(site->bytes), site->count, plural(site->count));
    text_format(&detail, "%s at %s: ", site->count > 1 ? "the first of those not freed" : "not freed", when);
    text_add_buffer(&detail, site->first);
    host_finding_add((struct host_finding){
        FINDING_LEAK, doubt ? SEVERITY_NOTE : SEVERITY_WARNING, text_string(&message), text_string(&detail),
        doubt, .stack = site->stack, .buffer = site->first, .count = site->count});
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
        report(site, context);
        free(site);
    }
}
