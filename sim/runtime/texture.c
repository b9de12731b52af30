/* Arrays, copies to and from them, and texture and surface objects. The runtime counts an array's width in
 * elements, where the driver counts bytes. */
#include "sim/runtime/runtime.h"

static const struct format {
    enum cudaChannelFormatKind kind;
    int bits;
    CUarray_format format;
} formats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
};

static struct cudaChannelFormatDesc channels_of(const struct format *format, unsigned count)
{
    int bits = format->bits;
    return (struct cudaChannelFormatDesc){bits, count > 1 ? bits : 0, count > 2 ? bits : 0,
                                          count > 2 ? bits : 0, format->kind};
}

static cudaError_t translate_format(const struct cudaChannelFormatDesc *given, CUarray_format *out,
                                    unsigned *count)
{
    REQUIRE(given, InvalidValue);
    *count = given->z ? 4 : given->y ? 2 : 1;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        struct cudaChannelFormatDesc channels = channels_of(format, *count);
        *out = format->format;
        if (memcmp(given, &channels, sizeof channels) == 0)
            return cudaSuccess;
    }
    return given->f > cudaChannelFormatKindNone ? cudaErrorNotSupported : cudaErrorInvalidChannelDescriptor;
}

/* It cannot fail, and so is not in calls.def. */
EXPORT struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                          enum cudaChannelFormatKind f)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, f};
}

/* ---- Arrays ---- */

cudaError_t array_allocate_3d(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                              struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, .Flags = flags};
    TRY(translate_format(channels, &shape.Format, &shape.NumChannels));
    return DRIVER(cuArray3DCreate, (CUarray *)array, &shape);
}

