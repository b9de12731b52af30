/* Streams, events, graphs, and which calls wait. */
#include "facts.h"

static void call_from_host_function(void *results)
{
    CUcontext current;
    CUdeviceptr address;
    ((CUresult *)results)[0] = cuCtxGetCurrent(&current);
    ((CUresult *)results)[1] = cuMemAlloc(&address, 4);
}

void stream_facts(void)
{
    start();
    CUstream stream = new_stream(0), spare;
    CUevent fresh = new_event(0), timed = new_event(0), untimed = new_event(CU_EVENT_DISABLE_TIMING);
    CUresult results[2];
    float time;
    int least, greatest;
    say("stream with bad flags", cuStreamCreate(&spare, 4));
    say("destroy stream 0", cuStreamDestroy(NULL));
    MUST(cuCtxGetStreamPriorityRange(&least, &greatest));
    printf("priorities: %d to %d\n", least, greatest);
    say("fresh event, query", cuEventQuery(fresh));
    say("fresh event, wait", cuStreamWaitEvent(stream, fresh, 0));
    MUST(cuEventRecord(timed, stream));
    MUST(cuEventRecord(untimed, stream));
    MUST(cuLaunchHostFunc(stream, call_from_host_function, results));
    MUST(cuStreamSynchronize(stream));
    say("fresh event, elapsed", cuEventElapsedTime(&time, fresh, timed));
    say("untimed event, elapsed", cuEventElapsedTime(&time, timed, untimed));
    say("external record outside a capture", cuEventRecordWithFlags(timed, stream, CU_EVENT_RECORD_EXTERNAL));
    say("record the context", cuCtxRecordEvent(context, untimed));
    say("host function, current context", results[0]);
    say("host function, allocate", results[1]);
}

static void kernel_node_facts(CUgraph graph)
{
    CUlibrary library;
    CUdeviceptr address = allocate(4);
    CUDA_KERNEL_NODE_PARAMS given = {NULL, 1, 1, 1, 1, 1, 1, 0, (void *[]){&address}, NULL, NULL, NULL},
                            read = {0};
    CUgraphNode node;
    CUgraphExec replay;
    MUST(cuLibraryLoadData(&library, module_text, NULL, NULL, 0, NULL, NULL, 0));
    MUST(cuLibraryGetKernel(&given.kern, library, "store"));
    MUST(cuGraphAddKernelNode(&node, graph, NULL, 0, &given));
    MUST(cuGraphKernelNodeGetParams(node, &read));
    printf("node of a kernel: func %d, is the kernel %d, kern %d, ctx %d, params %d, extra %d\n",
           read.func != NULL, read.func == (CUfunction)given.kern, read.kern == given.kern, read.ctx != NULL,
           read.kernelParams != NULL, read.extra != NULL);
    given.func = (CUfunction)given.kern;
    given.kern = NULL;
    say("node, kernel as function", cuGraphKernelNodeSetParams(node, &given));
    MUST(cuGraphInstantiate(&replay, graph, 0));
    given.func = find("bounded");
    say("update a node to another function", cuGraphExecKernelNodeSetParams(replay, node, &given));
    MUST(cuGraphKernelNodeSetParams(node, &given));
    MUST(cuGraphKernelNodeGetParams(node, &read));
    printf("node of a function: func %d, kern %d, ctx %d\n", read.func == given.func, read.kern != NULL,
           read.ctx != NULL);
    given.blockDimX = 2000;
    say("node, too many threads", cuGraphKernelNodeSetParams(node, &given));
    CUgraph other;
    MUST(cuGraphCreate(&other, 0));
    MUST(cuLibraryGetKernel((CUkernel *)&given.func, library, "store"));
    given.blockDimX = 1;
    say("new node, kernel as function", cuGraphAddKernelNode(&node, other, NULL, 0, &given));
}

