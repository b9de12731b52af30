#include "core/image/keep_ptx.h"

static bool keeps_ptx(const char *option)
{
    static const char *const spellings[] = {"-lineinfo", "--generate-line-info", "-g", "-G",
                                            "--device-debug"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (same_text(option, spellings[i]))
            return true;
    return false;
}

static bool names_real_gpu(const char *option)
{
    return starts_with(option, "sm_") || starts_with(option, "-arch=sm_") ||
           starts_with(option, "--gpu-architecture=sm_");
}

/* For a virtual architecture NVRTC gives the PTX itself. */
static bool would_lose_ptx(struct compiler compiler, int count, const char *const *options)
{
    bool makes_cubin = compiler.is_linker;
    for (int i = 0; i < count; i++) {
        if (!options || !options[i] || keeps_ptx(options[i]))
            return false;
        makes_cubin |= names_real_gpu(options[i]);
    }
    return makes_cubin && count > 0;
}

int call_keeping_ptx(struct compiler compiler, void *subject, int count, const char *const *options)
{
    AUTO_FREE const char **more =
        would_lose_ptx(compiler, count, options) ? calloc((size_t)count + 1, sizeof *more) : NULL;
    if (!more)
        return compiler.call(subject, count, options);
    memcpy(more, options, count * sizeof *more);
    more[count] = "-lineinfo";
    return compiler.call(subject, count + 1, more);
}
