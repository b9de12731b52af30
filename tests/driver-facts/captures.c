/* What each call does to a stream capture. */
#include "facts.h"

#include <pthread.h>

static CUstream captured, apart;
static CUevent inside, outside;
static CUdeviceptr device, pooled;
static CUmemoryPool pool;
static CUmodule spare_module;
static CUgraphExec replay;
static void *pinned;

/* X(name, call), over the variables of make_attempt(). */
#define ATTEMPTS(X)                                                                      \
    X(allocate, cuMemAlloc(&spare, 4))                                                   \
    X(free, cuMemFree(victim))                                                           \
    X(pin, cuMemAllocHost(&memory, 4))                                                   \
    X(load_module, cuModuleLoadData(&loaded, module_text))                               \
    X(pointer_range, cuMemGetAddressRange(&spare, NULL, device))                         \
    X(synchronize_context, cuCtxSynchronize())                                           \
    X(record_context, cuCtxRecordEvent(context, outside))                                \
    X(synchronize_itself, cuStreamSynchronize(captured))                                 \
    X(query_itself, cuStreamQuery(captured))                                             \
    X(synchronize_other, cuStreamSynchronize(apart))                                     \
    X(query_other, cuStreamQuery(apart))                                                 \
    X(launch_in_other, launch(find("store"), apart, device))                             \
    X(copy_in_other, cuMemcpyDtoHAsync(pinned, device, 4, apart))                        \
    X(copy_pageable_in_other, cuMemcpyDtoHAsync(host, device, 4, apart))                 \
    X(pool_allocate_in_other, cuMemAllocAsync(&spare, 4, apart))                         \
    X(launch_in_legacy, launch(find("store"), NULL, device))                             \
    X(copy_in_legacy, cuMemcpyDtoH(host, device, 4))                                     \
    X(is_legacy_capturing, cuStreamIsCapturing(NULL, &status))                           \
    X(query_event_outside, cuEventQuery(outside))                                        \
    X(synchronize_event_outside, cuEventSynchronize(outside))                            \
    X(wait_event_outside, cuStreamWaitEvent(captured, outside, 0))                       \
    X(query_event_inside, cuEventQuery(inside))                                          \
    X(legacy_waits_event_inside, cuStreamWaitEvent(NULL, inside, 0))                     \
    X(fork_without_work, cuStreamWaitEvent(apart, inside, 0))                            \
    X(fork_without_joining,                                                              \
      (MUST(cuStreamWaitEvent(apart, inside, 0)), launch(find("store"), apart, device))) \
    X(capture_pageable_copy, cuMemcpyDtoHAsync(host, device, 4, captured))               \
    X(capture_bad_copy, cuMemcpyDtoHAsync(host, device, 5, captured))                    \
    X(capture_bad_launch, launch(find("exact"), captured, device))                       \
    X(capture_plain_free, cuMemFreeAsync(victim, captured))                              \
    X(capture_graph_launch, cuGraphLaunch(replay, captured))                             \
    X(set_stack_limit, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack_bytes += 16))            \
    X(unload_module, cuModuleUnload(spare_module))                                       \
    X(register_host, cuMemHostRegister(malloc(4), 4, 0))                                 \
    X(memory_info, cuMemGetInfo(&size, &size))                                           \
    X(pool_free_in_other, cuMemFreeAsync(pooled, apart))                                 \
    X(plain_free_of_pooled, cuMemFree(pooled))                                           \
    X(trim_pool, cuMemPoolTrimTo(pool, 0))                                               \
    X(elapsed_outside, cuEventElapsedTime(&time, outside, outside))                      \
    X(query_legacy, cuStreamQuery(NULL))                                                 \
    X(id_of_itself, cuStreamGetId(captured, &id))                                        \
    X(id_of_legacy, cuStreamGetId(NULL, &id))                                            \
    X(context_of_legacy, cuStreamGetCtx(NULL, &owner))                                   \
    X(graph_launch_in_other, cuGraphLaunch(replay, apart))                               \
    X(begin_again, cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL))

#define X(name, call) TRY_##name,
enum attempt { ATTEMPTS(X) ATTEMPT_COUNT };
#undef X
#define X(name, call) #name,
static const char *const attempt_names[] = {ATTEMPTS(X)};
#undef X

