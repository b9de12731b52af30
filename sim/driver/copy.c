/* Every copy is a case of the three-dimensional one. */
#include "sim/driver/array.h"
#include "sim/driver/capture.h"
#include "sim/driver/context.h"

/* An asynchronous copy of up to this much pageable memory takes the bytes at once, and does not wait. */
enum { STAGING_BYTES = 1 << 20 };

/* One side of a copy, as the program gives it. */
struct place {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, height;
};

static bool is_empty(const CUDA_MEMCPY3D *params)
{
    return !params->WidthInBytes || !params->Height || !params->Depth;
}

/* From the side's first byte to its last; too large for any allocation if it overflows. */
static uint64_t extent(const CUDA_MEMCPY3D *params, const struct copy_side *side)
{
    uint64_t slices, rows, total;
    bool overflows = __builtin_mul_overflow(params->Depth - 1, side->slice_pitch, &slices) ||
                     __builtin_mul_overflow(params->Height - 1, side->pitch, &rows) ||
                     __builtin_add_overflow(slices, rows, &total) ||
                     __builtin_add_overflow(total, params->WidthInBytes, &total);
    return overflows ? UINT64_MAX : total;
}

static CUresult place_in_array(const CUDA_MEMCPY3D *params, struct place *place)
{
    REQUIRE(handle_is(place->array, HANDLE_ARRAY), INVALID_VALUE);
    const struct exec_image *image = &place->array->image;
    uint64_t texel = image_texel_bytes(image);
    REQUIRE(place->x % texel == 0 && params->WidthInBytes % texel == 0, INVALID_VALUE);
    const uint64_t starts[] = {place->x / texel, place->y, place->z};
    const uint64_t counts[] = {params->WidthInBytes / texel, params->Height, params->Depth};
    for (int i = 0; i < 3; i++)
        REQUIRE(starts[i] <= image->sides[i] && counts[i] <= image->sides[i] - starts[i], INVALID_VALUE);
    place->type = CU_MEMORYTYPE_DEVICE;
    place->device = image->address;
    place->pitch = image->pitch;
    place->height = image->sides[1];
    return CUDA_SUCCESS;
}

