/* Allocation, copies, pointer queries and pools. */
#include "facts.h"

static void layout_facts(void)
{
    CUdeviceptr first = allocate(100), second = allocate(600), third = allocate(1), address, base;
    size_t size;
    say_number("distance after 100 bytes", (long long)(second - first));
    say_number("distance after 600 bytes", (long long)(third - second));
    MUST(cuMemFree(second));
    say_number("freed address is reused", allocate(1000) == second);
    say_number("1 MiB joins the small block", allocate(MIB) / (2 * MIB) == first / (2 * MIB));
    CUdeviceptr large = allocate(3 * MIB);
    say_number("3 MiB starts a block", large % (2 * MIB) == 0);
    say_number("1 MiB follows 3 MiB", allocate(MIB) == large + 3 * MIB);
    MUST(cuMemGetAddressRange(&base, &size, first + 99));
    say_number("range size of 100 bytes", (long long)size);
    say("range past the size", cuMemGetAddressRange(&base, &size, first + 100));
    say("range of host memory", cuMemGetAddressRange(&base, &size, (uintptr_t)&base));
    say("allocate 0", cuMemAlloc(&address, 0));
    say("allocate too much", cuMemAlloc(&address, (size_t)1 << 50));
    MUST(cuMemAllocPitch(&address, &size, 100, 3, 4));
    say_number("pitch of 100 bytes", (long long)size);
    say("small overrun, launch", launch(find("store"), NULL, third + 4096));
    say("small overrun, synchronize", cuCtxSynchronize());
    say("free 0", cuMemFree(0));
    say("free inside", cuMemFree(first + 4));
    MUST(cuMemFree(third));
    say("free twice", cuMemFree(third));
}

static void copy_facts(void)
{
    CUdeviceptr address = allocate(100), other = allocate(100);
    char host[200] = "";
    say("copy in past the size", cuMemcpyHtoD(address, host, 101));
    say("copy out past the size", cuMemcpyDtoH(host, address + 4, 100));
    say("copy within past the size", cuMemcpyDtoD(other, address, 101));
    say("copy nothing to 0", cuMemcpyHtoD(0, host, 0));
    say("copy to 0", cuMemcpyHtoD(0, host, 4));
    say("copy in to host memory", cuMemcpyHtoD((uintptr_t)host, host + 8, 4));
    say("copy between host memory", cuMemcpy((uintptr_t)host, (uintptr_t)host + 8, 4));
    say("fill past the size", cuMemsetD8(address, 0, 101));
    say("fill misaligned", cuMemsetD32(address + 2, 0, 1));
    say("fill host memory", cuMemsetD8((uintptr_t)host, 0, 4));
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 8,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = address,
                          .dstPitch = 16,
                          .WidthInBytes = 12,
                          .Height = 2};
    say("copy rows wider than the pitch", cuMemcpy2D(&rows));
}

