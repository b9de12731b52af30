/* Run by the build: copies a page to stdout, with the option table between its two marker lines. */
#include "core/session/option_table.h"

#include <stdio.h>

static void add_roff(struct text *out, const char *words)
{
    for (bool bold = false; *words; words++) {
        if (*words == '`') {
            bold = !bold;
            text_add(out, bold ? "\\fB" : "\\fR");
        } else {
            text_format(out, "%s%c", *words == '-' ? "\\" : "", *words);
        }
    }
}

static void add_man_entry(struct text *out, const struct option_row *option, const char *flag)
{
    AUTO_TEXT struct text entry = {0};
    text_format(&entry, ".TP\n`%s` %s, `" OPTION_PREFIX "%s`\n%s\nDefault: `%s`.\n", flag, option->values,
                option->name, option->help, option->default_value);
    add_roff(out, text_string(&entry));
    out->failed |= entry.failed;
}

static void add_markdown_row(struct text *out, const struct option_row *option, const char *flag)
{
    text_format(out, "| `" OPTION_PREFIX "%s` | `%s ", option->name, flag);
    for (const char *at = option->values; *at; at++)
        text_format(out, "%s%c", *at == '|' ? "\\" : "", *at);
    text_format(out, "` | `%s` | %s |\n", option->default_value, option->help);
}

static const struct style {
    const char *name, *begin, *end, *heading;
    void (*add)(struct text *out, const struct option_row *option, const char *flag);
} styles[] = {
    {"man", ".\\\" begin options\n", ".\\\" end options\n", "", add_man_entry},
    {"markdown", "<!-- begin options -->\n", "<!-- end options -->\n",
     "| Variable | Flag | Default | Meaning |\n|---|---|---|---|\n", add_markdown_row},
};

static bool fill_in(struct text *out, const char *page, const struct style *style)
{
    const char *begin = strstr(page, style->begin);
    const char *end = begin ? strstr(begin, style->end) : NULL;
    if (!end)
        return false;
    text_format(out, "%.*s%s%s", (int)(begin - page), page, style->begin, style->heading);
    for (const struct option_row *option = option_table; option->name; option++) {
        AUTO_TEXT struct text flag = {0};
        option_add_flag(&flag, option);
        style->add(out, option, text_string(&flag));
    }
    text_add(out, end);
    return !out->failed;
}

int main(int count, char **arguments)
{
    AUTO_TEXT struct text page = {0}, out = {0};
    for (const struct style *style = styles; count == 3 && style < styles + COUNT_OF(styles); style++)
        if (same_text(arguments[1], style->name) && text_add_file(&page, arguments[2]) &&
            fill_in(&out, text_string(&page), style))
            return fputs(text_string(&out), stdout) < 0 || fflush(stdout) != 0;
    fputs("usage: fill-in-options man|markdown PAGE, where PAGE has the begin and end markers\n", stderr);
    return EXIT_FAILURE;
}
