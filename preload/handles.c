#include "preload/handles.h"

#include "core/session/names.h"
#include "preload/graph.h"
#include "preload/process.h"

#include <uthash.h>
#include <utlist.h>

struct entry {
    const void *address;
    struct handle handle;
    UT_hash_handle hh;
};

static struct entry *entries;
static struct program *programs;
static struct kernel *strays; /* of modules that we did not see loaded */

static struct entry *find_entry(const void *address)
{
    struct entry *entry;
    HASH_FIND_PTR(entries, &address, entry);
    return entry;
}

void handles_add(const void *address, struct handle handle)
{
    HOLD(state_lock);
    struct entry *entry = find_entry(address);
    if (!entry) {
        if (!(entry = calloc(1, sizeof *entry)))
            return;
        entry->address = address;
        HASH_ADD_PTR(entries, address, entry);
    }
    entry->handle = handle;
    if (!entry->hh.tbl)
        free(entry);
}

struct handle handles_find(const void *address)
{
    HOLD(state_lock);
    const struct entry *entry = find_entry(address);
    return entry ? entry->handle : (struct handle){0};
}

struct kernel *handles_kernel(struct program *program, const char *name)
{
    HOLD(state_lock);
    struct kernel **table = program ? &program->kernels : &strays, *kernel;
    HASH_FIND_STR(*table, name, kernel);
    if (kernel || !(kernel = calloc(1, sizeof *kernel)))
        return kernel;
    *kernel = (struct kernel){.program = program, .name = strdup(name), .shown_name = demangle(name)};
    if (kernel->name && kernel->shown_name)
        HASH_ADD_KEYPTR(hh, *table, kernel->name, strlen(name), kernel);
    if (kernel->hh.tbl)
        return kernel;
    free(kernel->name);
    free(kernel->shown_name);
    free(kernel);
    return NULL;
}

struct handle handles_identify(void *function)
{
    struct handle handle = handles_find(function);
    if (handle.kernel || !function)
        return handle;
    const char *name = NULL;
    void *owner = NULL;
    handle.is_kernel = driver.cuFuncGetModule((CUmodule *)&owner, function) &&
                       !driver.cuKernelGetLibrary((CUlibrary *)&owner, function);
    if (handle.is_kernel ? driver.cuKernelGetName(&name, function) : driver.cuFuncGetName(&name, function))
        name = NULL;
    handle.program = name ? handles_find(owner).program : NULL;
    handle.kernel = handles_kernel(handle.program, name ? name : "a kernel of unknown name");
    handle.context = handle.is_kernel ? NULL : driver_context();
    /* We would not learn when a stray's handle is reused. */
    if (handle.program && handle.kernel)
        handles_add(function, handle);
    return handle;
}

void handles_add_program(struct program *program)
{
    DL_APPEND(programs, program);
    handles_add(program->handle, (struct handle){.program = program, .context = program->context});
}

static void drop_entries(const struct program *program, CUcontext context)
{
    HOLD(state_lock);
    struct entry *entry, *next;
    HASH_ITER (hh, entries, entry, next) {
        if (program ? entry->handle.program != program : entry->handle.context != context)
            continue;
        HASH_DEL(entries, entry); // NOLINT(clang-analyzer-core.NullDereference): `entries` holds this one
        free(entry);
    }
}

void handles_drop_program(struct program *program)
{
    drop_entries(program, NULL);
    graphs_forget(program, NULL);
    struct kernel *kernel = program->kernels;
    HASH_CLEAR(hh, program->kernels);
    for (struct kernel *next; kernel; kernel = next) {
        next = kernel->hh.next;
        kernel_free(kernel);
    }
    {
        HOLD(state_lock);
        if (program->has_variables)
            allocations_free_owned(&process.allocations, program, process.launches, NULL);
    }
    DL_DELETE(programs, program);
    program_free(program);
}

static void drop_instances(struct kernel *kernels, CUcontext context)
{
    for (struct kernel *kernel = kernels; kernel; kernel = kernel->hh.next)
        kernel_drop_instances(kernel, context);
}

void handles_drop_context(CUcontext context)
{
    drop_entries(NULL, context);
    graphs_forget(NULL, context);
    drop_instances(strays, context);
    struct program *program, *next;
    DL_FOREACH_SAFE (programs, program, next) {
        if (program->context == context)
            handles_drop_program(program);
        else
            drop_instances(program->kernels, context);
    }
}
