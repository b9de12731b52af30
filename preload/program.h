/* A module or a library that the program loaded.
 *
 * Normally it stays as it is, and each kernel's clones go into a small module of their own when the kernel
 * is first needed. But variables and function addresses must exist only once, so if kernels use any, the
 * program is replaced at once, by its own PTX with those kernels' clones added. */
#pragma once

#include "preload/compile.h"

struct program {
    void *handle; /* a CUmodule or a CUlibrary */
    bool is_library;
    CUcontext context; /* of a module */
    char *refusal;     /* why none of its kernels can be checked; else NULL */
    unsigned capability;
    struct source source;
    struct plan replacement;   /* empty unless it was replaced */
    char *replacement_failure; /* why it could not be; else NULL */
    struct probe_set *probes;  /* that the replacement has, or NULL */
    struct jit_choices choices;
    struct compilation *compilation; /* of a replaced library */
    bool has_variables;              /* in the map of allocations */
    bool may_use_heap;               /* some kernel may call malloc or free */
    struct kept_module *kept;        /* NULL unless launches may be recorded */
    struct kernel *kernels;
    struct program *prev, *next;
};

/* Otherwise only kernels with breakpoints or watchpoints get clones. */
bool program_rewrites_all(void);

/* These need the device lock. The first may change the handle in `load`, and gives NULL when memory runs out.
 */
struct program *program_open(const struct call *call, const struct load *load);
/* Its kernels must have been released. */
void program_free(struct program *program);
/* Makes clones of one kernel that uses no module state. Release `plan` either way. */
bool program_rewrite_kernel(struct program *program, struct kernel_request kernel,
                            const struct probe_set *probes, struct plan *plan, struct diag *diag);
/* Compiles rewritten PTX as the program's own was, into the current context. */
bool program_load_module(const struct program *program, const char *ptx, CUmodule *module, struct diag *diag);
/* What the compiled original allows. `handle` is a CUkernel if `is_kernel`, else a CUfunction. */
struct kernel_request program_request(const struct ptx_function *kernel, void *handle, bool is_kernel);
