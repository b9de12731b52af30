/* What the passes share. They allocate from a running arena, and fail through it. */
#pragma once

#include "core/breaks/debug_info.h"
#include "core/device/layout.h"
#include "core/instrument/instrument.h"
#include "core/instrument/survey.h"
#include "core/ptx/builder.h"
#include "core/ptx/uses.h"

enum helper {
#define HELPER(enumerator, name) HELPER_##enumerator,
#include "core/instrument/helpers.def"
#undef HELPER
    HELPER_COUNT
};

/* One module's rewrite. */
struct rewrite {
    const struct instrument_request *request;
    struct plan *plan;
    struct arena *arena;   /* lasts as long as the rewrite */
    struct arena *scratch; /* is emptied after each kernel */
    const char *prefix;
    struct ptx_module *helper_modules[HELPER_COUNT];
    const struct ptx_function *helpers[HELPER_COUNT]; /* those in use */
    uint32_t called_tools;                            /* a bit for each */
    struct map strings;                               /* those kept in the plan */
    source_variables variables;                       /* read for the first breakpoint */
    bool has_read_variables;
};

/* What a tool passes that only the kernel can read: a word of its parameters, or of the tools' own. */
struct kernel_word {
    bool is_parameter;
    uint32_t place;
};

/* One kernel's, over all its variants and callees. */
struct kernel_rewrite {
    struct rewrite *rewrite;
    struct kernel_plan *plan;
    const struct survey *survey;
    struct map variable_places; /* from a name to its uint32_t place among the plan's `variable_uses` */
    struct ptx_symbol *state;   /* the variable with its struct device_kernel */
    uint32_t pointer_room;      /* how many bounds fit among its parameters */
    VEC(const char *) gaps;
    struct kernel_view *view; /* NULL without tools */
    VEC(struct kernel_word) words;
    const struct sync_needs *sync; /* NULL until sync.c has seen the kernel */
    struct race_rewrite *races;    /* likewise, races.c */
    bool calls_functions;
    bool has_regions;
    bool can_follow_taints; /* set by taints_can_follow() */
    uint32_t frame_size;    /* with what follows the struct device_frame; 0 if nothing does */
    uint32_t cache_slots;   /* given to roots */
    bool has_changing_root;
    /* Together, the first two make the third: a helper may meet a pointer to a variable or into the heap. */
    bool has_generic_access, has_generic_variable, reaches_anywhere;
    struct ptx_function region_helper; /* it gets its name once the reach is known */
};

/* The clones of a kernel and its callees in one variant. */
struct clones {
    const char *stem;                   /* of their names */
    struct ptx_symbol *private_origins; /* the kernel's table; NULL until a function needs it */
    VEC(struct pass *) passes;
    VEC(struct ptx_function *) dispatchers;
    struct map by_prototype; /* their symbols */
};

typedef VEC(struct object) object_list;

/* One clone's. */
struct pass {
    struct kernel_rewrite *kernel;
    const struct ptx_function *original;
    enum variant variant;
    struct clones *clones;
    object_list arrays; /* in its local variable; see variables.h */
    struct arena *arena;
    struct ptx_builder builder;
    struct ptx_uses uses;
    struct map unused_bytes; /* see access_find_unused_bytes() */
    struct ptx_symbol
        *launch; /* a kernel's parameter with the struct device_launch; a function's with the frame */
    struct ptx_symbol *frame; /* the struct device_frame: a kernel's variable, or a function's register */
    struct ptx_symbol *print_scratch;    /* see prints.c */
    struct ptx_symbol *race_state;       /* a kernel's struct race_thread; NULL if it has none */
    struct ptx_operand needs_race_state; /* no symbol if every launch does */
    struct ptx_stmt *entry;              /* code that runs once, first, goes before this */
    struct ptx_list cold;                /* goes after the body, when the passes are done */
};

static inline unsigned pass_checks(const struct pass *pass)
{
    return pass->kernel->rewrite->request->checks;
}

static inline void pass_need_frame(struct pass *pass, uint32_t size)
{
    if (size > pass->kernel->frame_size)
        pass->kernel->frame_size = size;
}

const char *pass_clone_name(const struct pass *pass, const struct ptx_function *original);
/* A copy that lasts as long as the plan; the same one for the same text. */
const char *pass_keep_text(struct pass *pass, const char *text);
/* Lasts as long as the plan. NULL without line information. */
const struct image_location *pass_locate(struct pass *pass, const struct ptx_stmt *instr);
/* Debug code does not say where a header's function was inlined. That is taken to be the user's line before
 * it. */
void pass_restore_inline_chains(struct pass *pass);
/* Numbers a site. `site` needs only what the instruction does not tell. */
uint32_t pass_add_site(struct pass *pass, const struct ptx_stmt *instr, struct site site);
/* Records that `what`, such as "shared memory accesses", goes unchecked. */
void kernel_note_gap(struct kernel_rewrite *kernel, const char *what);
/* An operand for a member of the frame, or of the spans after it. */
#define PASS_FRAME(pass, member) ptx_mem((pass)->frame, offsetof(struct device_frame, member))
/* Loads the struct device_launch into two registers, and gives them as a vector. */
struct ptx_operand pass_load_launch(struct pass *pass);
/* Starts the frame with it. A kernel that calls no function does so only before it calls a helper. */
void pass_store_launch(struct pass *pass);
/* Gives the local address of the table that is in `clones`. */
struct ptx_operand pass_private_origins(struct pass *pass);
/* Once all functions are done, makes the kernel clear that table, if there is one. */
void pass_start_private_origins(struct pass *kernel);
/* Gives the frame's generic address, ready for a helper. */
struct ptx_operand pass_prepare_frame(struct pass *pass);
const struct ptx_function *pass_helper(struct pass *pass, enum helper helper);
/* The pointer's place among those whose limits the launch passes, or -1 if there is no room for it. */
int32_t pass_pointer_place(struct pass *pass, struct pointer_argument pointer);
/* The same for several in a row, giving the last one's. */
int32_t pass_pointers_place(struct pass *pass, const struct pointer_argument *pointers, uint32_t count);
/* Loads them into two registers, and gives those as a vector. */
struct ptx_operand pass_load_limits(struct pass *pass, int32_t place, enum ptx_type type);
/* Copies a 32-bit special register. */
struct ptx_operand pass_read_special(struct pass *pass, const char *name);
/* These give an address register plus a constant, or plus a 32-bit register. */
struct ptx_operand pass_emit_sum(struct pass *pass, struct ptx_operand address, int64_t offset);
struct ptx_operand pass_emit_reach(struct ptx_builder *builder, struct ptx_operand address,
                                   struct ptx_operand length);
/* Two predicates, either of which may be negated. */
struct ptx_operand pass_emit_both(struct pass *pass, struct ptx_operand a, struct ptx_operand b);
/* The literal that a register always holds, or else the operand itself. */
struct ptx_operand pass_constant_in(const struct pass *pass, struct ptx_operand operand);
/* An address register within `space` as a generic address. */
struct ptx_operand pass_emit_generic(struct pass *pass, struct ptx_operand address, enum ptx_space space);
/* Makes the predicate true in the whole warp if it is in any lane. */
struct ptx_stmt *pass_emit_any_lane(struct pass *pass, struct ptx_operand predicate);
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
