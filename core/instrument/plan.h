/* What a rewrite produces: PTX, and all that the host needs to launch it and to read its events. */
#pragma once

#include "core/device/layout.h"
#include "core/image/image.h"
#include "core/inspect/element.h"
#include "core/ptx/mnemonic.h"

/* A kernel is cloned once for each way in which it may be checked. */
enum variant {
    VARIANT_CHEAP, /* floats are tested here and there, and cold code finds their origin */
    VARIANT_EXACT, /* floats carry their origin */
    VARIANT_COUNT,
};

enum site_kind {
    SITE_READ,
    SITE_WRITE,
    SITE_ATOMIC,
    SITE_CALL,
    SITE_FREE,       /* of a block of the heap */
    SITE_PRINT,      /* or an assertion */
    SITE_PROBE,      /* a breakpoint, or an access that may be watched */
    SITE_SYNC,       /* a barrier, a collective, or a use of what a shuffle gave */
    SITE_BIRTH,      /* an instruction that may make a NaN or an Inf */
    SITE_LOAD,       /* where a NaN may come in */
    SITE_STORE,      /* where a float gets out, to memory */
    SITE_CONVERSION, /* likewise, to an integer */
    SITE_PRINTED,    /* likewise, to printf */
    SITE_DIVISION,   /* where an Inf may turn into a wrong, finite quotient */
};

enum birth_cause {
    CAUSE_ARITHMETIC,
    CAUSE_CONSTANT, /* an operand is an infinite literal */
    CAUSE_UNTESTED, /* the instruction stands for a chain of sums and products, of which only the end is
                       tested */
    /* The rest are the ways of math functions, whose operands would mean nothing to their user. */
    CAUSE_LITERAL,
    CAUSE_POLE,
    CAUSE_LOGARITHM,
    CAUSE_OVERFLOW,
    CAUSE_CALL,
};

/* One of the values that a hit has. */
struct probe_value {
    const char *holder;   /* its register; NULL for memory */
    const char *variable; /* or NULL */
    enum element_type type;
    uint32_t bytes; /* of all its lanes */
    bool is_predicate;
};

/* A breakpoint that is left out of a place, since its condition names what has no value there. */
struct probe_lapse {
    uint32_t point;
    const char *name;
};

/* An instruction that a check may name. */
struct site {
    enum site_kind kind;
    enum print_kind print;
    struct device_access access;
    int32_t argument;     /* that an access's address comes from, or -1 */
    enum ptx_type format; /* of a birth's operands, or of what is stored */
    uint8_t operands;     /* how many a birth records */
    enum birth_cause cause;
    const char *callee; /* mangled, for CAUSE_CALL */
    bool is_unsure;     /* the birth's operands cannot be looked at, so it may only be passing one on */
    uint32_t ptx_line;
    const char *instruction;
    const char *function;                  /* mangled */
    const struct image_location *location; /* or NULL */
    VEC(struct probe_value) values;        /* of a probe; an access has one, for both old and new */
};

/* A pointer among a kernel's arguments, for which the launch passes the lowest and the highest address that
 * some accesses may be based on. */
struct pointer_argument {
    uint32_t argument, offset;
    int64_t before, after;  /* the accesses take these bytes, counted from their base */
    uint16_t alignment;     /* that they need of the pointer */
    uint16_t is_for_shadow; /* then the launch passes the distance to its allocation's shadow, or 0 */
    uint8_t is_written;
    /* With a type, the limits are those of an index that is shifted and added to the pointer; see indices.h.
     */
    uint8_t index_type, index_shift;
    uint8_t shares_index; /* with the one before, whose limits it must meet too */
};

/* A pointer among a kernel's arguments, and what is done through it. */
struct buffer_argument {
    uint32_t argument, offset;
    bool is_read, is_written;
    struct element_evidence element;
    uint32_t narrowest_write; /* in bytes; 0 for none */
};

/* The same for a variable in global memory. */
struct variable_use {
    const char *name;
    struct buffer_argument use;
};

/* A variable outside global memory. */
struct owner {
    const char *name; /* NULL for a local array or a parameter */
    enum ptx_space space;
    bool is_dynamic;
};

struct kernel_parameter {
    uint32_t offset, size;
};

/* What ptxas can tell of a kernel's stack, in order of how much more its clones may need. */
enum stack_need {
    STACK_KNOWN,
    STACK_OPEN,      /* it has calls through pointers, or alloca */
    STACK_RECURSIVE, /* so its cloned functions may be on the stack any number of times */
};

struct kernel_plan {
    const char *name;
    const char *clones[VARIANT_COUNT]; /* NULL for one that was not made */
    const char *state;           /* the variable that holds its device_kernel, which the host fills in */
    const char *refusal;         /* why there are no clones; else NULL */
    const char *gap;             /* what the clones do not check; NULL for nothing */
    bool caches_bounds;          /* of pointers other than its arguments */
    bool reaches_unknown_memory; /* such as the driver's own */
    bool has_unseen_accesses;    /* they are among its gaps */
    bool uses_heap;
    bool may_wait;    /* for another block, another kernel or the host */
    bool checks_sync; /* with the context's sync_table */
    bool prints, asserts;
    bool has_probes, has_unwatched_accesses;
    uint32_t probes_at; /* where its probe_launch is, in the last parameter */
    VEC(struct probe_lapse) lapses;
    enum stack_need stack;
    uint32_t tool_words_at;                  /* within the last parameter */
    VEC(struct kernel_parameter) parameters; /* the original's, then the struct device_launch */
    VEC(struct pointer_argument) pointers;
    VEC(struct buffer_argument) buffers;
    struct buffer_argument elsewhere; /* all other pointers into global memory */
    VEC(struct variable_use) variable_uses;
    VEC(struct site) sites;
    VEC(struct owner) owners;
    VEC(const char *) variables; /* in global or constant memory, that it names */
};

struct plan {
    struct arena arena;
    char *ptx;
    VEC(struct kernel_plan) kernels;
};

void plan_release(struct plan *plan);
/* Whether it is in the user's code, if only through inlining. It may be NULL. */
bool location_is_users(const struct image_location *location);
/* What the launch passes for a pointer with these bounds. No address lies within them if the pointer is not
 * aligned as the accesses need, so that each is looked at closely. `previous` is what is passed for the one
 * before. */
struct device_bounds pointer_limits(const struct pointer_argument *argument, uint64_t pointer,
                                    struct device_bounds bounds, struct device_bounds previous);
