#include "core/memory/address_index.h"

enum { RUN_KEYS = 64, FIRST_RUNS = 8, CACHE_LINE = 64 };

/* Never empty while it is in an index. */
struct index_run {
    size_t count;
    uint64_t keys[RUN_KEYS];
    uintptr_t values[RUN_KEYS];
};

#define MOVE(to, from, count) memmove(to, from, (count) * sizeof(__typeof__(*(to))))

void address_index_release(struct address_index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->runs[i]);
    free(index->firsts);
    free(index->runs);
    *index = (struct address_index){0};
}

/* The place of the last key at or before `address`, else 0. It has no branch to mispredict. */
static size_t search(const uint64_t *keys, size_t count, uint64_t address)
{
    size_t at = 0;
    for (size_t half; (half = count / 2); count -= half)
        at += keys[at + half] <= address ? half : 0;
    return at;
}

static size_t count_up_to(const struct index_run *run, uint64_t address)
{
    size_t at = search(run->keys, run->count, address);
    return at + (at < run->count && run->keys[at] <= address);
}

uintptr_t address_index_at_or_before(const struct address_index *index, uint64_t address)
{
    if (!index->count || address < index->firsts[0])
        return 0;
    const struct index_run *run = index->runs[search(index->firsts, index->count, address)];
    /* So that the search waits for memory once, and not at each step. */
    for (size_t i = 0; i < sizeof *run; i += CACHE_LINE)
        __builtin_prefetch((const char *)run + i);
    return run->values[search(run->keys, run->count, address)];
}

uintptr_t address_index_after(const struct address_index *index, uint64_t address)
{
    if (!index->count)
        return 0;
    size_t place = search(index->firsts, index->count, address);
    size_t at = count_up_to(index->runs[place], address);
    if (at < index->runs[place]->count)
        return index->runs[place]->values[at];
    return place + 1 < index->count ? index->runs[place + 1]->values[0] : 0;
}

static bool grow(struct address_index *index)
{
    size_t capacity = index->capacity ? 2 * index->capacity : FIRST_RUNS;
    uint64_t *firsts = reallocarray(index->firsts, capacity, sizeof *firsts);
    if (!firsts)
        return false;
    index->firsts = firsts;
    struct index_run **runs = reallocarray(index->runs, capacity, sizeof(struct index_run *));
    if (!runs)
        return false;
    index->runs = runs;
    index->capacity = capacity;
    return true;
}

/* The caller fills it. */
static bool add_run(struct address_index *index, size_t place)
{
    struct index_run *run = index->count < index->capacity || grow(index) ? calloc(1, sizeof *run) : NULL;
    if (!run)
        return false;
    MOVE(index->firsts + place + 1, index->firsts + place, index->count - place);
    MOVE(index->runs + place + 1, index->runs + place, index->count - place);
    index->runs[place] = run;
    index->count++;
    return true;
}

static void remove_run(struct address_index *index, size_t place)
{
    free(index->runs[place]);
    index->count--;
    MOVE(index->firsts + place, index->firsts + place + 1, index->count - place);
    MOVE(index->runs + place, index->runs + place + 1, index->count - place);
}

/* Moves the last `count` of one run to the end of another. */
static void transfer(struct index_run *to, struct index_run *from, size_t count)
{
    from->count -= count;
    MOVE(to->keys + to->count, from->keys + from->count, count);
    MOVE(to->values + to->count, from->values + from->count, count);
    to->count += count;
}

bool address_index_put(struct address_index *index, uint64_t key, uintptr_t value)
{
    if (!index->count && !add_run(index, 0))
        return false;
    size_t place = search(index->firsts, index->count, key);
    if (index->runs[place]->count == RUN_KEYS) {
        if (!add_run(index, place + 1))
            return false;
        transfer(index->runs[place + 1], index->runs[place], RUN_KEYS / 2);
        index->firsts[place + 1] = index->runs[place + 1]->keys[0];
        place += key >= index->firsts[place + 1];
    }
    struct index_run *run = index->runs[place];
    size_t at = count_up_to(run, key);
    if (at && run->keys[at - 1] == key) {
        run->values[at - 1] = value;
        return true;
    }
    MOVE(run->keys + at + 1, run->keys + at, run->count - at);
    MOVE(run->values + at + 1, run->values + at, run->count - at);
    run->keys[at] = key;
    run->values[at] = value;
    run->count++;
    index->firsts[place] = run->keys[0];
    return true;
}

/* So that memory stays in proportion to the keys. */
static void join_next_if_sparse(struct address_index *index, size_t place)
{
    if (place + 1 >= index->count || index->runs[place]->count + index->runs[place + 1]->count > RUN_KEYS / 2)
        return;
    transfer(index->runs[place], index->runs[place + 1], index->runs[place + 1]->count);
    remove_run(index, place + 1);
}

void address_index_remove(struct address_index *index, uint64_t key, uintptr_t value)
{
    if (!index->count)
        return;
    size_t place = search(index->firsts, index->count, key);
    struct index_run *run = index->runs[place];
    size_t at = search(run->keys, run->count, key);
    if (run->keys[at] != key || run->values[at] != value)
        return;
    run->count--;
    MOVE(run->keys + at, run->keys + at + 1, run->count - at);
    MOVE(run->values + at, run->values + at + 1, run->count - at);
    index->firsts[place] = run->keys[0];
    if (run->count)
        join_next_if_sparse(index, place);
    else
        remove_run(index, place);
    if (place)
        join_next_if_sparse(index, place - 1);
}
