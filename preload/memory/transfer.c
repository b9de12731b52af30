#include "preload/memory/transfer.h"

#include "preload/breaks/breaks.h"
#include "preload/hooks.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/findings.h"
#include "preload/memory/flights.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"
#include "preload/trace/tracing.h"
#include "preload/writers.h"

#include <inttypes.h>

enum verdict {
    VERDICT_FINE,
    VERDICT_SUSPECT, /* bad if the driver refuses it */
    VERDICT_UNSEEN,  /* bad, but only the program's own allocator could know */
    VERDICT_HIDDEN,  /* bad, and the driver would say so if gpudbg did not hold those addresses */
};

struct judgement {
    enum verdict verdict;
    const struct allocation *buffer;
};

/* A program may fill a whole pool, or several blocks that it laid out side by side, in one call. */
static bool is_deliberate(const struct allocations *all, uint64_t address, uint64_t extent)
{
    const struct allocation *around = allocations_around(all, address, extent);
    const struct allocation *last = allocations_at_or_before(all, address + extent - 1);
    if (around->base == address && around->size == extent)
        return true;
    return !around->is_pool && allocation_is_live(last) && allocation_end(last) == address + extent;
}

static struct judgement judge(const struct box *box)
{
    const struct allocations *all = &process.allocations;
    uint64_t address = box->address, extent = box_extent(box);
    const struct allocation *root = extent ? allocations_root_or_guard(all, address) : NULL;
    if (!root)
        return (struct judgement){0};
    if (!allocation_is_live(root))
        return (struct judgement){root->is_held ? VERDICT_HIDDEN : VERDICT_SUSPECT, root};
    if (!allocation_holds(root, address, extent))
        return (struct judgement){root->guard ? VERDICT_HIDDEN : VERDICT_SUSPECT, root};
    const struct allocation *block = allocations_at_or_before(all, address);
    if (!allocation_holds(block, address, 1) || !block->layer ||
        (allocation_is_live(block) && allocation_holds(block, address, extent)) ||
        is_deliberate(all, address, extent))
        return (struct judgement){0};
    return (struct judgement){VERDICT_UNSEEN, block};
}

static void report(const char *call, const char *action, const struct box *box,
                   const struct allocation *buffer, const struct host_stack *stack)
{
    uint64_t extent = box_extent(box), offset = box->address - buffer->base;
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s %s %s", call, action,
                allocation_is_live(buffer) ? "past the end of a buffer" : "freed memory");
    text_format(&detail, "%" PRIu64 " byte%s at offset %" PRIu64, extent, plural(extent), offset);
    if (allocation_is_live(buffer) && extent <= UINT64_MAX - offset)
        text_format(&detail, ", which is %" PRIu64 " too many for ", offset + extent - buffer->size);
    else
        text_add(&detail, " of ");
    text_add_buffer(&detail, buffer);
    host_finding_add((struct host_finding){FINDING_API, SEVERITY_ERROR, text_string(&message),
                                           text_string(&detail), .stack = stack, .buffer = buffer,
                                           .address = box->address});
}

static enum verdict worst_verdict(const struct transfer *transfer)
{
    HOLD(state_lock);
    enum verdict to = judge(&transfer->to).verdict, from = judge(&transfer->from).verdict;
    return to > from ? to : from;
}

/* Reports the sides that are at least that bad, and gives the worst verdict. */
static enum verdict check(const char *call, const struct transfer *transfer, enum verdict least)
{
    enum verdict worst = worst_verdict(transfer);
    if (worst < least)
        return worst;
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    struct judgement to = judge(&transfer->to), from = judge(&transfer->from);
    if (to.verdict >= least)
        report(call, "writes", &transfer->to, to.buffer, stack);
    if (from.verdict >= least)
        report(call, "reads", &transfer->from, from.buffer, stack);
    return worst;
}

static void note_writer(const struct box *to)
{
    if (!to->address || !(process.options.checks & CHECK_NAN))
        return;
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    writers_note_transfer(to->address, box_extent(to), stack);
}

/* Each mark takes a place in the stream's queue, and behind a gate there are few to spare. */
static void mark_in_stream(const struct transfer *transfer, CUstream stream)
{
    enum { MOST_BEHIND_GATE = 64 };
    static _Atomic unsigned behind_gate;
    behind_gate = flights_waiting() == WAITS_FOR_HOST ? behind_gate + 1 : 0;
    if (behind_gate > MOST_BEHIND_GATE)
        shadow_distrust(transfer->to.address);
    else if (!shadow_copy(transfer, stream))
        shadow_mark(&transfer->to, stream);
}

