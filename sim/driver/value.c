#include "sim/driver/value.h"

#include "sim/driver/context.h"
#include "sim/driver/queue.h"

#include <unistd.h>

#define OPERATION(name) CU_STREAM_MEM_OP_##name

/* A write with this flag, which no program may give, only raises its word. */
enum { MAX_BATCH = 255, ONLY_RAISE = 1 << 8, PAUSE_MICROSECONDS = 100 };

/* A wait and a write have the same layout. */
typedef struct CUstreamMemOpWaitValueParams_st value_op;

static bool is_wait(const value_op *op)
{
    return op->operation == OPERATION(WAIT_VALUE_32) || op->operation == OPERATION(WAIT_VALUE_64);
}

static unsigned size_of(const value_op *op)
{
    if (op->operation == OPERATION(WAIT_VALUE_32) || op->operation == OPERATION(WRITE_VALUE_32))
        return sizeof(uint32_t);
    return is_wait(op) || op->operation == OPERATION(WRITE_VALUE_64) ? sizeof(uint64_t) : 0;
}

static CUresult check(const value_op *op)
{
    if (op->operation == OPERATION(BARRIER))
        return CUDA_SUCCESS;
    REQUIRE(op->operation != OPERATION(FLUSH_REMOTE_WRITES), NOT_SUPPORTED);
    size_t size = size_of(op);
    REQUIRE(size && op->address % size == 0 && memory_covers(op->address, size), INVALID_VALUE);
    REQUIRE(!is_wait(op) || !(op->flags & CU_STREAM_WAIT_VALUE_FLUSH), NOT_SUPPORTED);
    REQUIRE(op->flags <= (is_wait(op) ? CU_STREAM_WAIT_VALUE_NOR : CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER),
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult wrap(const CUDA_BATCH_MEM_OP_NODE_PARAMS *params, struct work **out)
{
    size_t size = params->count * sizeof *params->paramArray;
    struct work *work = *out = work_new(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, size);
    REQUIRE(work, OUT_OF_MEMORY);
    work->values = *params;
    work->values.paramArray = memcpy(work->data, params->paramArray, size);
    return CUDA_SUCCESS;
}

CUresult work_new_values(const CUDA_BATCH_MEM_OP_NODE_PARAMS *params, struct work **work)
{
    REQUIRE(params->paramArray && params->count > 0 && params->count <= MAX_BATCH && params->flags == 0,
            INVALID_VALUE);
    for (unsigned i = 0; i < params->count; i++)
        TRY(check(&params->paramArray[i].waitValue));
    return wrap(params, work);
}

/* ---- Running ---- */

void value_pause(void)
{
    pthread_mutex_unlock(&driver_lock);
    usleep(PAUSE_MICROSECONDS);
    pthread_mutex_lock(&driver_lock);
}

/* Both sides are moved to the top of 64 bits, so that one comparison serves both sizes. */
static bool is_satisfied(const value_op *op, const void *word)
{
    bool is_wide = size_of(op) == sizeof(uint64_t);
    uint64_t seen =
        is_wide ? *(const _Atomic uint64_t *)word : (uint64_t) * (const _Atomic uint32_t *)word << 32;
    uint64_t wanted = is_wide ? op->value64 : (uint64_t)op->value << 32;
    switch (op->flags) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)(seen - wanted) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == wanted;
    case CU_STREAM_WAIT_VALUE_AND:
        return seen & wanted;
    default:
        return ~(seen | wanted) >> (is_wide ? 0 : 32);
    }
}

static void store(const value_op *op, void *word)
{
    if (size_of(op) == sizeof(uint32_t)) {
        *(_Atomic uint32_t *)word = op->value;
        return;
    }
    _Atomic uint64_t *wide = word;
    for (uint64_t old = *wide; op->flags != ONLY_RAISE || old < op->value64;)
        if (atomic_compare_exchange_weak(wide, &old, op->value64))
            break;
}

static CUresult run(const value_op *op, CUcontext context)
{
    for (; size_of(op) && !context->error; value_pause()) {
        REQUIRE(!work_has_lost(op->address), ILLEGAL_ADDRESS);
        void *word = address_space_bytes(op->address);
        if (!is_wait(op))
            store(op, word);
        if (!is_wait(op) || is_satisfied(op, word))
            break;
    }
    return CUDA_SUCCESS;
}

CUresult values_run(const CUDA_BATCH_MEM_OP_NODE_PARAMS *params, CUcontext context)
{
    for (unsigned i = 0; i < params->count; i++)
        TRY(run(&params->paramArray[i].waitValue, context));
    return CUDA_SUCCESS;
}

CUresult value_queue(CUstream stream, enum own_value action, _Atomic uint64_t *word, uint64_t value)
{
    CUstreamBatchMemOpParams op = {
        .waitValue = {action == VALUE_AWAIT ? OPERATION(WAIT_VALUE_64) : OPERATION(WRITE_VALUE_64),
                      (uintptr_t)word, .value64 = value, .flags = action == VALUE_RAISE ? ONLY_RAISE : 0}};
    struct work *work;
    TRY(wrap(&(CUDA_BATCH_MEM_OP_NODE_PARAMS){.count = 1, .paramArray = &op}, &work));
    CUresult result = queue_add(stream, work, NULL, false);
    work_release(work);
    return result;
}

/* ---- The calls ---- */

CUresult value_batch(CUstream stream, unsigned count, CUstreamBatchMemOpParams *ops, unsigned flags)
{
    TRY(stream_find_for_work(&stream));
    struct work *work;
    TRY(work_new_values(&(CUDA_BATCH_MEM_OP_NODE_PARAMS){stream->context, count, ops, flags}, &work));
    return stream_submit(stream, work);
}

static CUresult submit_one(CUstream stream, CUstreamBatchMemOpType operation, CUdeviceptr address,
                           uint64_t value, unsigned flags)
{
    CUstreamBatchMemOpParams op = {.waitValue = {operation, address, .value64 = value, .flags = flags}};
    return value_batch(stream, 1, &op, 0);
}

CUresult value_wait_32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return submit_one(stream, OPERATION(WAIT_VALUE_32), address, value, flags);
}

CUresult value_wait_64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return submit_one(stream, OPERATION(WAIT_VALUE_64), address, value, flags);
}

CUresult value_write_32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return submit_one(stream, OPERATION(WRITE_VALUE_32), address, value, flags);
}

CUresult value_write_64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return submit_one(stream, OPERATION(WRITE_VALUE_64), address, value, flags);
}
