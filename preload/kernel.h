/* The program's kernels, and their checked clones in each context. */
#pragma once

#include "preload/context.h"
#include "preload/program.h"

#include <stdatomic.h>
#include <uthash.h>

/* A kernel's clones in one context. */
struct instance {
    struct kernel *kernel;
    CUcontext handle;
    struct context *context; /* NULL if there is a `refusal` */
    char *refusal;
    uint32_t id;         /* in its events */
    CUmodule own_module; /* NULL if its program was replaced */
    CUfunction original, clones[VARIANT_COUNT];
    uint32_t max_threads;             /* that every clone takes */
    uint32_t stack_bytes;             /* that every clone fits in, as far as ptxas can tell */
    atomic_uint stack_met_in;         /* see stack_limit.c */
    _Atomic uint64_t shape_that_fits; /* the latest for which instance_keeps_occupancy() */
    CUdeviceptr state;
    CUdeviceptr *variables; /* the addresses of its plan's `variable_uses`, or 0; NULL if there are none */
    atomic_uint attributes_copied; /* see `attributes_set` */
    /* For bounds_cache.c. */
    uint64_t frees_seen;
    uint16_t salt;
    /* For watch.c. */
    struct hit *hits;
    bool has_run; /* since its counts were read */
    /* For races.c. */
    struct race_hit *race_hits;
    uint64_t whole_launches; /* that coverage counts as checked */
    struct instance *next;
};

struct kernel {
    struct program *program; /* NULL if we did not see it loaded */
    char *name, *shown_name;
    struct plan own_plan;
    const struct kernel_plan *plan; /* NULL until it is first needed, and if there is a `refusal` */
    char *refusal;
    atomic_uint attributes_set; /* counts the program's changes */
    _Atomic CUfunc_cache cache_config;
    atomic_bool has_functions_cache_config;
    _Atomic uint64_t checked_launches;
    bool needs_origins;      /* it has stored a NaN or an Inf, which only origins can judge */
    atomic_bool avoids_heap; /* it is known to, though its module does not */
    struct instance *instances;
    /* See breaks/twins.c. A twin is in no table, and goes when its kernel does. */
    struct probe_set *probes; /* NULL unless it is one */
    struct kernel *twin, *chosen;
    uint64_t chosen_in;
    UT_hash_handle hh;
};

/* Loads the kernel's clones into a context, unless that has been tried. `original` is a CUkernel if
 * `is_kernel`. The instance may be a twin's. Takes both locks; NULL when memory runs out. */
struct instance *kernel_instance(struct kernel *kernel, CUcontext handle, void *original, bool is_kernel);
/* Whether kernel_instance() would load a module, for which the driver waits for all running kernels. */
bool kernel_needs_load(const struct kernel *kernel, CUcontext handle);
/* Gives the clones what the program has set on the original. */
void instance_copy_attributes(struct instance *instance);
/* False if blocks may wait for each other, and fewer of this launch's would run at once than of the original.
 * `blocks` is 0 if it is not known. */
bool instance_keeps_occupancy(struct instance *instance, uint64_t blocks, uint32_t threads,
                              uint32_t shared_bytes);
/* NULL for one that is gone. Needs the state lock. */
struct instance *instance_with_id(uint32_t id);
uint32_t instance_ids(void);

/* These need the device lock. */
void kernel_unload_clones(const struct kernel *kernel);
/* Forgets the instances in a context, or with NULL all of them. */
void kernel_drop_instances(struct kernel *kernel, CUcontext handle);
void kernel_free(struct kernel *kernel);
