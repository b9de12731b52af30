/* The external functions that the driver provides to device code. */
#pragma once

#include "core/base/text.h"
#include "sim/exec/machine.h"

enum { MAX_BUILTIN_ARGUMENTS = 5 };

/* One thread's call. */
struct builtin_call {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
    uint64_t arguments[MAX_BUILTIN_ARGUMENTS];
};

struct builtin {
    const char *name;
    uint64_t (*call)(const struct builtin_call *call);
    bool ends_launch; /* as a failed assertion, once every calling lane has had its say */
};

/* NULL if there is none of that name. */
const struct builtin *find_builtin(const char *name);

/* These are false, with the address that could not be read in `bad_address`, rather than fault, so that the
 * caller can release its text first. */
struct device_reader {
    const struct builtin_call *call;
    uint64_t bad_address;
};

bool read_device_bytes(struct device_reader *reader, uint64_t address, void *bytes, size_t size);
bool read_device_string(struct device_reader *reader, uint64_t address, size_t limit, struct text *text);
/* Adds what printf prints to `out`, and counts the arguments that it uses. */
bool format_device_printf(struct device_reader *reader, const char *format, uint64_t arguments,
                          struct text *out, int *used);
