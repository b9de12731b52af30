#include "core/base/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

/* AddressSanitizer is told where each piece of a block ends, and each has a gap after it. */
#ifdef __has_feature
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)0
enum { GAP_BYTES = 0 };
#endif

enum { BLOCK_BYTES = 64 * 1024, ALIGNMENT = 8 };

struct arena_block {
    struct arena_block *next;
    char bytes[];
};

struct arena_guard {
    jmp_buf escape;
    struct diag *diag;
    struct arena_guard *outer;
};

bool arena_run(struct arena *arena, void (*work)(void *context), void *context, struct diag *diag)
{
    struct arena_guard guard = {.diag = diag, .outer = arena->guard};
    arena->guard = &guard;
    if (setjmp(guard.escape)) {
        arena->guard = guard.outer;
        return false;
    }
    work(context);
    arena->guard = guard.outer;
    return true;
}

struct joint_work {
    struct arena *const *arenas;
    size_t count;
    void (*work)(void *context);
    void *context;
};

static void work_together(void *context)
{
    const struct joint_work *joint = context;
    for (size_t i = 1; i < joint->count; i++)
        joint->arenas[i]->guard = joint->arenas[0]->guard;
    joint->work(joint->context);
}

bool arena_run_together(struct arena *const *arenas, size_t count, void (*work)(void *context), void *context,
                        struct diag *diag)
{
    bool is_done =
        arena_run(arenas[0], work_together, &(struct joint_work){arenas, count, work, context}, diag);
    for (size_t i = 1; i < count; i++)
        arenas[i]->guard = NULL;
    return is_done;
}

void arena_fail(struct arena *arena, uint32_t line, uint32_t column, const char *format, ...)
{
    struct diag *diag = arena->guard->diag;
    if (diag) {
        diag->line = line;
        diag->column = column;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(diag->message, sizeof diag->message, format, arguments);
        va_end(arguments);
    }
    longjmp(arena->guard->escape, 1);
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

void arena_clear(struct arena *arena)
{
    struct arena_guard *guard = arena->guard;
    arena_release(arena);
    arena->guard = guard;
}

static char *add_block(struct arena *arena, size_t bytes)
{
    struct arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        arena_fail(arena, 0, 0, "out of memory");
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        arena_fail(arena, 0, 0, "out of memory");
    size_t room = align_up(bytes ? bytes : 1, ALIGNMENT) + GAP_BYTES;
    if (room > BLOCK_BYTES / 4)
        return add_block(arena, bytes);
    if (!arena->next || room > (size_t)(arena->end - arena->next)) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->end = arena->next + BLOCK_BYTES;
        ASAN_POISON_MEMORY_REGION(arena->next, BLOCK_BYTES);
    }
    ASAN_UNPOISON_MEMORY_REGION(arena->next, bytes);
    arena->next += room;
    return arena->next - room;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, 1, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, 1, length + 1), text, length);
}

char *arena_join(struct arena *arena, const char *first, const char *second, const char *third)
{
    char *text = arena_alloc(arena, 1, strlen(first) + strlen(second) + strlen(third) + 1);
    stpcpy(stpcpy(stpcpy(text, first), second), third);
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    char usual[256];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(usual, sizeof usual, format, arguments) + 1;
    va_end(arguments);
    if (size <= sizeof usual)
        return arena_copy(arena, usual, size);
    char *text = arena_alloc(arena, 1, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(struct arena *arena, void *items, uint32_t *capacity, size_t size)
{
    if (*capacity > UINT32_MAX / 2)
        arena_fail(arena, 0, 0, "out of memory");
    uint32_t larger = *capacity ? *capacity * 2 : 4;
    void *moved = arena_alloc(arena, larger, size);
    if (items)
        memcpy(moved, items, *capacity * size);
    *capacity = larger;
    return moved;
}
