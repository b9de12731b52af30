/* The driver's many ways to describe a copy, as boxes of bytes. */
#include "preload/memory/transfer.h"

uint64_t box_extent(const struct box *box)
{
    if (!box->address || !box->width || !box->rows || !box->slices)
        return 0;
    uint64_t slices, rows, total;
    bool overflows = __builtin_mul_overflow(box->slices - 1, box->slice_pitch, &slices) ||
                     __builtin_mul_overflow(box->rows - 1, box->pitch, &rows) ||
                     __builtin_add_overflow(slices, rows, &total) ||
                     __builtin_add_overflow(total, box->width, &total);
    return overflows ? UINT64_MAX : total;
}

struct transfer transfer_linear(uint64_t to, uint64_t from, uint64_t size)
{
    return (struct transfer){box_of_rows(to, 0, size, 1), box_of_rows(from, 0, size, 1)};
}

struct transfer transfer_fill(uint64_t to, uint64_t pitch, uint64_t count, unsigned element, uint64_t rows)
{
    uint64_t width;
    if (__builtin_mul_overflow(count, element, &width))
        width = UINT64_MAX;
    return (struct transfer){.to = box_of_rows(to, pitch, width, rows)};
}

struct transfer transfer_of_fill_node(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return fill ? transfer_fill(fill->dst, fill->pitch, fill->width, fill->elementSize, fill->height)
                : (struct transfer){0};
}

/* One side of a copy. */
struct place {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    size_t x, y, pitch, z, height;
};

static struct box box_at(struct place place, size_t width, size_t rows, size_t slices)
{
    uint64_t base = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)place.host : place.device;
    if (!base || place.type == CU_MEMORYTYPE_ARRAY)
        return (struct box){0};
    uint64_t pitch = place.pitch ? place.pitch : width;
    uint64_t slice_pitch = pitch * (place.height ? place.height : rows);
    return (struct box){
        base + place.z * slice_pitch + place.y * pitch + place.x, width, rows, pitch, slices, slice_pitch};
}

#define PLACE(copy, side, layer, layer_height)                                                      \
    (struct place)                                                                                  \
    {                                                                                               \
        (copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device, (copy)->side##XInBytes, \
            (copy)->side##Y, (copy)->side##Pitch, layer, layer_height                               \
    }
#define BOX_2D(copy, side) box_at(PLACE(copy, side, 0, 0), (copy)->WidthInBytes, (copy)->Height, 1)
#define BOX_3D(copy, side)                                                                                 \
    box_at(PLACE(copy, side, (copy)->side##Z, (copy)->side##Height), (copy)->WidthInBytes, (copy)->Height, \
           (copy)->Depth)

struct transfer transfer_2d(const CUDA_MEMCPY2D *copy)
{
    return copy ? (struct transfer){BOX_2D(copy, dst), BOX_2D(copy, src)} : (struct transfer){0};
}

struct transfer transfer_3d(const CUDA_MEMCPY3D *copy)
{
    return copy ? (struct transfer){BOX_3D(copy, dst), BOX_3D(copy, src)} : (struct transfer){0};
}

struct transfer transfer_3d_peer(const CUDA_MEMCPY3D_PEER *copy)
{
    return copy ? (struct transfer){BOX_3D(copy, dst), BOX_3D(copy, src)} : (struct transfer){0};
}
