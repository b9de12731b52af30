/* NVRTC and nvJitLink keep the PTX in a cubin only when asked for line information, which leaves the code as
 * it is. */
#pragma once

#include "core/base/util.h"

/* The shape of nvrtcCompileProgram and of nvJitLinkCreate. */
typedef int compiler_call(void *subject, int count, const char *const *options);

struct compiler {
    compiler_call *call;
    bool is_linker;
};

/* Makes the call, with -lineinfo if the PTX would otherwise be lost. */
int call_keeping_ptx(struct compiler compiler, void *subject, int count, const char *const *options);
