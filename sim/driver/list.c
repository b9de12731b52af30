#include "sim/driver/list.h"

bool list_insert(struct list *list, size_t index, void *item)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity * 2 + 4;
        void **items = reallocarray(list->items, capacity, sizeof *items);
        if (!items)
            return false;
        list->items = items;
        list->capacity = capacity;
    }
    memmove(list->items + index + 1, list->items + index, (list->count - index) * sizeof *list->items);
    list->items[index] = item;
    list->count++;
    return true;
}

bool list_add(struct list *list, void *item)
{
    return list_insert(list, list->count, item);
}

bool list_merge(struct list *list, const struct list *more)
{
    LIST_EACH (void, item, *more)
        if (!list_has(list, item) && !list_add(list, item))
            return false;
    return true;
}

size_t list_index(const struct list *list, const void *item)
{
    /* From the end, since the newest item is the likeliest. */
    for (size_t i = list->count; i-- > 0;)
        if (list->items[i] == item)
            return i;
    return list->count;
}

bool list_has(const struct list *list, const void *item)
{
    return list_index(list, item) < list->count;
}

void *list_last(const struct list *list)
{
    return list->count ? list->items[list->count - 1] : NULL;
}

void list_remove_at(struct list *list, size_t index)
{
    list->count--;
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof *list->items);
}

bool list_remove(struct list *list, const void *item)
{
    size_t index = list_index(list, item);
    if (index == list->count)
        return false;
    list_remove_at(list, index);
    return true;
}

void list_release(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}
