/* Adding, reading and changing the nodes of a graph. */
#include "sim/driver/context.h"
#include "sim/driver/graph.h"
#include "sim/driver/module.h"

static CUresult check(CUgraphNode node, CUgraphNodeType type)
{
    return handle_is(node, HANDLE_NODE) && node->work->type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* ---- Adding ---- */

static CUresult attach(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       struct work *work)
{
    AUTO_LIST struct list earlier = {0};
    TRY(graph_collect_nodes(graph, before, count, &earlier));
    *node = graph_add_node(graph, &earlier, work);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult node_add_v1(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                     CUgraphNodeParams *params)
{
    REQUIRE(node && params, INVALID_VALUE);
    struct work *work;
    TRY(params_to_work(params, NULL, &work));
    CUresult result = attach(node, graph, before, count, work);
    work_release(work);
    return result;
}

CUresult node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, const CUgraphEdgeData *edges,
                  size_t count, CUgraphNodeParams *params)
{
    (void)edges;
    return node_add_v1(node, graph, before, count, params);
}

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                    CUgraphNodeParams params)
{
    return node_add_v1(node, graph, before, count, &params);
}

CUresult node_add_kernel_v1(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                            const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    return add(node, graph, before, count, params_of_kernel_v1(kernel));
}

CUresult node_add_kernel(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                         const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return add(node, graph, before, count, params_of_kernel(kernel));
}

CUresult node_add_copy(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       const CUDA_MEMCPY3D *copy, CUcontext context)
{
    TRY(context_find(&context));
    return add(node, graph, before, count, params_of_copy(copy));
}

CUresult node_add_fill(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    TRY(context_find(&context));
    return add(node, graph, before, count, params_of_fill(fill));
}

CUresult node_add_host(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       const CUDA_HOST_NODE_PARAMS *host)
{
    return add(node, graph, before, count, params_of_host(host));
}

CUresult node_add_values(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                         const CUDA_BATCH_MEM_OP_NODE_PARAMS *values)
{
    return add(node, graph, before, count, params_of_values(values));
}

CUresult node_add_child(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                        CUgraph child)
{
    return add(node, graph, before, count, params_of_child(child));
}

CUresult node_add_record(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                         CUevent event)
{
    return add(node, graph, before, count, params_of_record(event));
}

CUresult node_add_wait(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       CUevent event)
{
    return add(node, graph, before, count, params_of_wait(event));
}

CUresult node_add_empty(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count)
{
    return add(node, graph, before, count, (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult node_add_allocation(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                             CUDA_MEM_ALLOC_NODE_PARAMS *alloc)
{
    REQUIRE(alloc, INVALID_VALUE);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                .alloc = {.poolProps = alloc->poolProps, .bytesize = alloc->bytesize}};
    TRY(node_add_v1(node, graph, before, count, &params));
    alloc->dptr = params.alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult node_add_free(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                       CUdeviceptr address)
{
    return add(node, graph, before, count,
               (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free.dptr = address});
}

/* ---- Reading ---- */

CUresult node_get_type(CUgraphNode node, CUgraphNodeType *type)
{
    REQUIRE(handle_is(node, HANDLE_NODE), INVALID_VALUE);
    return GIVE(type, node->work->type);
}

CUresult node_get_kernel(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_KERNEL));
    const struct kernel_work *kernel = &node->work->kernel;
    const struct launch_shape *shape = &kernel->shape;
    CUDA_KERNEL_NODE_PARAMS params = {kernel->function,         shape->grid[0],
                                      shape->grid[1],           shape->grid[2],
                                      shape->block[0],          shape->block[1],
                                      shape->block[2],          shape->shared_bytes,
                                      kernel->pointers,         NULL,
                                      kernel->function->kernel, kernel->function->module->context};
    return GIVE(out, params);
}

CUresult node_get_kernel_v1(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *out)
{
    REQUIRE(out, INVALID_VALUE);
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(node_get_kernel(node, &params));
    memcpy(out, &params, sizeof *out);
    return CUDA_SUCCESS;
}

CUresult node_get_attribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_KERNEL));
    REQUIRE((unsigned)id < CU_LAUNCH_ATTRIBUTE_MAX, INVALID_VALUE);
    const struct launch_shape *shape = &node->work->kernel.shape;
    CUkernelNodeAttrValue value = {0};
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value.cooperative = shape->cooperative;
    else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(&value.clusterDim, shape->cluster, sizeof shape->cluster);
    return GIVE(out, value);
}

