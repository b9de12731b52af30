#include "sim/driver/conditional.h"

#include "sim/driver/context.h"
#include "sim/driver/graph.h"
#include "sim/driver/value.h"

/* It belongs to its context. */
struct condition {
    struct handle handle;
    _Atomic uint64_t value;
    uint32_t default_value;
    bool has_default, has_node;
};

CUresult condition_create(CUgraphConditionalHandle *out, CUgraph graph, CUcontext context,
                          unsigned default_value, unsigned flags)
{
    TRY(context_find(&context));
    REQUIRE(out && handle_is(graph, HANDLE_GRAPH) && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT, INVALID_VALUE);
    struct condition *condition = context_new_part(context, HANDLE_CONDITION, sizeof *condition);
    REQUIRE(condition, OUT_OF_MEMORY);
    condition->default_value = default_value;
    condition->has_default = flags;
    *out = (uintptr_t)condition;
    return CUDA_SUCCESS;
}

static struct condition *find_condition(uint64_t handle)
{
    return handle_is((void *)handle, HANDLE_CONDITION) ? (struct condition *)handle : NULL;
}

bool condition_set(uint64_t handle, uint32_t value)
{
    struct condition *condition = find_condition(handle);
    if (condition)
        condition->value = value;
    return condition != NULL;
}

/* The bodies are copies of `originals`, or empty. */
static CUresult new_work(CUDA_CONDITIONAL_NODE_PARAMS params, const CUgraph *originals, struct work **out)
{
    struct work *work = work_new(CU_GRAPH_NODE_TYPE_CONDITIONAL, params.size * sizeof(CUgraph));
    REQUIRE(work, OUT_OF_MEMORY);
    work->conditional = params;
    CUgraph *bodies = work->conditional.phGraph_out = (CUgraph *)work->data;
    for (unsigned i = 0; i < params.size; i++) {
        CUresult result = originals ? graph_copy(&bodies[i], originals[i]) : graph_create(&bodies[i], 0);
        if (result) {
            work_release(work);
            return result;
        }
        bodies[i]->is_owned = bodies[i]->is_body = true;
    }
    *out = work;
    return CUDA_SUCCESS;
}

CUresult work_new_conditional(CUDA_CONDITIONAL_NODE_PARAMS *params, struct work **out)
{
    static const unsigned most_bodies[] = {[CU_GRAPH_COND_TYPE_IF] = 2,
                                           [CU_GRAPH_COND_TYPE_WHILE] = 1,
                                           [CU_GRAPH_COND_TYPE_SWITCH] = UINT32_MAX};
    struct condition *condition = find_condition(params->handle);
    REQUIRE(condition && !condition->has_node && (unsigned)params->type < COUNT_OF(most_bodies),
            INVALID_VALUE);
    REQUIRE(params->size > 0 && params->size <= most_bodies[params->type], INVALID_VALUE);
    TRY(new_work(*params, NULL, out));
    condition->has_node = true;
    params->phGraph_out = (*out)->conditional.phGraph_out;
    return CUDA_SUCCESS;
}

CUresult work_copy_conditional(const struct work *original, struct work **out)
{
    return new_work(original->conditional, original->conditional.phGraph_out, out);
}

bool conditional_allows(const struct work *work)
{
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_GRAPH:
        LIST_EACH (struct CUgraphNode_st, node, work->child->nodes)
            if (!conditional_allows(node->work))
                return false;
        return true;
    case CU_GRAPH_NODE_TYPE_KERNEL:
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return true;
    default:
        return false;
    }
}

CUresult conditional_reset(CUgraph graph, CUstream stream)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes) {
        if (node->work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
            struct condition *condition = find_condition(node->work->conditional.handle);
            REQUIRE(condition, INVALID_VALUE);
            if (condition->has_default)
                TRY(value_queue(stream, VALUE_SET, &condition->value, condition->default_value));
        }
        LIST_EACH (struct CUgraph_st, inner, work_graphs(node->work))
            TRY(conditional_reset(inner, stream));
    }
    return CUDA_SUCCESS;
}

/* An update may replace a node's work while it runs. */
static void run_body(CUgraph body, CUcontext context)
{
    LIST_EACH (struct CUgraphNode_st, node, body->order) {
        struct work *work = work_retain(node->work);
        if (work->type == CU_GRAPH_NODE_TYPE_GRAPH)
            run_body(work->child, context);
        else if (!node->is_disabled)
            work_run(work, context);
        work_release(work);
    }
}

void conditional_run(const struct work *work, CUcontext context)
{
    const CUDA_CONDITIONAL_NODE_PARAMS *node = &work->conditional;
    for (const struct condition *condition; !context->error && (condition = find_condition(node->handle));) {
        uint64_t chosen = node->type == CU_GRAPH_COND_TYPE_SWITCH ? condition->value : !condition->value;
        if (chosen >= node->size)
            break;
        run_body(node->phGraph_out[chosen], context);
        if (node->type != CU_GRAPH_COND_TYPE_WHILE)
            break;
        /* A loop whose body runs nothing must still let the program's own calls in. */
        work_begin_access();
        work_end_access();
    }
}
