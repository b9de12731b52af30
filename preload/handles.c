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

static bool library_has_function(const struct program *library, const char *name, void *function,
                                 bool is_kernel)
{
    CUkernel kernel;
    CUfunction found;
    return !driver.cuLibraryGetKernel(&kernel, library->handle, name) &&
           (is_kernel ? kernel == function
                      : !driver.cuKernelGetFunction(&found, kernel) && found == function);
}

static bool has_kernel(const struct program *program, const char *name)
{
    HOLD(state_lock);
    struct kernel *kernel;
    HASH_FIND_STR(program->kernels, name, kernel);
    return kernel;
}

/* The driver makes a module for a library in each context, and has no call that leads back from that module;
 * nor, before 12.5, from a CUkernel. Asking a library may load it, so those that have already handed out this
 * name are asked first. */
static struct program *library_of(void *function, bool is_kernel, const char *name, CUcontext context)
{
    HOLD(device_lock);
    AUTO_VISIT struct visit visit = driver_visit(context);
    for (int is_likely = 1; is_likely >= 0; is_likely--)
        for (struct program *program = programs; program; program = program->next)
            if (program->is_library && has_kernel(program, name) == is_likely &&
                library_has_function(program, name, function, is_kernel))
                return program;
    return NULL;
}

static CUkernel known_kernel_at(size_t index)
{
    HOLD(state_lock);
    for (const struct entry *entry = entries; entry; entry = entry->hh.next)
        if (entry->handle.is_kernel && index-- == 0)
            return (CUkernel)entry->address;
    return NULL;
}

/* A driver before 12.3 names nothing. A function that the program never asked for is then one of its
 * CUkernels, as a graph's node tells it. */
static struct handle identify_nameless(CUfunction function, CUcontext context)
{
    HOLD(device_lock);
    AUTO_VISIT struct visit visit = driver_visit(context);
    CUkernel kernel;
    CUfunction found;
    for (size_t i = 0; (kernel = known_kernel_at(i)); i++) {
        if (driver.cuKernelGetFunction(&found, kernel) || found != function)
            continue;
        struct handle its = handles_find(kernel), handle = {its.program, its.kernel, false, driver_context()};
        handles_add(function, handle);
        return handle;
    }
    return (struct handle){.kernel = handles_kernel(NULL, "a kernel of unknown name")};
}

struct handle handles_identify_in(void *function, CUcontext context)
{
    struct handle known = handles_find(function), handle = {0};
    if ((known.kernel && known.program) || !function)
        return known;
    const char *name = NULL;
    void *owner = NULL;
    handle.is_kernel = driver.cuFuncGetModule((CUmodule *)&owner, function);
    CUresult result =
        handle.is_kernel ? driver.cuKernelGetName(&name, function) : driver.cuFuncGetName(&name, function);
    if (result == CUDA_ERROR_NOT_SUPPORTED && !handle.is_kernel)
        return identify_nameless(function, context);
    if (result != CUDA_SUCCESS)
        return (struct handle){.kernel = handles_kernel(NULL, "a kernel of unknown name")};
    bool has_owner = !handle.is_kernel || !driver.cuKernelGetLibrary((CUlibrary *)&owner, function);
    struct handle owners = handles_find(owner);
    /* We do not learn when a stray goes away, so its handle may have been reused. */
    if (!owners.program && known.kernel && same_text(known.kernel->name, name))
        return known;
    if (!handle.is_kernel)
        handle.context = owners.program ? owners.context : context ? context : driver_context();
    handle.program = owners.program;
    if (!has_owner)
        handle.program = library_of(function, true, name, NULL);
    if (!handle.program && !handle.is_kernel &&
        (handle.program = library_of(function, false, name, handle.context)))
        handles_add(owner, (struct handle){.program = handle.program, .context = handle.context});
    if ((handle.kernel = handles_kernel(handle.program, name)))
        handles_add(function, handle);
    return handle;
}

struct handle handles_identify(void *function)
{
    return handles_identify_in(function, NULL);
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

void handles_move_context(CUcontext from, CUcontext to)
{
    HOLD(state_lock);
    for (struct entry *entry = entries; entry; entry = entry->hh.next)
        if (entry->handle.context == from)
            entry->handle.context = to;
    for (struct program *program = programs; program; program = program->next)
        if (program->context == from)
            program->context = to;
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
