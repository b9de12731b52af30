/* Memory and events that two processes share, and streams that meet at a word of memory. */
#include "tests/unit/sim/fixture.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int channel;

static void tell(const void *bytes, size_t size)
{
    ck_assert_int_eq(write(channel, bytes, size), size);
}

static void hear(void *bytes, size_t size)
{
    ck_assert_int_eq(recv(channel, bytes, size, MSG_WAITALL), size);
}

static void meet(void)
{
    char token = 0;
    tell(&token, 1);
    hear(&token, 1);
}

/* Forks before either has started the driver. */
static void run_both(void (*owner)(void), void (*guest)(void))
{
    int ends[2], status;
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    channel = ends[child == 0];
    close(ends[child != 0]);
    start();
    if (child == 0) {
        guest();
        _exit(0);
    }
    owner();
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static void own_memory(void)
{
    CUdeviceptr neighbour = new_word(1), word = new_word(5), opened;
    CUipcMemHandle handle;
    OK(cuIpcGetMemHandle(&handle, word));
    FAILS(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_CONTEXT);
    tell(&handle, sizeof handle);
    meet();
    ck_assert(read_word(word) == 12 && read_word(neighbour) == 1);
    OK(cuMemFree(neighbour));
    OK(cuMemFree(word));
    meet();
}

static void borrow_memory(void)
{
    CUipcMemHandle handle;
    CUdeviceptr word, again;
    size_t size;
    hear(&handle, sizeof handle);
    OK(cuIpcOpenMemHandle(&word, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuMemGetAddressRange(NULL, &size, word));
    ck_assert(again == word && size == sizeof(uint32_t));
    FAILS(cuMemFree(word), INVALID_VALUE);
    OK(cuIpcCloseMemHandle(word));
    add(NULL, word, 7);
    OK(cuIpcCloseMemHandle(word));
    FAILS(cuIpcCloseMemHandle(word), INVALID_VALUE);
    meet();
    meet();
    FAILS(cuIpcOpenMemHandle(&word, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_HANDLE);
    FAILS(cuIpcOpenMemHandle(&word, (CUipcMemHandle){0}, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_HANDLE);
}

START_TEST(a_process_changes_the_memory_of_another)
{
    run_both(own_memory, borrow_memory);
}

static bool records_before_export;

static void own_event(void)
{
    CUevent event;
    CUipcEventHandle handle;
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    struct gate *gate = block_stream(NULL);
    if (records_before_export)
        OK(cuEventRecord(event, NULL));
    OK(cuIpcGetEventHandle(&handle, event));
    if (!records_before_export)
        OK(cuEventRecord(event, NULL));
    tell(&handle, sizeof handle);
    meet();
    gate->is_open = 1;
    meet();
}

static void borrow_event(void)
{
    CUevent event;
    CUipcEventHandle handle;
    hear(&handle, sizeof handle);
    OK(cuIpcOpenEventHandle(&event, handle));
    FAILS(cuEventQuery(event), NOT_READY);
    OK(cuStreamWaitEvent(NULL, event, 0));
    FAILS(cuStreamQuery(NULL), NOT_READY);
    meet();
    OK(cuEventSynchronize(event));
    OK(cuEventQuery(event));
    OK(cuStreamSynchronize(NULL));
    meet();
}

START_TEST(a_process_waits_for_the_event_of_another)
{
    records_before_export = _i;
    run_both(own_event, borrow_event);
}

static CUdeviceptr map(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    OK(cuMemSetAccess(address, 2 * MIB, &access, 1));
    OK(cuMemRelease(handle));
    return address;
}

START_TEST(a_descriptor_keeps_virtual_memory_alive)
{
    start();
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    int file;
    OK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    FAILS(cuMemExportToShareableHandle(&file, handle, type, 0), INVALID_VALUE);
    properties.requestedHandleTypes = type;
    OK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    OK(cuMemExportToShareableHandle(&file, handle, type, 0));
    CUdeviceptr first = map(handle);
    OK(cuMemsetD32(first, 9, MIB / 2));
    OK(cuCtxSynchronize());
    OK(cuMemUnmap(first, 2 * MIB));
    OK(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)file, type));
    close(file);
    ck_assert_int_eq(read_word(map(handle) + 2 * MIB - 4), 9);
    FAILS(cuMemImportFromShareableHandle(&handle, (void *)-1, type), INVALID_VALUE);
}

static const struct {
    CUstreamWaitValue_flags condition;
    uint32_t value, holds_back, lets_go;
} waits[] = {
    {CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 6},
    {CU_STREAM_WAIT_VALUE_GEQ, 0xfffffff0, 0xffffffef, 2},
    {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
    {CU_STREAM_WAIT_VALUE_AND, 6, 9, 2},
    {CU_STREAM_WAIT_VALUE_NOR, 0xffff0000, 0xffff, 0xfffe},
};

START_TEST(a_stream_waits_for_a_value)
{
    start();
    CUdeviceptr word = new_word(waits[_i].holds_back);
    CUstream waiter = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuStreamWaitValue32(waiter, word, waits[_i].value, waits[_i].condition));
    add(waiter, word, 100);
    usleep(5000);
    FAILS(cuStreamQuery(waiter), NOT_READY);
    OK(cuStreamWriteValue32(NULL, word, waits[_i].lets_go, 0));
    OK(cuStreamSynchronize(waiter));
    ck_assert_int_eq(read_word(word), waits[_i].lets_go + 100);
    FAILS(cuStreamWriteValue64(NULL, word, 0, 0), INVALID_VALUE);
}

START_TEST(a_batch_of_copies_is_in_stream_order)
{
    start();
    uint32_t seven = 7;
    CUdeviceptr froms[] = {new_word(1), (uintptr_t)&seven}, tos[] = {new_word(0), new_word(0)};
    size_t sizes[] = {4, 4}, starts[] = {0, 1};
    CUmemcpyAttributes orders[] = {{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
                                   {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}};
    CUstream stream = new_stream(0);
    FAILS(cuMemcpyBatchAsync(tos, froms, sizes, 2, orders, starts, 2, NULL), INVALID_VALUE);
    FAILS(cuMemcpyBatchAsync(tos, froms, sizes, 1, orders, starts, 2, stream), INVALID_VALUE);
    open_soon(block_stream(stream));
    add(stream, froms[0], 2);
    OK(cuMemcpyBatchAsync(tos, froms, sizes, 2, orders, starts, 2, stream));
    *(volatile uint32_t *)&seven = 0;
    ck_assert(read_word(tos[0]) == 3 && read_word(tos[1]) == 7);
}

static int hint_of(CUmem_range_attribute attribute, CUdeviceptr address, size_t size)
{
    int answer;
    OK(cuMemRangeGetAttribute(&answer, sizeof answer, attribute, address, size));
    return answer;
}

START_TEST(a_range_has_a_hint_only_if_all_its_pages_do)
{
    start();
    CUdeviceptr managed;
    const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, host = {CU_MEM_LOCATION_TYPE_HOST, 0};
    OK(cuMemAllocManaged(&managed, 2 * MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAdvise(managed, MIB, CU_MEM_ADVISE_SET_READ_MOSTLY, device));
    OK(cuMemAdvise(managed, 2 * MIB, CU_MEM_ADVISE_SET_ACCESSED_BY, device));
    OK(cuMemPrefetchAsync(managed + MIB, MIB, host, 0, NULL));
    ck_assert_int_eq(hint_of(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, managed, MIB), 1);
    ck_assert_int_eq(hint_of(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, managed, MIB + 1), 0);
    ck_assert_int_eq(hint_of(CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, managed, 2 * MIB), 0);
    ck_assert_int_eq(hint_of(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, managed + MIB, 8), CU_DEVICE_CPU);
    ck_assert_int_eq(hint_of(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, managed, 2 * MIB),
                     CU_DEVICE_INVALID);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_process_changes_the_memory_of_another);
    tcase_add_loop_test(tests, a_process_waits_for_the_event_of_another, 0, 2);
    tcase_add_test(tests, a_descriptor_keeps_virtual_memory_alive);
    ADD_TABLE_TEST(tests, a_stream_waits_for_a_value, waits);
    tcase_add_test(tests, a_batch_of_copies_is_in_stream_order);
    tcase_add_test(tests, a_range_has_a_hint_only_if_all_its_pages_do);
}
