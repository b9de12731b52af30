#include "tests/unit/sim/fixture.h"

#include <pthread.h>
#include <unistd.h>

START_TEST(launches_are_asynchronous_and_streams_independent)
{
    start();
    CUstream blocked = new_stream(0), other = new_stream(0);
    struct gate *gate = block_stream(blocked);
    FAILS(cuStreamQuery(blocked), NOT_READY);
    FAILS(cuStreamQuery(NULL), NOT_READY);
    add(other, (uintptr_t)&gate->is_open, 1);
    OK(cuStreamSynchronize(blocked));
    ck_assert(gate->has_passed);
}

START_TEST(the_legacy_stream_orders_blocking_streams_only)
{
    start();
    CUdeviceptr word = new_word(1);
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
    struct gate *gate = block_stream(new_stream(0));
    OK(launch(find(module, "twice"), NULL, word, 0));
    add(new_stream(0), word, 100);
    add(apart, word, 2);
    OK(cuStreamSynchronize(apart));
    gate->is_open = 1;
    ck_assert_int_eq(read_word(word), (1 + 2) * 2 + 100);
}

START_TEST(a_twin_uses_the_per_thread_stream)
{
    start();
    CUresult (*query)(CUstream);
    OK(cuGetProcAddress("cuStreamQuery", (void **)&query, 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
                        NULL));
    block_stream(new_stream(0));
    OK(query(NULL));
    block_stream(CU_STREAM_PER_THREAD);
    FAILS(query(NULL), NOT_READY);
}

START_TEST(events_order_streams)
{
    start();
    CUdeviceptr word = new_word(1);
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    OK(cuEventCreate(&event, 0));
    struct gate *gate = block_stream(first);
    add(first, word, 2);
    OK(_i ? cuCtxRecordEvent(context, event) : cuEventRecord(event, first));
    FAILS(cuEventQuery(event), NOT_READY);
    OK(cuStreamWaitEvent(second, event, 0));
    OK(cuEventDestroy(event));
    OK(cuStreamDestroy(first));
    OK(launch(find(module, "twice"), second, word, 0));
    open_soon(gate);
    OK(cuStreamSynchronize(second));
    ck_assert_int_eq(read_word(word), 6);
}

static void free_memory(void)
{
    OK(cuMemFree(new_word(0)));
}

static void load_module(void)
{
    load(kernels);
}

static void unload_module(void)
{
    OK(cuModuleUnload(module));
}

static void (*const waiting_calls[])(void) = {free_memory, load_module, unload_module};

START_TEST(loads_and_frees_wait_for_running_kernels)
{
    start();
    struct gate *gate = block_stream(new_stream(CU_STREAM_NON_BLOCKING));
    open_soon(gate);
    waiting_calls[_i]();
    ck_assert(gate->has_passed);
}

START_TEST(a_full_queue_blocks_the_caller)
{
    start();
    CUdeviceptr word = new_word(0);
    struct gate *gate = block_stream(NULL);
    for (int i = 0; i < 1000; i++)
        add(NULL, word, 1);
    open_soon(gate);
    for (int i = 0; i < 100; i++)
        add(NULL, word, 1);
    ck_assert(gate->has_passed);
    ck_assert_int_eq(read_word(word), 1100);
}

START_TEST(an_asynchronous_copy_takes_pageable_bytes_at_once)
{
    start();
    CUdeviceptr word = new_word(0);
    struct gate *gate = block_stream(NULL);
    volatile uint32_t value = 5;
    OK(cuMemcpyHtoDAsync(word, (const void *)&value, sizeof value, NULL));
    value = 6;
    gate->is_open = 1;
    ck_assert_int_eq(read_word(word), 5);
}

static void count_call(void *count)
{
    ++*(int *)count;
}

static void keep_status(CUstream stream, CUresult status, void *kept)
{
    (void)stream;
    *(CUresult *)kept = status;
}

START_TEST(after_a_fault_callbacks_run_and_host_functions_do_not)
{
    start();
    divert(STDERR_FILENO);
    int calls = 0;
    CUresult status = CUDA_SUCCESS;
    struct gate *gate = block_stream(NULL);
    OK(cuLaunchHostFunc(NULL, count_call, &calls));
    add(NULL, 0, 1);
    OK(cuLaunchHostFunc(NULL, count_call, &calls));
    OK(cuStreamAddCallback(NULL, keep_status, &status, 0));
    gate->is_open = 1;
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    ck_assert(calls == 1 && status == CUDA_ERROR_ILLEGAL_ADDRESS);
}