static CUresult resolve(const CUDA_MEMCPY3D *params, struct place place, struct copy_side *side)
{
    if (place.type == CU_MEMORYTYPE_ARRAY)
        TRY(place_in_array(params, &place));
    REQUIRE(place.type >= CU_MEMORYTYPE_HOST && place.type <= CU_MEMORYTYPE_UNIFIED, INVALID_VALUE);
    uint64_t base = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)place.host : place.device;
    side->pitch = place.pitch ? place.pitch : params->WidthInBytes;
    side->slice_pitch = side->pitch * (place.height ? place.height : params->Height);
    side->address = base + place.z * side->slice_pitch + place.y * side->pitch + place.x;
    if (is_empty(params))
        return CUDA_SUCCESS;
    REQUIRE(base && ((params->Height == 1 && params->Depth == 1) ||
                     side->pitch >= place.x + params->WidthInBytes),
            INVALID_VALUE);
    bool is_pageable = place.type != CU_MEMORYTYPE_DEVICE && !address_space_owns(side->address) &&
                       !memory_find(side->address);
    REQUIRE(is_pageable || memory_covers(side->address, extent(params, side)), INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult plan(const CUDA_MEMCPY3D *p, struct copy_work *copy)
{
    REQUIRE(p, INVALID_VALUE);
    copy->params = *p;
    struct place from = {p->srcMemoryType, p->srcHost, p->srcDevice, p->srcArray, p->srcXInBytes,
                         p->srcY,          p->srcZ,    p->srcPitch,  p->srcHeight};
    struct place to = {p->dstMemoryType, p->dstHost, p->dstDevice, p->dstArray, p->dstXInBytes,
                       p->dstY,          p->dstZ,    p->dstPitch,  p->dstHeight};
    TRY(resolve(p, from, &copy->from));
    return resolve(p, to, &copy->to);
}

static CUresult wrap(const struct copy_work *copy, uint64_t staged_bytes, struct work **out)
{
    struct work *work = *out = work_new(CU_GRAPH_NODE_TYPE_MEMCPY, staged_bytes);
    REQUIRE(work, OUT_OF_MEMORY);
    work->copy = *copy;
    if (staged_bytes)
        work->copy.from.address = (uintptr_t)memcpy(work->data, (void *)copy->from.address, staged_bytes);
    return CUDA_SUCCESS;
}

CUresult work_new_copy(const CUDA_MEMCPY3D *params, struct work **work)
{
    struct copy_work copy;
    TRY(plan(params, &copy));
    return wrap(&copy, 0, work);
}

CUresult copy_run(const struct copy_work *copy)
{
    const CUDA_MEMCPY3D *params = &copy->params;
    if (is_empty(params))
        return CUDA_SUCCESS;
    statistics.bytes_copied += params->WidthInBytes * params->Height * params->Depth;
    REQUIRE(!work_has_lost(copy->from.address) && !work_has_lost(copy->to.address), ILLEGAL_ADDRESS);
    work_begin_access();
    const char *from = address_space_bytes(copy->from.address);
    char *to = address_space_bytes(copy->to.address);
    for (size_t z = 0; z < params->Depth; z++)
        for (size_t y = 0; y < params->Height; y++)
            memmove(to + z * copy->to.slice_pitch + y * copy->to.pitch,
                    from + z * copy->from.slice_pitch + y * copy->from.pitch, params->WidthInBytes);
    work_end_access();
    return CUDA_SUCCESS;
}

enum residence { PAGEABLE, PINNED, MANAGED, ON_DEVICE };

static enum residence residence(const struct copy_side *side)
{
    const struct allocation *allocation = memory_find(side->address);
    if (!allocation)
        return PAGEABLE;
    enum memory_kind kind = memory_kind(allocation);
    return memory_is_host(kind) ? PINNED : kind == MEMORY_MANAGED ? MANAGED : ON_DEVICE;
}

static bool syncs_copies(const struct copy_side *side)
{
    const struct allocation *allocation = memory_find(side->address);
    return allocation && allocation->syncs_copies;
}

/* Whether the caller waits depends on the kinds of memory as much as on the name of the call. */
static CUresult submit(const CUDA_MEMCPY3D *params, CUstream stream, bool is_async)
{
    TRY(stream_find_for_work(&stream));
    if (!is_async)
        TRY(capture_forbid(stream));
    struct copy_work copy;
    TRY(plan(params, &copy));
    if (is_empty(params))
        return CUDA_SUCCESS;
    enum residence from = residence(&copy.from), to = residence(&copy.to);
    uint64_t size = extent(params, &copy.from);
    bool is_staged =
        is_async && !stream->capture && from == PAGEABLE && to >= MANAGED && size <= STAGING_BYTES;
    bool waits = is_async
                     ? (from == PAGEABLE && !is_staged) || to == PAGEABLE || (from == PINNED && to == PINNED)
                     : from != ON_DEVICE || to != ON_DEVICE;
    waits |= !is_async && (syncs_copies(&copy.from) || syncs_copies(&copy.to));
    struct work *work;
    TRY(wrap(&copy, is_staged ? size : 0, &work));
    TRY(stream_submit(stream, work));
    return waits && !stream->capture ? stream_drain(stream) : CUDA_SUCCESS;
}

/* ---- The forms of the call ---- */

static CUDA_MEMCPY3D linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                            size_t size)
{
    CUDA_MEMCPY3D params = {
        .srcMemoryType = from_type, .dstMemoryType = to_type, .WidthInBytes = size, .Height = 1, .Depth = 1};
    if (from_type == CU_MEMORYTYPE_HOST)
        params.srcHost = (const void *)from;
    else
        params.srcDevice = from;
    if (to_type == CU_MEMORYTYPE_HOST)
        params.dstHost = (void *)to;
    else
        params.dstDevice = to;
    return params;
}

static CUresult submit_linear(CUDA_MEMCPY3D params, CUstream stream, bool is_async)
{
    return submit(&params, stream, is_async);
}

