/* What the programs in this folder share, on top of launching/rig.h.
 *
 * A comment that holds a scenario's name and a colon marks the line that a finding's stack must have. */
#pragma once

#include "../launching/rig.h"

#include <stdint.h>

#define BUG (risky > COUNT)
#define MAIN(...)                                            \
    int main(int argc, char **argv)                          \
    {                                                        \
        static const struct scenario all[] = {__VA_ARGS__};  \
        return run_scenario(argc, argv, all, COUNT_OF(all)); \
    }

enum { MIB = 1 << 20 };

static inline CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address;
    CHECK(cuMemAlloc(&address, size));
    return address;
}

static inline CUstream independent_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static inline void run(const char *kernel, unsigned threads, CUdeviceptr out, unsigned value)
{
    launch(function(kernel), threads, NULL, out, value);
    CHECK(cuCtxSynchronize());
}

static inline CUdeviceptr table_of(CUdeviceptr buffer)
{
    CUdeviceptr table = allocate(sizeof buffer);
    CHECK(cuMemcpyHtoD(table, &buffer, sizeof buffer));
    return table;
}

/* Holds a stream up until the gate is opened. Loading may wait for running kernels, so each is run once
 * first. */
static inline volatile unsigned *close_gate(CUstream stream)
{
    volatile unsigned *gate;
    CUdeviceptr scratch = new_buffer(), table = table_of(scratch);
    run("fill", 1, scratch, 0);
    run("add", 1, scratch, 0);
    run("fill_through", 1, table, 0);
    run("opaque_fill", 1, scratch, 0);
    run("opaque_poke", 1, scratch, 0);
    CHECK(cuMemHostAlloc((void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP));
    *gate = 0;
    launch(function("await"), 1, stream, (uintptr_t)gate, 1);
    return gate;
}

static inline void open_gate(volatile unsigned *gate)
{
    *gate = 1;
    CHECK(cuCtxSynchronize());
}

static inline CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static inline void replay(CUgraphExec exec, CUstream stream)
{
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuStreamSynchronize(stream));
}

static inline size_t free_bytes(void)
{
    size_t available, total;
    CHECK(cuMemGetInfo(&available, &total));
    return available;
}

/* ---- Virtual memory, in pages of the smallest size ---- */

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

static inline size_t page_size(void)
{
    size_t size;
    CHECK(cuMemGetAllocationGranularity(&size, &on_device, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    return size;
}

static inline CUdeviceptr reserve_pages(size_t count)
{
    CUdeviceptr address;
    CHECK(cuMemAddressReserve(&address, count * page_size(), 0, 0, 0));
    return address;
}

static inline void set_access(CUdeviceptr page, CUmemAccess_flags access)
{
    CHECK(cuMemSetAccess(page, page_size(), &(CUmemAccessDesc){on_device.location, access}, 1));
}

static inline CUmemGenericAllocationHandle map_page(CUdeviceptr page)
{
    CUmemGenericAllocationHandle handle;
    CHECK(cuMemCreate(&handle, page_size(), &on_device, 0));
    CHECK(cuMemMap(page, page_size(), 0, handle, 0));
    set_access(page, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return handle;
}
