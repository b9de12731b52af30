/* Small PTX modules for the tests of this folder. */
#pragma once

#include "core/ptx/instr.h"
#include "core/ptx/print.h"
#include "tests/unit/suite.h"

#define HEADER ".version 8.5\n.target sm_90a\n.address_size 64\n"
#define REGISTERS ".reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .f32 %f<9>; .reg .pred %p<9>;"
/* The body starts on line 6. */
#define KERNEL(body) HEADER ".global .u32 table[8];\n.entry k(.param .u64 p) { " REGISTERS "\n" body "\n}\n"

#define AUTO_MODULE __attribute__((cleanup(free_module)))

static inline void free_module(struct ptx_module **module)
{
    ptx_module_free(*module);
}

static inline struct ptx_module *parsed(const char *source)
{
    struct diag diag;
    struct ptx_module *module = ptx_parse(source, strlen(source), &diag);
    ck_assert_msg(module, "%u:%u: %s in: %.1000s", diag.line, diag.column, diag.message, source);
    return module;
}

/* Counts from 0, in the kernel `k`. */
static inline struct ptx_stmt *instr_at(const struct ptx_module *module, unsigned index)
{
    PTX_EACH_INSTR (instr, ptx_find_kernel(module, "k")->body)
        if (index-- == 0)
            return instr;
    ck_abort_msg("too few instructions");
    abort();
}

static inline char *printed(const struct ptx_module *module)
{
    struct text out = {0};
    ptx_print_module(&out, module);
    return text_take(&out);
}

/* xorshift: the same numbers everywhere. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 16) % limit;
}
