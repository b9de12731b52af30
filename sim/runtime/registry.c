/* The fatbins, kernels and variables that a program registers before main(). Nothing reaches the driver until
 * it is used. */
#include "core/session/names.h"
#include "core/session/run_state.h"
#include "sim/runtime/compiler_calls.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <utlist.h>

struct symbol {
    const void *host_address;
    const char *name;
    struct fatbin *fatbin;
    enum symbol_kind { SYMBOL_KERNEL, SYMBOL_VARIABLE, SYMBOL_MANAGED } kind;
    CUkernel kernel;
    bool was_named; /* as one that cannot run */
    struct symbol *next;
};

struct fatbin {
    void *wrapper; /* first, since the handle is taken to point at it */
    CUlibrary library;
    struct symbol *symbols;
    struct fatbin *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fatbin *fatbins;
static void *by_host_address;
static bool ran_out_of_memory; /* registration cannot report it, so later look-ups do */

static int compare_symbols(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct symbol *)a)->host_address;
    uintptr_t right = (uintptr_t)((const struct symbol *)b)->host_address;
    return (left > right) - (left < right);
}

static struct symbol *find_symbol(const void *host_address)
{
    struct symbol **found =
        tfind(&(struct symbol){.host_address = host_address}, &by_host_address, compare_symbols);
    return found ? *found : NULL;
}

