/* One thing for a device to do. The same object serves a stream and a graph node, so it is shared, and never
 * changed once made. */
#pragma once

#include "sim/driver/memory.h"

struct launch_shape {
    uint32_t grid[3], block[3], cluster[3];
    uint32_t shared_bytes;
    bool cooperative;
};

struct kernel_work {
    CUfunction function; /* its module is retained */
    struct launch_shape shape;
    const void *arguments;
    void **pointers; /* to each argument */
};

struct copy_side {
    uint64_t address, pitch, slice_pitch;
};

struct copy_work {
    CUDA_MEMCPY3D params;
    struct copy_side from, to;
};

struct host_work {
    CUDA_HOST_NODE_PARAMS params;
    CUstreamCallback callback; /* instead of params.fn */
    CUstream stream;           /* for the callback, as the program named it */
};

struct allocation_work {
    CUDA_MEM_ALLOC_NODE_PARAMS params;
    struct allocation *allocation;
};

struct free_work {
    uint64_t address, allocation_id;
};

struct work {
    CUgraphNodeType type;
    unsigned references;
    union {
        struct kernel_work kernel;
        struct copy_work copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        struct host_work host;
        struct allocation_work alloc;
        struct free_work free;
        CUevent event;
        CUgraph child;                            /* owned */
        CUDA_CONDITIONAL_NODE_PARAMS conditional; /* owns its bodies */
        CUDA_BATCH_MEM_OP_NODE_PARAMS values;
    };
    _Alignas(16) char data[];
};

/* With `data_size` bytes of its own; NULL when memory runs out. */
struct work *work_new(CUgraphNodeType type, size_t data_size);
struct work *work_retain(struct work *work);
void work_release(struct work *work);
/* The graphs that it owns, as a list that is not to be changed or released. */
struct list work_graphs(const struct work *work);
/* Releases the lock while it runs. A fault becomes the context's sticky error. */
void work_run(const struct work *work, CUcontext context);

/* Each checks its arguments as the real driver would. */
CUresult work_new_kernel(CUfunction function, const struct launch_shape *given, void **arguments,
                         void **extra, struct work **out);
CUresult work_new_copy(const CUDA_MEMCPY3D *params, struct work **work);
CUresult work_new_fill(const CUDA_MEMSET_NODE_PARAMS *fill, struct work **work);
CUresult work_new_host(struct host_work host, struct work **work);
CUresult work_new_event(CUgraphNodeType type, CUevent event, struct work **work);
CUresult work_new_child(CUgraph graph, struct work **out);
CUresult work_new_allocation(CUDA_MEM_ALLOC_NODE_PARAMS *params, struct work **out);
CUresult work_new_free(CUdeviceptr address, struct work **work);

CUresult launch_shape_read(const CUlaunchConfig *config, struct launch_shape *shape);
CUresult launch_shape_apply(struct launch_shape *shape, CUlaunchAttributeID id,
                            const CUlaunchAttributeValue *value);
/* Fills in the cluster that the function requires, and checks the result. */
CUresult launch_shape_settle_cluster(struct launch_shape *shape, CUfunction function);

CUresult kernel_run(const struct kernel_work *kernel);
CUresult copy_run(const struct copy_work *copy);
CUresult fill_run(const CUDA_MEMSET_NODE_PARAMS *fill);
/* Whether memory has been released since the work was submitted. */
bool work_has_lost(uint64_t address);
/* Between these two the lock is released, and memory stays accessible. */
void work_begin_access(void);
void work_end_access(void);
