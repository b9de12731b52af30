/* What the families of rules share. They run inside arena_run(). */
#pragma once

#include "core/lint/lint.h"
#include "core/ptx/uniform.h"

struct lint {
    struct lint_report *report;
    const struct image_part *part;
    uint32_t number;
    struct ptx_module *module;
    struct map files;  /* from a .file's number to its struct ptx_file */
    bool *has_barrier; /* by a function's index: it, or one that it calls, waits for the whole block */

    /* These last for one function. */
    struct arena *arena;
    struct ptx_function *function;
    const struct ptx_flow *flow;
    const struct ptx_dataflow *data;
    struct map said; /* from a place and a rule to its diagnostic */
};

/* A rule speaks once about a statement, though an error takes the place of a warning. It warns once about a
 * place in the source. */
void lint_say(struct lint *lint, const struct ptx_stmt *at, enum lint_rule rule, enum lint_severity severity,
              const char *format, ...) PRINTF_LIKE(5, 6);

static inline enum lint_severity lint_error_if(bool is_sure)
{
    return is_sure ? LINT_ERROR : LINT_WARNING;
}

/* For the module. */
void lint_header(struct lint *lint);
void lint_find_barriers(struct lint *lint);

/* For each function. */
void lint_features(struct lint *lint);
/* Returns false if the function's flow cannot be known. */
bool lint_names(struct lint *lint);
void lint_types(struct lint *lint);

/* These need `flow` and `data` too. */
void lint_control(struct lint *lint);
void lint_definitions(struct lint *lint);
void lint_memory(struct lint *lint);
void lint_threads(struct lint *lint);