#define LINEAR(to_type, from_type) \
    linear(CU_MEMORYTYPE_##to_type, (uintptr_t)to, CU_MEMORYTYPE_##from_type, (uintptr_t)from, size)

CUresult copy_any(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return submit_linear(LINEAR(UNIFIED, UNIFIED), NULL, false);
}

CUresult copy_any_async(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return submit_linear(LINEAR(UNIFIED, UNIFIED), stream, true);
}

CUresult copy_in(CUdeviceptr to, const void *from, size_t size)
{
    return submit_linear(LINEAR(DEVICE, HOST), NULL, false);
}

CUresult copy_in_async(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return submit_linear(LINEAR(DEVICE, HOST), stream, true);
}

CUresult copy_out(void *to, CUdeviceptr from, size_t size)
{
    return submit_linear(LINEAR(HOST, DEVICE), NULL, false);
}

CUresult copy_out_async(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return submit_linear(LINEAR(HOST, DEVICE), stream, true);
}

CUresult copy_within(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return submit_linear(LINEAR(DEVICE, DEVICE), NULL, false);
}

CUresult copy_within_async(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return submit_linear(LINEAR(DEVICE, DEVICE), stream, true);
}

static CUDA_MEMCPY3D to_array(CUarray array, size_t offset, CUDA_MEMCPY3D params)
{
    params.dstArray = array;
    params.dstXInBytes = offset;
    return params;
}

static CUDA_MEMCPY3D from_array(CUarray array, size_t offset, CUDA_MEMCPY3D params)
{
    params.srcArray = array;
    params.srcXInBytes = offset;
    return params;
}

CUresult copy_into_array(CUarray to, size_t offset, const void *from, size_t size)
{
    return submit_linear(to_array(to, offset, LINEAR(ARRAY, HOST)), NULL, false);
}

CUresult copy_into_array_async(CUarray to, size_t offset, const void *from, size_t size, CUstream stream)
{
    return submit_linear(to_array(to, offset, LINEAR(ARRAY, HOST)), stream, true);
}

CUresult copy_out_of_array(void *to, CUarray from, size_t offset, size_t size)
{
    return submit_linear(from_array(from, offset, LINEAR(HOST, ARRAY)), NULL, false);
}

CUresult copy_out_of_array_async(void *to, CUarray from, size_t offset, size_t size, CUstream stream)
{
    return submit_linear(from_array(from, offset, LINEAR(HOST, ARRAY)), stream, true);
}

CUresult copy_device_to_array(CUarray to, size_t offset, CUdeviceptr from, size_t size)
{
    return submit_linear(to_array(to, offset, LINEAR(ARRAY, DEVICE)), NULL, false);
}

CUresult copy_array_to_device(CUdeviceptr to, CUarray from, size_t offset, size_t size)
{
    return submit_linear(from_array(from, offset, LINEAR(DEVICE, ARRAY)), NULL, false);
}

/* A synchronous copy between contexts comes after the work of both, and before their later work. */
static CUresult submit_between(const CUDA_MEMCPY3D *params, CUcontext to, CUcontext from)
{
    TRY(context_find(&to));
    TRY(context_find(&from));
    TRY(context_drain(from));
    TRY(context_drain(to));
    TRY(submit(params, NULL, false));
    return stream_synchronize(NULL);
}

CUresult copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                   size_t size)
{
    CUDA_MEMCPY3D params = LINEAR(DEVICE, DEVICE);
    return submit_between(&params, to_context, from_context);
}

CUresult copy_peer_async(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                         size_t size, CUstream stream)
{
    TRY(context_find(&to_context));
    TRY(context_find(&from_context));
    return copy_within_async(to, from, size, stream);
}

static CUresult submit_2d(const CUDA_MEMCPY2D *p, CUstream stream, bool is_async)
{
    REQUIRE(p, INVALID_VALUE);
    CUDA_MEMCPY3D params = {.srcXInBytes = p->srcXInBytes,
                            .srcY = p->srcY,
                            .srcMemoryType = p->srcMemoryType,
                            .srcHost = p->srcHost,
                            .srcDevice = p->srcDevice,
                            .srcArray = p->srcArray,
                            .srcPitch = p->srcPitch,
                            .dstXInBytes = p->dstXInBytes,
                            .dstY = p->dstY,
                            .dstMemoryType = p->dstMemoryType,
                            .dstHost = p->dstHost,
                            .dstDevice = p->dstDevice,
                            .dstArray = p->dstArray,
                            .dstPitch = p->dstPitch,
                            .WidthInBytes = p->WidthInBytes,
                            .Height = p->Height,
                            .Depth = 1};
    return submit(&params, stream, is_async);
}

CUresult copy_2d(const CUDA_MEMCPY2D *params)
{
    return submit_2d(params, NULL, false);
}

CUresult copy_2d_async(const CUDA_MEMCPY2D *params, CUstream stream)
{
    return submit_2d(params, stream, true);
}

CUresult copy_3d(const CUDA_MEMCPY3D *params)
{
    return submit(params, NULL, false);
}

