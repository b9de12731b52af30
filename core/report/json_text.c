#include "core/report/json_text.h"

#include "core/session/printable.h"

static bool stands_for_byte(uint32_t code_point)
{
    return code_point >= 0xEF80 && code_point <= 0xEFFF;
}

json_t *json_from_bytes(const char *bytes)
{
    AUTO_TEXT struct text string = {0};
    while (*bytes) {
        uint32_t code_point;
        size_t length = utf8_decode(bytes, &code_point);
        if (length && !stands_for_byte(code_point)) {
            text_append(&string, bytes, length);
            bytes += length;
        } else {
            unsigned char byte = *bytes++;
            text_format(&string, "\xEE%c%c", 0xBC | byte >> 6, 0x80 | (byte & 0x3F));
        }
    }
    return string.failed ? NULL : json_string(text_string(&string));
}

char *bytes_from_json(const char *string)
{
    struct text bytes = {0};
    while (*string) {
        uint32_t code_point;
        size_t length = utf8_decode(string, &code_point);
        if (length && stands_for_byte(code_point)) {
            text_format(&bytes, "%c", code_point & 0xFF);
            string += length;
        } else {
            text_append(&bytes, string++, 1);
        }
    }
    return text_take(&bytes);
}

static int collect(const char *piece, size_t length, void *text)
{
    text_append(text, piece, length);
    return 0;
}

void text_add_json(struct text *text, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, collect, text, flags) != 0)
        text->failed = true;
}
