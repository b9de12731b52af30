/* Device printf. Its arguments lie in one buffer, each aligned to its own size. */
#include "sim/exec/builtins.h"

#include <stdio.h>

enum { MAX_FLAGS = 8, MAX_FIELD = 1 << 16 };

struct printing {
    struct device_reader *reader;
    const char *format; /* what is left of it */
    uint64_t next_argument;
    struct text *out;
    int used;
    bool failed;
};

/* %[flags][width][.precision][length]letter */
struct conversion {
    char flags[MAX_FLAGS + 1];
    int width, precision; /* the precision is negative if there is none */
    unsigned bits;        /* of an integer */
    char letter;
};

static uint64_t next_argument(struct printing *printing, size_t size)
{
    uint64_t value = 0, address = align_up(printing->next_argument, size);
    printing->failed |= !read_device_bytes(printing->reader, address, &value, size);
    printing->next_argument = address + size;
    printing->used++;
    return value;
}

static int parse_number(struct printing *printing)
{
    long number;
    if (*printing->format == '*') {
        printing->format++;
        number = (int32_t)next_argument(printing, sizeof(int32_t));
    } else {
        size_t digits = strspn(printing->format, "0123456789");
        number = digits ? strtol(printing->format, NULL, 10) : 0;
        printing->format += digits;
    }
    return number > MAX_FIELD ? MAX_FIELD : number < -MAX_FIELD ? -MAX_FIELD : (int)number;
}

static struct conversion parse_conversion(struct printing *printing)
{
    struct conversion conversion = {.precision = -1, .bits = 32};
    size_t flags = strspn(printing->format, "-+ #0");
    memcpy(conversion.flags, printing->format, flags < MAX_FLAGS ? flags : MAX_FLAGS);
    printing->format += flags;
    conversion.width = parse_number(printing);
    if (*printing->format == '.') {
        printing->format++;
        conversion.precision = parse_number(printing);
    }
    for (; *printing->format && strchr("hlzjt", *printing->format); printing->format++)
        conversion.bits = *printing->format != 'h' ? 64 : conversion.bits == 32 ? 16 : 8;
    conversion.letter = *printing->format;
    printing->format += conversion.letter != '\0';
    return conversion;
}

/* The host's printf does the work, given the width and precision as arguments. */
#define PRINT(printing, conversion, length, value)                                                        \
    do {                                                                                                  \
        char host_format[MAX_FLAGS + 8];                                                                  \
        snprintf(host_format, sizeof host_format, "%%%s*.*%s%c", (conversion)->flags, length,             \
                 (conversion)->letter);                                                                   \
        text_format((printing)->out, host_format, (conversion)->width, (conversion)->precision, (value)); \
    } while (0)

static void print_integer(struct printing *printing, const struct conversion *conversion)
{
    uint64_t value = next_argument(printing, conversion->bits == 64 ? sizeof(uint64_t) : sizeof(uint32_t));
    bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';
    PRINT(printing, conversion, "ll", (long long)extend(value, conversion->bits, is_signed));
}

static void print_character(struct printing *printing, const struct conversion *conversion)
{
    int character = (int)next_argument(printing, sizeof(uint32_t));
    PRINT(printing, conversion, "", character);
}

static void print_real(struct printing *printing, const struct conversion *conversion)
{
    uint64_t bits = next_argument(printing, sizeof bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    PRINT(printing, conversion, "", value);
}

static void print_pointer(struct printing *printing, const struct conversion *conversion)
{
    uint64_t bits = next_argument(printing, sizeof bits);
    void *pointer;
    memcpy(&pointer, &bits, sizeof pointer);
    PRINT(printing, conversion, "", pointer);
}

static void print_string(struct printing *printing, const struct conversion *conversion)
{
    uint64_t address = next_argument(printing, sizeof address);
    AUTO_TEXT struct text string = {0};
    size_t limit = conversion->precision < 0 ? SIZE_MAX : (size_t)conversion->precision;
    if (address)
        printing->failed |= !read_device_string(printing->reader, address, limit, &string);
    PRINT(printing, conversion, "", address ? text_string(&string) : "(null)");
    printing->out->failed |= string.failed;
}

static void print_conversion(struct printing *printing)
{
    static const struct {
        const char *letters;
        void (*print)(struct printing *printing, const struct conversion *conversion);
    } printers[] = {
        {"diouxX", print_integer}, {"eEfFgGaA", print_real}, {"c", print_character},
        {"p", print_pointer},      {"s", print_string},
    };
    const char *start = printing->format++;
    struct conversion conversion = parse_conversion(printing);
    for (size_t i = 0; conversion.letter && i < COUNT_OF(printers); i++) {
        if (strchr(printers[i].letters, conversion.letter)) {
            printers[i].print(printing, &conversion);
            return;
        }
    }
    text_append(printing->out, start, conversion.letter == '%' ? 1 : (size_t)(printing->format - start));
}

bool format_device_printf(struct device_reader *reader, const char *format, uint64_t arguments,
                          struct text *out, int *used)
{
    struct printing printing = {.reader = reader, .format = format, .next_argument = arguments, .out = out};
    while (*printing.format && !printing.failed) {
        size_t plain = strcspn(printing.format, "%");
        text_append(out, printing.format, plain);
        printing.format += plain;
        if (*printing.format)
            print_conversion(&printing);
    }
    *used = printing.used;
    return !printing.failed;
}
