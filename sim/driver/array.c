#include "sim/driver/array.h"

#include "sim/driver/context.h"
#include "sim/driver/device.h"

enum { CUBE_FACES = 6 };

CUresult image_set_format(struct exec_image *image, CUarray_format format, unsigned channels)
{
    static const enum ptx_type types[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = PTX_U8,   [CU_AD_FORMAT_UNSIGNED_INT16] = PTX_U16,
        [CU_AD_FORMAT_UNSIGNED_INT32] = PTX_U32, [CU_AD_FORMAT_SIGNED_INT8] = PTX_S8,
        [CU_AD_FORMAT_SIGNED_INT16] = PTX_S16,   [CU_AD_FORMAT_SIGNED_INT32] = PTX_S32,
        [CU_AD_FORMAT_HALF] = PTX_F16,           [CU_AD_FORMAT_FLOAT] = PTX_F32,
    };
    REQUIRE((unsigned)format < COUNT_OF(types), NOT_SUPPORTED);
    REQUIRE(types[format] != PTX_TYPE_NONE && (channels == 1 || channels == 2 || channels == 4),
            INVALID_VALUE);
    image->type = types[format];
    image->channels = channels;
    return CUDA_SUCCESS;
}

uint32_t image_texel_bytes(const struct exec_image *image)
{
    return ptx_type_info(image->type)->bits / 8 * image->channels;
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    const unsigned known =
        CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
    REQUIRE(!(shape->Flags & ~known), NOT_SUPPORTED);
    REQUIRE(shape->Width - 1 < MAX_IMAGE_WIDTH && shape->Height <= MAX_IMAGE_HEIGHT &&
                shape->Depth <= MAX_IMAGE_DEPTH,
            INVALID_VALUE);
    bool is_layered = shape->Flags & CUDA_ARRAY3D_LAYERED;
    REQUIRE(is_layered ? shape->Depth > 0 : shape->Height > 0 || shape->Depth == 0, INVALID_VALUE);
    if (shape->Flags & CUDA_ARRAY3D_CUBEMAP)
        REQUIRE(shape->Width == shape->Height &&
                    (is_layered ? shape->Depth % CUBE_FACES == 0 : shape->Depth == CUBE_FACES),
                INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult array_create_3d(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    REQUIRE(out && shape, INVALID_VALUE);
    TRY(check_shape(shape));
    struct exec_image image = {
        .sides = {shape->Width, shape->Height ? shape->Height : 1, shape->Depth ? shape->Depth : 1}};
    TRY(image_set_format(&image, shape->Format, shape->NumChannels));
    image.pitch = align_up(shape->Width * image_texel_bytes(&image), PITCH_ALIGNMENT);

    CUcontext context = context_current();
    struct allocation *allocation =
        heap_allocate(&context->variable_heap, image.pitch * image.sides[1] * image.sides[2]);
    REQUIRE(allocation, OUT_OF_MEMORY);
    CUarray array = context_new_part(context, HANDLE_ARRAY, sizeof *array);
    if (!array) {
        heap_free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    image.address = allocation->span.address;
    *array = (struct CUarray_st){array->handle, context, *shape, image};
    *out = array;
    return CUDA_SUCCESS;
}

CUresult array_create(CUarray *out, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    REQUIRE(shape, INVALID_VALUE);
    return array_create_3d(out, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
                                                           shape->NumChannels, 0});
}

CUresult array_destroy(CUarray array)
{
    REQUIRE(handle_is(array, HANDLE_ARRAY), INVALID_HANDLE);
    TRY(context_drain(array->context));
    REQUIRE(handle_is(array, HANDLE_ARRAY), INVALID_HANDLE);
    heap_free(memory_find_base(array->image.address));
    context_delete_part(array->context, array);
    return CUDA_SUCCESS;
}

CUresult array_describe_3d(CUDA_ARRAY3D_DESCRIPTOR *out, CUarray array)
{
    REQUIRE(handle_is(array, HANDLE_ARRAY), INVALID_HANDLE);
    return GIVE(out, array->descriptor);
}

CUresult array_describe(CUDA_ARRAY_DESCRIPTOR *out, CUarray array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(array_describe_3d(&shape, array));
    CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return GIVE(out, flat);
}
