/* The graph nodes whose parameters the driver spells differently. */
#include "sim/runtime/runtime.h"

static cudaError_t translate_kernel(const struct cudaKernelNodeParams *given, CUDA_KERNEL_NODE_PARAMS *params)
{
    REQUIRE(given, InvalidValue);
    dim3 grid = given->gridDim, block = given->blockDim;
    *params = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                        grid.x,
                                        grid.y,
                                        grid.z,
                                        block.x,
                                        block.y,
                                        block.z,
                                        given->sharedMemBytes,
                                        given->kernelParams,
                                        given->extra,
                                        NULL,
                                        NULL};
    return kernel_get_function(&params->func, given->func);
}

cudaError_t node_add_kernel(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                            size_t count, const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(translate_kernel(given, &params));
    return DRIVER(cuGraphAddKernelNode, node, graph, before, count, &params);
}

cudaError_t node_set_kernel(cudaGraphNode_t node, const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(translate_kernel(given, &params));
    return DRIVER(cuGraphKernelNodeSetParams, node, &params);
}

cudaError_t node_update_kernel(cudaGraphExec_t replay, cudaGraphNode_t node,
                               const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(translate_kernel(given, &params));
    return DRIVER(cuGraphExecKernelNodeSetParams, replay, node, &params);
}

cudaError_t node_get_kernel(cudaGraphNode_t node, struct cudaKernelNodeParams *out)
{
    REQUIRE(out, InvalidValue);
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(DRIVER(cuGraphKernelNodeGetParams, node, &params));
    const void *function = registry_host_address(params.kern);
    REQUIRE(function || params.kern, InvalidDeviceFunction);
    *out = (struct cudaKernelNodeParams){
        .func = function ? (void *)function : params.kern,
        .gridDim = {params.gridDimX, params.gridDimY, params.gridDimZ},
        .blockDim = {params.blockDimX, params.blockDimY, params.blockDimZ},
        .sharedMemBytes = params.sharedMemBytes,
        .kernelParams = params.kernelParams,
        .extra = params.extra,
    };
    return cudaSuccess;
}

/* Every call here has made one current. */
static CUcontext current_context(void)
{
    CUcontext context = NULL;
    driver->cuCtxGetCurrent(&context);
    return context;
}

cudaError_t node_add_copy(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                          size_t count, const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D params;
    TRY(copy_translate(given, &params));
    return DRIVER(cuGraphAddMemcpyNode, node, graph, before, count, &params, current_context());
}

cudaError_t node_set_copy(cudaGraphNode_t node, const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D params;
    TRY(copy_translate(given, &params));
    return DRIVER(cuGraphMemcpyNodeSetParams, node, &params);
}

cudaError_t node_update_copy(cudaGraphExec_t replay, cudaGraphNode_t node,
                             const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D params;
    TRY(copy_translate(given, &params));
    return DRIVER(cuGraphExecMemcpyNodeSetParams, replay, node, &params, current_context());
}

cudaError_t node_get_copy(cudaGraphNode_t node, struct cudaMemcpy3DParms *out)
{
    REQUIRE(out, InvalidValue);
    CUDA_MEMCPY3D params;
    TRY(DRIVER(cuGraphMemcpyNodeGetParams, node, &params));
    *out = copy_translate_back(&params);
    return cudaSuccess;
}

cudaError_t node_add_linear_copy(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                                 size_t count, void *to, const void *from, size_t size,
                                 enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, size, from, size, size, 1, kind);
    return node_add_copy(node, graph, before, count, &params);
}

cudaError_t node_set_linear_copy(cudaGraphNode_t node, void *to, const void *from, size_t size,
                                 enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, size, from, size, size, 1, kind);
    return node_set_copy(node, &params);
}

cudaError_t node_update_linear_copy(cudaGraphExec_t replay, cudaGraphNode_t node, void *to, const void *from,
                                    size_t size, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, size, from, size, size, 1, kind);
    return node_update_copy(replay, node, &params);
}

cudaError_t node_add_copy_to_symbol(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                                    size_t count, const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind)
{
    void *to;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, &to));
    return node_add_linear_copy(node, graph, before, count, to, from, size, kind);
}

