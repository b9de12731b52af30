/* An image, turned into one parsed PTX module that every context's copy of it shares. */
#pragma once

#include "core/base/text.h"
#include "core/image/image.h"
#include "sim/driver/driver.h"
#include "sim/host_kernel.h"

/* The options of a load or a link that matter here. The sizes are the program's, and are written back. */
struct jit_options {
    char *info_log, *error_log;
    size_t info_capacity, error_capacity;
    void **info_size, **error_size, **wall_time;
    unsigned max_registers;
    host_kernel *host_kernel;
};

CUresult jit_options_read(unsigned count, const CUjit_option *names, void **values,
                          struct jit_options *options);
/* Fills the logs and returns `result`. A failure that no log would show goes to stderr. */
CUresult jit_options_report(const struct jit_options *options, CUresult result, const char *message);

struct program {
    unsigned references;
    struct image_code code;
    struct image_code assembled; /* by GPUDBG_SIM_PTXAS, when the image has no cubin */
    struct ptx_module *ptx;      /* NULL until it is compiled */
    unsigned max_registers;      /* 0 for no limit */
    struct exec_module *outline; /* see program_outline() */
    struct list outline_memory;
    host_kernel *host_kernel; /* what runs in place of its kernels; usually NULL */
};

/* Picks the code for the simulated device, and keeps a copy. */
CUresult program_open(const void *image, size_t size, const struct jit_options *options,
                      struct program **out);
CUresult program_compile(struct program *program, const struct jit_options *options);
/* Whether each function that is used is defined. */
bool program_check_functions(const struct ptx_module *ptx, struct diag *diag);
void program_release(struct program *program);
/* A copy that belongs to no context and never runs, to answer questions about kernels. NULL on failure. */
struct exec_module *program_outline(struct program *program);

/* Of each thread. Without machine code they are guessed. */
struct kernel_needs {
    unsigned registers, stack_bytes;
};

struct kernel_needs program_needs(const struct program *program, const struct exec_kernel_info *kernel);

CUresult program_read_file(const char *path, struct text *content);

/* ptxas.c: on failure, `log` has what ptxas said. */
CUresult ptxas_assemble(const struct ptx_module *ptx, unsigned max_registers, struct image_code *assembled,
                        struct text *log);

/* link.c: what cuLinkComplete makes is a cubin in form, with the joined PTX in this section. */
#define LINKED_PTX_SECTION ".simulated_code"
