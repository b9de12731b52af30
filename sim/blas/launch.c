/* Describing operands, and launching tasks through the driver's public calls. */
#include "sim/blas/blas.h"

#include <pthread.h>
#include <stdarg.h>

#define PARAMETER_BYTES 1024
#define TEXT_OF(number) TEXT(number)
#define TEXT(text) #text

union parameter {
    struct task task;
    char bytes[PARAMETER_BYTES];
};
_Static_assert(sizeof(union parameter) == PARAMETER_BYTES, "a task fits in the kernels' parameter");

/* The bodies run only where the host function is missing, as in a recording's replay. */
static const char kernels_ptx[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
#define X(name, kernel)                                                                                    \
    ".visible .entry cublas_" #kernel "(.param .align 16 .b8 task[" TEXT_OF(PARAMETER_BYTES) "]) { trap; " \
                                                                                             "}\n"
    TASK_KINDS(X);
#undef X

static const char *const kernel_names[] = {
#define X(name, kernel) "cublas_" #kernel,
    TASK_KINDS(X)
#undef X
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

cublasStatus_t explain(cublasStatus_t status, const char *format, ...)
{
    static char last[256];
    char message[sizeof last];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    if (!same_text(message, last))
        fprintf(stderr, "simulator: %s\n", message);
    memcpy(last, message, sizeof last);
    pthread_mutex_unlock(&lock);
    return status;
}

cublasStatus_t enter_context(void)
{
    CUcontext context = NULL;
    if (cuCtxGetCurrent(&context) == CUDA_SUCCESS && context)
        return CUBLAS_STATUS_SUCCESS;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)
               ? CUBLAS_STATUS_NOT_INITIALIZED
               : CUBLAS_STATUS_SUCCESS;
}

static CUresult load_kernels(CUlibrary *library)
{
    const char *name = HOST_KERNEL_SYMBOL;
    void *function = task_run;
    CUjit_option options[] = {CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_ADDRESSES,
                              CU_JIT_GLOBAL_SYMBOL_COUNT};
    void *values[] = {&name, &function, (void *)1};
    return cuLibraryLoadData(library, kernels_ptx, options, values, COUNT_OF(options), NULL, NULL, 0);
}

static CUresult find_kernel(enum task_kind kind, CUkernel *kernel)
{
    static CUlibrary library;
    static CUkernel kernels[COUNT_OF(kernel_names)];
    pthread_mutex_lock(&lock);
    CUresult result = library ? CUDA_SUCCESS : load_kernels(&library);
    if (!result && !kernels[kind])
        result = cuLibraryGetKernel(&kernels[kind], library, kernel_names[kind]);
    *kernel = kernels[kind];
    pthread_mutex_unlock(&lock);
    return result;
}

cublasStatus_t task_launch(const struct task *task, cudaStream_t stream)
{
    if (!cpu_blas_load())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    TRY(enter_context());
    union parameter parameter = {.bytes = {0}};
    parameter.task = *task;
    CUkernel kernel;
    return find_kernel(task->kind, &kernel) || cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream,
                                                              (void *[]){&parameter}, NULL)
               ? CUBLAS_STATUS_EXECUTION_FAILED
               : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t task_submit(struct call call, struct task *task)
{
    task->call = call.name;
    TRY(task_launch(task, call.handle->stream));
    bool waits = task->c.is_on_host || task->d.is_on_host;
    return waits && cuStreamSynchronize(call.handle->stream) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                             : CUBLAS_STATUS_SUCCESS;
}

/* With a negative increment, the first element is the last in memory. */
struct matrix vector_of(const void *address, cudaDataType type, int64_t count, int64_t increment)
{
    uint64_t start = increment < 0 ? (uint64_t)(1 - count) * increment * type_size(type) : 0;
    return (struct matrix){(uintptr_t)address + start, increment, .type = type, .is_present = true};
}

struct matrix matrix_of(const void *address, cudaDataType type, int64_t leading, cublasOperation_t operation)
{
    bool is_transposed = operation != CUBLAS_OP_N;
    return (struct matrix){(uintptr_t)address,          is_transposed ? leading : 1,
                           is_transposed ? 1 : leading, .type = type,
                           .is_present = true,          .is_conjugated = operation == CUBLAS_OP_C};
}

struct scalar scalar_of(const void *address, cudaDataType type, bool is_on_device)
{
    return is_on_device ? (struct scalar){.device = vector_of(address, type, 1, 0)}
                        : (struct scalar){.value = element_decode(type, address)};
}

struct scalar handle_scalar(cublasHandle_t handle, const void *address, cudaDataType type)
{
    return scalar_of(address, type, handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE);
}

struct matrix handle_result(cublasHandle_t handle, const void *address, cudaDataType type)
{
    struct matrix operand = vector_of(address, type, 1, 1);
    operand.is_on_host = handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    return operand;
}
