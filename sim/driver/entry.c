/* The exported functions, and cuGetProcAddress, both made from calls.def. */
#include "sim/driver/memory.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { FIRST_PER_THREAD_VERSION = 7000 };

static CUresult refuse(const char *name, atomic_flag *has_explained)
{
    if (!atomic_flag_test_and_set(has_explained))
        complain("%s is not simulated", name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* The label keeps the exported name clear of cuda.h's macros, which map some names to later versions. */
#define DEFINE(own_name, exported_name, per_thread, version, needs, function, ...) \
    EXPORT CUresult own_name TYPE_LIST(__VA_ARGS__) __asm__(exported_name);        \
    CUresult own_name(PARAMETERS(__VA_ARGS__))                                     \
    {                                                                              \
        REQUIRE((version) <= settings.driver_version, NOT_FOUND);                  \
        TRY(driver_enter(NEEDS_##needs, per_thread));                              \
        return driver_leave(function(ARGUMENTS(__VA_ARGS__)));                     \
    }
#define DEFINE_REFUSAL(own_name, exported_name)              \
    EXPORT CUresult own_name(void) __asm__(exported_name);   \
    CUresult own_name(void)                                  \
    {                                                        \
        static atomic_flag has_explained = ATOMIC_FLAG_INIT; \
        return refuse(exported_name, &has_explained);        \
    }

#define CALL(base, suffix, version, ...) \
    DEFINE(export_##base##suffix, #base #suffix, false, version, __VA_ARGS__)
#define TWIN(twin, base, suffix, version, ...)                                \
    DEFINE(export_##base##suffix, #base #suffix, false, version, __VA_ARGS__) \
    DEFINE(export_##base##suffix##twin, #base #suffix #twin, true, version, __VA_ARGS__)
#define LACK(base, suffix, version) DEFINE_REFUSAL(export_##base##suffix, #base #suffix)
#include "sim/driver/calls.def"
#undef CALL
#undef TWIN
#undef LACK

static const struct entry {
    const char *base;
    int version;
    void *function, *twin;
} entries[] = {
#define CALL(base, suffix, version, ...) {#base, version, export_##base##suffix, NULL},
#define TWIN(twin, base, suffix, version, ...) \
    {#base, version, export_##base##suffix, export_##base##suffix##twin},
#define LACK(base, suffix, version) {#base, version, export_##base##suffix, NULL},
#include "sim/driver/calls.def"
};

/* The dynamic loader passes over a symbol that has no value. Its table shares no page with code. */
static void unexport(void *function)
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!function || !dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    void *page = (void *)((uintptr_t)&symbol->st_value / PAGE_BYTES * PAGE_BYTES);
    if (mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) != 0)
        return;
    symbol->st_value = 0;
    mprotect(page, PAGE_BYTES, PROT_READ);
}

/* An older driver lacks the later calls by every route. One that was bound before this ran fails instead. */
__attribute__((constructor)) static void hide_later_calls(void)
{
    settings_read_version();
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (entry->version <= settings.driver_version)
            continue;
        unexport(entry->function);
        unexport(entry->twin);
    }
}

CUresult entry_find(const char *name, void **function, int version, cuuint64_t flags,
                    CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && function && version <= settings.driver_version, INVALID_VALUE);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, INVALID_VALUE);
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct entry *best = NULL;
    bool wants_twin = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (!same_text(entry->base, name) || entry->version > settings.driver_version)
            continue;
        outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->version <= version && (!best || entry->version > best->version))
            best = entry;
    }
    if (best && wants_twin && best->twin && version < FIRST_PER_THREAD_VERSION)
        best = NULL;
    *function = !best ? NULL : wants_twin && best->twin ? best->twin : best->function;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : outcome;
    return CUDA_SUCCESS;
}

CUresult entry_find_v1(const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(entry_find(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
