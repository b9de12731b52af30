/* Where each address comes from, and that allocation's or variable's bounds.
 *
 * A root is certain only if it is a variable outside global memory. With any other, an access that fails the
 * bounds is looked up before anything is said about it, so a poor root only costs time, and hides a jump into
 * another allocation. */
#pragma once

#include "core/instrument/variables.h"

enum root_kind {
    ROOT_ARGUMENT, /* the launch passes the bounds */
    ROOT_VARIABLE, /* the declaration gives them */
    ROOT_VALUE,    /* a loaded or computed pointer; its first access looks them up */
    ROOT_MIXED,    /* a register that holds several pointers in turn; its bounds are only a cache */
};

struct root {
    enum root_kind kind;
    struct ptx_symbol *symbol; /* the parameter, the variable or the register */
    enum ptx_space space;      /* of an argument's target, or of a variable */
    struct pointer_argument argument;
    struct object object; /* of ROOT_VARIABLE */
    /* Set by roots_keep_bounds(). */
    bool is_started;
    bool is_fixed;     /* its bounds never change */
    bool is_handed_on; /* of ROOT_MIXED: its bounds are always those of the variable or argument that it came
                          from */
    bool comes_from_argument;      /* then */
    struct ptx_symbol *base, *end; /* generic addresses, unless `is_fixed` */
    uint32_t slot;                 /* see struct device_span */
    const struct root *visitor;
};

static inline bool root_is_outside_global(const struct root *root)
{
    return root->kind == ROOT_VARIABLE && root->space != PTX_GLOBAL;
}

/* Needs pass->uses. */
struct roots *roots_find(struct pass *pass);
struct root *roots_of(struct roots *roots, const struct ptx_operand *address);
/* The root of any address of which nothing is known. */
struct root *roots_unknown(struct roots *roots);
/* Adds the code that keeps a root's bounds at hand. */
void roots_keep_bounds(struct roots *roots, struct root *root);
/* For a function that may free a block of the heap. */
void roots_forget_bounds_after_calls(struct roots *roots);
/* These have code at the cursor. The first gives a vector, and the second the pointer, or 0 if it is unsure.
 */
struct ptx_operand root_emit_bounds(struct pass *pass, const struct root *root);
struct ptx_operand root_emit_pointer(struct pass *pass, const struct root *root);

/* For the analyses. */

struct roots {
    struct pass *pass;
    uint32_t count;
    uint8_t *likeness;           /* by register */
    struct root **of;            /* by register */
    struct map fixed;            /* the roots of arguments and variables */
    VEC(struct root *) changing; /* those with bounds in registers */
};

/* Whether it is a register that could hold an address. */
bool roots_follows(const struct ptx_symbol *symbol);
/* Updates each such register, and again whenever one that it is computed from has changed. */
void roots_settle(struct pass *pass, bool (*update)(void *context, struct ptx_symbol *symbol), void *context);

/* The operands that a write takes its pointer from: one, two for selp, or none for a new pointer. */
uint32_t roots_sources(const struct roots *roots, const struct ptx_stmt *write,
                       const struct ptx_operand *sources[2]);
/* The root that a write gives `result` without taking it from another register, or NULL. */
struct root *roots_started_by(struct roots *roots, const struct ptx_stmt *write,
                              const struct ptx_symbol *result);
/* False for a plain number in a register. */
bool roots_may_have_root(const struct roots *roots, const struct ptx_operand *source);
/* NULL for a constant. */
struct root *roots_of_operand(struct roots *roots, const struct ptx_operand *operand);
