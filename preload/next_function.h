/* For a function of the C library's that we stand in for. */
#pragma once

#include "preload/driver.h"

#include <dlfcn.h>

/* Defines next_NAME(), which gives the function that the program would have called. It is looked up at load,
 * since that is not safe in a signal handler, or earlier if another library's constructor calls it. */
#define DEFINE_NEXT(name)                                                                                \
    __attribute__((no_sanitize("address", "thread", "undefined"))) static __typeof__(name) *next_##name( \
        void)                                                                                            \
    {                                                                                                    \
        static void *next;                                                                               \
        if (!next)                                                                                       \
            next = real_dlsym(RTLD_NEXT, #name);                                                         \
        return next;                                                                                     \
    }                                                                                                    \
    __attribute__((constructor)) static void find_##name(void)                                           \
    {                                                                                                    \
        next_##name();                                                                                   \
    }

#define STAND_IN __attribute__((visibility("default")))
