/* A growing list of pointers, none of them NULL. All zeroes is empty. */
#pragma once

#include "core/base/util.h"

struct list {
    void **items;
    size_t count, capacity;
};

#define AUTO_LIST __attribute__((cleanup(list_release)))

/* The list must not change during the loop. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration
#define LIST_EACH(type, item, list)                                                              \
    for (type * item, **item##_at = (type **)(list).items;                                       \
         item##_at && item##_at < (type **)(list).items + (list).count && ((item) = *item##_at); \
         item##_at++)
// NOLINTEND(bugprone-macro-parentheses)

/* These give false when memory runs out. */
bool list_insert(struct list *list, size_t index, void *item);
bool list_add(struct list *list, void *item);
/* Adds those of `more` that are not there yet. */
bool list_merge(struct list *list, const struct list *more);

/* The item's index, or `count`. */
size_t list_index(const struct list *list, const void *item);
bool list_has(const struct list *list, const void *item);
void *list_last(const struct list *list); /* NULL when empty */
void list_remove_at(struct list *list, size_t index);
bool list_remove(struct list *list, const void *item); /* false if it was not there */
void list_release(struct list *list);
