/* Blocks inside one big buffer, told of through gpudbg.h, NVTX, and PyTorch's allocator. */
#include "memory.h"

#include <dlfcn.h>
#include <gpudbg/gpudbg.h>
#include <nvtx3/nvToolsExtMem.h>
#include <unistd.h>

enum { ARENA = 2 * MIB };

static CUdeviceptr arena;

static const void *at(size_t offset)
{
    return (const void *)(arena + offset);
}

static void start_arena(void)
{
    start();
    arena = allocate(ARENA);
}

static void start_pool(void)
{
    start_arena();
    gpudbg_declare_pool(at(0), ARENA, "arena");
}

/* ---- gpudbg.h ---- */

static void into_neighbour(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, "weights"); /* into_neighbour: */
    gpudbg_declare_block(at(BYTES), BYTES, NULL);
    CHECK(cuMemsetD8(arena, 0, ARENA));
    run("add", COUNT, arena + BYTES, 1);
    run("fill", risky, arena, 1);
}

static void into_nothing(void)
{
    start_pool();
    gpudbg_declare_block(at(1024), BYTES, NULL); /* into_nothing: */
    gpudbg_set_name(at(1024), "scratch");
    run("fill_through", risky, table_of(arena + 1024), 1);
}

static void without_a_pool(void)
{
    start_arena();
    gpudbg_declare_block(at(1024), BYTES, NULL); /* without_a_pool: */
    run("fill", COUNT, arena + 4096, 1);
    run("fill", risky, arena + 1024, 1);
}

static void nested(void)
{
    start_pool();
    gpudbg_declare_block(at(0), 4096, NULL);
    gpudbg_declare_pool(at(0), 4096, NULL);
    gpudbg_declare_block(at(0), BYTES, NULL); /* nested: */
    run("fill", risky, arena, 1);
    gpudbg_retire_pool(at(0));
    run("fill", 1024, arena, 1);
    gpudbg_retire_block(at(0));
    gpudbg_retire_pool(at(0));
    run("fill", 1024, arena + 1024, 1);
}

static void retired(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL);
    launch(function("fill"), COUNT, NULL, arena, 1);
    gpudbg_retire_block(at(0)); /* retired: */
    if (!BUG)
        gpudbg_declare_block(at(0), BYTES, NULL);
    run("fill", COUNT, arena, 1);
}

static void after_a_reset(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL);
    gpudbg_declare_block(at(BYTES), BYTES, NULL);
    if (BUG)
        gpudbg_reset_pool(at(0)); /* after_a_reset: */
    run("fill", COUNT, arena + BYTES, 1);
}

static void retired_twice(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL);
    gpudbg_retire_block(at(0));
    if (BUG)
        REQUIRE(gpudbg_retire_block(at(0)) == GPUDBG_REFUSED); /* retired_twice: */
}

static void overlapping(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL);
    gpudbg_declare_block(at(BYTES - 4 * BUG), BYTES, NULL); /* overlapping: */
}

static void outside(void)
{
    start_pool();
    gpudbg_declare_block(at(ARENA - BYTES), 4 * risky, NULL); /* outside: */
}

static void copy_past_block(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL);
    CHECK(cuMemsetD32(arena, 0, risky)); /* copy_past_block: */
}

static void protected(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, NULL); /* protected: */
    launch(function("fill"), COUNT, NULL, arena, 1);
    gpudbg_protect(at(0), GPUDBG_READ_ONLY);
    if (!BUG)
        gpudbg_protect(at(0), GPUDBG_READ_WRITE);
    run("fill", COUNT, arena, 2);
    expect_all(arena, BUG ? 1 : 2);
}

/* By the time that the kernel looks its pointer up, smaller blocks have its block's place. It has no bug. */
static void reused_while_queued(void)
{
    start_pool();
    CUdeviceptr table = table_of(arena);
    gpudbg_declare_block(at(0), 8 * BYTES, NULL);
    volatile unsigned *gate = close_gate(NULL);
    launch(function("fill_through"), 8 * COUNT, NULL, table, 1);
    gpudbg_retire_block(at(0));
    gpudbg_declare_block(at(0), BYTES, NULL);
    gpudbg_declare_block(at(2 * BYTES), BYTES, NULL);
    open_gate(gate);
    expect_all(arena + 7 * BYTES, 1);
}

