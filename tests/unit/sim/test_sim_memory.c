#include "tests/unit/sim/fixture.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location.type = CU_MEM_LOCATION_TYPE_DEVICE};

static CUresult touch(CUdeviceptr address)
{
    divert(STDERR_FILENO);
    add(NULL, address, 1);
    return cuCtxSynchronize();
}

START_TEST(fresh_memory_is_not_zero)
{
    start();
    CUdeviceptr address;
    OK(cuMemAlloc(&address, 64 * MIB));
    ck_assert(read_word(address) != 0 && read_word(address + 64 * MIB - 4) != 0);
}

START_TEST(the_host_cannot_read_device_memory)
{
    start();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    ck_assert(signal(SIGSEGV, SIG_DFL) != SIG_ERR); /* a sanitizer would catch it */
    ck_assert_int_eq(*(volatile uint32_t *)new_word(1), 1);
}

START_TEST(a_small_overrun_silently_hits_the_neighbour)
{
    start();
    CUdeviceptr first = new_word(1), second = new_word(2);
    OK(touch(first + 512));
    ck_assert_int_eq(read_word(second), 3);
}

static const struct {
    int64_t offset;
    CUresult error;
} faults[] = {{64 * MIB, CUDA_ERROR_ILLEGAL_ADDRESS},
              {-4, CUDA_ERROR_ILLEGAL_ADDRESS},
              {2, CUDA_ERROR_MISALIGNED_ADDRESS}};

START_TEST(a_bad_access_is_a_sticky_error)
{
    start();
    CUdeviceptr address = new_word(0);
    ck_assert_int_eq(touch(address + faults[_i].offset), faults[_i].error);
    ck_assert_int_eq(cuMemAlloc(&address, 4), faults[_i].error);
    ASSERT_CONTAINS(diverted(), "add");
}

START_TEST(kernels_reach_host_memory_only_while_it_is_registered)
{
    start();
    uint32_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    OK(cuMemHostRegister(page, 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(touch((uintptr_t)page));
    ck_assert_int_eq(*page, 1);
    OK(cuMemHostUnregister(page));
    FAILS(touch((uintptr_t)page), ILLEGAL_ADDRESS);
}

START_TEST(memory_runs_out_and_comes_back)
{
    start();
    size_t available, total;
    CUdeviceptr all, more;
    OK(cuMemGetInfo(&available, &total));
    OK(cuMemAlloc(&all, available));
    FAILS(cuMemAlloc(&more, 4 * MIB), OUT_OF_MEMORY);
    OK(cuMemFree(all));
    OK(cuMemAlloc(&more, 4 * MIB));
}

START_TEST(another_device_needs_peer_access)
{
    setenv("GPUDBG_SIM_DEVICES", "2", true);
    start();
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 1));
    CUdeviceptr remote = new_word(1);
    OK(cuCtxPopCurrent(NULL));
    OK(cuCtxEnablePeerAccess(other, 0));
    OK(touch(remote));
    ck_assert_int_eq(read_word(remote), 2);
    OK(cuCtxDisablePeerAccess(other));
    FAILS(touch(remote), ILLEGAL_ADDRESS);
}

