// Textures and surfaces, with answers worked from the formulas of the programming guide.
#include "expect.h"

constexpr cudaTextureAddressMode WRAP = cudaAddressModeWrap, CLAMP = cudaAddressModeClamp;
constexpr cudaTextureAddressMode MIRROR = cudaAddressModeMirror, BORDER = cudaAddressModeBorder;

template <class F> __global__ void evaluate(F function, float *out)
{
    *out = function();
}

template <class F> static float on_device(F function)
{
    static float *out = managed<float>(1);
    evaluate<<<1, 1>>>(function, out);
    OK(cudaDeviceSynchronize());
    return *out;
}

#define GIVES(expression, value) \
    EXPECT(on_device([=] __device__() -> float { return expression; }) == (value))

// The texel at (x, y, z) holds x + 10y + 100z.
static cudaResourceDesc numbered_array(size_t width, size_t height, size_t depth, unsigned flags = 0)
{
    float values[8][4][4];
    for (int at = 0; at < 8 * 4 * 4; at++)
        values[at / 16][at / 4 % 4][at % 4] = at % 4 + at / 4 % 4 * 10 + at / 16 * 100;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaMemcpy3DParms copy = {};
    OK(cudaMalloc3DArray(&copy.dstArray, &format, {width, height, depth}, flags));
    copy.srcPtr = {values, sizeof values[0][0], 4, 4};
    copy.extent = {width, height ? height : 1, depth ? depth : 1};
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    return {cudaResourceTypeArray, {copy.dstArray}};
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureAddressMode edge, bool normalised,
                                      bool interpolates, cudaTextureReadMode mode = cudaReadModeElementType)
{
    cudaTextureDesc sampling = {{edge, edge, edge}, cudaTextureFilterMode(interpolates), mode, 0, {-8},
                                normalised};
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static void test_edges()
{
    cudaResourceDesc row = numbered_array(4, 0, 0);
    const struct {
        cudaTextureAddressMode edge;
        bool interpolates;
        float x, value;
    } fetches[] = {{CLAMP, false, 0.49, 1},  {CLAMP, false, 1, 3},   {CLAMP, false, -5, 0},
                   {WRAP, false, 1.3, 1},    {WRAP, false, -0.1, 3}, {MIRROR, false, 1.3, 2},
                   {MIRROR, false, -0.3, 1}, {BORDER, false, 1, -8}, {CLAMP, true, 0.4375, 1.25},
                   {CLAMP, true, 1, 3},      {WRAP, true, 1, 1.5},   {BORDER, true, 0, -4}};
    for (auto fetch : fetches) {
        cudaTextureObject_t texture = texture_of(row, fetch.edge, true, fetch.interpolates);
        float x = fetch.x;
        GIVES(tex1D<float>(texture, x), fetch.value);
        OK(cudaDestroyTextureObject(texture));
    }
    OK(cudaFreeArray(row.res.array.array));
}

static void test_geometries()
{
    cudaTextureObject_t flat =
        texture_of(numbered_array(4, 3, 0, cudaArrayTextureGather), CLAMP, false, true);
    GIVES(tex2D<float>(flat, 1.75f, 1), 6.25);
    GIVES(tex2Dgather<float4>(flat, 2, 1).x, 11);
    GIVES(tex2Dgather<float4>(flat, 2, 1).z, 2);
    cudaTextureObject_t solid = texture_of(numbered_array(4, 3, 2), CLAMP, false, true);
    GIVES(tex3D<float>(solid, 3.5f, 2.5f, 0.75f), 48);
    cudaTextureObject_t layers = texture_of(numbered_array(4, 3, 2, cudaArrayLayered), CLAMP, false, true);
    GIVES(tex2DLayered<float>(layers, 1, 0.5f, 1), 100.5);
    cudaTextureObject_t cube = texture_of(numbered_array(2, 2, 6, cudaArrayCubemap), CLAMP, true, false);
    GIVES(texCubemap<float>(cube, 2, 1, -1), 1);
    GIVES(texCubemap<float>(cube, -1, -2, -1), 310);
    GIVES(texCubemap<float>(cube, -1, -1, -2), 511);
}

static void test_linear_memory()
{
    const signed char bytes[2][32] = {{-128, 127, 5, -6}, {7}};
    cudaResourceDesc line = {cudaResourceTypeLinear}, rows = {cudaResourceTypePitch2D};
    void *memory;
    OK(cudaMalloc(&memory, sizeof bytes));
    OK(cudaMemcpy(memory, bytes, sizeof bytes, cudaMemcpyHostToDevice));
    line.res.linear = {memory, cudaCreateChannelDesc<char2>(), 4};
    rows.res.pitch2D = {memory, cudaCreateChannelDesc<signed char>(), 4, 2, 32};
    cudaTextureObject_t pairs = texture_of(line, CLAMP, false, false),
                        pitched = texture_of(rows, CLAMP, false, false);
    cudaTextureObject_t scaled = texture_of(line, CLAMP, false, false, cudaReadModeNormalizedFloat);
    GIVES(tex1Dfetch<char2>(pairs, 1).y, -6);
    GIVES(tex1Dfetch<char2>(pairs, 16).x, 0);
    GIVES(tex1Dfetch<float2>(scaled, 0).x, -1);
    GIVES(tex1Dfetch<float2>(scaled, 0).y, 1);
    GIVES(tex2D<signed char>(pitched, 0, 1), 7);
}

static void test_surfaces_and_copies()
{
    cudaResourceDesc resource = numbered_array(4, 3, 0, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    OK(cudaCreateSurfaceObject(&surface, &resource));
    GIVES(surf2Dread<float>(surface, 8, 1), 12);
    GIVES(surf2Dread<float>(surface, 64, 9, cudaBoundaryModeClamp), 23);
    GIVES(surf2Dread<float>(surface, 4, -1, cudaBoundaryModeZero), 0);
    GIVES((surf2Dwrite(7.0f, surface, 4, 2), surf2Dwrite(9.0f, surface, 16, 1, cudaBoundaryModeZero), 0), 0);

    float seen[2][2];
    cudaArray_t array = resource.res.array.array;
    OK(cudaMemcpy2DFromArray(seen, sizeof seen[0], array, 0, 1, sizeof seen[0], 2, cudaMemcpyDeviceToHost));
    EXPECT(seen[0][0] == 10 && seen[0][1] == 11 && seen[1][0] == 20 && seen[1][1] == 7);
}

int main()
{
    test_edges();
    test_geometries();
    test_linear_memory();
    test_surfaces_and_copies();
    puts("ok");
}