/* ---- A launch is judged by the blocks as they were when it was made ---- */

/* A host function holds the default stream up, so the kernel behind it has not begun. */
static volatile unsigned is_open;

static void wait_until_open(void *unused)
{
    (void)unused;
    while (!is_open)
        usleep(1000);
}

static void hold_stream(void)
{
    open_gate(close_gate(NULL));
    CHECK(cuLaunchHostFunc(NULL, wait_until_open, NULL));
}

static void replace_block(size_t offset, size_t size)
{
    gpudbg_retire_block(at(offset));
    gpudbg_declare_block(at(offset), size, "later");
}

static void queue_overrun(const char *kernel, bool is_through_table)
{
    start_pool();
    CUdeviceptr table = table_of(arena);
    gpudbg_declare_block(at(0), BYTES, "first"); /* grown_while_queued: */
    hold_stream();
    launch(function(kernel), risky, NULL, is_through_table ? table : arena, 1);
}

static void grown_while_queued(void)
{
    queue_overrun("fill_through", true);
    for (int i = 0; i < 300; i++)
        replace_block(0, (2 + i % 5) * BYTES);
    open_gate(&is_open);
    expect_all(arena, 1);
}

static void argument_grown_while_queued(void)
{
    queue_overrun("fill", false);
    replace_block(0, 2 * BYTES);
    open_gate(&is_open);
}

static void gap_filled_while_queued(void)
{
    queue_overrun("fill_through", true);
    gpudbg_declare_block(at(BYTES), BYTES, "later");
    open_gate(&is_open);
}

static void revived_while_queued(void)
{
    start_pool();
    gpudbg_declare_block(at(0), BYTES, "first");
    hold_stream();
    if (BUG)
        gpudbg_retire_block(at(0)); /* revived_while_queued: */
    launch(function("fill"), COUNT, NULL, arena, 1);
    gpudbg_declare_block(at(0), BYTES, "later");
    open_gate(&is_open);
}

static volatile CUdeviceptr *pinned_table(void)
{
    volatile CUdeviceptr *table;
    CHECK(cuMemHostAlloc((void **)&table, sizeof *table, CU_MEMHOSTALLOC_DEVICEMAP));
    *table = 0;
    return table;
}

/* The launch gets its pointer through memory, after it was made. */
static void handed_over_while_queued(void)
{
    start_pool();
    volatile CUdeviceptr *table = pinned_table();
    hold_stream();
    launch(function("fill_through"), risky, NULL, (uintptr_t)table, 1);
    gpudbg_declare_block(at(1024), BYTES, "later");
    *table = arena + 1024;
    open_gate(&is_open);
}

static void handed_over_while_running(void)
{
    start_pool();
    volatile CUdeviceptr *table = pinned_table();
    gpudbg_declare_block(at(0), 4, "first");
    launch(function("fill_when_told"), risky, independent_stream(), (uintptr_t)table, 1);
    replace_block(0, BYTES);
    *table = arena;
    CHECK(cuCtxSynchronize());
}

/* It has no bug. */
static void forgotten_while_queued(void)
{
    queue_overrun("fill_through", true);
    for (int i = 0; i < 40000; i++)
        replace_block(0, i % 2 ? BYTES : 4);
    open_gate(&is_open);
    expect_all(arena, 1);
}

/* With `bug`, unrelated blocks on both sides are replaced; neither way has a bug. */
static void many_accesses_while_queued(void)
{
    start_pool();
    CUdeviceptr table = table_of(arena + 4096);
    gpudbg_declare_block(at(0), BYTES, NULL);
    gpudbg_declare_block(at(4096), BYTES, NULL);
    gpudbg_declare_block(at(8192), BYTES, NULL);
    hold_stream();
    CHECK(cuLaunchKernel(function("fill_through"), 500, 1, 1, COUNT, 1, 1, 0, NULL,
                         (void *[]){&table, &(unsigned){1}}, NULL));
    for (size_t offset = 0; BUG && offset <= 8192; offset += 8192)
        replace_block(offset, 4);
    open_gate(&is_open);
}

/* ---- NVTX ---- */

#define HEADER(type) .extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type)

static nvtxDomainHandle_t domain;

