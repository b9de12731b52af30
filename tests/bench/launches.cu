// Tiny kernels, launched one by one and as a graph: bound by the host and the driver.
#include "bench.cuh"

#include <chrono>

constexpr int THREADS = 32, NODES = 20;

__global__ void step(float *total, const float *increment)
{
    total[threadIdx.x] += increment[threadIdx.x];
}

// The mean microseconds of `repeats` runs of `work`, the last of which has finished.
template <class Work> static double time_on_host(int repeats, Work work)
{
    CHECK(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; i++)
        work();
    CHECK(cudaDeviceSynchronize());
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / repeats;
}

int main(int argc, char **argv)
{
    const int warm_up = 10;
    const int replays = !is_given("full", argc, argv) ? 5 : getenv("BENCH_ONCE") ? 100 : 2000;
    float *total = upload(std::vector<float>(THREADS, 0)), *increment = upload(std::vector<float>(THREADS, 1));
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));

    auto launch = [&] { step<<<1, THREADS, 0, stream>>>(total, increment); };
    time_on_host(warm_up * NODES, launch);
    fprintf(stderr, "launches_per_second=%.0f\n", 1e6 / time_on_host(replays * NODES, launch));

    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < NODES; i++)
        launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&instance, graph, 0));
    auto replay = [&] { CHECK(cudaGraphLaunch(instance, stream)); };
    time_on_host(warm_up, replay);
    fprintf(stderr, "graph_replay_us=%.3f\n", time_on_host(replays, replay));

    expect(0, download(total, THREADS)[0], 2 * (warm_up + replays) * NODES, 0);
    puts("ok");
    return 0;
}