static const struct setting {
    const char *name;
    unsigned stream_flags;
    CUstreamCaptureMode capture_mode, thread_mode;
    bool from_another_thread;
} settings[] = {
    {"global", CU_STREAM_DEFAULT, CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL, false},
    {"non-blocking", CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL,
     false},
    {"relaxed thread", CU_STREAM_DEFAULT, CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED,
     false},
    {"other thread", CU_STREAM_DEFAULT, CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL, true},
    {"local, other thread", CU_STREAM_DEFAULT, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
     CU_STREAM_CAPTURE_MODE_GLOBAL, true},
};

struct trial {
    enum attempt attempt;
    CUstreamCaptureMode mode;
    CUdeviceptr victim;
    CUresult result;
};

static CUresult make_attempt(enum attempt attempt, CUdeviceptr victim)
{
    static char host[8];
    CUdeviceptr spare;
    CUmodule loaded;
    CUstreamCaptureStatus status;
    static size_t stack_bytes = 1024;
    void *memory;
    size_t size;
    float time;
    unsigned long long id;
    CUcontext owner;
    switch (attempt) {
#define X(name, call) \
    case TRY_##name:  \
        return call;
        ATTEMPTS(X)
#undef X
    default:
        return CUDA_ERROR_UNKNOWN;
    }
}

static void *run_trial(void *argument)
{
    struct trial *trial = argument;
    MUST(cuCtxSetCurrent(context));
    MUST(cuThreadExchangeStreamCaptureMode(&trial->mode));
    trial->result = make_attempt(trial->attempt, trial->victim);
    MUST(cuThreadExchangeStreamCaptureMode(&trial->mode));
    return NULL;
}

/* Prints the call's result, then that of ending the capture. */
static void say_trial(enum attempt attempt, const struct setting *setting)
{
    struct trial trial = {attempt, setting->thread_mode, allocate(4), CUDA_ERROR_UNKNOWN};
    captured = new_stream(setting->stream_flags);
    apart = new_stream(CU_STREAM_NON_BLOCKING);
    inside = new_event(0);
    outside = new_event(0);
    if (attempt == TRY_unload_module)
        MUST(cuModuleLoadData(&spare_module, module_text));
    if (attempt == TRY_pool_free_in_other || attempt == TRY_plain_free_of_pooled)
        MUST(cuMemAllocAsync(&pooled, 4, apart));
    MUST(cuEventRecord(outside, apart));
    MUST(cuCtxSynchronize());
    MUST(cuStreamBeginCapture(captured, setting->capture_mode));
    MUST(launch(find("store"), captured, device));
    MUST(cuEventRecord(inside, captured));
    pthread_t thread;
    if (!setting->from_another_thread)
        run_trial(&trial);
    else if (pthread_create(&thread, NULL, run_trial, &trial) == 0)
        pthread_join(thread, NULL);
    CUgraph graph;
    printf(" %d/%d", trial.result, cuStreamEndCapture(captured, &graph));
    cuStreamDestroy(captured);
    cuStreamDestroy(apart);
}

static void ending_facts(void)
{
    CUstream stream = new_stream(0), other = new_stream(0);
    CUevent event = new_event(0);
    CUstreamCaptureStatus status;
    CUgraph graph;
    say("capture the legacy stream", cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    say("end no capture", cuStreamEndCapture(stream, &graph));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuEventRecord(event, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    say("event of an ended capture, query", cuEventQuery(event));
    say("event of an ended capture, wait", cuStreamWaitEvent(other, event, 0));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuEventRecord(event, stream));
    MUST(cuStreamWaitEvent(other, event, 0));
    say("end a capture in a joined stream", cuStreamEndCapture(other, &graph));
    MUST(cuStreamIsCapturing(stream, &status));
    say_number("status after that", status);
    cuStreamQuery(stream);
    say("launch in a spoiled capture", launch(find("store"), stream, device));
    say("end a spoiled capture", cuStreamEndCapture(stream, &graph));
}

void capture_facts(void)
{
    start();
    CUgraph graph;
    CUgraphNode node;
    device = allocate(4);
    MUST(cuMemAllocHost(&pinned, 4));
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddEmptyNode(&node, graph, NULL, 0));
    MUST(cuGraphInstantiate(&replay, graph, 0));
    printf("capture settings:");
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        printf(" [%s]", settings[i].name);
    for (enum attempt attempt = 0; attempt < ATTEMPT_COUNT; attempt++) {
        printf("\nin a capture, %s:", attempt_names[attempt]);
        for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
            say_trial(attempt, &settings[i]);
    }
    printf("\n");
    ending_facts();
}
