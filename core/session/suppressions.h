/* Rules that name findings to leave out. docs/reports.md describes the file. */
#pragma once

#include "core/base/diag.h"
#include "core/base/text.h"
#include "core/session/finding.h"
#include "core/session/word_list.h"

#define SUPPRESSIONS_FORMAT "gpudbg-suppressions"

enum { SUPPRESSIONS_VERSION = 1, SUPPRESSIONS_MOST_MIB = 4, SUPPRESSION_MOST_BYTES = 1 << 16 };

enum rule_field {
    RULE_KIND,
    RULE_KERNEL,
    RULE_FILE,
    RULE_LINE,
    RULE_FUNCTION,
    RULE_MESSAGE,
    RULE_ARGUMENT,
    RULE_ALSO,
    RULE_FIELDS
};

struct suppression {
    uint32_t line;             /* in its file */
    char *text;                /* as it was written, without its comment */
    char *fields[RULE_FIELDS]; /* NULL matches anything */
    uint64_t findings;         /* how many it has left out */
};

/* All zeroes is none. */
struct suppressions {
    char *path;
    struct suppression *rules;
    size_t count;
};

/* Each replaces what `suppressions` holds. After a failure that is nothing, and `diag` has the cause. */
bool suppressions_parse(struct suppressions *suppressions, const char *bytes, size_t length,
                        struct diag *diag);
bool suppressions_load(struct suppressions *suppressions, const char *path, struct diag *diag);
void suppressions_release(struct suppressions *suppressions);

/* Takes the next FILE:LINE off a list that commas divide. False at its end; `*line` is 0 for a malformed one.
 */
bool place_list_next(const char **list, struct word *file, uint64_t *line);

/* Whether a rule matches. The first that does counts the finding. */
bool suppressions_take(struct suppressions *suppressions, const struct finding *finding);

/* Adds a rule that matches the finding and little else, with no newline. */
void suppression_add_for(struct text *out, const struct finding *finding);
/* Adds lines that count the rules that were used, and name the others. Nothing without a path. */
void render_suppressions(struct text *out, const struct suppressions *suppressions, size_t most_named);
