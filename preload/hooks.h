/* What the rows of hooks.def call. A `hook_` function makes the real call itself. The others are given
 * its result, note what it did if it succeeded, and return that result. */
#pragma once

#include "preload/memory/hooks.h"
#include "preload/routes.h"

/* hooks_context.c */
CUresult hook_destroy_context(const struct call *call, CUcontext handle);
CUresult hook_detach_context(const struct call *call, CUcontext handle);
CUresult hook_release_primary(const struct call *call, CUdevice device, bool is_reset);
CUresult hook_destroy_green(const struct call *call, CUgreenCtx green);
CUresult initialised(CUresult result);
CUresult synchronised(CUresult result);

/* streams.c. The second is called before the stream is destroyed. */
CUresult stream_created(CUresult result, const CUstream *handle);
void stream_retire(const struct call *call, CUstream handle);

/* stack_limit.c */
CUresult hook_set_limit(const struct call *call, CUlimit which, size_t value);
CUresult got_limit(CUresult result, size_t *value, CUlimit which);

/* hooks_module.c */
struct jit_arguments {
    unsigned count;
    CUjit_option *options;
    void **values;
};

struct load {
    CUmodule *module; /* this or `library` */
    CUlibrary *library;
    const void *image; /* this or `path` */
    const char *path;
    struct jit_arguments jit;
    struct {
        unsigned count;
        CUlibraryOption *options;
        void **values;
    } own;
    /* For a replay: the images that `image` was linked from, and the capability that it was chosen for. */
    const void *const *inputs;
    unsigned capability;
};

CUresult loaded(const struct call *call, CUresult result, struct load load);
CUresult hook_unload(const struct call *call, void *handle, bool is_library);
CUresult got_module(CUresult result, const CUmodule *module, CUlibrary library);
CUresult got_function(CUresult result, const CUfunction *function, CUmodule module, const char *name);
CUresult got_kernel(CUresult result, const CUkernel *kernel, CUlibrary library, const char *name);
CUresult got_kernels_function(CUresult result, const CUfunction *function, CUkernel kernel);
CUresult counted_kernels(CUresult result, unsigned *count, const void *handle);
CUresult listed_kernels(CUresult result, CUfunction *functions, CUkernel *kernels, unsigned room,
                        void *handle);
CUresult hook_get_variable(const struct call *call, CUdeviceptr *address, size_t *size, void *handle,
                           const char *name);
CUresult set_attribute(CUresult result, const void *handle);
CUresult set_cache_config(CUresult result, void *handle, CUfunc_cache config);
CUresult function_loaded(CUresult result, CUfunction function);

/* links.c */
CUresult link_created(CUresult result, const CUlinkState *state, struct jit_arguments jit);
/* The input is the file at `path`, unless that is NULL. */
CUresult link_took(CUresult result, CUlinkState state, const void *data, size_t size, const char *path,
                   struct jit_arguments jit);
CUresult link_completed(CUresult result, CUlinkState state, void *const *cubin, const size_t *size);
CUresult hook_destroy_link(const struct call *call, CUlinkState state);

/* hooks_launch.c */
enum launch_form { LAUNCH_PLAIN, LAUNCH_COOPERATIVE, LAUNCH_EXTENDED };

CUresult hook_launch(const struct call *call, enum launch_form form, const CUlaunchConfig *config,
                     CUfunction function, void **arguments, void **extra);
/* `function` may be NULL. */
CUresult launched_unchecked(CUresult result, CUfunction function, const char *why);
CUresult launched_the_old_way(CUresult result, CUfunction function);
CUresult launched_on_devices(CUresult result, const CUDA_LAUNCH_PARAMS *launches, unsigned count);
/* Also true when the driver will not say. */
bool is_capturing(const struct call *call, CUstream stream);

/* hooks_graph.c */
CUresult node_added(CUresult result, const CUgraphNode *node, const CUgraphNodeParams *made);
CUresult instantiated(CUresult result, const CUgraphExec *exec, CUgraph graph, unsigned long long flags);
CUresult graph_updated(CUresult result, CUgraphExec exec, CUgraph from);
CUresult kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                         const CUDA_KERNEL_NODE_PARAMS *to);
CUresult old_kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                             const CUDA_KERNEL_NODE_PARAMS_v1 *to);
CUresult any_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams *to);
CUresult child_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, CUgraph to);
CUresult transfer_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, struct transfer to);
CUresult batch_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                        const CUDA_BATCH_MEM_OP_NODE_PARAMS *to);
CUresult other_node_set(CUresult result, CUgraphExec exec, CUgraphNode node);
CUresult node_enabled(CUresult result, CUgraphExec exec, CUgraphNode node, bool is_enabled);
CUresult hook_launch_graph(const struct call *call, CUgraphExec exec, CUstream stream);
CUresult hook_destroy_graph(const struct call *call, CUgraph graph);
CUresult hook_destroy_node(const struct call *call, CUgraphNode node);
CUresult hook_destroy_exec(const struct call *call, CUgraphExec exec);
