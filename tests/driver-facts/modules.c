/* Modules, libraries, the linker and launches. */
#include "facts.h"

#define HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"

static const char calls_f[] = HEADER ".extern .func f();\n.visible .entry k() { call f, (); ret; }\n";
static const char defines_f[] = HEADER ".visible .func f() { ret; }\n";

static const struct {
    const char *name, *text;
} bad_images[] = {
    {"no image", "hello, this is neither PTX nor machine code"},
    {"bad syntax", HEADER ".entry k( {"},
    {"undeclared name", HEADER ".entry k() { mov.u32 r, 1; }"},
    {"later version", ".version 99.0\n.target sm_75\n.address_size 64\n"},
    {"later target", ".version 8.8\n.target sm_121\n.address_size 64\n.entry k() { ret; }\n"},
    {"missing function", calls_f},
    {"byte-order mark", "\xef\xbb\xbf" HEADER ".entry k() { ret; }\n"},
};

static void link_facts(void)
{
    CUlinkState link;
    CUmodule linked;
    void *cubin = NULL;
    size_t size;
    MUST(cuLinkCreate(0, NULL, NULL, &link));
    MUST(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)calls_f, sizeof calls_f, "a", 0, NULL, NULL));
    say("link, missing function", cuLinkComplete(link, &cubin, &size));
    MUST(cuLinkCreate(0, NULL, NULL, &link));
    MUST(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)calls_f, sizeof calls_f, "a", 0, NULL, NULL));
    MUST(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)defines_f, sizeof defines_f, "b", 0, NULL, NULL));
    MUST(cuLinkComplete(link, &cubin, &size));
    say_number("link, gives ELF", cubin && memcmp(cubin, "\177ELF", 4) == 0);
    say("link, load", cuModuleLoadData(&linked, cubin));
}

void module_facts(void)
{
    start();
    CUmodule other;
    for (size_t i = 0; i < sizeof bad_images / sizeof *bad_images; i++) {
        char log[256] = "";
        CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        printf("load, ");
        say(bad_images[i].name,
            cuModuleLoadDataEx(&other, bad_images[i].text, 2, names, (void *[]){log, (void *)sizeof log}));
    }
    CUfunction function;
    CUdeviceptr address, base;
    size_t size, offset;
    say("load null", cuModuleLoadData(&other, NULL));
    say("load a missing file", cuModuleLoad(&other, "/no/such/file"));
    say("unknown function", cuModuleGetFunction(&function, module, "nothing"));
    function = find("store");
    say_number("a function has one handle", function == find("store"));
    say("unknown variable", cuModuleGetGlobal(&address, &size, module, "nothing"));
    say("variable that is not visible", cuModuleGetGlobal(&address, &size, module, "hidden"));
    MUST(cuModuleGetGlobal(&address, &size, module, "shown"));
    say("variable, range", cuMemGetAddressRange(&base, &size, address));
    say_number("variable, range is its own", base == address && size == 12);
    say("variable, fill past the size", cuMemsetD8(address, 0, 13));
    say("variable, free", cuMemFree(address));
    say("parameter past the last", cuFuncGetParamInfo(find("store"), 1, &offset, &size));
    link_facts();
}

static void bad_library_facts(const char *name, const char *text)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    const char *step = "load";
    CUresult result = cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0);
    if (!result) {
        step = "get kernel";
        result = cuLibraryGetKernel(&kernel, library, "k");
    }
    if (!result) {
        step = "get function";
        result = cuKernelGetFunction(&function, kernel);
    }
    printf("library, %s: %d at %s\n", name, result, step);
}

