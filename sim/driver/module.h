/* A module is a program in one context, and its functions are that context's handles for its kernels. A
 * library and its kernels belong to no context; a module is loaded for each one that needs them. */
#pragma once

#include "sim/driver/device.h"
#include "sim/driver/memory.h"
#include "sim/driver/program.h"

/* The attributes that a program has set. */
struct tuning {
    int values[CU_FUNC_ATTRIBUTE_MAX];
    bool is_set[CU_FUNC_ATTRIBUTE_MAX];
    CUfunc_cache cache_config;
};

struct CUfunc_st {
    struct handle handle;
    CUmodule module;
    CUkernel kernel; /* NULL outside a library */
    struct exec_kernel *code;
    struct kernel_needs needs; /* zeroes until first needed */
    struct tuning tuning;
};

struct CUmod_st {
    struct handle handle;
    unsigned references; /* its own while it is loaded, and one for each launch or graph node */
    CUcontext context;   /* NULL once it is unloaded */
    CUlibrary library;
    struct program *program;
    struct exec_module *code;
    struct list functions, allocations;
};

struct CUkern_st {
    struct handle handle;
    CUlibrary library;
    const char *name;
    struct tuning tunings[]; /* by device */
};

struct CUlib_st {
    struct handle handle;
    const void *preserved_image; /* the program's own, not yet read */
    unsigned max_registers;
    struct program *program;
    bool has_kernels;
    CUresult error; /* from opening its image */
    struct list kernels, modules;
    struct heap managed_heap; /* managed variables exist once, for all contexts */
    struct list managed;
};

/* Does not wait for the context's kernels; the caller has done so. `library` may be NULL. */
CUresult module_create(CUcontext context, struct program *program, CUlibrary library, CUmodule *out);
/* Unloads at once. The struct stays until the last module_release(). */
void module_discard(CUmodule module);
void module_release(CUmodule module);

/* Replaces a CUkernel by its function in `context`. That may load its library, and so wait. */
CUresult function_find(CUfunction *function, CUcontext context);
int function_attribute(CUfunction function, CUfunction_attribute attribute);
/* Its own, else its kernel's, else its context's. */
CUfunc_cache function_cache_config(CUfunction function);
/* How many blocks of the function fit on one multiprocessor. */
int occupancy_blocks(CUfunction function, int threads, size_t dynamic_shared_bytes);
int occupancy_warps_by_registers(unsigned registers);
