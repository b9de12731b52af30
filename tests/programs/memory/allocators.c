/* Every allocator gives bounds. The marks are where the memory comes from. */
#include "memory.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static void fill_to_the_end(CUdeviceptr base, size_t size)
{
    run("fill", risky, base + size - BYTES, 1);
}

static void pitched(void)
{
    CUdeviceptr rows;
    size_t pitch;
    start();
    CHECK(cuMemAllocPitch(&rows, &pitch, 100, 4, 4)); /* pitched: */
    fill_to_the_end(rows, 4 * pitch);
}

static void managed(void)
{
    CUdeviceptr buffer;
    start();
    CHECK(cuMemAllocManaged(&buffer, 1024, CU_MEM_ATTACH_GLOBAL)); /* managed: */
    CHECK(cuStreamAttachMemAsync(new_stream(), buffer, 1024, CU_MEM_ATTACH_GLOBAL));
    fill_to_the_end(buffer, 1024);
}

static void pinned(void)
{
    void *buffer;
    start();
    CHECK(cuMemHostAlloc(&buffer, 1024, CU_MEMHOSTALLOC_DEVICEMAP)); /* pinned: */
    fill_to_the_end((uintptr_t)buffer, 1024);
}

static _Alignas(4096) unsigned host[2048];

static void registered(void)
{
    CUdeviceptr buffer;
    start();
    CHECK(cuMemHostRegister(host, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP)); /* registered: */
    CHECK(cuMemHostGetDevicePointer(&buffer, host, 0));
    fill_to_the_end(buffer, BYTES);
}

/* Without a guard, this would be a use of the neighbour's end. */
static void pooled(void)
{
    CUdeviceptr first, second;
    start();
    CHECK(cuMemAllocAsync(&first, 1024, NULL));
    CHECK(cuMemAllocAsync(&second, 1024, NULL)); /* pooled: */
    run("poke", 1, second, BUG ? -1 : 0);
}

/* The second page is mapped last, between the others; the fourth never is. */
static void mapped(void)
{
    start();
    CUdeviceptr base = reserve_pages(4);
    map_page(base); /* mapped: */
    map_page(base + 2 * page_size());
    map_page(base + page_size());
    run("poke", 1, base, 3 * page_size() / sizeof(unsigned) - !BUG);
}

static void mapped_read_only(void)
{
    start();
    CUdeviceptr base = reserve_pages(2);
    map_page(base); /* mapped_read_only: */
    map_page(base + page_size());
    set_access(base + page_size(), CU_MEM_ACCESS_FLAGS_PROT_READ);
    run("fill", COUNT, base, 1);
    if (!BUG)
        set_access(base + page_size(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    run("fill", COUNT, base + page_size(), 1);
}

static void registered_read_only(void)
{
    CUdeviceptr buffer;
    start();
    unsigned flags = BUG ? CU_MEMHOSTREGISTER_READ_ONLY : 0;
    CHECK(cuMemHostRegister(host, sizeof host, flags)); /* registered_read_only: */
    CHECK(cuMemHostGetDevicePointer(&buffer, host, 0));
    run("fill", COUNT, buffer, 1);
}

static void peer(void)
{
    CUcontext other;
    start();
    CHECK(cuDevicePrimaryCtxRetain(&other, 1));
    CHECK(cuCtxPushCurrent(other));
    CUdeviceptr buffer = new_buffer(); /* peer: */
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxPopCurrent(&other));
    CHECK(cuCtxEnablePeerAccess(other, 0));
    run("add", COUNT, buffer, 1);
    run("fill", risky, buffer, 1);
}

/* The child gives its buffer to the parent. It has a guard that only the child knows of, so the bug is a far
 * one. */
static void from_another_process(void)
{
    int handles[2], done[2];
    CUipcMemHandle handle;
    CUdeviceptr buffer;
    char byte;
    REQUIRE(pipe(handles) == 0 && pipe(done) == 0);
    pid_t child = fork();
    start();
    if (child == 0) {
        close(done[1]);
        CHECK(cuIpcGetMemHandle(&handle, allocate(4 * MIB)));
        _exit(write(handles[1], &handle, sizeof handle) != sizeof handle || read(done[0], &byte, 1) != 0);
    }
    close(handles[1]);
    REQUIRE(read(handles[0], &handle, sizeof handle) == sizeof handle);
    const unsigned flags = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    CHECK(cuIpcOpenMemHandle(&buffer, handle, flags)); /* from_another_process: */
    run("add", COUNT, buffer, 1);
    run("poke", 1, buffer, BUG ? 4 * MIB : MIB - 1);
    CHECK(cuIpcCloseMemHandle(buffer));
    close(done[1]);
    waitpid(child, NULL, 0);
}

/* The C library's own dlsym() gives the driver's function, so gpudbg does not see this allocation. */
static void unseen(void)
{
    CUdeviceptr buffer;
    start();
    void *(*look_up)(void *, const char *) = dlvsym(dlopen("libc.so.6", RTLD_NOW), "dlsym", "GLIBC_2.2.5");
    REQUIRE(look_up);
    __typeof__(cuMemAlloc) *drivers = look_up(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    CHECK(drivers(&buffer, BYTES));
    run("fill", COUNT, buffer, 1);
    run("add", COUNT, buffer, 1);
    expect_all(buffer, 2);
    CHECK(cuMemFree(buffer));
}

/* Enough that the table grows twice. */
static void many(void)
{
    CUdeviceptr middle = 0;
    start();
    run("fill", COUNT, new_buffer(), 1);
    for (int i = 0; i < 10000; i++) {
        CUdeviceptr buffer = allocate(BYTES); /* many: */
        middle = i == 5000 ? buffer : middle;
    }
    run("fill_through", risky, table_of(middle), 1);
}

MAIN(SCENARIO(pitched), SCENARIO(managed), SCENARIO(pinned), SCENARIO(registered), SCENARIO(pooled),
     SCENARIO(mapped), SCENARIO(mapped_read_only), SCENARIO(registered_read_only), SCENARIO(peer),
     SCENARIO(from_another_process), SCENARIO(unseen), SCENARIO(many))
