/* Texture and surface objects. */
#include "sim/driver/array.h"
#include "sim/driver/context.h"
#include "sim/driver/device.h"

struct view {
    struct handle handle;
    CUcontext context;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    struct exec_image image;
};

static struct view *find_view(uint64_t handle)
{
    return handle_is((void *)handle, HANDLE_VIEW) ? (struct view *)handle : NULL;
}

bool image_find(CUcontext context, uint64_t handle, struct exec_image *image)
{
    const struct view *view = find_view(handle);
    if (view)
        *image = view->image;
    return view && view->context == context;
}

static CUresult describe_linear(const CUDA_RESOURCE_DESC *resource, struct exec_image *image)
{
    TRY(image_set_format(image, resource->res.linear.format, resource->res.linear.numChannels));
    uint64_t width = resource->res.linear.sizeInBytes / image_texel_bytes(image);
    REQUIRE(width - 1 < MAX_LINEAR_IMAGE_WIDTH, INVALID_VALUE);
    *image = (struct exec_image){resource->res.linear.devPtr, .sides = {width, 1, 1}, image->type,
                                 image->channels};
    return CUDA_SUCCESS;
}

static CUresult describe_pitched(const CUDA_RESOURCE_DESC *resource, struct exec_image *image)
{
    size_t width = resource->res.pitch2D.width, height = resource->res.pitch2D.height,
           pitch = resource->res.pitch2D.pitchInBytes;
    TRY(image_set_format(image, resource->res.pitch2D.format, resource->res.pitch2D.numChannels));
    REQUIRE(width - 1 < MAX_IMAGE_WIDTH && height - 1 < MAX_IMAGE_HEIGHT &&
                pitch % IMAGE_PITCH_ALIGNMENT == 0 && pitch >= width * image_texel_bytes(image),
            INVALID_VALUE);
    *image = (struct exec_image){resource->res.pitch2D.devPtr, pitch, .sides = {width, height, 1},
                                 image->type, image->channels};
    return CUDA_SUCCESS;
}

static CUresult describe(const CUDA_RESOURCE_DESC *resource, struct exec_image *image)
{
    REQUIRE(resource && resource->resType <= CU_RESOURCE_TYPE_PITCH2D, INVALID_VALUE);
    REQUIRE(resource->resType != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, NOT_SUPPORTED);
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
        REQUIRE(handle_is(resource->res.array.hArray, HANDLE_ARRAY), INVALID_VALUE);
        return GIVE(image, resource->res.array.hArray->image);
    }
    TRY(resource->resType == CU_RESOURCE_TYPE_LINEAR ? describe_linear(resource, image)
                                                     : describe_pitched(resource, image));
    REQUIRE(image->address % PITCH_ALIGNMENT == 0 && memory_find(image->address), INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* Linear memory is fetched by index, and gives zeroes beyond its ends. */
static CUresult set_sampling(struct exec_image *image, const CUDA_TEXTURE_DESC *sampling, bool is_linear)
{
    REQUIRE(sampling && sampling->filterMode <= CU_TR_FILTER_MODE_LINEAR, INVALID_VALUE);
    REQUIRE(!(sampling->flags & (CU_TRSF_SRGB | CU_TRSF_SEAMLESS_CUBEMAP)), NOT_SUPPORTED);
    const struct ptx_type_info *type = ptx_type_info(image->type);
    image->scales_integers =
        type->class != PTX_CLASS_FLOAT && type->bits < 32 && !(sampling->flags & CU_TRSF_READ_AS_INTEGER);
    image->scales_coordinates = !is_linear && sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
    image->interpolates =
        !is_linear && sampling->filterMode && (type->class == PTX_CLASS_FLOAT || image->scales_integers);
    for (int i = 0; i < 3; i++) {
        CUaddress_mode mode = is_linear ? CU_TR_ADDRESS_MODE_BORDER : sampling->addressMode[i];
        REQUIRE(mode <= CU_TR_ADDRESS_MODE_BORDER, INVALID_VALUE);
        image->edges[i] = image->scales_coordinates || mode == CU_TR_ADDRESS_MODE_BORDER
                              ? (enum exec_edge)mode
                              : EXEC_EDGE_CLAMP;
    }
    if (!is_linear)
        memcpy(image->border, sampling->borderColor, sizeof image->border);
    return CUDA_SUCCESS;
}

static CUresult add_view(unsigned long long *out, struct view contents)
{
    REQUIRE(out, INVALID_VALUE);
    contents.context = context_current();
    struct view *view = context_new_part(contents.context, HANDLE_VIEW, sizeof *view);
    REQUIRE(view, OUT_OF_MEMORY);
    contents.handle = view->handle;
    *view = contents;
    *out = (uintptr_t)view;
    return CUDA_SUCCESS;
}

CUresult texture_create(CUtexObject *out, const CUDA_RESOURCE_DESC *resource,
                        const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *other_format)
{
    REQUIRE(!other_format, NOT_SUPPORTED);
    struct exec_image image;
    TRY(describe(resource, &image));
    TRY(set_sampling(&image, sampling, resource->resType == CU_RESOURCE_TYPE_LINEAR));
    return add_view(out, (struct view){.resource = *resource, .sampling = *sampling, .image = image});
}

CUresult surface_create(CUsurfObject *out, const CUDA_RESOURCE_DESC *resource)
{
    struct exec_image image;
    TRY(describe(resource, &image));
    REQUIRE(resource->resType == CU_RESOURCE_TYPE_ARRAY, INVALID_VALUE);
    return add_view(out, (struct view){.resource = *resource, .image = image});
}

/* Kernels that were launched earlier may still use it. */
CUresult view_destroy(unsigned long long handle)
{
    if (!handle)
        return CUDA_SUCCESS;
    REQUIRE(find_view(handle), INVALID_VALUE);
    context_drain(find_view(handle)->context);
    struct view *view = find_view(handle);
    REQUIRE(view, INVALID_VALUE);
    context_delete_part(view->context, view);
    return CUDA_SUCCESS;
}

CUresult view_get_resource(CUDA_RESOURCE_DESC *out, unsigned long long handle)
{
    return find_view(handle) ? GIVE(out, find_view(handle)->resource) : CUDA_ERROR_INVALID_VALUE;
}

CUresult view_get_sampling(CUDA_TEXTURE_DESC *out, unsigned long long handle)
{
    return find_view(handle) ? GIVE(out, find_view(handle)->sampling) : CUDA_ERROR_INVALID_VALUE;
}