cudaError_t node_add_copy_from_symbol(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                                      size_t count, void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind)
{
    void *from;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, &from));
    return node_add_linear_copy(node, graph, before, count, to, from, size, kind);
}

cudaError_t node_set_copy_to_symbol(cudaGraphNode_t node, const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind)
{
    void *to;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, &to));
    return node_set_linear_copy(node, to, from, size, kind);
}

cudaError_t node_set_copy_from_symbol(cudaGraphNode_t node, void *to, const void *symbol, size_t size,
                                      size_t offset, enum cudaMemcpyKind kind)
{
    void *from;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, &from));
    return node_set_linear_copy(node, to, from, size, kind);
}

cudaError_t node_update_copy_to_symbol(cudaGraphExec_t replay, cudaGraphNode_t node, const void *symbol,
                                       const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind)
{
    void *to;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, &to));
    return node_update_linear_copy(replay, node, to, from, size, kind);
}

cudaError_t node_update_copy_from_symbol(cudaGraphExec_t replay, cudaGraphNode_t node, void *to,
                                         const void *symbol, size_t size, size_t offset,
                                         enum cudaMemcpyKind kind)
{
    void *from;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, &from));
    return node_update_linear_copy(replay, node, to, from, size, kind);
}

cudaError_t node_add_fill(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                          size_t count, const struct cudaMemsetParams *params)
{
    return DRIVER(cuGraphAddMemsetNode, node, graph, before, count, (const CUDA_MEMSET_NODE_PARAMS *)params,
                  current_context());
}

cudaError_t node_update_fill(cudaGraphExec_t replay, cudaGraphNode_t node,
                             const struct cudaMemsetParams *params)
{
    return DRIVER(cuGraphExecMemsetNodeSetParams, replay, node, (const CUDA_MEMSET_NODE_PARAMS *)params,
                  current_context());
}

cudaError_t node_create_condition(cudaGraphConditionalHandle *handle, cudaGraph_t graph,
                                  unsigned default_value, unsigned flags)
{
    return DRIVER(cuGraphConditionalHandleCreate, (CUgraphConditionalHandle *)handle, graph,
                  current_context(), default_value, flags);
}

static cudaError_t translate(const struct cudaGraphNodeParams *given, CUgraphNodeParams *params)
{
    _Static_assert(sizeof *given == sizeof *params, "the other kinds of node have the same layout");
    REQUIRE(given, InvalidValue);
    memcpy(params, given, sizeof *params);
    switch (given->type) {
    case cudaGraphNodeTypeKernel:
        return translate_kernel((const struct cudaKernelNodeParams *)&given->kernel,
                                (CUDA_KERNEL_NODE_PARAMS *)&params->kernel);
    case cudaGraphNodeTypeMemcpy:
        params->memcpy = (CUDA_MEMCPY_NODE_PARAMS){.copyCtx = current_context()};
        return copy_translate(&given->memcpy.copyParams, &params->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
        params->memset.ctx = current_context();
        return cudaSuccess;
    case cudaGraphNodeTypeConditional:
        params->conditional.ctx = current_context();
        return cudaSuccess;
    default:
        return cudaSuccess;
    }
}

cudaError_t node_add(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *before,
                     const cudaGraphEdgeData *edges, size_t count, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams params;
    TRY(translate(given, &params));
    TRY(DRIVER(cuGraphAddNode, node, graph, before, (const CUgraphEdgeData *)edges, count, &params));
    if (given->type == cudaGraphNodeTypeMemAlloc)
        given->alloc.dptr = (void *)params.alloc.dptr;
    else if (given->type == cudaGraphNodeTypeConditional)
        given->conditional.phGraph_out = params.conditional.phGraph_out;
    return cudaSuccess;
}

cudaError_t node_set(cudaGraphNode_t node, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams params;
    TRY(translate(given, &params));
    return DRIVER(cuGraphNodeSetParams, node, &params);
}

cudaError_t node_update(cudaGraphExec_t replay, cudaGraphNode_t node, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams params;
    TRY(translate(given, &params));
    return DRIVER(cuGraphExecNodeSetParams, replay, node, &params);
}
