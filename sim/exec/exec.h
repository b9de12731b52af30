/* The PTX executor: runs a parsed module's kernels on the CPU. It owns no device memory; the driver lends
 * it through callbacks. Launches may run on several threads at once, of one module or of several. */
#pragma once

#include "core/ptx/ir.h"

#include <stdatomic.h>

/* The generic addresses of shared, local and parameter memory, and the addresses of functions, lie in this
 * range, which no host pointer can. Device allocations must stay out of it. */
#define EXEC_WINDOWS_START UINT64_C(0x0100000000000000)
#define EXEC_WINDOWS_END UINT64_C(0x0100010000000000)

/* Device addresses `address` to `address + size`, whose bytes are at `host`. Both are aligned alike, to at
 * least 16 bytes. */
struct exec_range {
    uint64_t address, size;
    void *host;
    bool read_only;
    bool is_host_memory; /* which a GPU reaches over its bus */
    bool is_managed;
};

/* Modules */

struct exec_module;
struct exec_kernel;

struct exec_loader {
    /* Memory for variables, aligned to 256 bytes; it need not be zeroed. The caller frees it, after
     * exec_module_free() or a failed load. One range may hold several variables. */
    bool (*allocate)(void *context, uint64_t size, bool managed, struct exec_range *range);
    void *context;
};

struct exec_variable {
    const char *name;
    uint64_t address, size;
    bool is_managed;
};

struct exec_parameter {
    uint32_t offset, size;
};

struct exec_kernel_info {
    const char *name;
    const struct exec_parameter *parameters;
    uint32_t parameter_count, argument_bytes;
    uint32_t shared_bytes;        /* static, with that of the functions it can call */
    uint32_t local_bytes;         /* of the kernel's own .local variables */
    uint32_t const_bytes;         /* of the module */
    uint32_t max_threads;         /* the product of .maxntid or .reqntid; 0 without them */
    uint32_t required_block[3];   /* .reqntid, or zeroes */
    uint32_t required_cluster[3]; /* .reqnctapercluster, or zeroes */
    uint32_t max_registers;       /* .maxnreg, or 0 */
    bool explicit_cluster;
};

/* Allocates and initialises the variables; functions are decoded when first run. `ptx` must outlive the
 * result. NULL, with the cause in `diag`, on failure. */
struct exec_module *exec_module_load(const struct ptx_module *ptx, const struct exec_loader *loader,
                                     struct diag *diag);
void exec_module_free(struct exec_module *module);

/* Kernels live as long as their module. These give NULL or false when there is no such thing. */
struct exec_kernel *exec_find_kernel(struct exec_module *module, const char *name);
struct exec_kernel *exec_kernel_at(struct exec_module *module, uint32_t index);
uint32_t exec_kernel_count(const struct exec_module *module);
const struct exec_kernel_info *exec_kernel_info(const struct exec_kernel *kernel);
/* A .global or .const variable. */
bool exec_find_variable(const struct exec_module *module, const char *name, struct exec_variable *variable);

/* Launches */

/* What lies beyond a texture's edge, numbered as the driver API numbers it. */
enum exec_edge { EXEC_EDGE_WRAP, EXEC_EDGE_CLAMP, EXEC_EDGE_MIRROR, EXEC_EDGE_BORDER };

/* A texture or surface. */
struct exec_image {
    uint64_t address, pitch;
    uint32_t sides[3];  /* in texels, each at least 1; the last may count layers or faces */
    enum ptx_type type; /* of a channel */
    uint32_t channels;
    enum exec_edge edges[3];
    float border[4];
    bool scales_coordinates, scales_integers, interpolates;
};

/* The callbacks are called from the launch's threads, several at once. */
struct exec_device {
    unsigned arch;     /* 90 for sm_90 */
    unsigned sm_count; /* for %nsmid */
    unsigned threads;  /* the most host threads that a launch may use; 0 for one per core */
    void *context;
    /* The accessible range round `address`, or false if it is unmapped. A launch caches ranges, so they
     * must stay mapped until it ends. */
    bool (*translate)(void *context, uint64_t address, struct exec_range *range);
    /* The text of one printf, or with `is_assert` the message of one failed assertion. */
    void (*print)(void *context, const char *text, size_t length, bool is_assert);
    /* Device malloc and free: aligned to 16 bytes, 0 when the heap is full; false for a bad address. */
    uint64_t (*heap_allocate)(void *context, uint64_t size);
    bool (*heap_free)(void *context, uint64_t address);
    /* False for a bad handle. */
    bool (*find_image)(void *context, uint64_t handle, struct exec_image *image);
    /* cudaGraphSetConditional; false for a bad handle. */
    bool (*set_condition)(void *context, uint64_t handle, uint32_t value);
};

/* The caller has checked the shape against the device's limits and the kernel's attributes. */
struct exec_launch {
    struct exec_kernel *kernel;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* zeroes when the launch names none; the kernel's own then applies */
    uint32_t dynamic_shared_bytes;
    uint32_t resident_blocks;  /* how many the device holds at once; 0 for no limit */
    const void *arguments;     /* exec_kernel_info.argument_bytes of them */
    bool cooperative;          /* the executor provides the workspace that a grid sync needs */
    uint64_t grid_id;          /* %gridid */
    uint32_t seed;             /* unless 0, it and `grid_id` choose how the threads interleave */
    const atomic_bool *cancel; /* may be NULL; once set, the launch soon ends as EXEC_CANCELLED */
};

enum exec_status {
    EXEC_OK,
    EXEC_ILLEGAL_ADDRESS,
    EXEC_MISALIGNED,
    EXEC_TRAP,
    EXEC_ASSERT,
    EXEC_ILLEGAL_INSTRUCTION, /* a bad indirect call or branch, barrier number or mbarrier use */
    EXEC_STACK_OVERFLOW,
    EXEC_UNSUPPORTED, /* the message names the instruction or external function */
    EXEC_DEADLOCK,    /* the message says where each warp waits */
    EXEC_CANCELLED,
    EXEC_OUT_OF_MEMORY, /* of the host */
};

struct exec_result {
    enum exec_status status;
    uint64_t warp_instructions;
    uint64_t host_reads, host_writes; /* by a warp, of host memory; an atomic is a write */
    char message[8192]; /* the cause, with its kernel, line, block and thread; empty for EXEC_OK */
};

/* Returns when the launch has ended. Blocks run on the calling thread and on workers. */
void exec_run(const struct exec_device *device, const struct exec_launch *launch, struct exec_result *result);
