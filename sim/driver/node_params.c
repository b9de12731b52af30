/* Each kind of node has calls of its own. They all go through CUgraphNodeParams on their way to work. */
#include "sim/driver/conditional.h"
#include "sim/driver/graph.h"
#include "sim/driver/module.h"
#include "sim/driver/value.h"

/* Each older struct is the start of its counterpart in the union. */
static CUgraphNodeParams widen(CUgraphNodeType type, const void *given, size_t size)
{
    CUgraphNodeParams params = {.type = given ? type : (CUgraphNodeType)INT32_MAX};
    if (given)
        memcpy(type == CU_GRAPH_NODE_TYPE_MEMCPY ? (void *)&params.memcpy.copyParams : params.reserved1,
               given, size);
    return params;
}

CUgraphNodeParams params_of_kernel_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    return widen(CU_GRAPH_NODE_TYPE_KERNEL, kernel, sizeof *kernel);
}

CUgraphNodeParams params_of_kernel(const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return widen(CU_GRAPH_NODE_TYPE_KERNEL, kernel, sizeof *kernel);
}

CUgraphNodeParams params_of_copy(const CUDA_MEMCPY3D *copy)
{
    return widen(CU_GRAPH_NODE_TYPE_MEMCPY, copy, sizeof *copy);
}

CUgraphNodeParams params_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return widen(CU_GRAPH_NODE_TYPE_MEMSET, fill, sizeof *fill);
}

CUgraphNodeParams params_of_host(const CUDA_HOST_NODE_PARAMS *host)
{
    return widen(CU_GRAPH_NODE_TYPE_HOST, host, sizeof *host);
}

CUgraphNodeParams params_of_values(const CUDA_BATCH_MEM_OP_NODE_PARAMS *values)
{
    return widen(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, values, sizeof *values);
}

CUgraphNodeParams params_of_child(CUgraph child)
{
    return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = child};
}

CUgraphNodeParams params_of_record(CUevent event)
{
    return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord.event = event};
}

CUgraphNodeParams params_of_wait(CUevent event)
{
    return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait.event = event};
}

static CUresult kernel_to_work(const CUDA_KERNEL_NODE_PARAMS_v3 *kernel, const struct work *replaced,
                               struct work **work)
{
    struct launch_shape shape = {.grid = {kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
                                 .block = {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ},
                                 .shared_bytes = kernel->sharedMemBytes};
    if (replaced) {
        shape.cooperative = replaced->kernel.shape.cooperative;
        memcpy(shape.cluster, replaced->kernel.shape.cluster, sizeof shape.cluster);
    }
    CUfunction function = kernel->func ? kernel->func : (CUfunction)kernel->kern;
    REQUIRE(function, INVALID_VALUE);
    REQUIRE(!handle_is(kernel->func, HANDLE_KERNEL), INVALID_HANDLE);
    TRY(function_find(&function, kernel->func ? NULL : kernel->ctx));
    return work_new_kernel(function, &shape, kernel->kernelParams, kernel->extra, work);
}

static CUresult allocation_to_work(CUDA_MEM_ALLOC_NODE_PARAMS_v2 *alloc, struct work **work)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps = alloc->poolProps, .bytesize = alloc->bytesize};
    TRY(work_new_allocation(&params, work));
    alloc->dptr = params.dptr;
    return CUDA_SUCCESS;
}

CUresult params_to_work(CUgraphNodeParams *params, const struct work *replaced, struct work **work)
{
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &params->memset;
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return kernel_to_work(&params->kernel, replaced, work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return work_new_copy(&params->memcpy.copyParams, work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return work_new_fill(&(CUDA_MEMSET_NODE_PARAMS){fill->dst, fill->pitch, fill->value,
                                                        fill->elementSize, fill->width, fill->height},
                             work);
    case CU_GRAPH_NODE_TYPE_HOST:
        return work_new_host((struct host_work){.params = {params->host.fn, params->host.userData}}, work);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        REQUIRE(params->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE, NOT_SUPPORTED);
        return work_new_child(params->graph.graph, work);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *work = work_new(CU_GRAPH_NODE_TYPE_EMPTY, 0);
        return *work ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return work_new_event(params->type, params->eventRecord.event, work);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return work_new_event(params->type, params->eventWait.event, work);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return allocation_to_work(&params->alloc, work);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return work_new_free(params->free.dptr, work);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return work_new_values(&(CUDA_BATCH_MEM_OP_NODE_PARAMS){params->memOp.ctx, params->memOp.count,
                                                                params->memOp.paramArray,
                                                                params->memOp.flags},
                               work);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return work_new_conditional(&params->conditional, work);
    default:
        return params->type <= CU_GRAPH_NODE_TYPE_CONDITIONAL ? CUDA_ERROR_NOT_SUPPORTED
                                                              : CUDA_ERROR_INVALID_VALUE;
    }
}