static nvtxMemHeapHandle_t start_heap(uint32_t usage)
{
    domain = nvtxDomainCreateA("test");
    start_arena();
    nvtxMemVirtualRangeDesc_t range = {ARENA, at(0)};
    nvtxMemHeapDesc_t heap = {HEADER(heap), .usage = usage, .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                              .typeSpecificDescSize = sizeof range, .typeSpecificDesc = &range};
    return nvtxMemHeapRegister(domain, &heap);
}

static void add_two_regions(nvtxMemHeapHandle_t heap, nvtxMemRegionHandle_t *handles)
{
    nvtxMemVirtualRangeDesc_t ranges[] = {{BYTES, at(0)}, {BYTES, at(4 * BYTES)}};
    nvtxMemRegionsRegisterBatch_t batch = {
        HEADER(batch), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 2, sizeof *ranges, ranges, handles};
    nvtxMemRegionsRegister(domain, &batch);
}

static void nvtx_overrun(void)
{
    nvtxMemHeapHandle_t heap = start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR);
    add_two_regions(heap, NULL); /* nvtx_overrun: */
    nvtxMemRegionNameDesc_t name = {NVTX_MEM_REGION_REF_TYPE_POINTER,
                                    NVTX_MESSAGE_TYPE_REGISTERED,
                                    {at(4 * BYTES)},
                                    {.registered = nvtxDomainRegisterStringA(domain, "bias")}};
    nvtxMemRegionsNameBatch_t names = {HEADER(names), 0, 1, sizeof name, &name};
    nvtxMemRegionsName(domain, &names);
    run("fill", risky, arena + 4 * BYTES, 1);
    nvtxMemHeapUnregister(domain, heap);
    run("fill", 1024, arena, 1);
}

static void nvtx_resized(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), NULL); /* nvtx_resized: */
    nvtxMemVirtualRangeDesc_t range = {2 * BYTES, at(0)};
    nvtxMemRegionsResizeBatch_t batch = {HEADER(batch), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range,
                                         &range};
    nvtxMemRegionsResize(domain, &batch);
    run("fill", COUNT + risky, arena, 1);
}

static void nvtx_unregistered(void)
{
    nvtxMemRegionHandle_t handles[2] = {0};
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), handles);
    nvtxMemRegionRef_t region = {.handle = handles[!BUG]};
    nvtxMemRegionsUnregisterBatch_t batch = {HEADER(batch), NVTX_MEM_REGION_REF_TYPE_HANDLE, 1, sizeof region,
                                             &region};
    nvtxMemRegionsUnregister(domain, &batch); /* nvtx_unregistered: */
    run("fill", COUNT, arena, 1);
}

static void nvtx_read_only(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), NULL); /* nvtx_read_only: */
    nvtxMemPermissionsAssignRegionDesc_t region = {
        NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ, NVTX_MEM_REGION_REF_TYPE_POINTER, {at(0)}};
    nvtxMemPermissionsAssignBatch_t batch = {HEADER(batch), 0, NULL, 1, sizeof region, &region};
    nvtxMemPermissionsAssign(domain, &batch);
    if (!BUG)
        nvtxMemPermissionsReset(domain, NVTX_MEM_PERMISSIONS_HANDLE_PROCESS_WIDE);
    run("fill", COUNT, arena, 1);
}

static void permit(nvtxMemPermissionsHandle_t permissions, uint32_t flags)
{
    nvtxMemPermissionsAssignRegionDesc_t region = {flags, NVTX_MEM_REGION_REF_TYPE_POINTER, {at(0)}};
    nvtxMemPermissionsAssignBatch_t batch = {HEADER(batch), 0, permissions, 1, sizeof region, &region};
    nvtxMemPermissionsAssign(domain, &batch);
}

static void nvtx_write_only(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), NULL); /* nvtx_write_only: */
    launch(function("add"), COUNT, NULL, arena, 1);
    permit(NULL, NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE);
    run(BUG ? "add" : "fill", COUNT, arena, 2);
    expect_all(arena, 2);
}

static void nvtx_no_access(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), NULL); /* nvtx_no_access: */
    permit(NULL, NVTX_MEM_PERMISSIONS_REGION_FLAGS_NONE);
    if (!BUG)
        permit(NULL, NVTX_MEM_PERMISSIONS_REGION_FLAGS_RESET);
    run("fill", COUNT, arena, 1);
}

