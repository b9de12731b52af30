/* What the passes share. They allocate from a running arena, and fail through it. */
#pragma once

#include "core/device/layout.h"
#include "core/instrument/instrument.h"
#include "core/ptx/builder.h"
#include "core/ptx/uses.h"

/* The functions of core/device/helpers.cu. */
enum helper { HELPER_CHECK_REGION, HELPER_REPORT_ORIGIN, HELPER_REPORT_VALUE, HELPER_COUNT };

/* One module's rewrite. */
struct rewrite {
    const struct instrument_request *request;
    struct plan *plan;
    struct arena *arena;   /* lasts as long as the rewrite */
    struct arena *scratch; /* is emptied after each kernel */
    const char *prefix;
    struct ptx_module *helper_module;
    const struct ptx_function *helpers[HELPER_COUNT];
    struct map strings; /* those kept in the plan */
};

/* One kernel's, over all its variants and callees. */
struct kernel_rewrite {
    struct rewrite *rewrite;
    struct kernel_plan *plan;
    uint32_t pointer_room; /* how many bounds fit among its parameters */
    VEC(const char *) gaps;
    bool calls_functions;
    uint32_t most_spans;  /* in one region; the frame has room for them */
    uint32_t cache_slots; /* given to roots */
    bool has_generic_access;
    const char *generic_gap; /* applies if it has one */
};

/* One clone's. */
struct pass {
    struct kernel_rewrite *kernel;
    const struct ptx_function *original;
    enum variant variant;
    struct arena *arena;
    struct ptx_builder builder;
    struct ptx_uses uses;
    struct ptx_symbol
        *launch; /* a kernel's parameter with the struct device_launch; a function's with the frame */
    struct ptx_symbol *frame; /* the struct device_frame: a kernel's variable, or a function's register */
    struct ptx_stmt *entry;   /* code that runs once, first, goes before this */
    struct ptx_list cold;     /* goes after the body, when the passes are done */
};

/* Numbers a site. `site` needs only what the instruction does not tell. */
uint32_t pass_add_site(struct pass *pass, const struct ptx_stmt *instr, struct site site);
/* Records that `what`, such as "shared memory accesses", goes unchecked. */
void kernel_note_gap(struct kernel_rewrite *kernel, const char *what);
/* An operand for a member of the frame, or of the spans after it. */
#define PASS_FRAME(pass, member) ptx_mem((pass)->frame, offsetof(struct device_frame, member))
/* Loads the struct device_launch into two registers, and gives them as a vector. */
struct ptx_operand pass_load_launch(struct pass *pass);
/* Puts it into the frame. A kernel that calls no function does so only before it calls a helper. */
void pass_store_launch(struct pass *pass);
/* Gives the frame's generic address, ready for a helper. */
struct ptx_operand pass_prepare_frame(struct pass *pass);
void pass_call_helper(struct pass *pass, enum helper helper, const struct ptx_operand *arguments,
                      uint32_t count);
/* Whether a call is being prepared after `stmt`. PTX allows no branch from its first argument on. */
bool pass_is_in_call(const struct pass *pass, const struct ptx_stmt *stmt, bool was_in_call);

/* A rarely taken way out of straight-line code, and back. */
struct detour {
    struct ptx_symbol *out, *back;
};

/* Branches out at the cursor if `condition`, and moves the cursor to the start of the cold code. */
struct detour pass_begin_detour(struct pass *pass, struct ptx_operand condition);

/* An address that is a variable's plus a constant. `variable` is NULL for any other. */
struct fixed_address {
    struct ptx_symbol *variable;
    int64_t offset;
};

struct fixed_address pass_fixed_address(const struct pass *pass, const struct ptx_operand *address);
/* The operand that `instr` copies, or adds the constant `*offset` to; else NULL. */
const struct ptx_operand *pass_displaced_operand(const struct ptx_stmt *instr, int64_t *offset);
