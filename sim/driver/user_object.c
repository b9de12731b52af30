#include "sim/driver/user_object.h"

#include "sim/driver/queue.h"

#include <limits.h>

struct CUuserObject_st {
    struct handle handle;
    CUhostFn destroy;
    void *data;
    uint64_t references;
};

/* An item of a graph's `holds`. */
struct hold {
    CUuserObject object;
    uint64_t count;
};

static bool is_count(unsigned count)
{
    return count > 0 && count <= INT_MAX;
}

CUresult user_object_create(CUuserObject *out, void *data, CUhostFn destroy, unsigned count, unsigned flags)
{
    REQUIRE(out && destroy && is_count(count) && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    CUuserObject object = *out = HANDLE_NEW(HANDLE_USER_OBJECT, struct CUuserObject_st);
    REQUIRE(object, OUT_OF_MEMORY);
    *object = (struct CUuserObject_st){object->handle, destroy, data, count};
    return CUDA_SUCCESS;
}

static void *run_destructor(void *argument)
{
    CUuserObject object = argument;
    this_thread.is_worker = true;
    object->destroy(object->data);
    free(object);
    return NULL;
}

static void release(CUuserObject object, uint64_t count)
{
    object->references -= count;
    if (object->references > 0)
        return;
    handle_retire(object);
    if (!queue_start_thread(run_destructor, object))
        complain("cannot start a thread for the destructor of a user object");
}

CUresult user_object_retain(CUuserObject object, unsigned count)
{
    REQUIRE(handle_is(object, HANDLE_USER_OBJECT) && is_count(count), INVALID_VALUE);
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult user_object_release(CUuserObject object, unsigned count)
{
    REQUIRE(handle_is(object, HANDLE_USER_OBJECT) && is_count(count) && count <= object->references,
            INVALID_VALUE);
    release(object, count);
    return CUDA_SUCCESS;
}

static struct hold *find_hold(CUgraph graph, CUuserObject object)
{
    LIST_EACH (struct hold, hold, graph->holds)
        if (hold->object == object)
            return hold;
    return NULL;
}

static CUresult add_hold(CUgraph graph, CUuserObject object, uint64_t count)
{
    struct hold *hold = find_hold(graph, object);
    if (!hold) {
        hold = calloc(1, sizeof *hold);
        if (!hold || !list_add(&graph->holds, hold)) {
            free(hold);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    *hold = (struct hold){object, hold->count + count};
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult user_object_give(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && handle_is(object, HANDLE_USER_OBJECT), INVALID_VALUE);
    REQUIRE(is_count(count) &&
                (!flags || (flags == CU_GRAPH_USER_OBJECT_MOVE && count <= object->references)),
            INVALID_VALUE);
    TRY(add_hold(graph, object, count));
    release(object, flags ? count : 0);
    return CUDA_SUCCESS;
}

CUresult user_object_take_back(CUgraph graph, CUuserObject object, unsigned count)
{
    struct hold *hold = handle_is(graph, HANDLE_GRAPH) ? find_hold(graph, object) : NULL;
    REQUIRE(hold && is_count(count) && count <= hold->count, INVALID_VALUE);
    hold->count -= count;
    if (hold->count == 0) {
        list_remove(&graph->holds, hold);
        free(hold);
    }
    return user_object_release(object, count);
}

CUresult user_objects_copy(CUgraph copy, CUgraph graph)
{
    LIST_EACH (struct hold, hold, graph->holds)
        if (handle_is(hold->object, HANDLE_USER_OBJECT))
            TRY(add_hold(copy, hold->object, hold->count));
    return CUDA_SUCCESS;
}

/* A program that has released too many references has ended the object early. */
void user_objects_drop(CUgraph graph)
{
    LIST_EACH (struct hold, hold, graph->holds) {
        if (handle_is(hold->object, HANDLE_USER_OBJECT) && hold->count <= hold->object->references)
            release(hold->object, hold->count);
        free(hold);
    }
    list_release(&graph->holds);
}

/* The keeper is an empty child graph, which ends when the stream has passed it. */
CUresult user_objects_keep(CUgraph graph, CUstream stream)
{
    if (graph->holds.count == 0)
        return CUDA_SUCCESS;
    struct work *keeper = work_new(CU_GRAPH_NODE_TYPE_GRAPH, 0);
    REQUIRE(keeper, OUT_OF_MEMORY);
    CUresult result = graph_create(&keeper->child, 0);
    if (!result)
        result = user_objects_copy(keeper->child, graph);
    if (!result)
        result = queue_add(stream, keeper, NULL, false);
    work_release(keeper);
    return result;
}
