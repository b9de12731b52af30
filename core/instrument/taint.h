/* Follows suspect values while a kernel runs, as MemorySanitizer does, and tells a check when one matters.
 *
 * Each register that such a value may reach gets a word beside it, its origin, which is 0 unless the value is
 * suspect. What the word holds is up to the check. Where a register may be only partly suspect, a second one
 * of its own width says which bits are; it is 0 exactly when the origin is.
 *
 * A value matters when it gets to an address, to an instruction with an effect, or to a branch that decides
 * whether one runs. A branch that only chooses among values makes those suspect instead. */
#pragma once

#include "core/instrument/value_use.h"

/* Each member is a register, or the constant 0. With an origin and no bits, the whole value is suspect. */
struct taint {
    struct ptx_operand origin, bits;
};

struct taints;

struct taint_rules {
    enum taint_kind kind;
    bool has_bits;       /* and origins have a taint_history */
    bool is_set;         /* an origin is a set, and all of those that a value comes from are kept */
    bool zero_decides;   /* an integer product */
    bool crosses_lanes;  /* else a value matters when it is given to a shuffle, a vote or a matrix product */
    bool crosses_memory; /* the thread's own, and a call's arguments */
    bool crosses_results;
    uint32_t own_bytes; /* that the check wants for each thread, just before the struct taint_memory */
    bool (*is_source)(struct taints *taints, const struct ptx_stmt *instr);
    /* Sees each of the program's instructions first, with the cursor before it. True if it has dealt with
     * that; the default for a load or a store is taint_follow_access(). */
    bool (*follow)(struct taints *taints, struct ptx_stmt *instr);
    /* These are in cold code. `is_direct` is false if the value is only the instruction's guard, or is passed
     * to a function. The second is for a value that there is no room to follow. */
    void (*report)(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand origin,
                   bool is_direct);
    void (*lose)(struct taints *taints, struct ptx_operand origin);
    /* May change the origin of a call's result; or NULL. */
    struct ptx_operand (*receive)(struct taints *taints, const struct ptx_stmt *call,
                                  struct ptx_operand origin);
};

struct tainted_register {
    struct taint taint;
    bool is_reached, may_have_bits, needs_bits;
    bool is_variable; /* its taint is in registers of its own, which several places write */
};

/* A branch that only chooses among values, and whose condition may be suspect. */
struct choice {
    const struct ptx_stmt *branch;
    struct ptx_operand origin; /* of the condition, until the paths meet */
    ptx_symbols chosen;
};

struct taints {
    const struct taint_rules *rules;
    void *context;
    struct value_use *use;
    struct pass *pass;
    struct ptx_builder *builder;
    struct tainted_register *registers; /* by the index of one that the function had before */
    uint32_t first_temporary;           /* a later register is written only for one instruction */
    struct ptx_stmt **places;           /* by position: the start of the call that an instruction is amid */
    struct choice **choices;            /* by a block's index */
    bool has_shuffles, has_shuffled_bits, has_votes, has_private; /* that a suspect value may reach */
    struct ptx_operand memory; /* the local address of the struct taint_memory, once it is needed */
    struct ptx_stmt *resume;   /* where taint_end_cold() goes on */
};

/* False if the kernel has asynchronous matrix products, among which no code may be put. */
bool taints_can_follow(const struct pass *pass);
/* The kernel's pass must come before those of its functions. */
struct taints *taints_find(struct value_use *use, const struct taint_rules *rules, void *context);
void taints_follow(struct taints *taints);

/* ---- For the checks, and for the files that do the work. All have code at the cursor. ---- */

#define TAINT_NONE ((struct taint){ptx_int(0), ptx_int(0)})

static inline struct taint taint_whole(struct ptx_operand origin)
{
    return (struct taint){origin, ptx_int(0)};
}

static inline struct ptx_operand taint_guard_of(const struct ptx_stmt *instr)
{
    return (struct ptx_operand){.symbol = instr->guard, .negated = instr->guard_negated};
}

/* taint.c */

struct taint taint_of(const struct taints *taints, const struct ptx_operand *operand);
bool taint_has_bits(const struct taints *taints, const struct ptx_operand *operand);
/* Of all the registers in the operands from `first` to before `end`. */
struct ptx_operand taint_of_operands(struct taints *taints, const struct ptx_stmt *instr, uint32_t first,
                                     uint32_t end);
