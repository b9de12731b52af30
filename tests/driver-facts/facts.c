#include "facts.h"

#include <sys/wait.h>
#include <unistd.h>

/* Ends a topic if the driver deadlocks on one of these misuses. */
enum { TOPIC_SECONDS = 60 };

/* hold() spins until p[0] is set or half a second has passed, then sets p[1]. */
const char module_text[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".global .u32 hidden = 7;\n"
    ".visible .global .u32 shown[3];\n"
    ".visible .entry store(.param .u64 p) {\n"
    "  .reg .u64 a; .reg .u32 v;\n"
    "  ld.param.u64 a, [p]; atom.global.add.u32 v, [hidden], 1; st.global.u32 [a], v; ret; }\n"
    ".visible .entry trap_now(.param .u64 p) { trap; }\n"
    ".visible .entry bounded(.param .u64 p) .maxntid 64, 1, 1 { ret; }\n"
    ".visible .entry exact(.param .u64 p) .reqntid 64, 1, 1 { ret; }\n"
    ".visible .entry hold(.param .u64 p) {\n"
    "  .reg .u64 a, end, now; .reg .u32 v; .reg .pred go;\n"
    "  ld.param.u64 a, [p]; mov.u64 end, %globaltimer; add.u64 end, end, 500000000;\n"
    "again: ld.volatile.u32 v, [a]; mov.u64 now, %globaltimer;\n"
    "  setp.eq.u32 go, v, 0; setp.lt.and.u64 go, now, end, go; @go bra again;\n"
    "  st.volatile.u32 [a+4], 1; membar.sys; ret; }\n";

CUcontext context;
CUmodule module;

void say(const char *name, CUresult result)
{
    const char *text = NULL;
    cuGetErrorName(result, &text);
    if (result == CUDA_SUCCESS || !text)
        say_number(name, result);
    else
        printf("%s: %s\n", name, text + strlen("CUDA_ERROR_"));
}

void say_number(const char *name, long long value)
{
    printf("%s: %lld\n", name, value);
}

void must(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        say(call, result);
}

void start(void)
{
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, module_text));
}

CUfunction find(const char *kernel)
{
    CUfunction function = NULL;
    MUST(cuModuleGetFunction(&function, module, kernel));
    return function;
}

CUresult launch(CUfunction function, CUstream stream, CUdeviceptr argument)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&argument}, NULL);
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address = 0;
    MUST(cuMemAlloc(&address, size));
    return address;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream = NULL;
    MUST(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(unsigned flags)
{
    CUevent event = NULL;
    MUST(cuEventCreate(&event, flags));
    return event;
}

static bool run_topic(void (*topic)(void))
{
    pid_t child = fork();
    if (child == 0) {
        alarm(TOPIC_SECONDS);
        topic();
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        printf("the topic above ended early: %d\n", status);
    return child > 0 && status == 0;
}

int main(int argc, char **argv)
{
    static void (*const topics[])(void) = {lookup_facts,  context_facts, memory_facts, pool_facts,
                                           module_facts,  library_facts, launch_facts, stream_facts,
                                           capture_facts, graph_facts,   fault_facts,  exit_facts};
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool completed = true;
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++)
        completed &= run_topic(topics[i]);
    if (argc > 1 && strcmp(argv[1], "--timed") == 0)
        completed &= run_topic(waiting_facts);
    return completed ? EXIT_SUCCESS : EXIT_FAILURE;
}
