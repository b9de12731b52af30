/* The public face of a kernel's functions, and the changes that tools ask for. Each structure starts with the
 * public one. */
#pragma once

#include "core/instrument/pass.h"
#include "core/tool/tool.h"

enum argument_kind {
    ARGUMENT_GUARD,
    ARGUMENT_REGISTER,
    ARGUMENT_PREDICATES,
    ARGUMENT_CONSTANT,
    ARGUMENT_LAUNCH_WORD, /* counted over all tools */
    ARGUMENT_CONSTANT_WORD,
    ARGUMENT_PARAMETER_WORD,
    ARGUMENT_ADDRESS,
};

struct tool_argument {
    enum argument_kind kind;
    unsigned bits;
    uint64_t value;
    struct ptx_symbol *symbol; /* of the original */
};

struct gpudbg_call {
    struct instr_view *instr;
    const struct tool *tool;
    const struct ptx_function *callee;
    const char *name;
    gpudbg_position position;
    VEC(struct tool_argument) arguments;
    struct ptx_symbol *result; /* or NULL */
    struct gpudbg_call *next;
};

struct register_view {
    gpudbg_register shown;
    struct ptx_symbol *symbol;
    const struct function_view *function;
};

struct instr_view {
    gpudbg_instr shown;
    const struct ptx_stmt *stmt;
    struct function_view *function;
    const gpudbg_operand *const *operands;
    struct gpudbg_call *calls;
    bool is_removed;
};

struct function_view {
    gpudbg_function shown;
    const struct ptx_function *function;
    struct kernel_view *kernel;
    struct instr_view *instrs;
    struct register_view *registers;
    bool is_changed;
};

struct kernel_view {
    struct kernel_rewrite *rewrite;
    struct arena *arena;
    struct function_view *functions; /* as in the survey */
    const struct tool *tool;         /* whose callback is running */
    struct diag mistake;             /* the first */
};

/* view.c. Needs the scratch arena running. */
struct kernel_view *view_kernel(struct kernel_rewrite *kernel);

/* spaces.c */
gpudbg_space view_space(const struct ptx_stmt *instr);
/* The memory operand with this number, or NULL; and its state space. */
const struct ptx_operand *view_address(const struct ptx_stmt *instr, size_t index, enum ptx_space *space);

/* view_instr.c: fills in what the statement alone tells. */
void view_instr(struct instr_view *view);

/* edits.c: shows the kernel to every tool. False, with the `mistake`, if one has made any. */
bool view_show_to_tools(struct kernel_view *view);
