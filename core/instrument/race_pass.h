/* What the files of the race check's pass share. */
#pragma once

#include "core/instrument/access.h"
#include "core/instrument/roots.h"

enum { IN_GLOBAL = 1 << RACE_GLOBAL, IN_SHARED = 1 << RACE_SHARED };

/* One kernel's, over all its variants and callees. */
struct race_rewrite {
    uint32_t features;               /* enum race_feature */
    uint32_t narrowest[RACE_SPACES]; /* write, in bytes; 0 for none */
    bool has_atomics[RACE_SPACES];
    unsigned written, written_in_callees,
        used_in_callees;       /* spaces, as far as the instructions' names tell */
    bool has_inner_barriers;   /* in callees */
    uint32_t counted_barriers; /* a bit for each that is ever given a thread count */
    bool has_unknown_barrier;  /* its number is in a register */
    bool has_arrivals;         /* bar.arrive, which does not wait */
    struct map sites, callers;
    uint32_t caller_count;
};

/* What a register's value goes into. */
enum value_role {
    ROLE_ENDS_LOOP = 1,
    ROLE_STEERS = 2,   /* a branch or an address, or somewhere that is not followed */
    ROLE_COMPARED = 4, /* by a compare-and-swap, which makes up for a stale one */
    ROLE_DECIDES = 8,  /* it steers more than an address */
};

/* One clone's. */
struct race_pass {
    struct pass *pass;
    struct race_rewrite *kernel;
    struct roots *roots;
    uint8_t *roles; /* by register */
    bool reads_flags;
    struct ptx_operand state; /* the local address of the struct race_thread */
};

struct tracked {
    struct access access;
    unsigned spaces, traits;
    bool is_safe;                 /* nothing can conflict with it, so it needs no record */
    struct ptx_operand is_needed; /* the predicate that says otherwise in a launch; no symbol for always */
    struct ptx_operand
        is_doubtful; /* a predicate that adds RACE_DOUBTFUL to its traits; no symbol for never */
};

typedef VEC(struct tracked) tracked_list;

/* Calls a helper at the cursor, with the state before these arguments, if `guard` holds or has no symbol. */
void race_call(struct race_pass *race, enum helper helper, struct ptx_operand guard,
               const struct ptx_operand *arguments, uint32_t count);
#define RACE_CALL(race, helper, guard, ...) race_call(race, helper, guard, PTX_OPERANDS(__VA_ARGS__))
/* Calls one of the quick helpers, and gives a predicate that says that it was not enough. */
struct ptx_operand race_try(struct race_pass *race, enum helper helper, const struct ptx_operand *arguments,
                            uint32_t count);

static inline struct ptx_operand race_guard_of(const struct ptx_stmt *instr)
{
    return (struct ptx_operand){.symbol = instr->guard, .negated = instr->guard_negated};
}

/* race_roles.c. Needs pass->uses. */
uint8_t *race_find_roles(struct pass *pass);
/* Those of all the instruction's results. */
unsigned race_roles_of(const struct race_pass *race, const struct ptx_stmt *instr);

/* race_elements.c. The first gives the size of the element that the access keeps within, or 0. */
uint32_t race_own_element(struct race_pass *race, const struct access *access);
struct ptx_operand race_emit_is_not_flat(struct pass *pass);

/* race_needs.c. Sets `is_safe` and `is_needed`. */
void race_find_needs(struct race_pass *race, tracked_list *all);

/* race_reads.c. Adds the calls for the accesses of which the first is true, and sets `is_doubtful` for the
 * sources of copies. */
bool race_is_plain_read(const struct tracked *tracked);
void race_add_plain_reads(struct race_pass *race, tracked_list *all);

/* race_accesses.c */
/* Whether it is an atomic or a volatile access. */
bool race_may_be_flag(const struct ptx_stmt *instr);
/* False, which leaves a gap, if the kernel has too many sites. */
bool race_has_site(struct race_pass *race, const struct tracked *tracked);
/* As a record has it. */
struct ptx_operand race_emit_site(struct race_pass *race, const struct tracked *tracked);
/* Tells the helpers of this part of the access. */
void race_call_for(struct race_pass *race, const struct tracked *tracked, struct ptx_operand address,
                   struct ptx_operand size);
/* The condition may have no symbol, for always. */
void race_skip_unless(struct ptx_builder *builder, struct ptx_operand condition, struct ptx_symbol *after);
void race_survey_access(struct race_rewrite *kernel, const struct ptx_stmt *instr, bool is_in_callee);
/* Gives a predicate that says whether any needs a record in this launch; no symbol for always. */
struct ptx_operand race_add_accesses(struct race_pass *race, ptx_stmts instrs);

/* race_order.c */
void race_survey_order(struct race_rewrite *kernel, const struct ptx_stmt *instr, bool is_in_callee);
void race_add_order(struct race_pass *race, struct ptx_stmt *instr);
bool race_has_used_result(const struct pass *pass, const struct ptx_stmt *instr);
/* For an atomic or volatile access. */
void race_add_flag(struct race_pass *race, struct ptx_stmt *instr, unsigned traits);