bool transfer_begin(const struct call *call, const struct transfer *transfer, CUstream stream)
{
    if (check(call->route->base_name, transfer, VERDICT_UNSEEN) == VERDICT_HIDDEN) {
        breaks_end_transfers(false);
        tracing_end_transfer(CUDA_ERROR_INVALID_VALUE);
        return false;
    }
    /* A captured one is marked when its graph is launched. */
    if (shadow_owner(transfer->to.address) && !is_capturing(call, stream))
        mark_in_stream(transfer, call_stream(call, stream));
    note_writer(&transfer->to);
    breaks_begin_transfer(call, transfer, stream);
    if (inspector_has_scans() && !is_capturing(call, stream))
        inspector_note_transfer(transfer->to.address, call_stream(call, stream));
    tracing_add_transfer(call, transfer, stream);
    return true;
}

CUresult transfer_end(const struct call *call, const struct transfer *transfer, CUresult result)
{
    tracing_end_transfer(result);
    breaks_end_transfers(result == CUDA_SUCCESS);
    if (result != CUDA_ERROR_INVALID_VALUE ||
        (transfer && check(call->route->base_name, transfer, VERDICT_SUSPECT) != VERDICT_FINE))
        return result;
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s failed with %s", call->route->base_name, driver_error_name(result));
    if (transfer)
        text_format(&detail,
                    "its destination is 0x%" PRIx64 "; an address is in no allocation, or a pitch or an "
                    "alignment is wrong",
                    transfer->to.address);
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    host_finding_add((struct host_finding){FINDING_API, SEVERITY_ERROR, text_string(&message),
                                           text_string(&detail), .stack = stack});
    return result;
}

/* ---- Batches ---- */

static bool begin_item(const struct call *call, struct transfer transfer, size_t index, size_t *failed,
                       CUstream stream)
{
    bool may_go = transfer_begin(call, &transfer, stream);
    if (!may_go && failed)
        *failed = index;
    return may_go;
}

bool batch_begin(const struct call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                 size_t count, size_t *failed, CUstream stream)
{
    for (size_t i = 0; to && from && sizes && i < count; i++)
        if (!begin_item(call, transfer_linear(to[i], from[i], sizes[i]), i, failed, stream))
            return false;
    return true;
}

static struct box operand_box(const CUmemcpy3DOperand *operand, CUextent3D extent)
{
    uint64_t pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent.width;
    uint64_t rows = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent.height;
    return (struct box){operand->op.ptr.ptr, extent.width, extent.height, pitch, extent.depth, pitch * rows};
}

bool batch_3d_begin(const struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count,
                    size_t *failed, CUstream stream)
{
    for (size_t i = 0; copies && i < count; i++) {
        const CUDA_MEMCPY3D_BATCH_OP *copy = &copies[i];
        if (copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER)
            continue;
        /* With an array, lengths are in its elements. */
        if (copy->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER)
            shadow_distrust(copy->dst.op.ptr.ptr);
        else if (!begin_item(call,
                             (struct transfer){operand_box(&copy->dst, copy->extent),
                                               operand_box(&copy->src, copy->extent)},
                             i, failed, stream))
            return false;
    }
    return true;
}

void note_stream_writes(const CUstreamBatchMemOpParams *operations, unsigned count)
{
    for (unsigned i = 0; operations && i < count; i++) {
        CUstreamBatchMemOpType type = operations[i].operation;
        unsigned size = type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8 : 4;
        struct box box = box_of_rows(operations[i].writeValue.address, 0, size, 1);
        if (type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            shadow_mark_now(&box);
    }
}

void note_decompression(const CUmemDecompressParams *operations, size_t count)
{
    for (size_t i = 0; operations && i < count; i++) {
        shadow_distrust((uintptr_t)operations[i].dst);
        shadow_distrust((uintptr_t)operations[i].dstActBytes);
    }
}

/* ---- Graphs ---- */

struct graph_transfer graph_transfer_of(CUgraphNode node, CUgraphNodeType type)
{
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && !driver.cuGraphMemcpyNodeGetParams(node, &copy))
        return (struct graph_transfer){.transfer = transfer_3d(&copy)};
    if (type == CU_GRAPH_NODE_TYPE_MEMSET && !driver.cuGraphMemsetNodeGetParams(node, &fill))
        return (struct graph_transfer){.transfer = transfer_of_fill_node(&fill)};
    if (type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && !driver.cuGraphBatchMemOpNodeGetParams(node, &batch))
        note_stream_writes(batch.paramArray, batch.count);
    else
        shadows_distrust_all();
    return (struct graph_transfer){0};
}

void graph_transfer_replay(struct graph_transfer *node, CUstream stream)
{
    check(node->transfer.from.address ? "a graph's copy" : "a graph's fill", &node->transfer, VERDICT_UNSEEN);
    uint64_t owner = shadow_owner(node->transfer.to.address);
    if (owner && owner != node->marked)
        shadow_mark(&node->transfer.to, stream);
    node->marked = owner;
}
