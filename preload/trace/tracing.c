#include "preload/trace/tracing.h"

#include "preload/graph.h"
#include "preload/hooks.h"
#include "preload/inspect/scans.h"
#include "preload/process.h"
#include "preload/trace/journal.h"

#include <inttypes.h>
#include <stdio.h>

/* The copy or fill that this thread is in the midst of. */
static __thread struct transfer_call {
    struct tracing tracing;
    struct transfer first;
    enum operation_kind kind;
    uint64_t bytes;
} transferring;

struct tracing tracing_of_launch(const struct checked_launch *launch, const struct request *request)
{
    struct tracing tracing = {journal_is_on(), request->stream, .timer = NULL};
    if (tracing.is_on)
        tracing.touches = touches_of_launch(launch, request);
    return tracing;
}

struct tracing tracing_of_graph(CUstream stream)
{
    return (struct tracing){journal_is_on(), stream, .timer = NULL};
}

void tracing_start(struct tracing *tracing)
{
    if (!tracing->is_on)
        return;
    timer_cancel(tracing->timer);
    tracing->time_ns = session_time(process.session);
    tracing->timer = timer_start(tracing->stream);
}

CUresult tracing_stop(struct tracing *tracing, CUresult result)
{
    if (result == CUDA_SUCCESS)
        timer_mark_end(tracing->timer);
    return result;
}

static struct operation operation_of(const struct tracing *tracing, enum operation_kind kind)
{
    return (struct operation){.kind = kind,
                              .stream = stream_identity(tracing->stream),
                              .time_ns = tracing->time_ns,
                              .is_awaited = true};
}

/* `id` is 0 if nothing was recorded. */
static void end(struct tracing *tracing, uint64_t id)
{
    journal_await(id, tracing->timer);
    touches_release(&tracing->touches);
    *tracing = (struct tracing){0};
}

/* ---- Kernels ---- */

/* For a CUlaunchConfig or the parameters of a kernel node, which name these alike. */
#define SET_SHAPE(operation, shape)                                                                      \
    do {                                                                                                 \
        memcpy((operation).grid, (uint32_t[]){(shape).gridDimX, (shape).gridDimY, (shape).gridDimZ},     \
               sizeof(operation).grid);                                                                  \
        memcpy((operation).block, (uint32_t[]){(shape).blockDimX, (shape).blockDimY, (shape).blockDimZ}, \
               sizeof(operation).block);                                                                 \
        (operation).shared_bytes = (shape).sharedMemBytes;                                               \
    } while (0)

static uint64_t add_launch(struct operation operation, const struct launch_record *record,
                           const struct touches *touches, const struct kernel *kernel)
{
    operation.kind = OPERATION_KERNEL;
    operation.launch = record->number;
    return journal_add(operation, record->kernel, touches, kernel);
}

void tracing_end_launch(struct tracing *tracing, CUresult result, const struct checked_launch *launch,
                        const struct launch_record *record, const CUlaunchConfig *config)
{
    uint64_t id = 0;
    if (tracing->is_on && result == CUDA_SUCCESS) {
        struct operation operation = operation_of(tracing, OPERATION_KERNEL);
        operation.is_checked = launch->clone;
        SET_SHAPE(operation, *config);
        HOLD(state_lock);
        id = add_launch(operation, record, &tracing->touches, launch->kernel);
    }
    end(tracing, id);
}

void tracing_note_launch(const struct launch_record *record)
{
    if (!journal_is_on())
        return;
    HOLD(state_lock);
    add_launch((struct operation){.time_ns = session_time(process.session)}, record,
               &(struct touches){.is_guess = true}, NULL);
}

/* ---- Copies and fills ---- */

static uint64_t bytes_of(const struct transfer *transfer)
{
    const struct box *box = transfer->to.width ? &transfer->to : &transfer->from;
    return box->width * box->rows * box->slices;
}

