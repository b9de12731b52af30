/* Finds the faults in a PTX module without running it on any device. docs/lint.md describes the rules. */
#pragma once

#include "core/base/text.h"
#include "core/image/image.h"

enum lint_rule {
#define LINT_RULE(name, identifier, summary) LINT_##name,
#include "core/lint/rules.def"
#undef LINT_RULE
    LINT_RULE_COUNT
};

/* What is not sure is a warning. */
enum lint_severity { LINT_WARNING, LINT_ERROR };

struct lint_diagnostic {
    enum lint_rule rule;
    enum lint_severity severity;
    uint32_t module;              /* from 1; 0 if the file is the PTX itself */
    uint32_t line, column;        /* in the PTX */
    struct image_location source; /* the file is NULL if it is not known */
    const char *function;         /* or NULL */
    const char *message;
};

/* All zeroes but `file` is empty. To release it, release the arena. */
struct lint_report {
    const char *file;
    VEC(struct lint_diagnostic) diagnostics;
    uint32_t errors;
    struct arena arena;
};

/* Adds the module's diagnostics in the order of its text. Fails only when memory runs out. */
bool lint_module(struct lint_report *report, const struct image_part *part, uint32_t number,
                 struct diag *diag);

void lint_add_text(struct text *out, const struct lint_report *report);
void lint_add_json(struct text *out, const struct lint_report *report);
void lint_add_sarif(struct text *out, const struct lint_report *report);