/* For one of the results of `instr`, if that runs. */
void taint_set(struct taints *taints, const struct ptx_stmt *instr, const struct ptx_operand *result,
               struct taint taint);
void taint_set_all(struct taints *taints, const struct ptx_stmt *instr, struct taint taint);
/* Reports the origin, unless it is 0 or `instr` does not run. */
void taint_check(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand origin);
void taint_check_operands(struct taints *taints, const struct ptx_stmt *instr, uint32_t first);
/* Code between these runs only if `condition` holds and `instr` runs. The first may not come amid a call. */
struct detour taint_begin_cold(struct taints *taints, const struct ptx_stmt *instr,
                               struct ptx_operand condition);
void taint_end_cold(struct taints *taints, struct detour detour);

/* taint_arithmetic.c */

struct ptx_operand taint_merge(struct taints *taints, struct ptx_operand a, struct ptx_operand b);
struct ptx_operand taint_unite(struct ptx_builder *builder, struct ptx_operand a, struct ptx_operand b);
struct ptx_operand taint_select(struct ptx_builder *builder, unsigned width, struct ptx_operand predicate,
                                struct ptx_operand if_true, struct ptx_operand if_false);
struct ptx_operand taint_is_set(struct ptx_builder *builder, struct ptx_operand word);
struct ptx_operand taint_new_word(struct ptx_builder *builder, unsigned width, int64_t value);
/* The origin of what is computed from a value, and so is no padding. */
struct ptx_operand taint_computed(struct taints *taints, struct ptx_operand origin);
/* Gives a wholly suspect value its bits. */
struct taint taint_with_bits(struct taints *taints, struct taint taint, unsigned width);
/* The origin counts only if some bit is set. */
struct taint taint_of_bits(struct taints *taints, struct ptx_operand origin, struct ptx_operand bits);
/* Makes all of a value suspect, if `origin` is. */
struct taint taint_spoiled(struct taints *taints, struct taint taint, struct ptx_operand origin);
void taint_follow_arithmetic(struct taints *taints, const struct ptx_stmt *instr);

/* taint_lanes.c */

/* Gives the latest instruction, whose result is passed through, the guard of `instr`. */
struct ptx_operand taint_guard_like(struct ptx_builder *builder, const struct ptx_stmt *instr,
                                    struct ptx_operand result);
void taint_follow_shuffle(struct taints *taints, const struct ptx_stmt *shuffle);
void taint_follow_vote(struct taints *taints, const struct ptx_stmt *vote);
void taint_follow_transposition(struct taints *taints, const struct ptx_stmt *move);
void taint_follow_product(struct taints *taints, const struct ptx_stmt *product);
/* A predicate that says whether the word is set in any lane of the warp. */
struct ptx_operand taint_is_set_in_warp(struct ptx_builder *builder, struct ptx_operand word);

/* taint_memory.c */

void taint_start_memory(struct taints *taints);
/* Whether the load may give what a store to the thread's own memory, or a call, has passed on. */
bool taint_may_be_passed(const struct taints *taints, const struct ptx_stmt *load);
bool taint_may_be_private(const struct taints *taints, const struct ptx_stmt *access);
/* What a check does with global and shared memory. Each member may be NULL. */
struct taint_access {
    /* Has the cursor before the load, and gives each element's taint in registers that hold it afterwards. */
    const struct taint *(*load)(struct taints *taints, struct ptx_stmt *load);
    /* Without this, a value matters when it is stored. */
    void (*store)(struct taints *taints, struct ptx_stmt *store);
};
void taint_follow_access(struct taints *taints, struct ptx_stmt *access, const struct taint_access *others);
/* New registers for the taint of each element that anything reads, set to 0. */
struct taint *taint_new_results(struct taints *taints, const struct ptx_stmt *load);
/* After a call of a helper that has given `origin`, and has left the bits in the frame's `start`. */
void taint_take_from_helper(struct taints *taints, const struct ptx_stmt *load, struct taint to,
                            struct ptx_operand origin);
/* The two as a helper takes them: the bits in 64. */
struct taint taint_for_helper(struct taints *taints, const struct ptx_operand *value);
