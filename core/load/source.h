/* The PTX behind one image, parsed when it is needed. Each failure is worded for the run's summary: the
 * reason why kernels go unchecked, and the remedy if there is one. */
#pragma once

#include "core/instrument/instrument.h"
#include "core/load/digest.h"
#include "core/session/options.h"

#define NO_CHECK_REASON "GPUDBG_CHECKS asks for no check"
#define CLOSED_LIBRARY_REASON "it belongs to one of NVIDIA's closed libraries"

/* All zeroes is empty. */
struct source {
    struct image_code code;
    struct image_part part;    /* the code's parts as one; set with `module` */
    struct ptx_module *module; /* NULL until source_parse() */
    struct diag failure;       /* of that; then it is not tried again */
    struct digest digest;      /* of `part`; zero until it is needed */
};

bool is_closed_library(const char *path);

/* `inputs` are as for image_select_linked(), or NULL. Release `source` either way. */
bool source_open(struct source *source, const void *image, size_t size, const void *const *inputs,
                 unsigned capability, struct diag *diag);
void source_release(struct source *source);
/* Tells, far faster than parsing, that no kernel can use a variable or a function's address. */
bool source_is_stateless(const struct source *source);
bool source_parse(struct source *source, struct diag *diag);
/* Frees the module, until it is parsed again. */
void source_forget_module(struct source *source);

/* The kernel's PTX, or NULL. */
const struct ptx_function *source_find_kernel(struct source *source, const char *name, struct diag *diag);
/* Whether the parsed module, compiled by itself, can stand in for the whole image. */
bool source_is_complete(struct source *source, struct diag *diag);

struct source_request {
    const struct options *options;
    const struct kernel_request *kernels;
    size_t kernel_count;
    bool keeps_original;            /* see struct instrument_request */
    const struct probe_set *probes; /* NULL for none */
    const struct toolbox *toolbox;  /* likewise; no key stands for what tools do */
};

/* Release the plan either way. */
bool source_rewrite(const struct source *source, const struct source_request *request, struct plan *plan,
                    struct diag *diag);
/* Stands for everything that the result of source_rewrite() depends on. */
struct digest source_key(struct source *source, const struct source_request *request);
