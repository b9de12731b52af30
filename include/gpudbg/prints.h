/* Decodes a buffer of device prints. For C and C++, on the host. It needs no preload, GPU or library, and
 * allocates nothing.
 *
 * The buffer is little-endian, with no padding:
 *
 *     buffer   = u32 entry count, entries
 *     entry    = u32 thread x, y, z, u32 block x, y, z, string (the format), u32 argument count, arguments
 *     argument = u8 0, i64  |  u8 1, f64  |  u8 2, string
 *     string   = u32 length, bytes
 *
 *     gpudbg_print_reader reader = gpudbg_print_open(buffer, size);
 *     gpudbg_print_entry entry;
 *     while (gpudbg_print_next(&reader, &entry))
 *         gpudbg_print_format(&entry, text, sizeof text);
 *     if (reader.state != GPUDBG_PRINT_COMPLETE) ...
 */
#ifndef GPUDBG_PRINTS_H
#define GPUDBG_PRINTS_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef enum gpudbg_print_state {
    GPUDBG_PRINT_READING = 0,
    GPUDBG_PRINT_COMPLETE = 1, /* every entry has been given; bytes after them are ignored */
    GPUDBG_PRINT_CUT = 2,      /* the buffer ends before its entries do */
    GPUDBG_PRINT_MALFORMED = 3 /* an argument has an unknown tag */
} gpudbg_print_state;

typedef enum gpudbg_print_tag {
    GPUDBG_PRINT_INTEGER = 0,
    GPUDBG_PRINT_REAL = 1,
    GPUDBG_PRINT_STRING = 2
} gpudbg_print_tag;

/* Part of the buffer. It does not end in NUL. */
typedef struct gpudbg_print_bytes {
    const char *data;
    size_t length;
} gpudbg_print_bytes;

typedef struct gpudbg_print_reader {
    gpudbg_print_bytes rest;
    uint32_t left; /* entries, or arguments, yet to be given */
    gpudbg_print_state state;
} gpudbg_print_reader;

typedef struct gpudbg_print_entry {
    uint32_t thread[3], block[3];
    gpudbg_print_bytes format;
    gpudbg_print_reader arguments; /* for gpudbg_print_next_argument() */
} gpudbg_print_entry;

/* Only the member that `tag` names is set. */
typedef struct gpudbg_print_argument {
    gpudbg_print_tag tag;
    int64_t integer;
    double real;
    gpudbg_print_bytes string;
} gpudbg_print_argument;

/* ---- Reading. Names that end in an underscore are private. ---- */

static inline gpudbg_print_bytes gpudbg_print_take_(gpudbg_print_reader *reader, size_t length)
{
    gpudbg_print_bytes taken = {reader->rest.data, 0};
    if (reader->state == GPUDBG_PRINT_READING && length > reader->rest.length)
        reader->state = GPUDBG_PRINT_CUT;
    if (reader->state == GPUDBG_PRINT_READING) {
        taken.length = length;
        reader->rest.data += length;
        reader->rest.length -= length;
    }
    return taken;
}

static inline uint64_t gpudbg_print_number_(gpudbg_print_reader *reader, size_t size)
{
    gpudbg_print_bytes bytes = gpudbg_print_take_(reader, size);
    uint64_t number = 0;
    while (bytes.length)
        number = number << 8 | (unsigned char)bytes.data[--bytes.length];
    return number;
}

static inline int gpudbg_print_has_more_(gpudbg_print_reader *reader)
{
    if (reader->state == GPUDBG_PRINT_READING && !reader->left)
        reader->state = GPUDBG_PRINT_COMPLETE;
    return reader->state == GPUDBG_PRINT_READING;
}

/* What the reader gives points into `buffer`. */
static inline gpudbg_print_reader gpudbg_print_open(const void *buffer, size_t size)
{
    gpudbg_print_reader reader = {{(const char *)buffer, buffer ? size : 0}, 0, GPUDBG_PRINT_READING};
    reader.left = (uint32_t)gpudbg_print_number_(&reader, 4);
    return reader;
}