CUresult node_get_copy(CUgraphNode node, CUDA_MEMCPY3D *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_MEMCPY));
    return GIVE(out, node->work->copy.params);
}

CUresult node_get_fill(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_MEMSET));
    return GIVE(out, node->work->fill);
}

CUresult node_get_host(CUgraphNode node, CUDA_HOST_NODE_PARAMS *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_HOST));
    return GIVE(out, node->work->host.params);
}

CUresult node_get_values(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP));
    return GIVE(out, node->work->values);
}

CUresult node_get_child(CUgraphNode node, CUgraph *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_GRAPH));
    return GIVE(out, node->work->child);
}

CUresult node_get_record(CUgraphNode node, CUevent *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD));
    return GIVE(out, node->work->event);
}

CUresult node_get_wait(CUgraphNode node, CUevent *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT));
    return GIVE(out, node->work->event);
}

CUresult node_get_allocation(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC));
    return GIVE(out, node->work->alloc.params);
}

CUresult node_get_free(CUgraphNode node, CUdeviceptr *out)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_MEM_FREE));
    return GIVE(out, node->work->free.address);
}

/* ---- Changing ---- */

static CUresult take_work(CUgraphNode node, struct work *work)
{
    CUresult result = check(node, work->type); /* making the work may have waited */
    if (!result) {
        struct work *old = node->work;
        node->work = work;
        work = old;
    }
    work_release(work);
    return result;
}

CUresult node_replace(CUgraphNode node, CUgraphNodeParams params)
{
    TRY(check(node, params.type));
    REQUIRE(params.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && params.type != CU_GRAPH_NODE_TYPE_MEM_FREE &&
                params.type != CU_GRAPH_NODE_TYPE_CONDITIONAL,
            NOT_SUPPORTED);
    struct work *work;
    TRY(params_to_work(&params, node->work, &work));
    return take_work(node, work);
}

CUresult node_set(CUgraphNode node, CUgraphNodeParams *params)
{
    return params ? node_replace(node, *params) : CUDA_ERROR_INVALID_VALUE;
}

CUresult node_set_kernel_v1(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    return node_replace(node, params_of_kernel_v1(kernel));
}

CUresult node_set_kernel(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return node_replace(node, params_of_kernel(kernel));
}

CUresult node_set_copy(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    return node_replace(node, params_of_copy(copy));
}

CUresult node_set_fill(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return node_replace(node, params_of_fill(fill));
}

CUresult node_set_host(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *host)
{
    return node_replace(node, params_of_host(host));
}

CUresult node_set_values(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *values)
{
    return node_replace(node, params_of_values(values));
}

CUresult node_set_record(CUgraphNode node, CUevent event)
{
    return node_replace(node, params_of_record(event));
}

CUresult node_set_wait(CUgraphNode node, CUevent event)
{
    return node_replace(node, params_of_wait(event));
}

CUresult node_set_attribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value)
{
    TRY(check(node, CU_GRAPH_NODE_TYPE_KERNEL));
    const struct kernel_work *kernel = &node->work->kernel;
    REQUIRE(value && kernel->function->module->context, INVALID_VALUE);
    struct launch_shape shape = kernel->shape;
    TRY(launch_shape_apply(&shape, id, value));
    struct work *work;
    TRY(work_new_kernel(kernel->function, &shape, kernel->pointers, NULL, &work));
    return take_work(node, work);
}

CUresult node_copy_attributes(CUgraphNode to, CUgraphNode from)
{
    static const CUkernelNodeAttrID kept[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                              CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        CUkernelNodeAttrValue value;
        TRY(node_get_attribute(from, kept[i], &value));
        TRY(node_set_attribute(to, kept[i], &value));
    }
    return CUDA_SUCCESS;
}