void **__cudaRegisterFatBinary(void *wrapper)
{
    struct fatbin *fatbin = calloc(1, sizeof *fatbin);
    if (!fatbin)
        return NULL;
    fatbin->wrapper = wrapper;
    pthread_mutex_lock(&lock);
    LL_PREPEND(fatbins, fatbin);
    pthread_mutex_unlock(&lock);
    return &fatbin->wrapper;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

/* A template's instance can be registered by several files. The first one serves. */
static void add_symbol(void **handle, enum symbol_kind kind, const void *host_address, const char *name)
{
    struct fatbin *fatbin = (struct fatbin *)handle;
    struct symbol *symbol = fatbin ? malloc(sizeof *symbol) : NULL;
    pthread_mutex_lock(&lock);
    if (symbol) {
        *symbol = (struct symbol){.host_address = host_address, .name = name, .fatbin = fatbin, .kind = kind};
        LL_PREPEND(fatbin->symbols, symbol);
    }
    ran_out_of_memory |= !symbol || !tsearch(symbol, &by_host_address, compare_symbols);
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterFunction(void **handle, const void *host_address, char *unused, const char *name)
{
    (void)unused;
    add_symbol(handle, SYMBOL_KERNEL, host_address, name);
}

void __cudaRegisterVar(void **handle, const void *host_address, char *unused, const char *name)
{
    (void)unused;
    add_symbol(handle, SYMBOL_VARIABLE, host_address, name);
}

void __cudaRegisterManagedVar(void **handle, void **host_pointer, char *unused, const char *name)
{
    (void)unused;
    add_symbol(handle, SYMBOL_MANAGED, host_pointer, name);
}

void __cudaUnregisterFatBinary(void **handle)
{
    struct fatbin *fatbin = (struct fatbin *)handle;
    if (!fatbin)
        return;
    pthread_mutex_lock(&lock);
    LL_DELETE(fatbins, fatbin);
    struct symbol *symbol, *next;
    LL_FOREACH_SAFE (fatbin->symbols, symbol, next) {
        if (find_symbol(symbol->host_address) == symbol)
            tdelete(symbol, &by_host_address, compare_symbols);
        free(symbol);
    }
    pthread_mutex_unlock(&lock);
    if (fatbin->library && runtime_enter(NEEDS_DRIVER, false) == cudaSuccess)
        driver->cuLibraryUnload(fatbin->library);
    free(fatbin);
}

static cudaError_t load(struct fatbin *fatbin)
{
    if (fatbin->library)
        return cudaSuccess;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *yes = (void *)1;
    return DRIVER(cuLibraryLoadData, &fatbin->library, fatbin->wrapper, NULL, NULL, 0, &option, &yes, 1);
}

static cudaError_t place_managed_variables(struct fatbin *fatbin)
{
    TRY(load(fatbin));
    struct symbol *symbol;
    LL_FOREACH (fatbin->symbols, symbol)
        if (symbol->kind == SYMBOL_MANAGED)
            TRY(DRIVER(cuLibraryGetManaged, (CUdeviceptr *)symbol->host_address, NULL, fatbin->library,
                       symbol->name));
    return cudaSuccess;
}

/* Called before the host first touches a managed variable. */
char __cudaInitModule(void **handle)
{
    if (!handle || error_note(runtime_enter(NEEDS_CONTEXT, false)))
        return false;
    pthread_mutex_lock(&lock);
    cudaError_t result = place_managed_variables((struct fatbin *)handle);
    pthread_mutex_unlock(&lock);
    return error_note(result) == cudaSuccess;
}

static cudaError_t find_kernel(const void *function, CUkernel *kernel)
{
    REQUIRE(!ran_out_of_memory, MemoryAllocation);
    struct symbol *symbol = find_symbol(function);
    REQUIRE(function && (!symbol || symbol->kind == SYMBOL_KERNEL), InvalidDeviceFunction);
    if (symbol && !symbol->kernel) {
        TRY(load(symbol->fatbin));
        TRY(DRIVER(cuLibraryGetKernel, &symbol->kernel, symbol->fatbin->library, symbol->name));
    }
    *kernel = symbol ? symbol->kernel : (CUkernel)function;
    return cudaSuccess;
}

/* A program that ignores the error would go on without the kernel's results, so the run must fail. */
static void name_kernel(struct symbol *symbol, cudaError_t error)
{
    AUTO_FREE char *name = demangle(symbol->name);
    char message[1024];
    snprintf(message, sizeof message, "cannot run the kernel %.800s: %s", name ? name : symbol->name,
             error == cudaErrorNoKernelImageForDevice
                 ? "it has no PTX that the simulated GPU can use (see gpudbg doctor --sim)"
                 : cudaGetErrorString(error));
    fprintf(stderr, "simulator: %s\n", message);
    run_state_note_trouble(message);
    symbol->was_named = true;
}

cudaError_t registry_find_launched(const void *function, CUkernel *kernel)
{
    pthread_mutex_lock(&lock);
    cudaError_t result = find_kernel(function, kernel);
    bool lacks_code = result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidPtx ||
                      result == cudaErrorUnsupportedPtxVersion || result == cudaErrorSymbolNotFound;
    struct symbol *symbol = lacks_code ? find_symbol(function) : NULL;
    if (symbol && !symbol->was_named)
        name_kernel(symbol, result);
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t registry_find_kernel(const void *function, CUkernel *kernel)
{
    pthread_mutex_lock(&lock);
    cudaError_t result = find_kernel(function, kernel);
    pthread_mutex_unlock(&lock);
    return result;
}

static bool is_kernel(const struct symbol *symbol, const void *kernel)
{
    return symbol->kernel == kernel;
}

static bool is_managed_at(const struct symbol *symbol, const void *address)
{
    return symbol->kind == SYMBOL_MANAGED && *(void *const *)symbol->host_address == address;
}

static const struct symbol *search(bool (*matches)(const struct symbol *, const void *), const void *key)
{
    const struct fatbin *fatbin;
    const struct symbol *symbol;
    LL_FOREACH (fatbins, fatbin)
        LL_FOREACH (fatbin->symbols, symbol)
            if (key && matches(symbol, key))
                return symbol;
    return NULL;
}

const void *registry_host_address(CUkernel kernel)
{
    pthread_mutex_lock(&lock);
    const struct symbol *symbol = search(is_kernel, kernel);
    const void *host_address = symbol ? symbol->host_address : NULL;
    pthread_mutex_unlock(&lock);
    return host_address;
}

static cudaError_t find_variable(const void *host_address, struct symbol *found, CUlibrary *library)
{
    REQUIRE(!ran_out_of_memory, MemoryAllocation);
    const struct symbol *symbol = find_symbol(host_address);
    if (!symbol)
        symbol = search(is_managed_at, host_address);
    REQUIRE(symbol && symbol->kind != SYMBOL_KERNEL, InvalidSymbol);
    TRY(load(symbol->fatbin));
    *found = *symbol;
    *library = symbol->fatbin->library;
    return cudaSuccess;
}

cudaError_t registry_find_variable(const void *host_address, CUdeviceptr *address, size_t *size)
{
    struct symbol symbol;
    CUlibrary library;
    pthread_mutex_lock(&lock);
    cudaError_t result = find_variable(host_address, &symbol, &library);
    pthread_mutex_unlock(&lock);
    TRY(result);
    if (symbol.kind == SYMBOL_MANAGED)
        return DRIVER(cuLibraryGetManaged, address, size, library, symbol.name);
    return DRIVER(cuLibraryGetGlobal, address, size, library, symbol.name);
}
