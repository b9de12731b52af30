/* Copies and fills that the host asks for: checks their ranges, and notes what they write. */
#pragma once

#include "preload/routes.h"

/* All zeroes is nothing. */
struct box {
    uint64_t address, width;
    uint64_t rows, pitch;
    uint64_t slices, slice_pitch;
};

struct transfer {
    struct box to, from;
};

/* ---- boxes.c. A description may be NULL. ---- */

static inline struct box box_of_rows(uint64_t address, uint64_t pitch, uint64_t width, uint64_t rows)
{
    return (struct box){address, width, rows, pitch, 1, 0};
}

/* From its first byte to its last; UINT64_MAX if that overflows. */
uint64_t box_extent(const struct box *box);
struct transfer transfer_linear(uint64_t to, uint64_t from, uint64_t size);
struct transfer transfer_fill(uint64_t to, uint64_t pitch, uint64_t count, unsigned element, uint64_t rows);
/* The later version of these starts with this one. */
struct transfer transfer_of_fill_node(const CUDA_MEMSET_NODE_PARAMS *fill);
struct transfer transfer_2d(const CUDA_MEMCPY2D *copy);
struct transfer transfer_3d(const CUDA_MEMCPY3D *copy);
struct transfer transfer_3d_peer(const CUDA_MEMCPY3D_PEER *copy);

/* ---- transfer.c ---- */

/* Gives false for one that the driver would refuse, were it not for gpudbg's guards and quarantine. */
bool transfer_begin(const struct call *call, const struct transfer *transfer, CUstream stream);
/* `transfer` is NULL for a batch. */
CUresult transfer_end(const struct call *call, const struct transfer *transfer, CUresult result);

#define TRANSFERRING(description, stream, real_call)                                       \
    ({                                                                                     \
        const struct transfer transfer = description;                                      \
        transfer_begin(call, &transfer, stream) ? transfer_end(call, &transfer, real_call) \
                                                : CUDA_ERROR_INVALID_VALUE;                \
    })
#define COPYING(to, from, size, stream, real_call) \
    TRANSFERRING(transfer_linear((uint64_t)(to), (uint64_t)(from), size), stream, real_call)
#define FILLING(to, pitch, count, element, rows, stream, real_call) \
    TRANSFERRING(transfer_fill(to, pitch, count, element, rows), stream, real_call)
#define IN_BATCH(begin, real_call) ((begin) ? transfer_end(call, NULL, real_call) : CUDA_ERROR_INVALID_VALUE)

/* `failed` may be NULL. */
bool batch_begin(const struct call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                 size_t count, size_t *failed, CUstream stream);
bool batch_3d_begin(const struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count,
                    size_t *failed, CUstream stream);
/* These two only note what is written. The first marks at once, so it serves a graph's node too. */
void note_stream_writes(const CUstreamBatchMemOpParams *operations, unsigned count);
void note_decompression(const CUmemDecompressParams *operations, size_t count);

/* A copy or a fill in a graph. All zeroes is none. */
struct graph_transfer {
    struct transfer transfer;
    uint64_t marked; /* the number of the allocation whose shadow has it already */
};

struct graph_transfer graph_transfer_of(CUgraphNode node, CUgraphNodeType type);
/* Its graph is about to be launched. */
void graph_transfer_replay(struct graph_transfer *node, CUstream stream);
