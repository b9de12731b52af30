#include "core/report/colour.h"

#include <errno.h>
#include <unistd.h>

#define BOLD "\033[1m"
#define PLAIN "\033[0m"

static const char program[] = "gpudbg: ";

/* A user's text never starts a line, so it cannot pass for one of these. */
static const struct {
    const char *word, *colour;
    bool heads_finding;
} labels[] = {
    {"error:", "\033[1;31m", true},    {"warning:", "\033[1;35m", true},
    {"note:", "\033[1;36m", true},     {"incomplete:", "\033[33m", false},
    {"unchecked:", "\033[33m", false}, {"partly checked:", "\033[33m", false},
};

bool wants_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    int error = errno;
    bool is_terminal = isatty(descriptor);
    errno = error;
    return is_terminal && !(refusal && *refusal) && !(terminal && same_text(terminal, "dumb"));
}

/* Gives whether the line heads a finding. */
static bool add_line(struct text *out, const char *line, int length)
{
    for (size_t i = 0; i < COUNT_OF(labels) && starts_with(line, program); i++) {
        int lead = (int)(strlen(program) + strlen(labels[i].word));
        if (!starts_with(line + strlen(program), labels[i].word))
            continue;
        text_format(out, "%s%s%s" PLAIN "%s%.*s" PLAIN, program, labels[i].colour, labels[i].word,
                    labels[i].heads_finding ? BOLD : "", length - lead, line + lead);
        return labels[i].heads_finding;
    }
    text_append(out, line, length);
    return false;
}

void text_add_coloured(struct text *out, const char *lines)
{
    for (bool is_place = false; *lines;) {
        int length = (int)strcspn(lines, "\n");
        if (is_place && starts_with(lines, "  ")) {
            text_format(out, "\033[32m%.*s" PLAIN, length, lines);
            is_place = false;
        } else {
            is_place = add_line(out, lines, length);
        }
        lines += length;
        if (*lines)
            text_append(out, lines++, 1);
    }
}
