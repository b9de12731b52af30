/* Where each address comes from, and the registers that hold that allocation's bounds.
 *
 * Nothing here has to be right for the checks to be: an access that fails its root's bounds is looked up
 * in the table before anything is said about it. A poor root costs time, and hides a jump into another
 * allocation. */
#pragma once

#include "core/instrument/pass.h"

enum root_kind {
    ROOT_ARGUMENT,  /* the launch passes the bounds */
    ROOT_VARIABLE,  /* the declaration gives them */
    ROOT_VALUE,     /* a loaded or computed pointer; its first access looks them up */
    ROOT_MIXED,     /* a register that holds several pointers in turn; its bounds are only a cache */
    ROOT_ELSEWHERE, /* in shared, local, constant or parameter space */
};

struct root {
    enum root_kind kind;
    struct ptx_symbol *symbol; /* the parameter, the variable or the register */
    enum ptx_space space;      /* of ROOT_ELSEWHERE */
    struct pointer_argument argument;
    /* Set by roots_keep_bounds(). */
    struct ptx_symbol *base, *end;
    uint32_t slot; /* see struct device_span */
    bool is_fixed; /* they never change */
};

/* Needs pass->uses. */
struct roots *roots_find(struct pass *pass);
struct root *roots_of(struct roots *roots, const struct ptx_operand *address);
/* Adds the code that fills in a root's `base` and `end`. */
void roots_keep_bounds(struct roots *roots, struct root *root);
/* `base` and `end`, as a vector. */
struct ptx_operand root_bounds(struct pass *pass, const struct root *root);
/* Gives the pointer itself, or 0 for ROOT_MIXED, with code at the cursor. */
struct ptx_operand root_emit_pointer(struct pass *pass, const struct root *root);

/* For roots.c and root_bounds.c. */

struct roots {
    struct pass *pass;
    uint32_t count;
    uint8_t *likeness; /* by register */
    struct root **of;  /* by register */
    struct map fixed;  /* the roots of arguments and variables */
};

/* The operands that a write takes its pointer from: one, two for selp, or none for a new pointer. */
uint32_t roots_sources(const struct roots *roots, const struct ptx_stmt *write,
                       const struct ptx_operand *sources[2]);
/* The root that a write gives `result` without taking it from another register, or NULL. */
struct root *roots_started_by(struct roots *roots, const struct ptx_stmt *write,
                              const struct ptx_symbol *result);
/* NULL for a constant. */
struct root *roots_of_operand(struct roots *roots, const struct ptx_operand *operand);
