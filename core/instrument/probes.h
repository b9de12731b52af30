/* The code for breakpoints and watchpoints. It runs before the checks, which leave it alone. */
#pragma once

#include "core/device/probe_layout.h"
#include "core/instrument/fusion.h"

/* Gives whether it may have changed the function, as it can for a probe that it then leaves out. Needs
 * pass->uses. */
bool probes_add(struct pass *pass, const struct fusion *fusion);
/* Takes the launch's table, once it is known where in the parameter that is. */
void probes_start_thread(struct pass *kernel, uint32_t offset);

/* ---- For the probe_ files ---- */

struct probing {
    struct pass *pass;
    const struct fusion *fusion;
    struct ptx_symbol *visit;            /* the function's probe_visit, once it has one */
    const struct ptx_symbol **originals; /* by register of the clone; see probe_values.c */
};

/* These two are the passes. */
void probes_add_stops(struct probing *probing);
void probes_add_accesses(struct probing *probing);

#define PROBE_VISIT(probing, member) probe_member(probing, offsetof(struct probe_visit, member))
struct ptx_operand probe_member(struct probing *probing, size_t offset);
struct ptx_operand probe_value_slot(struct probing *probing, uint32_t place);
/* Calls the helper, once the rest of the visit is filled in. */
void probe_emit_visit(struct probing *probing, const struct ptx_stmt *instr, struct site site, uint32_t point,
                      uint64_t types);

struct probed_value {
    struct probe_value shown;
    struct ptx_symbol *symbol;
};

struct probed_values {
    uint32_t count;
    struct probed_value items[MAX_PROBE_VALUES];
    const char *missing; /* a name in the condition that has no value here, or NULL */
};

/* What a thread has just before `place`: first what the condition names, then what the line uses. */
struct probed_values probe_find_values(struct probing *probing, const struct stop *stop,
                                       const struct ptx_stmt *anchor, const struct ptx_stmt *place);
/* How `bytes` of a register are used. Compilers keep floats in untyped registers, and store them as bits. */
enum element_type probe_type_of(const struct pass *pass, const struct ptx_symbol *symbol,
                                enum ptx_type stated, uint32_t bytes);
