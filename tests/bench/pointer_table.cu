// Scales many arrays in one launch, through tables of pointers: each thread loads two, and uses each once.
#include "bench.cuh"

__global__ void scale_all(float *const *outputs, const float *const *inputs, float s, int n)
{
    float *out = outputs[blockIdx.y];
    const float *in = inputs[blockIdx.y];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = s * in[i];
}

int main(int argc, char **argv)
{
    const bool full = is_given("full", argc, argv);
    const int arrays = 64, n = (full ? 1 << 19 : 1 << 10) - 37;
    const int repeats = full ? 100 : 3;
    std::vector<float> values = noise(n, 1);
    std::vector<float *> in, out;
    for (int i = 0; i < arrays; i++) {
        in.push_back(upload(values));
        out.push_back(allocate<float>(n));
    }
    float **ins = upload(in), **outs = upload(out);

    measure(repeats, [&] { scale_all<<<dim3((n + 255) / 256, arrays), 256>>>(outs, ins, 3.0f, n); });

    std::vector<float> last = download(out.back(), n);
    for (int i = 0; i < n; i++)
        expect(i, last[i], 3.0 * values[i], 1e-6);
    puts("ok");
    return 0;
}
