#include "preload/jit_link.h"

typedef int create_function(void *handle, uint32_t count, const char *const *options);

/* The library exports the function under two names, and a process may hold two of its versions. */
enum { SLOTS = 4 };

static void *reals[SLOTS];

static bool keeps_ptx(const char *option)
{
    return option && (same_text(option, "-lineinfo") || same_text(option, "-g"));
}

static int create(int slot, void *handle, uint32_t count, const char *const *options)
{
    create_function *real = __atomic_load_n(&reals[slot], __ATOMIC_ACQUIRE);
    AUTO_FREE const char **more = options ? calloc((size_t)count + 1, sizeof *more) : NULL;
    for (uint32_t i = 0; more && i < count; i++) {
        if (keeps_ptx(options[i]))
            return real(handle, count, options);
        more[i] = options[i];
    }
    if (!more)
        return real(handle, count, options);
    more[count] = "-lineinfo";
    return real(handle, count + 1, more);
}

#define DEFINE_STAND_IN(slot)                                                          \
    static int create_##slot(void *handle, uint32_t count, const char *const *options) \
    {                                                                                  \
        return create(slot, handle, count, options);                                   \
    }
DEFINE_STAND_IN(0)
DEFINE_STAND_IN(1)
DEFINE_STAND_IN(2)
DEFINE_STAND_IN(3)

bool jit_link_is_hooked(const char *name)
{
    return name && (same_text(name, "nvJitLinkCreate") || starts_with(name, "__nvJitLinkCreate_"));
}

void *jit_link_stand_in(void *real)
{
    static create_function *const stand_ins[SLOTS] = {create_0, create_1, create_2, create_3};
    for (int slot = 0; slot < SLOTS; slot++) {
        void *held = NULL;
        if (__atomic_compare_exchange_n(&reals[slot], &held, real, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == real)
            return (void *)stand_ins[slot];
    }
    return real;
}