START_TEST(printed_text_appears_at_a_synchronisation)
{
    start();
    CUmodule printer =
        load(PTX_HEADER ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n"
                        ".global .b8 text[4] = {104, 105, 10, 0};\n"
                        ".entry greet() { .reg .u64 t; .param .b64 f; .param .b64 a; .param .b32 r;\n"
                        "cvta.global.u64 t, text; st.param.b64 [f], t; st.param.b64 [a], 0;\n"
                        "call (r), vprintf, (f, a); ret; }\n");
    divert(STDOUT_FILENO);
    OK(launch(find(printer, "greet"), NULL, 0, 0));
    while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY)
        sched_yield();
    ck_assert_str_eq(diverted(), "");
    OK(cuStreamSynchronize(NULL));
    ck_assert_str_eq(diverted(), "hi\n");
}

enum { THREADS = 6, ROUNDS = 50 };

static void *churn(void *total)
{
    OK(cuCtxSetCurrent(context));
    for (int i = 0; i < ROUNDS; i++) {
        CUstream stream = new_stream(i % 2);
        CUmodule own = load(kernels);
        CUdeviceptr word = new_word(i);
        OK(launch(find(own, "add"), stream, word, 1));
        add(stream, (uintptr_t)total, 1);
        OK(cuStreamDestroy(stream));
        OK(cuModuleUnload(own));
        ck_assert_int_eq(read_word(word), i + 1);
        OK(cuMemFree(word));
    }
    return NULL;
}

START_TEST(threads_share_a_context)
{
    start();
    CUdeviceptr total = new_word(0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, (void *)total), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(read_word(total), THREADS * ROUNDS);
}

/* Each block counts itself, and waits for `n`. */
static const char grid_barrier[] =
    PTX_HEADER ".visible .entry meet(.param .u64 p, .param .u32 n) {\n"
               ".reg .u64 a; .reg .u32 v, w; .reg .pred q; ld.param.u64 a, [p]; ld.param.u32 v, [n];\n"
               "red.global.add.u32 [a], 1;\n"
               "again: atom.global.add.u32 w, [a], 0; setp.lt.u32 q, w, v; @q bra again; ret; }\n"
               ".visible .entry deep(.param .u64 p, .param .u32 n) { .local .b8 frame[3000]; ret; }\n";

START_TEST(only_as_many_blocks_run_at_once_as_fit)
{
    enum { SHARED_BYTES = 48 * 1024 };
    divert(STDERR_FILENO);
    start();
    CUfunction meet = find(load(grid_barrier), "meet");
    int each, multiprocessors;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, 1, SHARED_BYTES));
    OK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    for (unsigned excess = 0; excess <= 1; excess++) {
        unsigned blocks = each * multiprocessors + excess;
        CUdeviceptr count = new_word(0);
        OK(cuLaunchKernel(meet, blocks, 1, 1, 1, 1, 1, SHARED_BYTES, NULL, (void *[]){&count, &blocks},
                          NULL));
        ck_assert_int_eq(cuCtxSynchronize(), excess ? CUDA_ERROR_LAUNCH_TIMEOUT : CUDA_SUCCESS);
    }
    ASSERT_CONTAINS(diverted(), "deadlock; only 32 of the grid's 33 blocks fit on the device at once");
}

START_TEST(a_launch_that_grows_the_stack_waits_for_running_kernels)
{
    start();
    CUfunction deep = find(load(grid_barrier), "deep");
    struct gate *gate = block_stream(new_stream(CU_STREAM_NON_BLOCKING));
    open_soon(gate);
    OK(launch(deep, NULL, 0, 0));
    ck_assert(gate->has_passed);
    size_t limit;
    OK(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    ck_assert_int_ge(limit, 3000);
    block_stream(new_stream(CU_STREAM_NON_BLOCKING));
    OK(launch(deep, NULL, 0, 0));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, launches_are_asynchronous_and_streams_independent);
    tcase_add_test(tests, the_legacy_stream_orders_blocking_streams_only);
    tcase_add_test(tests, a_twin_uses_the_per_thread_stream);
    tcase_add_loop_test(tests, events_order_streams, 0, 2);
    ADD_TABLE_TEST(tests, loads_and_frees_wait_for_running_kernels, waiting_calls);
    tcase_add_test(tests, a_full_queue_blocks_the_caller);
    tcase_add_test(tests, an_asynchronous_copy_takes_pageable_bytes_at_once);
    tcase_add_test(tests, after_a_fault_callbacks_run_and_host_functions_do_not);
    tcase_add_test(tests, printed_text_appears_at_a_synchronisation);
    tcase_add_test(tests, only_as_many_blocks_run_at_once_as_fit);
    tcase_add_test(tests, a_launch_that_grows_the_stack_waits_for_running_kernels);
    tcase_add_test(tests, threads_share_a_context);
}
