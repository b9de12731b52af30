/* A user's tool, as a rewrite sees it. */
#pragma once

#include "core/base/text.h"
#include "core/ptx/builder.h"
#include "include/gpudbg/tool.h"

/* Each tool's part of the launch parameter, in 64-bit words. */
enum { TOOL_STATE_WORD = GPUDBG_LAUNCH_VALUES, TOOL_CHANNEL_WORD, TOOL_WORDS };

struct tool {
    const char *name;
    uint32_t index;
    bool has_state, has_channel;
    struct ptx_module *code; /* with a prefix on each name that it defines; NULL if it has none */
    void (*show_function)(const gpudbg_function *function); /* may be NULL */
};

enum { MAX_TOOLS = 8 };
struct kernel_rewrite;

struct toolbox {
    const struct tool *tools[MAX_TOOLS];
    uint32_t count;
    /* Shows a kernel to them all, and gives their changes. It may leave by the rewrite's arenas. */
    struct kernel_view *(*edit_kernel)(struct kernel_rewrite *kernel);
};

/* Sets `code`. */
bool tool_load_code(struct tool *tool, const char *ptx, struct diag *diag);
/* NULL unless its code defines it. */
const struct ptx_function *tool_find_function(const struct tool *tool, const char *name);
/* Prints what a module needs to call its functions. Needs the arena running. */
void tool_print_code(const struct tool *tool, struct arena *arena, struct text *out);
