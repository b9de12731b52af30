#include "preload/memory/heap.h"

#include "core/instrument/survey.h"
#include "preload/process.h"

/* A block takes at least 16 bytes of the heap, so the table is at most half full. */
enum { HEAP_BYTES_PER_SLOT = 8, FEWEST_BITS = 16, MOST_BITS = 23 };

static atomic_bool is_distrusted;

void heap_distrust(void)
{
    if (is_distrusted)
        return;
    HOLD(state_lock);
    for (struct context *context = contexts; context; context = context->next)
        __atomic_store_n(&context->mailbox->heap_is_unknown, true, __ATOMIC_RELEASE);
    is_distrusted = true;
}

bool heap_is_named_in(const struct image_code *code)
{
    if (code->kernels.count)
        return code->calls_heap;
    VEC_EACH (part, code->parts)
        if (strstr(part->ptx, "malloc") || strstr(part->ptx, "free"))
            return true;
    return !code->parts.count;
}

struct question {
    struct arena arena;
    const struct ptx_function *kernel;
    bool avoids_heap;
};

static void answer(void *context)
{
    struct question *question = context;
    struct survey survey = survey_kernel(&question->arena, NULL, question->kernel);
    question->avoids_heap = !survey.calls_heap && !survey.calls_indirectly && !survey.reaches_unknown_memory;
}

static bool avoids_heap(const struct kernel *kernel)
{
    struct diag diag;
    struct question question = {.kernel = source_find_kernel(&kernel->program->source, kernel->name, &diag)};
    if (question.kernel)
        arena_run(&question.arena, answer, &question, &diag);
    arena_release(&question.arena);
    return question.avoids_heap;
}

static bool may_use_heap(struct kernel *kernel)
{
    if (!kernel || !kernel->program)
        return true;
    if (!kernel->program->may_use_heap || kernel->avoids_heap)
        return false;
    /* The lock's holder may be waiting for a kernel that waits for this launch. */
    if (pthread_mutex_trylock(&process.device_lock) != 0)
        return true;
    kernel->avoids_heap = !kernel->program->refusal && avoids_heap(kernel);
    pthread_mutex_unlock(&process.device_lock);
    return !kernel->avoids_heap;
}

void heap_note_unchecked(struct kernel *kernel)
{
    if (!is_distrusted && may_use_heap(kernel))
        heap_distrust();
}

/* The program cannot change the heap's size once a kernel has used it. */
CUresult heap_prepare(struct context *context)
{
    __atomic_fetch_or(&context->mailbox->heap_is_unknown, is_distrusted, __ATOMIC_RELEASE);
    if (context->heap_blocks)
        return CUDA_SUCCESS;
    size_t heap_bytes = 0;
    driver.cuCtxGetLimit(&heap_bytes, CU_LIMIT_MALLOC_HEAP_SIZE);
    uint64_t bits = FEWEST_BITS;
    while (bits < MOST_BITS && heap_bytes / HEAP_BYTES_PER_SLOT > 1ULL << bits)
        bits++;
    CUdeviceptr table;
    CUresult result;
    while ((result = driver.cuMemAlloc(&table, sizeof(struct heap_block) << bits)))
        if (bits-- == FEWEST_BITS)
            return result;
    uint64_t tagged = table | bits;
    if ((result = driver.cuMemsetD32Async(table, 0, (sizeof(struct heap_block) << bits) / sizeof(uint32_t),
                                          context->stream)) ||
        (result = context_upload(context, context->counters + offsetof(struct device_counters, heap_blocks),
                                 &tagged, sizeof tagged)))
        driver.cuMemFree(table);
    else
        context->heap_blocks = table;
    return result;
}
