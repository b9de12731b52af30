/* The exported functions, made from calls.def. */
#include "sim/runtime/runtime.h"

#include <stdatomic.h>
#include <stdio.h>

#define DEFINE(name, per_thread, needs, callee, ...)                        \
    EXPORT cudaError_t export_##name TYPE_LIST(__VA_ARGS__) __asm__(#name); \
    cudaError_t export_##name(PARAMETERS(__VA_ARGS__))                      \
    {                                                                       \
        TRY(error_note(runtime_enter(NEEDS_##needs, per_thread)));          \
        return error_note((callee)(ARGUMENTS(__VA_ARGS__)));                \
    }
#define DEFINE_CALL(exported, per_thread, name, needs, function, ...) \
    DEFINE(exported, per_thread, needs, function, __VA_ARGS__)
#define DEFINE_FORWARD(exported, per_thread, name, needs, call, version, ...)                      \
    DEFINE(exported, per_thread, needs, (cudaError_t(*) TYPE_LIST(__VA_ARGS__))driver->for_##name, \
           __VA_ARGS__)

static cudaError_t refuse(const char *name, atomic_flag *has_explained)
{
    if (!atomic_flag_test_and_set(has_explained))
        fprintf(stderr, "simulator: %s is not simulated\n", name);
    return error_note(cudaErrorNotSupported);
}

#define CALL(name, ...) DEFINE_CALL(name, false, name, __VA_ARGS__)
#define FORWARD(name, ...) DEFINE_FORWARD(name, false, name, __VA_ARGS__)
#define TWIN(twin, kind, name, ...) \
    DEFINE_##kind(name, false, name, __VA_ARGS__) DEFINE_##kind(name##twin, true, name, __VA_ARGS__)
#define LACK(name)                                           \
    EXPORT cudaError_t refused_##name(void) __asm__(#name);  \
    cudaError_t refused_##name(void)                         \
    {                                                        \
        static atomic_flag has_explained = ATOMIC_FLAG_INIT; \
        return refuse(#name, &has_explained);                \
    }
#include "sim/runtime/calls.def"