CUresult copy_3d_async(const CUDA_MEMCPY3D *params, CUstream stream)
{
    return submit(params, stream, true);
}

/* The two structs differ only in that one has contexts where the other has reserved fields. */
static CUresult without_contexts(const CUDA_MEMCPY3D_PEER *peer, CUDA_MEMCPY3D *params)
{
    _Static_assert(sizeof *peer == sizeof *params, "the layouts match");
    REQUIRE(peer, INVALID_VALUE);
    memcpy(params, peer, sizeof *params);
    params->reserved0 = params->reserved1 = NULL;
    return CUDA_SUCCESS;
}

CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *peer)
{
    CUDA_MEMCPY3D params;
    TRY(without_contexts(peer, &params));
    return submit_between(&params, peer->dstContext, peer->srcContext);
}

CUresult copy_3d_peer_async(const CUDA_MEMCPY3D_PEER *peer, CUstream stream)
{
    CUDA_MEMCPY3D params;
    TRY(without_contexts(peer, &params));
    return submit(&params, stream, true);
}

/* ---- Batches ---- */

static CUresult submit_ordered(CUDA_MEMCPY3D params, CUmemcpySrcAccessOrder order, CUstream stream)
{
    REQUIRE(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
            INVALID_VALUE);
    TRY(submit(&params, stream, true));
    return order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL && memory_find(params.srcDevice)
               ? stream_synchronize(stream)
               : CUDA_SUCCESS;
}

static CUresult find_batch_stream(CUstream *stream)
{
    TRY(stream_find_for_work(stream));
    REQUIRE(*stream != (*stream)->context->legacy_stream, INVALID_VALUE);
    return capture_forbid(*stream);
}

CUresult copy_batch(CUdeviceptr *tos, CUdeviceptr *froms, size_t *sizes, size_t count,
                    CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count, CUstream stream)
{
    TRY(find_batch_stream(&stream));
    REQUIRE(tos && froms && sizes && attributes && starts && attribute_count > 0 && starts[0] == 0,
            INVALID_VALUE);
    for (size_t i = 0; i < attribute_count; i++)
        REQUIRE(starts[i] < (i + 1 < attribute_count ? starts[i + 1] : count), INVALID_VALUE);
    for (size_t i = 0, group = 0; i < count; i++) {
        group += group + 1 < attribute_count && i == starts[group + 1];
        TRY(submit_ordered(linear(CU_MEMORYTYPE_UNIFIED, tos[i], CU_MEMORYTYPE_UNIFIED, froms[i], sizes[i]),
                           attributes[group].srcAccessOrder, stream));
    }
    return CUDA_SUCCESS;
}

CUresult copy_3d_batch(size_t count, CUDA_MEMCPY3D_BATCH_OP *ops, unsigned long long flags, CUstream stream)
{
    TRY(find_batch_stream(&stream));
    REQUIRE(count > 0 && ops && flags == 0, INVALID_VALUE);
    for (const CUDA_MEMCPY3D_BATCH_OP *op = ops; op < ops + count; op++) {
        REQUIRE(op->src.type == CU_MEMCPY_OPERAND_TYPE_POINTER &&
                    op->dst.type == CU_MEMCPY_OPERAND_TYPE_POINTER,
                NOT_SUPPORTED);
        CUDA_MEMCPY3D params = linear(CU_MEMORYTYPE_UNIFIED, op->dst.op.ptr.ptr, CU_MEMORYTYPE_UNIFIED,
                                      op->src.op.ptr.ptr, op->extent.width);
        params.Height = op->extent.height;
        params.Depth = op->extent.depth;
        params.srcPitch = op->src.op.ptr.rowLength;
        params.srcHeight = op->src.op.ptr.layerHeight;
        params.dstPitch = op->dst.op.ptr.rowLength;
        params.dstHeight = op->dst.op.ptr.layerHeight;
        TRY(submit_ordered(params, op->srcAccessOrder, stream));
    }
    return CUDA_SUCCESS;
}

CUresult copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes,
                              CUstream stream)
{
    return copy_batch(&to, &from, &size, 1, attributes, &(size_t){0}, 1, stream);
}

CUresult copy_3d_with_attributes(CUDA_MEMCPY3D_BATCH_OP *op, unsigned long long flags, CUstream stream)
{
    return copy_3d_batch(1, op, flags, stream);
}