cudaError_t array_allocate(cudaArray_t *array, const struct cudaChannelFormatDesc *channels, size_t width,
                           size_t height, unsigned flags)
{
    return array_allocate_3d(array, channels, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t array_free(cudaArray_t array)
{
    return array ? DRIVER(cuArrayDestroy, (CUarray)array) : cudaSuccess;
}

cudaError_t array_describe(struct cudaChannelFormatDesc *channels, struct cudaExtent *extent, unsigned *flags,
                           cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(DRIVER(cuArray3DGetDescriptor, &shape, (CUarray)array));
    for (const struct format *format = formats; channels && format < formats + COUNT_OF(formats); format++)
        if (format->format == shape.Format)
            *channels = channels_of(format, shape.NumChannels);
    if (extent)
        *extent = (struct cudaExtent){shape.Width, shape.Height, shape.Depth};
    if (flags)
        *flags = shape.Flags;
    return cudaSuccess;
}

cudaError_t array_get_channels(struct cudaChannelFormatDesc *channels, cudaArray_const_t array)
{
    REQUIRE(channels, InvalidValue);
    return array_describe(channels, NULL, NULL, (cudaArray_t)array);
}

cudaError_t array_element_bytes(cudaArray_const_t array, size_t *size)
{
    struct cudaChannelFormatDesc channels = {.x = 8};
    if (array)
        TRY(array_get_channels(&channels, array));
    *size = (size_t)(channels.x + channels.y + channels.z + channels.w) / 8;
    return cudaSuccess;
}

/* ---- Copies ---- */

/* One side of a copy of rows: an array and a place in it, in bytes and rows, or else memory. */
struct rows {
    cudaArray_const_t array;
    size_t x, y;
    const void *memory;
    size_t pitch;
};

/* `stream` is NULL for a synchronous copy. */
static cudaError_t copy_rows(struct rows to, struct rows from, size_t width, size_t height,
                             enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    struct cudaMemcpy3DParms given = copy_of_rows((void *)to.memory, to.array ? width : to.pitch, from.memory,
                                                  from.array ? width : from.pitch, width, height, kind);
    given.dstPos = (struct cudaPos){to.x, to.y, 0};
    given.srcPos = (struct cudaPos){from.x, from.y, 0};
    CUDA_MEMCPY3D params;
    TRY(copy_translate(&given, &params));
    TRY(copy_use_arrays(&params, to.array, from.array));
    return stream ? DRIVER(cuMemcpy3DAsync, &params, *stream) : DRIVER(cuMemcpy3D, &params);
}

cudaError_t array_copy_in_2d(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
                             size_t height, enum cudaMemcpyKind kind)
{
    return copy_rows((struct rows){to, x, .y = y}, (struct rows){.memory = from, pitch}, width, height, kind,
                     NULL);
}

cudaError_t array_copy_in_2d_async(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                   size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_rows((struct rows){to, x, .y = y}, (struct rows){.memory = from, pitch}, width, height, kind,
                     &stream);
}

cudaError_t array_copy_out_2d(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                              size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return copy_rows((struct rows){.memory = to, pitch}, (struct rows){from, x, .y = y}, width, height, kind,
                     NULL);
}

cudaError_t array_copy_out_2d_async(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                    size_t width, size_t height, enum cudaMemcpyKind kind,
                                    cudaStream_t stream)
{
    return copy_rows((struct rows){.memory = to, pitch}, (struct rows){from, x, .y = y}, width, height, kind,
                     &stream);
}

cudaError_t array_copy_between(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                               size_t from_x, size_t from_y, size_t width, size_t height,
                               enum cudaMemcpyKind kind)
{
    return copy_rows((struct rows){to, to_x, .y = to_y}, (struct rows){from, from_x, .y = from_y}, width,
                     height, kind, NULL);
}

/* A run of bytes goes on from the end of one row to the start of the next. */
static cudaError_t copy_run(struct rows array, const char *memory, bool is_in, size_t size,
                            enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    size_t element;
    struct cudaExtent extent;
    TRY(array_element_bytes(array.array, &element));
    TRY(array_describe(NULL, &extent, NULL, (cudaArray_t)array.array));
    size_t row = extent.width * element;
    REQUIRE(array.x < row, InvalidValue);
    while (size > 0) {
        size_t width = size < row - array.x ? size : row - array.x, height = width == row ? size / row : 1;
        struct rows plain = {.memory = memory, width};
        TRY(copy_rows(is_in ? array : plain, is_in ? plain : array, width, height, kind, stream));
        array = (struct rows){array.array, .y = array.y + height};
        memory += width * height;
        size -= width * height;
    }
    return cudaSuccess;
}

cudaError_t array_copy_in(cudaArray_t to, size_t x, size_t y, const void *from, size_t size,
                          enum cudaMemcpyKind kind)
{
    return copy_run((struct rows){to, x, .y = y}, from, true, size, kind, NULL);
}

cudaError_t array_copy_in_async(cudaArray_t to, size_t x, size_t y, const void *from, size_t size,
                                enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_run((struct rows){to, x, .y = y}, from, true, size, kind, &stream);
}

cudaError_t array_copy_out(void *to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                           enum cudaMemcpyKind kind)
{
    return copy_run((struct rows){from, x, .y = y}, to, false, size, kind, NULL);
}

cudaError_t array_copy_out_async(void *to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                 enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_run((struct rows){from, x, .y = y}, to, false, size, kind, &stream);
}

/* ---- Objects ---- */

static cudaError_t translate_resource(const struct cudaResourceDesc *given, CUDA_RESOURCE_DESC *out)
{
    REQUIRE(given, InvalidValue);
    *out = (CUDA_RESOURCE_DESC){.resType = (CUresourcetype)given->resType};
    switch (given->resType) {
    case cudaResourceTypeLinear:
        out->res.linear.devPtr = (uintptr_t)given->res.linear.devPtr;
        out->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
        return translate_format(&given->res.linear.desc, &out->res.linear.format,
                                &out->res.linear.numChannels);
    case cudaResourceTypePitch2D:
        out->res.pitch2D.devPtr = (uintptr_t)given->res.pitch2D.devPtr;
        out->res.pitch2D.width = given->res.pitch2D.width;
        out->res.pitch2D.height = given->res.pitch2D.height;
        out->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
        return translate_format(&given->res.pitch2D.desc, &out->res.pitch2D.format,
                                &out->res.pitch2D.numChannels);
    default:
        out->res.array.hArray = (CUarray)given->res.array.array;
        return cudaSuccess;
    }
}

cudaError_t texture_create(cudaTextureObject_t *texture, const struct cudaResourceDesc *given_resource,
                           const struct cudaTextureDesc *given, const struct cudaResourceViewDesc *view)
{
    CUDA_RESOURCE_DESC resource;
    TRY(translate_resource(given_resource, &resource));
    REQUIRE(given, InvalidValue);
    CUDA_TEXTURE_DESC sampling = {
        .filterMode = (CUfilter_mode)given->filterMode,
        .flags = (given->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0) |
                 (given->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
                 (given->sRGB ? CU_TRSF_SRGB : 0) | (given->seamlessCubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0),
    };
    memcpy(sampling.addressMode, given->addressMode, sizeof sampling.addressMode);
    memcpy(sampling.borderColor, given->borderColor, sizeof sampling.borderColor);
    return DRIVER(cuTexObjectCreate, texture, &resource, &sampling, (const CUDA_RESOURCE_VIEW_DESC *)view);
}

cudaError_t surface_create(cudaSurfaceObject_t *surface, const struct cudaResourceDesc *given)
{
    CUDA_RESOURCE_DESC resource;
    TRY(translate_resource(given, &resource));
    return DRIVER(cuSurfObjectCreate, surface, &resource);
}
