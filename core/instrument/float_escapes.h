/* The places where floats get out, and the call that reports those that are not finite. */
#pragma once

#include "core/instrument/float_flow.h"

enum { MAX_WAITING = 16 }; /* each escape keeps a register until it is tested */

struct escape {
    struct ptx_operand value;
    struct float_value
        evidence; /* a copy that lasts until the test: of the origin, or without origins the value */
    struct ptx_operand address; /* in global memory; no symbol for any other place */
    uint32_t site;              /* as struct device_escape has it */
};

/* A conversion to an integer gets out only with the guarded store that the integer goes to. */
struct deferred {
    const struct ptx_stmt *conversion, *store;
};

struct watch {
    struct pass *pass;
    struct float_flow flow;
    struct ptx_symbol **origins; /* NULL without them */
    VEC(struct escape) waiting;
    ptx_symbols divisors; /* that have been watched since the latest test */
    VEC(struct deferred) deferred;
    bool has_masked_stores;
    bool has_tensor_stores; /* they drop the part of a tile that lies outside the tensor */
};

struct watch escapes_start(struct pass *pass);
/* Whether a store that is yet to come needs the register. */
bool escapes_await(const struct watch *watch, const struct ptx_symbol *reg);
/* Adds what `instr` lets out to `waiting`. An atomic's sum is looked at just before `next`. */
void escapes_find(struct watch *watch, struct ptx_stmt *instr, struct ptx_stmt *next);
/* What has been found is reported before control leaves the block, or anything can hang. */
bool escapes_are_due(const struct ptx_stmt *stmt);

/* These have code at the cursor. */

/* `kept` stands for the register `symbol`. Gives it as it is at `instr`, or zero if that does not run. */
struct float_value escape_keep(struct watch *watch, const struct ptx_stmt *instr,
                               const struct ptx_symbol *symbol, struct float_value kept);
/* Fills in the frame's escape of this index. */
void escape_describe(struct pass *pass, uint32_t index, const struct escape *escape,
                     struct ptx_operand origin);
void escapes_report(struct pass *pass, uint32_t count);
