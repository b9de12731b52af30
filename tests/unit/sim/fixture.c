#include "tests/unit/sim/fixture.h"

#include "core/base/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define KERNEL(name, body)                                                                                \
    ".visible .entry " name "(.param .u64 p, .param .u32 n) {\n.reg .u64 a; .reg .u32 v; .reg .pred q;\n" \
    "ld.param.u64 a, [p]; ld.param.u32 v, [n];\n" body "\nret; }\n"

// clang-format off
const char kernels[] = PTX_HEADER
    KERNEL("add", "red.global.add.u32 [a], v;")
    KERNEL("twice", "ld.global.u32 v, [a]; add.u32 v, v, v; st.global.u32 [a], v;")
    KERNEL("spin", "again: ld.volatile.u32 v, [a]; setp.eq.u32 q, v, 0; @q bra again; st.volatile.u32 [a+4], 1;");
// clang-format on

CUcontext context;
CUmodule module;

void start(void)
{
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    module = load(kernels);
}

CUmodule load(const char *ptx)
{
    CUmodule loaded;
    OK(cuModuleLoadData(&loaded, ptx));
    return loaded;
}

CUfunction find(CUmodule owner, const char *name)
{
    CUfunction function;
    OK(cuModuleGetFunction(&function, owner, name));
    return function;
}

CUresult launch(CUfunction function, CUstream stream, CUdeviceptr address, uint32_t number)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address, &number}, NULL);
}

void add(CUstream stream, CUdeviceptr address, uint32_t number)
{
    OK(launch(find(module, "add"), stream, address, number));
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUdeviceptr new_word(uint32_t value)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, sizeof value));
    OK(cuMemcpyHtoD(address, &value, sizeof value));
    return address;
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t value;
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

struct gate *block_stream(CUstream stream)
{
    struct gate *gate;
    OK(cuMemAllocHost((void **)&gate, sizeof *gate));
    gate->is_open = gate->has_passed = 0;
    OK(launch(find(module, "spin"), stream, (uintptr_t)gate, 0));
    return gate;
}

static void *open_after_pause(void *gate)
{
    usleep(20000);
    ((struct gate *)gate)->is_open = 1;
    return NULL;
}

void open_soon(struct gate *gate)
{
    pthread_t thread;
    ck_assert(pthread_create(&thread, NULL, open_after_pause, gate) == 0 && pthread_detach(thread) == 0);
}

void divert(int descriptor)
{
    fflush(NULL);
    ck_assert_int_ge(dup2(open("diverted", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), descriptor), 0);
}

const char *diverted(void)
{
    static struct text content;
    fflush(NULL);
    text_release(&content);
    ck_assert(text_add_file(&content, "diverted"));
    return text_string(&content);
}
