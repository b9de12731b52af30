/* Each tool's state on the device, and the ring that brings its records to the host (see tool_device.h). */
#include "include/gpudbg/tool_device.h"
#include "preload/own_threads.h"
#include "preload/process.h"
#include "preload/tool/tools.h"

#include <time.h>
#include <utlist.h>

/* A ring has room for all that a warp sends at once, so no thread waits for a slot behind its own warp's. */
enum { RING_BYTES = 4 << 20, FEWEST_SLOTS = 1024, STATE_OFFSET = 256, IDLE_NS = 200000 };

static struct tool_memory *memories; /* under the tools' lock */

const struct tool_memory *tool_memory_in(const struct context *context, const struct loaded_tool *tool)
{
    for (const struct tool_memory *memory = memories; memory; memory = memory->next)
        if (memory->context == context && memory->tool == tool)
            return memory;
    return NULL;
}

static bool take_records_from(const struct tool_memory *memory)
{
    uint64_t first = memory->ring[0], number = first;
    /* A kernel that never stops sending must not keep the lock. */
    for (; number - first < memory->slots; number++) {
        uint64_t *slot = memory->ring + 1 + number % memory->slots * memory->slot_words;
        if (__atomic_load_n(slot, __ATOMIC_ACQUIRE) != number + 1)
            break;
        memory->tool->own->record(slot + 1);
        __atomic_store_n(memory->ring, number + 1, __ATOMIC_RELEASE);
    }
    return number != first;
}

bool tools_take_records(void)
{
    bool has_any = false;
    for (const struct tool_memory *memory = memories; memory && toolbox.count; memory = memory->next)
        has_any |= memory->ring && take_records_from(memory);
    return has_any;
}

static void *keep_taking(void *unused)
{
    for (bool is_running = true; is_running;) {
        pthread_mutex_lock(&tools_lock);
        bool was_busy = tools_take_records();
        is_running = toolbox.count;
        pthread_mutex_unlock(&tools_lock);
        nanosleep(&(struct timespec){.tv_nsec = was_busy ? 0 : IDLE_NS}, NULL);
    }
    return unused;
}

static CUresult open_channel(struct context *context, struct tool_memory *memory)
{
    static bool is_taking;
    CUdeviceptr ring;
    memory->slot_words = 1 + align_up(memory->tool->own->record_size, sizeof(uint64_t)) / sizeof(uint64_t);
    for (memory->slots = FEWEST_SLOTS;
         sizeof(uint64_t) * memory->slot_words * memory->slots * 2 <= RING_BYTES;)
        memory->slots *= 2;
    memory->ring = context_pin(context, (1 + (size_t)memory->slots * memory->slot_words) * sizeof(uint64_t),
                               &ring, NULL);
    if (!memory->ring || !(is_taking = is_taking || own_threads_start(keep_taking)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    const gpudbg_channel channel = {0, ring, memory->slots, memory->slot_words};
    return context_upload(context, memory->channel, &channel, sizeof channel);
}

static CUresult set_up(struct context *context, struct tool_memory *memory)
{
    size_t size = STATE_OFFSET + align_up(memory->tool->own->state_size, sizeof(uint32_t));
    CUresult result = driver.cuMemAlloc(&memory->channel, size);
    if (result != CUDA_SUCCESS)
        return result;
    memory->state = memory->channel + STATE_OFFSET;
    result = driver.cuMemsetD32Async(memory->channel, 0, size / sizeof(uint32_t), context->stream);
    if (result == CUDA_SUCCESS)
        result = memory->tool->tool.has_channel ? open_channel(context, memory)
                                                : driver.cuStreamSynchronize(context->stream);
    if (result != CUDA_SUCCESS)
        driver.cuMemFree(memory->channel);
    return result;
}

CUresult tools_prepare(struct context *context)
{
    EACH_TOOL (tool) {
        /* Only holders of the device lock change the list. */
        if (tool_memory_in(context, tool))
            continue;
        struct tool_memory wanted = {.context = context, .tool = tool}, *memory = malloc(sizeof *memory);
        CUresult result = memory ? set_up(context, &wanted) : CUDA_ERROR_OUT_OF_MEMORY;
        if (result != CUDA_SUCCESS) {
            free(memory);
            return result;
        }
        *memory = wanted;
        pthread_mutex_lock(&tools_lock);
        LL_APPEND(memories, memory);
        pthread_mutex_unlock(&tools_lock);
    }
    return CUDA_SUCCESS;
}

void tools_end_context(const struct context *context)
{
    struct tool_memory *memory, *next;
    pthread_mutex_lock(&tools_lock);
    tools_take_records();
    LL_FOREACH_SAFE (memories, memory, next) {
        if (memory->context != context)
            continue;
        LL_DELETE(memories, memory);
        free(memory);
    }
    pthread_mutex_unlock(&tools_lock);
}
