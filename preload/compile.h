/* Has rewritten PTX compiled as the program's own was. These need the device lock. */
#pragma once

#include "core/load/source.h"
#include "preload/hooks.h"

struct compilation;

enum { MAX_JIT_OPTIONS = 12 };

/* Those of the driver's options that shape the code. */
struct jit_choices {
    unsigned count;
    CUjit_option options[MAX_JIT_OPTIONS];
    void *values[MAX_JIT_OPTIONS];
};

/* Adds those that matter among the options of one of the program's calls. */
void jit_choose(struct jit_choices *choices, unsigned count, const CUjit_option *options,
                void *const *values);

struct compile_request {
    const char *ptx;
    const struct source *source;       /* that it was made from */
    const struct jit_choices *choices; /* the program's, which outrank the source's stored options */
    unsigned capability;
};

/* Loads into the current context. */
bool compile_module(const struct compile_request *request, CUmodule *module, struct diag *diag);
/* `kernel` is the name of any in it. The driver may use the PTX and `*kept` until the library is unloaded. */
bool compile_library(const struct compile_request *request, const struct load *load, const char *kernel,
                     CUlibrary *library, struct compilation **kept, struct diag *diag);
void compilation_free(struct compilation *compilation);

/* Puts a result in the cache on disk, and says once if that fails. */
void keep_for_later_runs(struct digest key, const struct text *content);
