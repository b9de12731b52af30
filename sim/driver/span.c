#include "sim/driver/span.h"

static struct span span_at(const struct span_set *set, size_t index)
{
    return *(const struct span *)set->sorted.items[index];
}

static size_t first_ending_after(const struct span_set *set, uint64_t address)
{
    size_t low = 0, high = set->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (span_end(span_at(set, middle)) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *span_find(const struct span_set *set, uint64_t address, uint64_t size)
{
    size_t index = first_ending_after(set, address);
    if (index == set->sorted.count)
        return NULL;
    uint64_t start = span_at(set, index).address;
    return start <= address || start - address < size ? set->sorted.items[index] : NULL;
}

uint64_t span_find_room(struct span_set *set, struct span bounds, uint64_t size, uint64_t alignment)
{
    uint64_t next = set->packed ? span_end(span_at(set, set->packed - 1)) : bounds.address;
    for (size_t i = set->packed;; i++) {
        bool is_last = i == set->sorted.count;
        uint64_t start = align_up(next, alignment),
                 limit = is_last ? span_end(bounds) : span_at(set, i).address;
        if (start <= limit && size <= limit - start)
            return start;
        if (is_last)
            return 0;
        if (i == set->packed && limit == next)
            set->packed++;
        next = span_end(span_at(set, i));
    }
}

bool span_insert(struct span_set *set, struct span *span)
{
    return list_insert(&set->sorted, first_ending_after(set, span->address), span);
}

void span_remove(struct span_set *set, const struct span *span)
{
    size_t index = first_ending_after(set, span->address);
    list_remove_at(&set->sorted, index);
    if (set->packed > index)
        set->packed = index;
}
