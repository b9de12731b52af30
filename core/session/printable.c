#include "core/session/printable.h"

size_t utf8_decode(const char *string, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7F >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3F);
    }
    *code_point = value;
    bool surrogate = value >= 0xD800 && value <= 0xDFFF;
    return value < least[length] || value > 0x10FFFF || surrogate ? 0 : length;
}

static bool is_control(uint32_t code_point)
{
    bool breaks_or_reorders =
        (code_point >= 0x2028 && code_point <= 0x202E) || (code_point >= 0x2066 && code_point <= 0x2069);
    return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) || breaks_or_reorders;
}

void text_add_printable_up_to(struct text *text, const char *string, size_t limit)
{
    for (; *string && limit; limit--) {
        uint32_t code_point;
        size_t length = utf8_decode(string, &code_point);
        if (length && !is_control(code_point)) {
            text_append(text, string, length);
            string += length;
        } else {
            text_format(text, "\\x%02x", (unsigned char)*string++);
        }
    }
    if (*string)
        text_add(text, "...");
}

void text_add_printable(struct text *text, const char *string)
{
    text_add_printable_up_to(text, string, SIZE_MAX);
}
