/* The lines that people read, on stderr and from `gpudbg report`. Each function adds whole lines. */
#pragma once

#include "core/base/text.h"
#include "core/session/finding.h"

/* The log has the whole name; those of library templates run to pages. */
enum { LONGEST_KERNEL_NAME = 300 };

/* Quotes the source files that it can read. */
void render_finding(struct text *out, const struct finding *finding);

struct launch_outcome {
    uint64_t launch;
    const char *kernel;
    const char *gap; /* why it was not fully checked; NULL if it was */
    bool partial;    /* it was checked, apart from what `gap` names */
    uint64_t new_errors, new_warnings;
};

void render_launch(struct text *out, const struct launch_outcome *outcome);

/* Nothing for an empty tally. */
void render_kinds(struct text *out, const struct tally *tally);
/* `log_path` may be NULL. */
void render_summary(struct text *out, const struct tally *tally, const struct coverage *coverage,
                    const char *log_path);

/* Adds "1 error" or "2 errors". */
void text_add_count(struct text *out, uint64_t count, const char *one, const char *many);
/* Adds a kernel's name, without its inner template arguments if it is long. `kernel` may be NULL. */
void text_add_kernel(struct text *out, const char *kernel);
/* Adds "main scale.cu:31", or as much of it as is known, with "app+0x1f3c" in place of a missing line. */
void text_add_frame(struct text *out, const struct frame *frame);
/* What follows the "gpudbg: error: " that a finding's lines start with. */
const char *without_label(const char *lines);
/* A sentence about a kind of finding. */
const char *kind_summary(const char *kind);
