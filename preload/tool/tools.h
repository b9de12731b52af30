/* The users' tools that GPUDBG_TOOLS names. Their callbacks run under a lock of their own, which is taken
 * after the device lock, and never under the state lock. */
#pragma once

#include "core/tool/tool.h"
#include "preload/launch.h"

#include <pthread.h>

/* tools.c */

/* As the process starts checking, and as it stops. */
void tools_start(void);
void tools_stop(void);
/* NULL if there are none. */
const struct toolbox *tools_loaded(void);
void tools_note_module(const struct program *program);
void tools_note_call(const struct call *call, bool has_returned, CUresult result);

/* launches.c */

gpudbg_launch tools_launch_shape(uint64_t number, const CUlaunchConfig *config, CUstream stream);
gpudbg_launch tools_node_shape(uint64_t number, const CUDA_KERNEL_NODE_PARAMS *node, CUstream stream);
/* Fills in the tools' part of the clone's parameter, and gives whether that changed. */
bool tools_before_launch(struct checked_launch *launch, bool runs_clone, gpudbg_launch shape);
void tools_after_launch(const struct checked_launch *launch, bool runs_clone, gpudbg_launch shape);

/* memory.c */

/* Gives each tool its state and its channel in the context, if it has none yet. Needs the device lock. */
CUresult tools_prepare(struct context *context);
/* Before the context's pinned memory goes. */
void tools_end_context(const struct context *context);

/* For those files. */

struct loaded_tool {
    struct tool tool;
    const gpudbg_tool *own;
    uint64_t values[GPUDBG_LAUNCH_VALUES];
};

/* A tool's memory in one context. Its state follows its channel. */
struct tool_memory {
    const struct context *context;
    const struct loaded_tool *tool;
    CUdeviceptr channel, state;
    uint64_t *ring;
    uint32_t slots, slot_words;
    struct tool_memory *next;
};

extern struct loaded_tool tools[MAX_TOOLS];
extern struct toolbox toolbox;
extern pthread_mutex_t tools_lock;

#define EACH_TOOL(tool) for (struct loaded_tool *tool = tools; (tool) < tools + toolbox.count; (tool)++)

/* These need the tools' lock. The first gives NULL if there is none. */
const struct tool_memory *tool_memory_in(const struct context *context, const struct loaded_tool *tool);
/* Hands over the records that are ready, and gives whether there were any. */
bool tools_take_records(void);