/* An array has no address. */
static bool is_on_device(uint64_t address)
{
    const struct allocation *root = allocations_root(&process.allocations, address);
    return !address || (root && root->kind != ALLOCATION_PINNED && root->kind != ALLOCATION_REGISTERED);
}

static const char *transfer_name(const struct transfer *transfer, enum operation_kind kind)
{
    static const char *const copies[2][2] = {{"copy host to host", "copy host to device"},
                                             {"copy device to host", "copy device to device"}};
    return kind == OPERATION_MEMSET
               ? "memset"
               : copies[is_on_device(transfer->from.address)][is_on_device(transfer->to.address)];
}

void tracing_add_transfer(const struct call *call, const struct transfer *transfer, CUstream stream)
{
    struct tracing *tracing = &transferring.tracing;
    if (!tracing->is_on) {
        if (!journal_is_on() || is_capturing(call, stream))
            return;
        bool is_copy = starts_with(call->route->base_name, "cuMemcpy");
        transferring = (struct transfer_call){{true, call_stream(call, stream), .timer = NULL},
                                              *transfer,
                                              is_copy ? OPERATION_COPY : OPERATION_MEMSET,
                                              0};
    }
    transferring.bytes += bytes_of(transfer);
    touches_add_transfer(&tracing->touches, transfer);
    if (!tracing->timer)
        tracing_start(tracing);
}

void tracing_end_transfer(CUresult result)
{
    struct tracing *tracing = &transferring.tracing;
    uint64_t id = 0;
    if (tracing->is_on && tracing_stop(tracing, result) == CUDA_SUCCESS) {
        struct operation operation = operation_of(tracing, transferring.kind);
        operation.bytes = transferring.bytes;
        HOLD(state_lock);
        id = journal_add(operation, transfer_name(&transferring.first, operation.kind), &tracing->touches,
                         NULL);
    }
    end(tracing, id);
}

/* What gpudbg does after a copy that waits is no part of the copy's time. */
void tracing_synchronised(CUresult result)
{
    tracing_stop(&transferring.tracing, result);
    if (result == CUDA_SUCCESS)
        timers_poll();
}

/* ---- Graphs ---- */

static void add_transfer_node(struct operation operation, const struct graph_node *node)
{
    const struct transfer *transfer = &node->transfer.transfer;
    struct touches touches = {0};
    touches_add_transfer(&touches, transfer);
    operation.kind = node->outline.type == CU_GRAPH_NODE_TYPE_MEMCPY ? OPERATION_COPY : OPERATION_MEMSET;
    operation.bytes = bytes_of(transfer);
    journal_add(operation, transfer_name(transfer, operation.kind), &touches, NULL);
    touches_release(&touches);
}

static void add_nodes(struct operation common, const struct graph *graph, const struct launch_record *records)
{
    EACH_NODE (node, graph) {
        struct operation operation = common;
        CUgraphNodeType type = node->outline.type;
        if (graph_node_launches(node)) {
            operation.is_checked = node->has_clone;
            SET_SHAPE(operation, node->shape);
            add_launch(operation, records++, &node->touches, node->launch.kernel);
        } else if (!node->is_disabled &&
                   (type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET)) {
            add_transfer_node(operation, node);
        }
    }
}

void tracing_end_graph(struct tracing *tracing, CUresult result, const struct graph *graph,
                       const struct launch_record *records)
{
    uint64_t id = 0;
    if (tracing->is_on && result == CUDA_SUCCESS) {
        struct operation whole = operation_of(tracing, OPERATION_GRAPH);
        HOLD(state_lock);
        char name[32];
        snprintf(name, sizeof name, "graph %" PRIu64, graph->number);
        if ((id = journal_add(whole, name, &tracing->touches, NULL)))
            add_nodes((struct operation){.graph = id, .stream = whole.stream, .time_ns = whole.time_ns},
                      graph, records);
    }
    end(tracing, id);
}