void library_facts(void)
{
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUmodule own;
    CUdeviceptr address;
    const char *name;
    size_t size, offset;
    int value;
    MUST(cuInit(0));
    say("library, load without context",
        cuLibraryLoadData(&library, module_text, NULL, NULL, 0, NULL, NULL, 0));
    say("library, kernel without context", cuLibraryGetKernel(&kernel, library, "store"));
    say("library, attribute without context", cuKernelGetAttribute(&value, shared, kernel, 0));
    say("library, function without context", cuKernelGetFunction(&function, kernel));
    start();
    for (size_t i = 0; i < 6; i++)
        bad_library_facts(bad_images[i].name, bad_images[i].text);
    MUST(cuKernelGetFunction(&function, kernel));
    say("kernel as function, launch", launch((CUfunction)kernel, NULL, allocate(4)));
    say("kernel as function, get attribute", cuFuncGetAttribute(&value, shared, (CUfunction)kernel));
    say("kernel as function, set attribute", cuFuncSetAttribute((CUfunction)kernel, shared, 1000));
    say("kernel as function, name", cuFuncGetName(&name, (CUfunction)kernel));
    say("kernel as function, module", cuFuncGetModule(&own, (CUfunction)kernel));
    say("kernel as function, parameter", cuFuncGetParamInfo((CUfunction)kernel, 0, &offset, &size));
    say("kernel as function, occupancy",
        cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, (CUfunction)kernel, 32, 0));
    MUST(cuKernelSetAttribute(shared, 50000, kernel, 0));
    MUST(cuFuncGetAttribute(&value, shared, function));
    say_number("function inherits from kernel", value);
    MUST(cuFuncSetAttribute(function, shared, 60000));
    MUST(cuKernelGetAttribute(&value, shared, kernel, 0));
    say_number("kernel after setting its function", value);
    say("library, variable as managed", cuLibraryGetManaged(&address, &size, library, "shown"));
    MUST(cuLibraryGetModule(&own, library));
    say("library, unload its module", cuModuleUnload(own));
    say("function as kernel, name", cuKernelGetName(&name, (CUkernel)function));
}

static CUresult launch_shaped(const char *kernel, unsigned blocks, unsigned threads, unsigned shared_bytes)
{
    CUdeviceptr argument = allocate(4);
    return cuLaunchKernel(find(kernel), blocks, 1, 1, threads, 1, 1, shared_bytes, NULL,
                          (void *[]){&argument}, NULL);
}

static CUresult launch_with_buffer(size_t size, void **arguments)
{
    uint64_t buffer[2] = {0};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(find("bounded"), 1, 1, 1, 1, 1, 1, 0, NULL, arguments, extra);
}

static void shape_facts(void)
{
    static const char text[] =
        HEADER ".visible .entry count(.param .u64 p, .param .u32 n) .reqntid 64, 1, 1 {\n"
               "  .reg .u64 a; ld.param.u64 a, [p]; red.global.add.u32 [a], 1; ret; }\n";
    CUmodule own;
    CUfunction count;
    uint64_t buffer[2] = {allocate(4)};
    size_t size = 12;
    unsigned threads = 0;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    MUST(cuModuleLoadData(&own, text));
    MUST(cuModuleGetFunction(&count, own, "count"));
    MUST(cuMemsetD32(buffer[0], 0, 1));
    MUST(cuLaunchKernel(count, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    MUST(cuMemcpyDtoH(&threads, buffer[0], sizeof threads));
    say_number("one thread for reqntid, threads that run", threads);
    size = sizeof buffer;
    say("launch, buffer with a struct's padding",
        cuLaunchKernel(count, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, extra));
}

void launch_facts(void)
{
    start();
    CUdeviceptr argument = allocate(4);
    int value;
    say("launch, no blocks", launch_shaped("store", 0, 1, 0));
    say("launch, 1025 threads", launch_shaped("store", 1, 1025, 0));
    say("launch, over maxntid", launch_shaped("bounded", 1, 65, 0));
    say("launch, under reqntid", launch_shaped("exact", 1, 32, 0));
    say("launch, one thread for reqntid", launch_shaped("exact", 1, 1, 0));
    say("launch, over 48 KiB shared", launch_shaped("store", 1, 1, 49153));
    say("launch, no function", launch(NULL, NULL, 0));
    say("launch, no arguments", cuLaunchKernel(find("bounded"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    say("launch, buffer", launch_with_buffer(8, NULL));
    say("launch, short buffer", launch_with_buffer(4, NULL));
    say("launch, long buffer", launch_with_buffer(16, NULL));
    say("launch, buffer and arguments", launch_with_buffer(8, (void *[]){&argument}));
    say("launch, cooperative and too large",
        cuLaunchCooperativeKernel(find("bounded"), 100000, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&argument}));
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = {3, 1, 1, 1, 1, 1, 0, NULL, &cluster, 1};
    say("launch, grid of part clusters",
        cuLaunchKernelEx(&config, find("bounded"), (void *[]){&argument}, NULL));
    say("set too much shared",
        cuFuncSetAttribute(find("store"), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
    say("set registers", cuFuncSetAttribute(find("store"), CU_FUNC_ATTRIBUTE_NUM_REGS, 32));
    MUST(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, find("exact")));
    say_number("max threads with reqntid", value);
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, find("store"), 96, 0));
    say_number("occupancy of 96 threads", value);
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, find("store"), 32, 20000));
    say_number("occupancy of 20000 shared bytes", value);
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, find("store"), 32, 60000));
    say_number("occupancy over the shared limit", value);
    shape_facts();
    say("launch, synchronize", cuCtxSynchronize());
}