START_TEST(mappings_alias_and_keep_their_protection)
{
    start();
    CUmemGenericAllocationHandle handle;
    CUdeviceptr first;
    OK(cuMemAddressReserve(&first, 4 * MIB, 0, 0, 0));
    CUdeviceptr second = first + 2 * MIB;
    OK(cuMemCreate(&handle, 2 * MIB, &on_device, 0));
    OK(cuMemMap(first, 2 * MIB, 0, handle, 0));
    OK(cuMemMap(second, 2 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemSetAccess(first, 2 * MIB,
                      &(CUmemAccessDesc){on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    OK(cuMemSetAccess(second, 2 * MIB, &(CUmemAccessDesc){on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READ},
                      1));
    OK(cuMemsetD32(first, 6, 1));
    OK(touch(first));
    OK(cuMemUnmap(first, 2 * MIB));
    ck_assert_int_eq(read_word(second), 7);
    FAILS(touch(second), ILLEGAL_ADDRESS);
}

START_TEST(a_reservation_gets_the_address_that_it_asks_for_if_that_is_free)
{
    start();
    CUdeviceptr usual, again;
    OK(cuMemAddressReserve(&usual, 2 * MIB, 0, 0, 0));
    const CUdeviceptr window = (CUdeviceptr)1 << 40, far_off = 32 * window;
    const CUdeviceptr wanted[] = {usual + 512 * MIB, usual + window + 512 * MIB,
                                  usual + 2 * window + 512 * MIB, far_off};
    for (size_t i = 0; i < 2 * COUNT_OF(wanted); i++) {
        CUdeviceptr granted;
        CUmemGenericAllocationHandle handle;
        OK(cuMemAddressReserve(&granted, 2 * MIB, 0, wanted[i / 2], 0));
        OK(cuMemAddressReserve(&again, 2 * MIB, 0, granted, 0));
        ck_assert(granted == wanted[i / 2] && again != granted);
        OK(cuMemCreate(&handle, 2 * MIB, &on_device, 0));
        OK(cuMemMap(granted, 2 * MIB, 0, handle, 0));
        OK(cuMemSetAccess(granted, 2 * MIB,
                          &(CUmemAccessDesc){on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
        OK(cuMemsetD32(granted, 6, 1));
        OK(touch(granted));
        ck_assert_int_eq(read_word(granted), 7);
        OK(cuMemUnmap(granted, 2 * MIB));
        OK(cuMemAddressFree(granted, 2 * MIB));
    }
    CUdeviceptr hosts = (uintptr_t)&usual / (2 * MIB) * (2 * MIB);
    OK(cuMemAddressReserve(&again, 2 * MIB, 0, hosts, 0));
    ck_assert(again != hosts);
}

START_TEST(a_pending_free_serves_only_its_own_stream)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    struct gate *gate = block_stream(stream);
    CUdeviceptr first, elsewhere, again;
    OK(cuMemAllocAsync(&first, 100, stream));
    OK(cuMemFreeAsync(first, stream));
    OK(cuMemAllocAsync(&elsewhere, 100, other));
    OK(cuMemAllocAsync(&again, 100, stream));
    ck_assert(elsewhere != first && again == first);
    gate->is_open = 1;
}

START_TEST(boxes_are_copied_and_filled_by_pitch)
{
    start();
    CUdeviceptr device;
    size_t pitch;
    OK(cuMemAllocPitch(&device, &pitch, 4, 4, 4));
    OK(cuMemsetD2D16(device, pitch, '.' | ',' << 8, 2, 4));
    CUDA_MEMCPY3D in = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                        .srcHost = "abcd",
                        .srcPitch = 2,
                        .srcHeight = 1,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = device,
                        .dstPitch = pitch,
                        .dstHeight = 2,
                        .dstXInBytes = 1,
                        .dstY = 1,
                        .WidthInBytes = 2,
                        .Height = 1,
                        .Depth = 2};
    OK(cuMemcpy3D(&in));
    char host[17] = "";
    CUDA_MEMCPY2D out = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = device,
                         .srcPitch = pitch,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = host,
                         .dstPitch = 4,
                         .WidthInBytes = 4,
                         .Height = 4};
    OK(cuMemcpy2D(&out));
    ck_assert_str_eq(host, ".,.,.ab,.,.,.cd,");
    out.Height = 5;
    FAILS(cuMemcpy2D(&out), INVALID_VALUE);
}

START_TEST(copies_stay_within_an_array)
{
    start();
    CUarray array;
    uint16_t in[] = {1, 2, 3, 4}, out[2];
    FAILS(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){3, 0, CU_AD_FORMAT_UNSIGNED_INT16, 3}),
          INVALID_VALUE);
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){3, 0, CU_AD_FORMAT_UNSIGNED_INT16, 2}));
    OK(cuMemcpyHtoA(array, 4, in, sizeof in));
    FAILS(cuMemcpyHtoA(array, 8, in, sizeof in), INVALID_VALUE);
    FAILS(cuMemcpyHtoA(array, 2, in, sizeof in), INVALID_VALUE);
    OK(cuMemcpyAtoH(out, array, 8, sizeof out));
    ck_assert(out[0] == 3 && out[1] == 4);
    OK(cuArrayDestroy(array));
    FAILS(cuMemcpyAtoH(out, array, 8, sizeof out), INVALID_VALUE);
}

static const struct {
    cuuint64_t offset, stride;
    cuuint32_t box;
    CUtensorMapSwizzle swizzle;
    CUresult result;
} tensors[] = {
    {0, 256, 16, CU_TENSOR_MAP_SWIZZLE_64B, CUDA_SUCCESS},
    {8, 256, 16, CU_TENSOR_MAP_SWIZZLE_NONE, CUDA_ERROR_INVALID_VALUE},
    {0, 260, 16, CU_TENSOR_MAP_SWIZZLE_NONE, CUDA_ERROR_INVALID_VALUE},
    {0, 256, 6, CU_TENSOR_MAP_SWIZZLE_NONE, CUDA_ERROR_INVALID_VALUE},
    {0, 256, 260, CU_TENSOR_MAP_SWIZZLE_NONE, CUDA_ERROR_INVALID_VALUE},
    {0, 256, 16, CU_TENSOR_MAP_SWIZZLE_32B, CUDA_ERROR_INVALID_VALUE},
};

START_TEST(a_tensor_map_obeys_the_limits)
{
    start();
    CUtensorMap map;
    ck_assert_int_eq(cuTensorMapEncodeTiled(
                         &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)(new_word(0) + tensors[_i].offset),
                         (cuuint64_t[]){64, 64}, &tensors[_i].stride, (cuuint32_t[]){tensors[_i].box, 8},
                         (cuuint32_t[]){1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE, tensors[_i].swizzle,
                         CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                     tensors[_i].result);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, copies_stay_within_an_array);
    ADD_TABLE_TEST(tests, a_tensor_map_obeys_the_limits, tensors);
    tcase_add_test(tests, fresh_memory_is_not_zero);
    tcase_add_test_raise_signal(tests, the_host_cannot_read_device_memory, SIGSEGV);
    tcase_add_test(tests, a_small_overrun_silently_hits_the_neighbour);
    ADD_TABLE_TEST(tests, a_bad_access_is_a_sticky_error, faults);
    tcase_add_test(tests, kernels_reach_host_memory_only_while_it_is_registered);
    tcase_add_test(tests, memory_runs_out_and_comes_back);
    tcase_add_test(tests, another_device_needs_peer_access);
    tcase_add_test(tests, mappings_alias_and_keep_their_protection);
    tcase_add_test(tests, a_reservation_gets_the_address_that_it_asks_for_if_that_is_free);
    tcase_add_test(tests, a_pending_free_serves_only_its_own_stream);
    tcase_add_test(tests, boxes_are_copied_and_filled_by_pitch);
}
