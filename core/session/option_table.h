/* One row for each option. The variables, the flags, --help, the manual and the docs all come from it. */
#pragma once

#include "core/base/diag.h"
#include "core/session/options.h"

#define OPTION_PREFIX "GPUDBG_"

enum option_type {
    OPTION_CHECKS,
    OPTION_CHOICE,
    OPTION_NUMBER,
    OPTION_SHARE,
    OPTION_SIZE,
    OPTION_SWITCH,
    OPTION_TEXT,
};

enum option_path { PATH_NONE, PATH_FILE, PATH_PATTERN, PATH_PROGRAM, PATH_LIBRARIES };

struct option_row {
    const char *name; /* "ON_ERROR", for GPUDBG_ON_ERROR and --on-error */
    enum option_type type;
    size_t offset;      /* of its field in struct options */
    const char *values; /* "PATH"; of a choice, the words in the order of their enum, between '|' */
    const char *default_value;
    const char *help;
    const char *allowed;                                 /* for a complaint, where the type does not say it */
    unsigned least, most;                                /* of a number */
    const char *null_word;                               /* of a text: the value that is stored as NULL */
    bool (*valid)(const char *value);                    /* of a text; may be NULL */
    bool (*judge)(const char *value, struct diag *diag); /* the same, for one that can say what is wrong */
    enum option_path path;                               /* of a text that names files */
};

/* Ends with a row that has no name. */
extern const struct option_row option_table[];

void option_add_flag(struct text *out, const struct option_row *option);
void option_add_variable(struct text *out, const struct option_row *option);
/* Each looks up the first `length` characters, and returns NULL for an unknown name. */
const struct option_row *option_by_variable(const char *variable, size_t length);
const struct option_row *option_by_flag(const char *flag, size_t length);

/* Returns false for a bad value. What the user should be told, about that or about something that this
 * version lacks, is added to `remark`. A blank value changes nothing. */
bool option_set(struct options *options, const struct option_row *option, const char *value,
                struct text *remark);
