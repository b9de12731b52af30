#include "core/base/text.h"

#include "core/base/arena.h"
#include "core/base/limits.h"

#include <errno.h>
#include <sys/stat.h>

static bool reserve(struct text *text, size_t more)
{
    if (text->failed)
        return false;
    if (more < text->capacity - text->length)
        return true;
    size_t capacity = (text->length + more) * 3 / 2 + 64;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_append(struct text *text, const char *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_add_integer(struct text *text, int64_t number)
{
    char digits[DECIMAL_BYTES];
    if (number < 0)
        text_add(text, "-");
    text_add(text, decimal(digits, number < 0 ? -(uint64_t)number : (uint64_t)number));
}

void text_prepend(struct text *text, const struct text *head)
{
    text->failed |= head->failed;
    if (!reserve(text, head->length))
        return;
    memmove(text->data + head->length, text->data, text->length);
    memcpy(text->data, text_string(head), head->length);
    text->length += head->length;
    text->data[text->length] = '\0';
}

void text_vformat(struct text *text, const char *format, va_list arguments)
{
    char usual[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof usual, format, again);
    va_end(again);
    if (length >= 0 && (size_t)length < sizeof usual)
        text_append(text, usual, length);
    else if (length >= 0 && reserve(text, length))
        text->length += vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, format, arguments);
    va_end(arguments);
}

bool text_add_stream(struct text *text, FILE *file)
{
    struct stat status;
    bool is_regular = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    bool fits = !is_regular || size_within(status.st_size, MAX_FILE_MIB, "", NULL);
    char chunk[8192];
    size_t length;
    while (fits && !text->failed && (length = fread(chunk, 1, sizeof chunk, file)) > 0) {
        text_append(text, chunk, length);
        fits = size_within(text->length, MAX_FILE_MIB, "", NULL);
    }
    errno = !fits ? EFBIG : text->failed ? ENOMEM : ferror(file) ? errno : 0;
    return errno == 0;
}

bool text_add_file(struct text *text, const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    int error = text_add_stream(text, file) ? 0 : errno;
    fclose(file);
    errno = error;
    return error == 0;
}

const char *text_file_error(void)
{
    _Static_assert(MAX_FILE_MIB == 4096, "the message has it");
    return errno == EFBIG ? "it is larger than gpudbg's limit of 4096 MiB" : strerror(errno);
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    text_add(text, "");
    char *data = text->failed ? NULL : text->data;
    if (data)
        text->data = NULL;
    text_release(text);
    return data;
}

void text_release(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

char *text_new(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    return text_take(&text);
}

struct move {
    const struct text *text;
    struct arena *arena;
    char *copy;
};

static void copy_to_arena(void *context)
{
    struct move *move = context;
    move->copy = arena_string(move->arena, text_string(move->text), move->text->length);
}

char *text_move_to(struct text *text, struct arena *arena)
{
    struct move move = {text, arena, NULL};
    bool is_copied = !text->failed && arena_run(arena, copy_to_arena, &move, NULL);
    text_release(text);
    if (!is_copied)
        arena_fail(arena, 0, 0, "out of memory");
    return move.copy;
}