static void say_pointer(const char *name, CUdeviceptr address)
{
    unsigned type = 9, is_managed = 0;
    int device = 9;
    CUcontext owner = NULL;
    void *host = NULL;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    MUST(cuPointerGetAttributes(5, names, (void *[]){&type, &is_managed, &device, &owner, &host}, address));
    printf("pointer to %s: type %u, managed %u, device %d, context %d, host %d", name, type, is_managed,
           device, owner != NULL, host != NULL);
    printf(", alone %d", cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    printf(", host alone %d\n", cuPointerGetAttribute(&host, CU_POINTER_ATTRIBUTE_HOST_POINTER, address));
}

static void host_facts(void)
{
    static _Alignas(4096) char own[3 * 4096];
    void *pinned, *next;
    CUdeviceptr managed, mapped, pooled;
    MUST(cuMemAllocHost(&pinned, 100));
    MUST(cuMemAllocHost(&next, 100));
    say_number("distance after 100 pinned bytes", (char *)next - (char *)pinned);
    say("pin 0", cuMemAllocHost(&next, 0));
    say("free pinned as device", cuMemFree((uintptr_t)pinned));
    say("free device as pinned", cuMemFreeHost((void *)allocate(4)));
    say("free null as pinned", cuMemFreeHost(NULL));
    say("register pinned", cuMemHostRegister(pinned, 100, 0));
    say("register", cuMemHostRegister(own, 100, CU_MEMHOSTREGISTER_DEVICEMAP));
    say("register twice", cuMemHostRegister(own + 50, 100, 0));
    say("register more of that page", cuMemHostRegister(own + 200, 100, 0));
    MUST(cuMemHostGetDevicePointer(&mapped, own, 0));
    say_number("registered memory keeps its address", mapped == (uintptr_t)own);
    say("copy past registered memory", cuMemcpyHtoD(allocate(200), own, 150));
    say("unregister inside", cuMemHostUnregister(own + 4));
    say("unregister other memory", cuMemHostUnregister(own + 8192));
    MUST(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
    MUST(cuMemAllocAsync(&pooled, 100, NULL));
    say_pointer("device", allocate(4));
    say_pointer("padding", allocate(4) + 8);
    say_pointer("pinned", (uintptr_t)pinned);
    say_pointer("registered", (uintptr_t)own);
    say_pointer("managed", managed);
    say_pointer("pooled", pooled);
    say_pointer("pageable", (uintptr_t)own + 8192);
}

static void virtual_facts(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address, base;
    size_t size;
    say("virtual, create an odd size", cuMemCreate(&handle, MIB, &properties, 0));
    MUST(cuMemAddressReserve(&address, 8 * MIB, 0, 0, 0));
    MUST(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    say("virtual, map", cuMemMap(address, 2 * MIB, 0, handle, 0));
    say("virtual, map twice", cuMemMap(address, 2 * MIB, 0, handle, 0));
    say("virtual, map an alias", cuMemMap(address + 2 * MIB, 2 * MIB, 0, handle, 0));
    MUST(cuMemSetAccess(address, 4 * MIB, &access, 1));
    MUST(cuMemGetAddressRange(&base, &size, address + 3 * MIB));
    printf("virtual, range: %llu MiB in, %zu MiB long\n", (base - address) / MIB, size / MIB);
    MUST(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address));
    say_number("virtual, range attribute in MiB", (long long)(size / MIB));
    say("virtual, copy across mappings", cuMemcpyHtoD(address + 2 * MIB - 2, "abc", 4));
    say("virtual, free", cuMemFree(address));
    say("virtual, unreserve while mapped", cuMemAddressFree(address, 8 * MIB));
    say_pointer("mapped", address);
}

void memory_facts(void)
{
    start();
    layout_facts();
    copy_facts();
    host_facts();
    virtual_facts();
}

void pool_facts(void)
{
    start();
    CUstream stream = new_stream(0);
    CUdeviceptr first, second, again, base;
    CUmemoryPool pool;
    cuuint64_t bytes;
    size_t size;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    say("pool, allocate 0", cuMemAllocAsync(&first, 0, stream));
    MUST(cuMemAllocAsync(&first, 100, stream));
    MUST(cuMemAllocAsync(&second, 100, stream));
    say_number("pool, distance after 100 bytes", (long long)(second - first));
    MUST(cuMemGetAddressRange(&base, &size, first));
    say_number("pool, range size", (long long)size);
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    say_number("pool, reserved MiB", (long long)(bytes / MIB));
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    say_number("pool, used bytes", (long long)bytes);
    say("pool, fill past the size", cuMemsetD8Async(first, 0, 101, stream));
    MUST(cuMemFreeAsync(first, stream));
    say("pool, free twice", cuMemFreeAsync(first, stream));
    MUST(cuMemAllocAsync(&again, 100, stream));
    say_number("pool, freed address is reused", again == first);
    say("pool, plain free", cuMemFree(again));
    say("pool, free 0", cuMemFreeAsync(0, stream));
    say("pool, free plain memory", cuMemFreeAsync(allocate(4), stream));
    MUST(cuMemFreeAsync(second, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    say_number("pool, reserved MiB when empty", (long long)(bytes / MIB));
    say("pool, destroy the default", cuMemPoolDestroy(pool));
}