/* 1, or 0 after the last. `arguments` is an entry's, or a copy of that. */
static inline int gpudbg_print_next_argument(gpudbg_print_reader *arguments, gpudbg_print_argument *argument)
{
    memset(argument, 0, sizeof *argument);
    if (!gpudbg_print_has_more_(arguments))
        return 0;
    uint64_t tag = gpudbg_print_number_(arguments, 1);
    if (tag > GPUDBG_PRINT_STRING) {
        arguments->state = GPUDBG_PRINT_MALFORMED;
        return 0;
    }
    argument->tag = (gpudbg_print_tag)tag;
    uint64_t bits = gpudbg_print_number_(arguments, tag == GPUDBG_PRINT_STRING ? 4 : 8);
    if (tag == GPUDBG_PRINT_STRING)
        argument->string = gpudbg_print_take_(arguments, (size_t)bits);
    else if (tag == GPUDBG_PRINT_REAL)
        memcpy(&argument->real, &bits, sizeof bits);
    else
        argument->integer = (int64_t)bits;
    arguments->left--;
    return arguments->state == GPUDBG_PRINT_READING;
}

/* 1 with an entry, all of which is there. 0 when there is no other, and then the reader's `state` says why.
 */
static inline int gpudbg_print_next(gpudbg_print_reader *reader, gpudbg_print_entry *entry)
{
    if (!gpudbg_print_has_more_(reader))
        return 0;
    for (int i = 0; i < 3; i++)
        entry->thread[i] = (uint32_t)gpudbg_print_number_(reader, 4);
    for (int i = 0; i < 3; i++)
        entry->block[i] = (uint32_t)gpudbg_print_number_(reader, 4);
    entry->format = gpudbg_print_take_(reader, (size_t)gpudbg_print_number_(reader, 4));
    uint32_t count = (uint32_t)gpudbg_print_number_(reader, 4);
    entry->arguments = *reader;
    entry->arguments.left = count;

    gpudbg_print_reader ahead = entry->arguments;
    gpudbg_print_argument argument;
    while (gpudbg_print_next_argument(&ahead, &argument)) {
    }
    if (ahead.state != GPUDBG_PRINT_COMPLETE) {
        reader->state = ahead.state;
        return 0;
    }
    reader->rest = ahead.rest;
    reader->left--;
    return 1;
}

/* ---- Formatting ---- */

enum { GPUDBG_PRINT_WIDEST_ = 1 << 16 };

typedef struct gpudbg_print_job_ {
    const char *at, *end; /* of the format */
    gpudbg_print_reader arguments;
    char *text;
    size_t size, length;
    char flags[8];
    int width, precision; /* of the current conversion; a negative precision is none */
} gpudbg_print_job_;

static inline int gpudbg_print_at_(const gpudbg_print_job_ *job, const char *letters)
{
    return job->at < job->end && *job->at && strchr(letters, *job->at);
}

static inline void gpudbg_print_add_(gpudbg_print_job_ *job, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++, job->length++)
        if (job->length < job->size)
            job->text[job->length] = bytes[i];
}

static inline int gpudbg_print_field_(gpudbg_print_job_ *job)
{
    int64_t number = 0;
    gpudbg_print_argument argument;
    if (gpudbg_print_at_(job, "*")) {
        job->at++;
        number = gpudbg_print_next_argument(&job->arguments, &argument) ? argument.integer : 0;
    } else {
        for (; gpudbg_print_at_(job, "0123456789"); job->at++)
            number = number > GPUDBG_PRINT_WIDEST_ ? number : number * 10 + (*job->at - '0');
    }
    if (number > GPUDBG_PRINT_WIDEST_ || number < -GPUDBG_PRINT_WIDEST_)
        return number < 0 ? -GPUDBG_PRINT_WIDEST_ : GPUDBG_PRINT_WIDEST_;
    return (int)number;
}

