/* Makes the changes that tools have asked for. */
#pragma once

#include "core/tool/view.h"

/* NULL if no tool has changed the function. */
const struct function_view *tool_calls_for(const struct pass *pass);
/* Before any other pass has changed one of the program's instructions. */
void tool_calls_add(struct pass *pass, const struct function_view *view);
/* Once all of a kernel's functions are done: gives them the words that only the kernel has. `at` is where the
 * tools' own lie in its launch parameter. */
void tool_calls_add_words(struct pass *kernel, uint32_t at);
