/* What the two halves of gpudbg doctor share. */
#pragma once

#include "core/session/options.h"

struct examination {
    struct options options;
    bool is_simulated;
    unsigned capability; /* of the device that would run the kernels */
    struct text out;
};

/* Adds what would become of each kernel in the file. False, having complained, if it cannot be read. */
bool examine_file(struct examination *examination, const char *path);