/* It has no bug. */
static void nvtx_for_some_kernels(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR), NULL);
    permit(nvtxMemPermissionsCreate(domain, 0), NVTX_MEM_PERMISSIONS_REGION_FLAGS_NONE);
    run("add", COUNT, arena, 1);
}

/* All of such a heap may be used. It has no bug. */
static void nvtx_layout(void)
{
    add_two_regions(start_heap(NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT), NULL);
    permit(NULL, NVTX_MEM_PERMISSIONS_REGION_FLAGS_NONE);
    run("fill", 512, arena + 2048, 1);
    permit(NULL, NVTX_MEM_PERMISSIONS_REGION_FLAGS_RESET);
    run("fill", 1024, arena, 1);
}

/* ---- PyTorch, as caching_allocator.cpp imitates it ---- */

static void (*report)(CUdeviceptr block, long change, bool is_cuda);
static long (*profiled)(void);

static void start_torch(void)
{
    void *library = dlopen(getenv("CACHING_ALLOCATOR"), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library && (report = dlsym(library, "report")) && (profiled = dlsym(library, "profiled")));
    report((uintptr_t)&arena, 64, false);
    start_arena();
}

static void torch_overrun(void)
{
    start_torch();
    report(arena, 512, true); /* torch_overrun: */
    report(arena + 512, 512, true);
    run("fill", 512 / 4 + BUG, arena, 1);
    report(arena, -512, true);
    REQUIRE(profiled() == 64 + 512);
}

static void torch_freed(void)
{
    start_torch();
    report(arena, 512, true);
    launch(function("fill"), COUNT, NULL, arena, 1);
    if (BUG)
        report(arena, -512, true); /* torch_freed: */
    run("fill", COUNT, arena, 1);
}

/* The graph uses a large block, and then a small one in its place; both are freed before it runs. */
static void torch_graph(void)
{
    start_torch();
    CUstream stream = new_stream();
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    report(arena, 1024, true);
    launch(function("fill"), 1024 / 4 + BUG, stream, arena, 1);
    report(arena, -1024, true);
    report(arena, 512, true); /* torch_graph: */
    launch(function("add"), COUNT, stream, arena, 1);
    CUgraphExec exec = end_capture(stream);
    report(arena, -512, true);
    replay(exec, stream);
    expect_all(arena, 2);
}

/* With expandable segments, a block spans mappings, and pages between blocks come and go. */
static void torch_expandable(void)
{
    start_torch();
    size_t page = page_size();
    CUdeviceptr base = reserve_pages(4);
    map_page(base);
    report(base, 512, true);
    for (int i = 1; i < 4; i++)
        map_page(base + i * page);
    report(base + 3 * page - 512, 1024, true); /* torch_expandable: */
    CHECK(cuMemUnmap(base + page, page));
    run("fill", COUNT, base, 1);
    run("fill", 1024 / 4 + BUG, base + 3 * page - 512, 1);
}

MAIN(SCENARIO(into_neighbour), SCENARIO(into_nothing), SCENARIO(without_a_pool), SCENARIO(nested),
     SCENARIO(retired), SCENARIO(after_a_reset), SCENARIO(retired_twice), SCENARIO(overlapping),
     SCENARIO(outside), SCENARIO(copy_past_block), SCENARIO(protected), SCENARIO(reused_while_queued),
     SCENARIO(nvtx_overrun), SCENARIO(nvtx_resized), SCENARIO(nvtx_unregistered), SCENARIO(nvtx_read_only),
     SCENARIO(nvtx_layout), SCENARIO(torch_overrun), SCENARIO(torch_freed), SCENARIO(torch_graph),
     SCENARIO(torch_expandable), SCENARIO(grown_while_queued), SCENARIO(argument_grown_while_queued),
     SCENARIO(gap_filled_while_queued), SCENARIO(revived_while_queued), SCENARIO(handed_over_while_queued),
     SCENARIO(handed_over_while_running), SCENARIO(forgotten_while_queued),
     SCENARIO(many_accesses_while_queued), SCENARIO(nvtx_write_only), SCENARIO(nvtx_no_access),
     SCENARIO(nvtx_for_some_kernels))
