/* What tools see of a launch, and may do about it. */
#include "preload/tool/tools.h"

struct launch_view {
    gpudbg_launch shown;
    struct loaded_tool *tool;
    const struct context *context; /* NULL if the original runs */
    bool is_sent;
};

#define SHAPE(from)                                                                   \
    .number = number, .grid = {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ}, \
    .block = {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ},               \
    .shared_bytes = (from)->sharedMemBytes, .stream = stream

gpudbg_launch tools_launch_shape(uint64_t number, const CUlaunchConfig *config, CUstream stream)
{
    return (gpudbg_launch){SHAPE(config)};
}

gpudbg_launch tools_node_shape(uint64_t number, const CUDA_KERNEL_NODE_PARAMS *node, CUstream stream)
{
    return (gpudbg_launch){SHAPE(node), .is_in_graph = true};
}

static struct launch_view view_launch(const struct checked_launch *launch, bool runs_clone,
                                      gpudbg_launch shape)
{
    shape.name = launch->kernel ? launch->kernel->name : NULL;
    shape.demangled_name = launch->kernel ? launch->kernel->shown_name : "a kernel of unknown name";
    shape.is_instrumented = runs_clone;
    return (struct launch_view){.shown = shape, .context = runs_clone ? launch->instance->context : NULL};
}

static bool fill_words(struct checked_launch *launch, const struct loaded_tool *tool)
{
    const struct tool_memory *memory = tool_memory_in(launch->instance->context, tool);
    uint64_t words[TOOL_WORDS] = {[TOOL_STATE_WORD] = memory->state, [TOOL_CHANNEL_WORD] = memory->channel};
    memcpy(words, tool->values, sizeof tool->values);
    char *own = (char *)launch->ours + launch->kernel->plan->tool_words_at + tool->tool.index * sizeof words;
    bool has_changed = memcmp(own, words, sizeof words) != 0;
    memcpy(own, words, sizeof words);
    return has_changed;
}

bool tools_before_launch(struct checked_launch *launch, bool runs_clone, gpudbg_launch shape)
{
    if (!toolbox.count)
        return false;
    struct launch_view view = view_launch(launch, runs_clone, shape);
    bool has_changed = false;
    pthread_mutex_lock(&tools_lock);
    EACH_TOOL (tool) {
        view.tool = tool;
        if (tool->own->before_launch)
            tool->own->before_launch(&view.shown);
        has_changed |= runs_clone && fill_words(launch, tool);
    }
    pthread_mutex_unlock(&tools_lock);
    return has_changed;
}

void tools_after_launch(const struct checked_launch *launch, bool runs_clone, gpudbg_launch shape)
{
    if (!toolbox.count)
        return;
    struct launch_view view = view_launch(launch, runs_clone, shape);
    view.is_sent = true;
    pthread_mutex_lock(&tools_lock);
    EACH_TOOL (tool) {
        view.tool = tool;
        if (tool->own->after_launch)
            tool->own->after_launch(&view.shown);
    }
    pthread_mutex_unlock(&tools_lock);
}

bool gpudbg_set_launch_value(const gpudbg_launch *launch, unsigned slot, uint64_t value)
{
    if (!launch || slot >= GPUDBG_LAUNCH_VALUES)
        return false;
    ((const struct launch_view *)launch)->tool->values[slot] = value;
    return true;
}

bool gpudbg_wait(const gpudbg_launch *launch)
{
    if (!launch || !((const struct launch_view *)launch)->is_sent)
        return false;
    /* The kernel may be waiting for room for its records, or for another thread's launch. */
    pthread_mutex_unlock(&tools_lock);
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    CUresult result = driver.cuStreamSynchronize(launch->stream);
    pthread_mutex_lock(&tools_lock);
    tools_take_records();
    return result == CUDA_SUCCESS;
}

bool gpudbg_take_state(const gpudbg_launch *launch, void *to)
{
    const struct launch_view *view = (const struct launch_view *)launch;
    if (!view || !to)
        return false;
    size_t size = view->tool->own->state_size;
    memset(to, 0, size);
    const struct tool_memory *memory =
        view->context && gpudbg_wait(launch) ? tool_memory_in(view->context, view->tool) : NULL;
    if (!memory)
        return false;
    AUTO_VISIT struct visit visit = driver_visit(view->context->handle);
    return !context_download(view->context, to, memory->state, size) &&
           !driver.cuMemsetD32Async(memory->state, 0, align_up(size, sizeof(uint32_t)) / sizeof(uint32_t),
                                    view->context->stream) &&
           !driver.cuStreamSynchronize(view->context->stream);
}