static void graph_memory_facts(void)
{
    CUstream stream = new_stream(0);
    CUdeviceptr address;
    CUgraph graph, clone;
    CUgraphExec replay, second;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&address, 100, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    say("graph memory, clone", cuGraphClone(&clone, graph));
    MUST(cuGraphInstantiate(&replay, graph, 0));
    say("graph memory, instantiate twice", cuGraphInstantiate(&second, graph, 0));
    MUST(cuGraphLaunch(replay, stream));
    say("graph memory, launch again unfreed", cuGraphLaunch(replay, stream));
    say("graph memory, free", cuMemFreeAsync(address, stream));
    say("graph memory, launch again freed", cuGraphLaunch(replay, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuMemFree(address));
    MUST(cuGraphExecDestroy(replay));
    say("graph memory, instantiate after destroying", cuGraphInstantiate(&second, graph, 0));
}

void graph_facts(void)
{
    start();
    CUgraph graph;
    CUgraphNode first, second;
    CUgraphExec replay;
    CUgraphExecUpdateResultInfo info;
    CUDA_KERNEL_NODE_PARAMS params;
    MUST(cuGraphCreate(&graph, 0));
    say("instantiate an empty graph", cuGraphInstantiate(&replay, graph, 0));
    kernel_node_facts(graph);
    MUST(cuGraphAddEmptyNode(&first, graph, NULL, 0));
    MUST(cuGraphAddEmptyNode(&second, graph, &first, 1));
    say("kernel of an empty node", cuGraphKernelNodeGetParams(first, &params));
    say("add an edge twice", cuGraphAddDependencies(graph, &first, &second, NULL, 1));
    say("update to another shape", cuGraphExecUpdate(replay, graph, &info));
    say_number("update to another shape, reason", info.result);
    say("add a cycle", cuGraphAddDependencies(graph, &second, &first, NULL, 1));
    say("instantiate a cycle", cuGraphInstantiate(&replay, graph, 0));
    graph_memory_facts();
}

static volatile uint32_t *flags;

static void begin_hold(CUstream stream)
{
    flags[0] = flags[1] = 0;
    MUST(launch(find("hold"), stream, (uintptr_t)flags));
}

static void end_hold(const char *name)
{
    printf("waits, %s: %u\n", name, flags[1]);
    flags[0] = 1;
    MUST(cuCtxSynchronize());
}

#define SAY_WAITS(name, stream, call) (begin_hold(stream), MUST(call), end_hold(name))

void waiting_facts(void)
{
    start();
    static const char stateless_text[] =
        ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }\n";
    static char pageable[4 * MIB];
    static _Alignas(4096) char own[4096];
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING), blocking = new_stream(0);
    CUdeviceptr device = allocate(4 * MIB), spare = allocate(4), more;
    CUfunction loaded = find("store"), function;
    CUmodule other;
    CUlibrary library;
    CUkernel kernel;
    void *pinned;
    MUST(cuMemAllocHost((void **)&flags, 8));
    SAY_WAITS("launch", apart, launch(loaded, NULL, device));
    SAY_WAITS("allocate", apart, cuMemAlloc(&more, 4 * MIB));
    SAY_WAITS("free small", apart, cuMemFree(spare));
    SAY_WAITS("free large", apart, cuMemFree(more));
    SAY_WAITS("pin", apart, cuMemAllocHost(&pinned, 4 * MIB));
    SAY_WAITS("free pinned", apart, cuMemFreeHost(pinned));
    SAY_WAITS("register", apart, cuMemHostRegister(own, sizeof own, 0));
    SAY_WAITS("unregister", apart, cuMemHostUnregister(own));
    SAY_WAITS("load module", apart, cuModuleLoadData(&other, module_text));
    SAY_WAITS("get function", apart, cuModuleGetFunction(&function, other, "store"));
    SAY_WAITS("unload module", apart, cuModuleUnload(other));
    SAY_WAITS("load module without variables", apart, cuModuleLoadData(&other, stateless_text));
    SAY_WAITS("set stack limit", apart, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    SAY_WAITS("load library", apart, cuLibraryLoadData(&library, module_text, NULL, NULL, 0, NULL, NULL, 0));
    SAY_WAITS("get kernel", apart, cuLibraryGetKernel(&kernel, library, "store"));
    SAY_WAITS("first launch of a kernel", apart, launch((CUfunction)kernel, NULL, device));
    MUST(cuLibraryGetKernel(&kernel, library, "bounded"));
    SAY_WAITS("first launch of a second kernel", apart, launch((CUfunction)kernel, NULL, device));
    SAY_WAITS("copy out beside a non-blocking stream", apart, cuMemcpyDtoH(pageable, device, 4));
    SAY_WAITS("copy out beside a blocking stream", blocking, cuMemcpyDtoH(pageable, device, 4));
    SAY_WAITS("copy in", blocking, cuMemcpyHtoD(device, pageable, 4));
    SAY_WAITS("copy within", blocking, cuMemcpyDtoD(device, device + 8, 4));
    SAY_WAITS("fill", blocking, cuMemsetD8(device, 0, 4));
    SAY_WAITS("async copy in of 64 KiB", apart, cuMemcpyHtoDAsync(device, pageable, 65536, apart));
    SAY_WAITS("async copy in of 1 MiB", apart, cuMemcpyHtoDAsync(device, pageable, MIB, apart));
    SAY_WAITS("async copy in of 4 MiB", apart, cuMemcpyHtoDAsync(device, pageable, 4 * MIB, apart));
    SAY_WAITS("async copy out", apart, cuMemcpyDtoHAsync(pageable, device, 4, apart));
    MUST(cuMemAllocAsync(&more, 4, apart));
    SAY_WAITS("pool allocate", apart, cuMemAllocAsync(&spare, 64 * MIB, blocking));
    SAY_WAITS("plain free of pool memory", apart, cuMemFree(more));
    SAY_WAITS("destroy stream", apart, cuStreamDestroy(apart));
}
