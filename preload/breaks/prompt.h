/* The commands that a user at a terminal has during a pause. */
#pragma once

#include "core/base/diag.h"
#include "core/base/text.h"

/* Whole, printable lines. */
struct halt {
    struct text hits, host_stack;
    bool is_shown; /* each hit is a new finding, which stderr has had */
};

enum prompt_result { PROMPT_CONTINUE, PROMPT_QUIT, PROMPT_NO_TERMINAL };

/* Needs no lock, and holds none while it waits. */
enum prompt_result prompt_run(const struct halt *halt);

/* ---- prompt_buffers.c. Each takes the rest of its line, and adds its answer to `out`. ---- */

typedef bool prompt_command(char *arguments, struct text *out, struct diag *diag);
prompt_command prompt_list_allocations, prompt_print, prompt_summarise, prompt_save;
