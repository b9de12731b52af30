// Programs to write reports about: job SCENARIO
#include <gpudbg/gpudbg.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <unistd.h>

constexpr int WIDTH = 128, HEIGHT = 48, PIXELS = WIDTH * HEIGHT, TILE = 8, LAYERS = 256;

__global__ void blur(float *out, const float *in)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = in[y * WIDTH + x];
    sum += in[(y + 1) * WIDTH + x]; // the last row has none below it
    out[y * WIDTH + x] = sum / 2;
}

__global__ void decay(float *energy, float step)
{
    energy[threadIdx.x] -= step * (1 + threadIdx.x / 64.0f);
}

__global__ void speed(float *out, const float *energy)
{
    out[threadIdx.x] = sqrtf(2 * energy[threadIdx.x]); // the energy has gone negative
}

__global__ void fill(float *out, float value, int first)
{
    out[first + blockIdx.x * blockDim.x + threadIdx.x] = value; // the store of fill
}

__global__ void say()
{
    printf("<script>document.title='run'</script>\033[2J]]>&\xff\n");
}

__global__ void await(volatile int *flag)
{
    while (!*flag) {
    }
}

static float *new_floats(int count, float value)
{
    float *floats;
    cudaMalloc(&floats, count * sizeof(float)); // the allocation
    fill<<<(count + 63) / 64, count < 64 ? count : 64>>>(floats, value, 0);
    return floats;
}

// Every rank overruns in blur(), and rank 1 alone uses freed memory.
static void bugs()
{
    float *image = new_floats(PIXELS, 1), *blurred = new_floats(PIXELS, 0);
    float *energy = new_floats(LAYERS, 10), *speeds = new_floats(LAYERS, 0);
    cudaStream_t side;
    cudaStreamCreate(&side);
    gpudbg_set_trace_metadata("input", "<i>cat.png</i>");
    blur<<<dim3(WIDTH / TILE, HEIGHT / TILE), dim3(TILE, TILE), 0, side>>>(blurred, image); // the launch of blur
    for (int step = 0; step < 9; step++) {
        decay<<<1, LAYERS>>>(energy, 0.3f);
        speed<<<1, LAYERS>>>(speeds, energy);
        cudaDeviceSynchronize();
    }
    say<<<1, 1>>>();
    cudaFree(image);
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (rank && atoi(rank) == 1)
        fill<<<1, 1>>>(image, 0, 1000);
    cudaDeviceSynchronize();
}

// Launch 3 runs until stdin has a line, or ends. With `overruns`, launch 2 has a bug.
static void gated(bool overruns)
{
    int *flag;
    cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped);
    *flag = 0;
    float *out = new_floats(64, 0);
    fill<<<1, 64>>>(out, 1, overruns);
    cudaDeviceSynchronize();
    std::thread opener([flag] {
        getchar();
        *(volatile int *)flag = 1;
    });
    cudaFuncAttributes loaded; // since loading a kernel may wait for the one that is running
    cudaFuncGetAttributes(&loaded, await);
    await<<<1, 1>>>(flag); // the launch of await
    fill<<<1, 64>>>(out, 2, 0);
    fill<<<1, 64>>>(out, 3, 0);
    cudaDeviceSynchronize();
    opener.join();
}

// Blocks 64 to 999 overrun.
static void wide()
{
    fill<<<1000, 1>>>(new_floats(64, 0), 1, 0);
    cudaDeviceSynchronize();
}

static void many_buffers()
{
    for (int i = 0; i < 1100; i++)
        new_floats(1, 0);
    cudaDeviceSynchronize();
}

static void endless()
{
    for (float *out = new_floats(1, 0);; cudaDeviceSynchronize())
        fill<<<1, 1>>>(out, 1, 0);
}

int main(int, char **argv)
{
    std::string name = argv[1];
    if (name == "bugs")
        bugs();
    else if (name.rfind("gated", 0) == 0)
        gated(name == "gated_bug");
    else if (name == "wide")
        wide();
    else if (name == "many_buffers")
        many_buffers();
    else if (name == "endless")
        endless();
    else
        return 2;
    if (name == "gated_for_ever")
        pause();
}
