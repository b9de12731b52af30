/* The mark is an empty function, which ptxas discards. A comment would not survive a fatbin. */
#include "core/instrument/strip.h"

#include "core/instrument/instrument.h"
#include "core/ptx/lexer.h"

#define MARK_NAME "additions_start_here"

void strip_add_mark(struct text *out, const char *prefix)
{
    text_format(out, "\n.func %s" MARK_NAME "()\n{\n\tret;\n}\n", prefix);
}

static bool is_mark(const char *ptx, const struct ptx_token *name)
{
    if (!starts_with(name->text, INSTRUMENT_PREFIX))
        return false;
    size_t prefix = strlen(INSTRUMENT_PREFIX);
    prefix += strspn(name->text + prefix, "0123456789");
    if (name->length != prefix + strlen("_" MARK_NAME) || !starts_with(name->text + prefix, "_" MARK_NAME))
        return false;
    /* A rewrite chooses a prefix that the original does not have. */
    return !memmem(ptx, (size_t)(name->text - ptx), name->text, prefix + 1);
}

size_t strip_original_length(const char *ptx, size_t length)
{
    if (!memmem(ptx, length, MARK_NAME, strlen(MARK_NAME)))
        return length;
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, ptx, length);
    for (;;) {
        struct ptx_token before = lexer.previous, token = ptx_lexer_next(&lexer);
        if (token.kind == PTX_TOKEN_END || token.kind == PTX_TOKEN_ERROR)
            return length;
        if (ptx_token_is(&before, ".func") && is_mark(ptx, &token)) {
            size_t end = (size_t)(before.text - ptx);
            return end - (end > 0 && ptx[end - 1] == '\n');
        }
    }
}
