/* Runs a kernel: lends the executor a context's memory, and turns its verdict into a driver error. */
#include "sim/driver/array.h"
#include "sim/driver/conditional.h"
#include "sim/driver/context.h"
#include "sim/driver/module.h"
#include "sim/driver/work.h"

/* The executor calls these without the lock. */

static bool translate(void *context, uint64_t address, struct exec_range *range)
{
    pthread_mutex_lock(&driver_lock);
    bool found = memory_translate(context, address, range);
    pthread_mutex_unlock(&driver_lock);
    return found;
}

/* A GPU overwrites the oldest output when its buffer is full. Showing it early loses nothing. */
static void print(void *owner, const char *text, size_t length, bool is_assert)
{
    CUcontext context = owner;
    pthread_mutex_lock(&driver_lock);
    struct text *kept = is_assert ? &context->assertions : &context->printed;
    text_append(kept, text, length);
    if (kept->length > context->limits[CU_LIMIT_PRINTF_FIFO_SIZE])
        context_flush_output(context);
    pthread_mutex_unlock(&driver_lock);
}

static uint64_t device_malloc(void *owner, uint64_t size)
{
    CUcontext context = owner;
    struct heap *heap = &context->malloc_heap;
    pthread_mutex_lock(&driver_lock);
    bool has_heap = heap->blocks.count > 0 || heap_grow(heap, context->limits[CU_LIMIT_MALLOC_HEAP_SIZE]);
    const struct allocation *allocation = has_heap ? heap_allocate(heap, size) : NULL;
    uint64_t address = allocation ? allocation->span.address : 0;
    pthread_mutex_unlock(&driver_lock);
    return address;
}

static bool device_free(void *owner, uint64_t address)
{
    CUcontext context = owner;
    pthread_mutex_lock(&driver_lock);
    const struct block *block = memory_find_block(address, 1);
    struct allocation *allocation =
        block && block->heap == &context->malloc_heap ? span_find(&block->allocations, address, 1) : NULL;
    bool is_valid = allocation && allocation->span.address == address;
    if (is_valid)
        heap_free(allocation);
    pthread_mutex_unlock(&driver_lock);
    return is_valid || address == 0;
}

static bool find_image(void *context, uint64_t handle, struct exec_image *image)
{
    pthread_mutex_lock(&driver_lock);
    bool found = image_find(context, handle, image);
    pthread_mutex_unlock(&driver_lock);
    return found;
}

static bool set_condition(void *owner, uint64_t handle, uint32_t value)
{
    (void)owner;
    pthread_mutex_lock(&driver_lock);
    bool is_valid = condition_set(handle, value);
    pthread_mutex_unlock(&driver_lock);
    return is_valid;
}

static const struct outcome {
    CUresult error;
    bool is_explained; /* on stderr; a trap or an assertion is the program's own word */
} outcomes[] = {
    [EXEC_OK] = {CUDA_SUCCESS, false},
    [EXEC_ILLEGAL_ADDRESS] = {CUDA_ERROR_ILLEGAL_ADDRESS, true},
    [EXEC_MISALIGNED] = {CUDA_ERROR_MISALIGNED_ADDRESS, true},
    [EXEC_TRAP] = {CUDA_ERROR_LAUNCH_FAILED, false},
    [EXEC_ASSERT] = {CUDA_ERROR_ASSERT, false},
    [EXEC_ILLEGAL_INSTRUCTION] = {CUDA_ERROR_ILLEGAL_INSTRUCTION, true},
    [EXEC_STACK_OVERFLOW] = {CUDA_ERROR_ILLEGAL_ADDRESS, true},
    [EXEC_UNSUPPORTED] = {CUDA_ERROR_NOT_SUPPORTED, true},
    [EXEC_DEADLOCK] = {CUDA_ERROR_LAUNCH_TIMEOUT, true},
    [EXEC_CANCELLED] = {CUDA_ERROR_LAUNCH_FAILED, false},
    [EXEC_OUT_OF_MEMORY] = {CUDA_ERROR_OUT_OF_MEMORY, true},
};

CUresult kernel_run(const struct kernel_work *kernel)
{
    CUcontext context = kernel->function->module->context;
    REQUIRE(context, ILLEGAL_INSTRUCTION); /* a graph has outlived the module */
    struct exec_device device = {.arch = settings.arch,
                                 .sm_count = SM_COUNT,
                                 .context = context,
                                 .translate = translate,
                                 .print = print,
                                 .heap_allocate = device_malloc,
                                 .heap_free = device_free,
                                 .find_image = find_image,
                                 .set_condition = set_condition};
    struct exec_launch launch = {.kernel = kernel->function->code,
                                 .dynamic_shared_bytes = kernel->shape.shared_bytes,
                                 .arguments = kernel->arguments,
                                 .cooperative = kernel->shape.cooperative,
                                 .grid_id = ++statistics.launches,
                                 .seed = settings.seed,
                                 .cancel = &context->cancel};
    const uint32_t *block = kernel->shape.block;
    launch.resident_blocks =
        SM_COUNT *
        occupancy_blocks(kernel->function, (int)(block[0] * block[1] * block[2]), kernel->shape.shared_bytes);
    memcpy(launch.grid, kernel->shape.grid, sizeof launch.grid);
    memcpy(launch.block, kernel->shape.block, sizeof launch.block);
    memcpy(launch.cluster, kernel->shape.cluster, sizeof launch.cluster);

    struct exec_result result = {0};
    host_kernel *on_host = kernel->function->module->program->host_kernel;
    work_begin_access();
    if (on_host)
        on_host(&device, kernel->arguments, &result);
    else
        exec_run(&device, &launch, &result);
    work_end_access();
    statistics.warp_instructions += result.warp_instructions;
    statistics.host_reads += result.host_reads;
    statistics.host_writes += result.host_writes;
    if (outcomes[result.status].is_explained)
        complain("%s", result.message);
    return outcomes[result.status].error;
}
