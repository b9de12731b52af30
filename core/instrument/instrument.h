/* From a module to checked clones of its kernels. */
#pragma once

#include "core/breaks/spec.h"
#include "core/instrument/plan.h"
#include "core/ptx/ir.h"
#include "core/session/checks.h"

/* Every name that a rewrite adds starts with this. */
#define INSTRUMENT_PREFIX "__gpudbg"

struct kernel_request {
    const struct ptx_function *kernel;
    uint32_t registers, max_threads; /* of the original, as compiled; 0 if they are not known */
};

struct instrument_request {
    const struct ptx_module *module; /* with no global variable inside a function; see hoist.h */
    const struct ptx_module
        *written; /* what `module` was before those moved, if that text is to be kept; or NULL */
    const struct image_part *part; /* for the source lines of PTX from a cubin; may be NULL */
    unsigned checks;
    enum float_origin float_origin;
    const struct kernel_request *kernels;
    size_t kernel_count;
    /* The result is the original text with the clones after it. Otherwise it holds only what the clones
     * need, which will not do for a kernel that `uses_module_state`. */
    bool keeps_original;
    const struct toolbox *toolbox;  /* NULL for none */
    const struct probe_set *probes; /* NULL for none */
};

/* A kernel that cannot be cloned has a `refusal`, and is no failure. Release the plan either way. */
bool instrument_module(const struct instrument_request *request, struct plan *plan, struct diag *diag);
