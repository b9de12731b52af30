/* Lets a program tell gpudbg what only it knows. For C and C++, on the host.
 *
 * There is nothing to link. Each function looks for its counterpart in the preload once, by name, and does
 * nothing if that is missing. So a program runs without gpudbg, and with any earlier or later release of it.
 * Define GPUDBG_DISABLE to leave out even the look-up. All of these may be called from any thread.
 *
 * A call takes effect for the launches that are made after it. Those that are queued already are not
 * affected.
 */
#ifndef GPUDBG_GPUDBG_H
#define GPUDBG_GPUDBG_H

#include <stddef.h>

#ifndef GPUDBG_DISABLE
#include <dlfcn.h>
#endif

/* Goes up when functions are added. */
#define GPUDBG_INTERFACE_VERSION 1

typedef enum gpudbg_status {
    GPUDBG_DONE = 0,
    GPUDBG_ABSENT = 1, /* gpudbg is not watching, or its release lacks that function */
    GPUDBG_REFUSED = 2 /* the arguments make no sense; a finding says why */
} gpudbg_status;

typedef enum gpudbg_access { GPUDBG_READ_WRITE = 0, GPUDBG_READ_ONLY = 1 } gpudbg_access;

#ifdef GPUDBG_DISABLE
#define GPUDBG_FUNCTION_(name, parameters, arguments)            \
    static inline gpudbg_status gpudbg_##name parameters         \
    {                                                            \
        (void)sizeof(((gpudbg_status(*) parameters)0)arguments); \
        return GPUDBG_ABSENT;                                    \
    }
#else
/* Weak, because an older C library keeps these in libdl. */
static void *gpudbg_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static char *gpudbg_dlerror_(void) __attribute__((weakref("dlerror")));

/* `*cache` is 0 at first, and itself once the name is known to be missing. */
static inline void *gpudbg_find_(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found && gpudbg_dlsym_ && !(found = gpudbg_dlsym_(NULL, name)))
        gpudbg_dlerror_();
    __atomic_store_n(cache, found ? found : (void *)cache, __ATOMIC_RELAXED);
    return found == (void *)cache ? NULL : found;
}

#define GPUDBG_FUNCTION_(name, parameters, arguments)           \
    static inline gpudbg_status gpudbg_##name parameters        \
    {                                                           \
        static void *cache;                                     \
        void *found = gpudbg_find_(&cache, "gpudbg_v1_" #name); \
        gpudbg_status(*function) parameters;                    \
        __builtin_memcpy(&function, &found, sizeof function);   \
        return found ? function arguments : GPUDBG_ABSENT;      \
    }
#endif

/* clang-format off */

/* GPUDBG_DONE if the preload is there. */
GPUDBG_FUNCTION_(probe, (void), ())

/* ---- Pools. Names are copied, and may be NULL. ---- */

/* From now on, kernels may use only the blocks that are declared in this part of an allocation. */
GPUDBG_FUNCTION_(declare_pool, (const void *base, size_t size, const char *name), (base, size, name))
/* Retires all of its blocks. */
GPUDBG_FUNCTION_(reset_pool, (const void *base), (base))
/* Makes it plain memory again. Freeing its allocation does that too. */
GPUDBG_FUNCTION_(retire_pool, (const void *base), (base))

/* Gives part of a pool, an allocation or another block its own bounds. */
GPUDBG_FUNCTION_(declare_block, (const void *base, size_t size, const char *name), (base, size, name))
/* To use it is a use after free, until a block is declared there again. One that is retired during a stream
 * capture stays valid, since the graph has yet to run. */
GPUDBG_FUNCTION_(retire_block, (const void *base), (base))

/* ---- For the innermost block, pool or allocation that starts at `base` ---- */

GPUDBG_FUNCTION_(set_name, (const void *base, const char *name), (base, name))
/* A kernel's write to read-only memory is an error. Copies and fills may still write there. */
GPUDBG_FUNCTION_(protect, (const void *base, gpudbg_access access), (base, access))

/* ---- The `init` check ---- */

/* Something that gpudbg cannot see, such as a network card, writes these bytes. */
GPUDBG_FUNCTION_(mark_written, (const void *base, size_t size), (base, size))

/* clang-format on */

#undef GPUDBG_FUNCTION_

#endif
