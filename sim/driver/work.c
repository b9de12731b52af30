#include "sim/driver/work.h"

#include "sim/driver/conditional.h"
#include "sim/driver/context.h"
#include "sim/driver/graph.h"
#include "sim/driver/module.h"
#include "sim/driver/pool.h"
#include "sim/driver/value.h"

struct work *work_new(CUgraphNodeType type, size_t data_size)
{
    struct work *work = calloc(1, sizeof *work + data_size);
    if (work) {
        work->type = type;
        work->references = 1;
    }
    return work;
}

struct work *work_retain(struct work *work)
{
    if (work)
        work->references++;
    return work;
}

struct list work_graphs(const struct work *work)
{
    if (work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return (struct list){.items = (void **)work->conditional.phGraph_out,
                             .count = work->conditional.size};
    return (struct list){.items = (void **)&work->child, .count = work->type == CU_GRAPH_NODE_TYPE_GRAPH};
}

void work_release(struct work *work)
{
    if (!work || --work->references > 0)
        return;
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        module_release(work->kernel.function->module);
    else if (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && work->alloc.allocation)
        pool_leave_graph(work->alloc.allocation);
    LIST_EACH (struct CUgraph_st, graph, work_graphs(work))
        graph_delete(graph);
    free(work);
}

CUresult work_new_host(struct host_work host, struct work **work)
{
    REQUIRE(host.params.fn || host.callback, INVALID_VALUE);
    *work = work_new(CU_GRAPH_NODE_TYPE_HOST, 0);
    REQUIRE(*work, OUT_OF_MEMORY);
    (*work)->host = host;
    return CUDA_SUCCESS;
}

CUresult work_new_event(CUgraphNodeType type, CUevent event, struct work **work)
{
    REQUIRE(handle_is(event, HANDLE_EVENT), INVALID_VALUE);
    *work = work_new(type, 0);
    REQUIRE(*work, OUT_OF_MEMORY);
    (*work)->event = event;
    return CUDA_SUCCESS;
}

static CUresult keep_if_filled(struct work *work, CUresult filled, struct work **out)
{
    if (filled)
        work_release(work);
    else
        *out = work;
    return filled;
}

CUresult work_new_child(CUgraph graph, struct work **out)
{
    struct work *work = work_new(CU_GRAPH_NODE_TYPE_GRAPH, 0);
    REQUIRE(work, OUT_OF_MEMORY);
    TRY(keep_if_filled(work, graph_clone(&work->child, graph), out));
    work->child->is_owned = true;
    return CUDA_SUCCESS;
}

CUresult work_new_allocation(CUDA_MEM_ALLOC_NODE_PARAMS *params, struct work **out)
{
    const CUmemLocation *location = &params->poolProps.location;
    REQUIRE(params->bytesize > 0 && location->type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE);
    struct work *work = work_new(CU_GRAPH_NODE_TYPE_MEM_ALLOC, 0);
    REQUIRE(work, OUT_OF_MEMORY);
    TRY(keep_if_filled(work, pool_reserve_for_graph(location->id, params->bytesize, &work->alloc.allocation),
                       out));
    params->dptr = work->alloc.allocation->span.address;
    work->alloc.params = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps = params->poolProps, .bytesize = params->bytesize, .dptr = params->dptr};
    return CUDA_SUCCESS;
}

CUresult work_new_free(CUdeviceptr address, struct work **work)
{
    const struct allocation *allocation = memory_find_base(address);
    REQUIRE(allocation && allocation->is_in_graph, INVALID_VALUE);
    *work = work_new(CU_GRAPH_NODE_TYPE_MEM_FREE, 0);
    REQUIRE(*work, OUT_OF_MEMORY);
    (*work)->free = (struct free_work){address, allocation->id};
    return CUDA_SUCCESS;
}

bool work_has_lost(uint64_t address)
{
    return address_space_owns(address) && !memory_find_block(address, 1);
}

void work_begin_access(void)
{
    address_space_begin_use();
    pthread_mutex_unlock(&driver_lock);
}

void work_end_access(void)
{
    pthread_mutex_lock(&driver_lock);
    address_space_end_use();
}

/* A callback hears of an earlier fault, while a host function is skipped. */
static void run_host(const struct host_work *host, CUcontext context)
{
    CUresult status = context->error;
    if (status == CUDA_ERROR_DEINITIALIZED)
        return;
    context_flush_output(context);
    pthread_mutex_unlock(&driver_lock);
    if (host->callback)
        host->callback(host->stream, status, host->params.userData);
    else if (!status)
        host->params.fn(host->params.userData);
    pthread_mutex_lock(&driver_lock);
}

static void run_free(const struct free_work *work)
{
    const struct block *block = memory_find_block(work->address, 1);
    struct allocation *allocation = block ? span_find(&block->allocations, work->address, 1) : NULL;
    if (allocation && allocation->id == work->allocation_id)
        heap_free(allocation);
}

void work_run(const struct work *work, CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    if (work->type == CU_GRAPH_NODE_TYPE_HOST)
        run_host(&work->host, context);
    else if (context->error)
        return;
    else if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        result = kernel_run(&work->kernel);
    else if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        result = copy_run(&work->copy);
    else if (work->type == CU_GRAPH_NODE_TYPE_MEMSET)
        result = fill_run(&work->fill);
    else if (work->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        run_free(&work->free);
    else if (work->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        result = values_run(&work->values, context);
    else if (work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        conditional_run(work, context);
    if (result)
        context_fail(context, result);
}
