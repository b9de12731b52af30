#include "core/report/markup.h"

#include "core/session/printable.h"

/* XML forbids the last two. */
static const struct {
    const char *text, *spelling;
} escapes[] = {
    {"&", "&amp;"},
    {"<", "&lt;"},
    {">", "&gt;"},
    {"\"", "&quot;"},
    {"'", "&#39;"},
    {"\xEF\xBF\xBE", "\\xef\\xbf\\xbe"},
    {"\xEF\xBF\xBF", "\\xef\\xbf\\xbf"},
};

void text_move_markup(struct text *out, struct text *lines)
{
    for (const char *at = text_string(lines); *at;) {
        size_t plain = strcspn(at, "&<>\"'\xEF"), i = 0;
        text_append(out, at, plain);
        at += plain;
        while (i < COUNT_OF(escapes) && !starts_with(at, escapes[i].text))
            i++;
        if (i < COUNT_OF(escapes)) {
            text_add(out, escapes[i].spelling);
            at += strlen(escapes[i].text);
        } else if (*at) {
            text_append(out, at++, 1);
        }
    }
    out->failed |= lines->failed;
    text_release(lines);
}

void text_add_markup(struct text *out, const char *string)
{
    struct text printable = {0};
    text_add_printable(&printable, string ? string : "");
    text_move_markup(out, &printable);
}
