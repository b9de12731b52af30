/* Makes printf, assert, `// PRINTF` and the assertions of gpudbg/device.h send records to the host. */
#pragma once

#include "core/instrument/pass.h"

/* Turns the instructions of gpudbg/device.h into statements that no pass takes for a use of their values. */
void prints_find_marks(struct pass *pass);
/* Puts code in the place of those statements and of the comments. Gives whether there were any. */
bool prints_expand(struct pass *pass);
/* Does nothing unless `callee` is vprintf or __assertfail. The call itself stays as it is. */
void prints_copy_call(struct pass *pass, struct ptx_stmt *call, const struct ptx_function *callee);
/* For a kernel, once all its functions are done. */
void prints_start_thread(struct pass *pass);

/* For prints.c and print_comments.c. */

/* One of printf's arguments: a register or a literal of 4 or 8 bytes. */
struct print_value {
    struct ptx_operand operand;
    uint32_t size;
};

struct print {
    enum print_kind kind;
    const char *format;
    struct print_value values[PRINT_MOST_ARGUMENTS];
    uint32_t count;
};

/* Converts the comment's registers to what its format asks for, with code at the cursor. Gives what is wrong
 * with it, or NULL. */
const char *print_read_comment(struct pass *pass, const struct ptx_stmt *comment, struct print *print);
