/* Static single assignment form, kept beside the IR: which write of a register each read sees. Code that the
 * entry does not reach has no values. */
#pragma once

#include "core/ptx/flow.h"

typedef VEC(struct ptx_value *) ptx_values;

enum ptx_value_kind {
    PTX_VALUE_UNDEFINED, /* what a register holds on entry */
    PTX_VALUE_PARAMETER, /* the same, for a .reg parameter */
    PTX_VALUE_RESULT,    /* what it holds after `instr`, whether or not the guard let that run */
    PTX_VALUE_JOIN,      /* what it holds where paths meet */
};

struct ptx_value {
    enum ptx_value_kind kind;
    uint32_t index; /* in ptx_dataflow.all */
    struct ptx_symbol *reg;
    struct ptx_block *block;
    struct ptx_stmt *instr;
    struct ptx_value *kept; /* of a guarded result: what the register holds if the guard is false */
    /* Of a join: one for each predecessor, NULL for an unreachable one. Empty if nothing uses the join. */
    ptx_values inputs;
    ptx_stmts readers;
    ptx_values heirs; /* those that have it as `kept` or among their `inputs` */
};

struct ptx_dataflow {
    const struct ptx_flow *flow;
    ptx_values all;
    ptx_values *reads, *writes; /* by an instruction's position */
    ptx_values *joins;          /* by a block's index */
};

struct ptx_dataflow *ptx_find_values(struct arena *arena, const struct ptx_flow *flow);
/* NULL unless the instruction reads that register. */
struct ptx_value *ptx_value_read(const struct ptx_dataflow *data, const struct ptx_stmt *instr,
                                 const struct ptx_symbol *reg);
