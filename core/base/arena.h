/* Memory that is released in one step.
 *
 * Allocate only inside arena_run(). When memory runs out, or the work calls arena_fail(), arena_run()
 * returns false at once, so the code in between needs no failure paths. That code must hold nothing but
 * arena memory, since it is left by longjmp(). */
#pragma once

#include "core/base/diag.h"

struct arena {
    struct arena_block *blocks;
    char *next, *end;
    struct arena_guard *guard;
};

bool arena_run(struct arena *arena, void (*work)(void *context), void *context, struct diag *diag);
/* The same for work that allocates from several. */
bool arena_run_together(struct arena *const *arenas, size_t count, void (*work)(void *context), void *context,
                        struct diag *diag);
_Noreturn void arena_fail(struct arena *arena, uint32_t line, uint32_t column, const char *format, ...)
    PRINTF_LIKE(4, 5);
void arena_release(struct arena *arena);
/* Frees everything, but leaves it running. */
void arena_clear(struct arena *arena);

/* Zeroed, aligned to 8 bytes, never NULL. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_string(struct arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
char *arena_join(struct arena *arena, const char *first, const char *second, const char *third);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A growing array in an arena. All zeroes is empty. Pushing may move the items. */
#define VEC(type)                 \
    struct {                      \
        type *items;              \
        uint32_t count, capacity; \
    }
#define VEC_PUSH(arena, vec, ...)                                                                            \
    do {                                                                                                     \
        if ((vec).count == (vec).capacity)                                                                   \
            (vec).items = arena_grow(arena, (vec).items, &(vec).capacity, sizeof(__typeof__(*(vec).items))); \
        (vec).items[(vec).count] = (__VA_ARGS__);                                                            \
        (vec).count++;                                                                                       \
    } while (0)
/* `item` points at each element in turn. */
#define VEC_EACH(item, vec) \
    for (__typeof__(*(vec).items) *item = (vec).items; (item) && (item) < (vec).items + (vec).count; (item)++)

void *arena_grow(struct arena *arena, void *items, uint32_t *capacity, size_t size)
    __attribute__((returns_nonnull));
