/* From the driver's handles to our programs and kernels. These take the state lock themselves. */
#pragma once

#include "preload/kernel.h"

struct handle {
    struct program *program;
    struct kernel *kernel; /* NULL for a module or a library */
    bool is_kernel;        /* a CUkernel, which belongs to no context */
    CUcontext context;     /* that it goes away with, or NULL */
};

/* Replaces what the address stood for before. */
void handles_add(const void *address, struct handle handle);
/* All zeroes if it is not known. */
struct handle handles_find(const void *address);
/* The same for a CUfunction or a CUkernel, asking the driver about one that we did not see handed out. These
 * may take the device lock. The second is for a CUfunction that may not be the current context's. */
struct handle handles_identify(void *function);
struct handle handles_identify_in(void *function, CUcontext context);
/* The kernel of that name, made if need be. `program` may be NULL. NULL when memory runs out. */
struct kernel *handles_kernel(struct program *program, const char *name);

/* These need the device lock. */
void handles_add_program(struct program *program);
/* Forgets it, its kernels and their handles, once the driver has unloaded it. */
void handles_drop_program(struct program *program);
/* Forgets everything that the driver destroyed with the context. */
void handles_move_context(CUcontext from, CUcontext to);
void handles_drop_context(CUcontext context);