static inline void gpudbg_print_string_(gpudbg_print_job_ *job, gpudbg_print_bytes string)
{
    int is_left = job->width < 0 || strchr(job->flags, '-');
    size_t width = (size_t)(job->width < 0 ? -job->width : job->width);
    if (job->precision >= 0 && string.length > (size_t)job->precision)
        string.length = (size_t)job->precision;
    gpudbg_print_add_(job, string.data, is_left ? string.length : 0);
    for (; width > string.length; width--)
        gpudbg_print_add_(job, " ", 1);
    gpudbg_print_add_(job, string.data, is_left ? 0 : string.length);
}

/* The C library sees only conversions that are put together here. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static inline void gpudbg_print_value_(gpudbg_print_job_ *job, char letter, gpudbg_print_argument value)
{
    char spec[24], *to = job->length < job->size ? job->text + job->length : NULL;
    size_t room = to ? job->size - job->length : 0;
    int wants_real = strchr("eEfFgGaA", letter) != NULL, added;
    if (wants_real || value.tag == GPUDBG_PRINT_REAL) {
        snprintf(spec, sizeof spec, "%%%s*.*%c", job->flags, wants_real ? letter : 'g');
        added = snprintf(to, room, spec, job->width, job->precision,
                         value.tag == GPUDBG_PRINT_REAL ? value.real : (double)value.integer);
    } else if (letter == 'c') {
        snprintf(spec, sizeof spec, "%%%s*c", job->flags);
        added = snprintf(to, room, spec, job->width, (int)(unsigned char)value.integer);
    } else if (letter == 'p') {
        snprintf(spec, sizeof spec, "%%%s*.*p", job->flags);
        added = snprintf(to, room, spec, job->width, job->precision, (void *)(uintptr_t)value.integer);
    } else {
        snprintf(spec, sizeof spec, "%%%s*.*ll%c", job->flags, letter == 's' ? 'd' : letter);
        added = snprintf(to, room, spec, job->width, job->precision, (long long)value.integer);
    }
    job->length += added > 0 ? (size_t)added : 0;
}
#pragma GCC diagnostic pop

/* conversion = "%" flags width ("." precision)? size letter */
static inline void gpudbg_print_conversion_(gpudbg_print_job_ *job)
{
    const char *start = job->at++;
    memset(job->flags, 0, sizeof job->flags);
    for (; gpudbg_print_at_(job, "-+ #0"); job->at++)
        if (!strchr(job->flags, *job->at))
            job->flags[strlen(job->flags)] = *job->at;
    job->width = gpudbg_print_field_(job);
    job->precision = -1;
    if (gpudbg_print_at_(job, ".")) {
        job->at++;
        job->precision = gpudbg_print_field_(job);
    }
    while (gpudbg_print_at_(job, "hlLzjt"))
        job->at++;
    int is_percent = gpudbg_print_at_(job, "%"), is_known = gpudbg_print_at_(job, "cdiouxXpeEfFgGaAs");
    job->at += job->at < job->end;
    gpudbg_print_argument value;
    if (!is_known || !gpudbg_print_next_argument(&job->arguments, &value))
        gpudbg_print_add_(job, start, is_percent ? 1 : (size_t)(job->at - start));
    else if (value.tag == GPUDBG_PRINT_STRING)
        gpudbg_print_string_(job, value.string);
    else
        gpudbg_print_value_(job, job->at[-1], value);
}

/* Formats the entry as snprintf() would: writes at most `size` bytes, the last a NUL, and gives the whole
 * text's length. Integers have 64 bits whatever the conversion's size. An argument of another type than its
 * conversion's is shown by its value. A conversion that is unknown or has no argument is shown as it is. */
static inline size_t gpudbg_print_format(const gpudbg_print_entry *entry, char *text, size_t size)
{
    const char *format = entry->format.data;
    gpudbg_print_job_ job = {format, format + entry->format.length, entry->arguments, text, size, 0, "", 0,
                             0};
    while (job.at < job.end) {
        if (*job.at == '%')
            gpudbg_print_conversion_(&job);
        else
            gpudbg_print_add_(&job, job.at++, 1);
    }
    if (size)
        text[job.length < size ? job.length : size - 1] = '\0';
    return job.length;
}

#endif
