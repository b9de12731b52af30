#include "core/report/ranks.h"

#include "core/session/word_list.h"

#include <inttypes.h>

enum { MOST_RANGES = 32 };

/* The innermost launcher first: torchrun and mpirun are themselves started by srun. */
static const struct {
    const char *rank, *world;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static bool read_variable(const char *name, uint64_t *number)
{
    const char *value = getenv(name);
    return value && word_number(word_trimmed(word_of(value)), number);
}

struct rank rank_from_environment(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        uint64_t number, world;
        if (read_variable(launchers[i].rank, &number))
            return (struct rank){true, number, read_variable(launchers[i].world, &world) ? world : 0};
    }
    return (struct rank){0};
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

size_t numbers_sort(uint64_t *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, by_value);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || numbers[i] != numbers[kept - 1])
            numbers[kept++] = numbers[i];
    return kept;
}

static void add_range(struct text *out, uint64_t first, uint64_t last, size_t place)
{
    if (place == MOST_RANGES)
        text_add(out, ", ...");
    if (place >= MOST_RANGES)
        return;
    text_format(out, "%s%" PRIu64, place ? ", " : "", first);
    if (last > first)
        text_format(out, "-%" PRIu64, last);
}

void text_add_ranges(struct text *out, const uint64_t *numbers, size_t count)
{
    for (size_t first = 0, end = 1, place = 0; first < count; first = end++) {
        while (end < count && numbers[end] == numbers[end - 1] + 1)
            end++;
        add_range(out, numbers[first], numbers[end - 1], place++);
    }
}

void text_add_other_ranges(struct text *out, const uint64_t *numbers, size_t count, uint64_t end)
{
    uint64_t next = 0;
    for (size_t i = 0, place = 0; i <= count && next < end; i++) {
        uint64_t present = i < count && numbers[i] < end ? numbers[i] : end;
        if (present > next)
            add_range(out, next, present - 1, place++);
        next = present + 1;
    }
}
