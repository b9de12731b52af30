#include "core/memory/range_table.h"
#include "suite.h"

enum { SLOTS = 3000, STRIDE = 64, STEPS = 20000, FIRST_CAPACITY = 64, MILLION = 1000000 };

/* As a kernel searches, counting its steps. */
static uint32_t search(const struct range_node *nodes, uint64_t address, unsigned *steps)
{
    uint32_t at = 0;
    for (int level = nodes->guard; level > 0; ++*steps) {
        uint32_t next = nodes[at].next[level - 1];
        if (next && nodes[next].base <= address)
            at = next;
        else
            level--;
    }
    return at;
}

static void grow(struct range_table *table, struct range_mirror *mirror, uint32_t capacity)
{
    ck_assert(range_table_grow(table, capacity));
    free(mirror->nodes);
    mirror->nodes = calloc(capacity, sizeof *mirror->nodes);
    range_table_attach(table, mirror);
}

/* The model is an array with a place for each address that a range can start at. */
START_TEST(agrees_with_an_array)
{
    static struct {
        uint32_t node;
        uint64_t last_launch;
    } model[SLOTS];
    struct range_table table = {0};
    struct range_mirror mirror = {0};
    unsigned seed = _i, steps = 0;
    grow(&table, &mirror, FIRST_CAPACITY);
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t slot = 1 + rand_r(&seed) % (SLOTS - 1);
        struct range_node range = {.base = slot * STRIDE, .size = STRIDE, .last_launch = step};
        if (!range_table_room(&table))
            grow(&table, &mirror, 2 * table.capacity);
        if (!model[slot].node) {
            model[slot].node = range_table_insert(&table, range);
        } else if (rand_r(&seed) % 3) {
            range_table_remove(&table, model[slot].node);
            model[slot].node = 0;
        } else {
            range_table_update(&table, model[slot].node, range);
        }
        model[slot].last_launch = step;

        uint64_t address = rand_r(&seed) % (SLOTS * STRIDE), wanted = address / STRIDE;
        while (wanted && !model[wanted].node)
            wanted--;
        uint32_t found = search(mirror.nodes, address, &steps);
        if (found != model[wanted].node || found != range_table_find(&table, address) ||
            mirror.nodes[found].last_launch != model[wanted].last_launch)
            ck_abort_msg("step %d: node %u, not %u", (int)step, found, model[wanted].node);
    }
    range_table_release(&table);
    free(mirror.nodes);
}

START_TEST(lets_a_removed_node_rest)
{
    struct range_table table = {0};
    ck_assert(range_table_grow(&table, 4 * RANGE_MIN_RESTING));
    const struct range_node range = {.base = STRIDE, .size = 1};
    uint32_t first = range_table_insert(&table, range), node = first, uses = 0;
    do {
        range_table_remove(&table, node);
        uses++;
    } while ((node = range_table_insert(&table, range)) != first);
    ck_assert_uint_gt(uses, RANGE_MIN_RESTING);
    range_table_release(&table);
}

START_TEST(finds_one_of_a_million_in_few_steps)
{
    enum { SAMPLES = 1000, MOST_ON_AVERAGE = 60 };
    struct range_table table = {0};
    unsigned steps = 0;
    ck_assert(range_table_grow(&table, MILLION + 1));
    for (uint64_t i = 1; i <= MILLION; i++)
        range_table_insert(&table, (struct range_node){.base = i * STRIDE, .size = 1});
    for (uint64_t i = 1; i <= MILLION; i += MILLION / SAMPLES)
        ck_assert_uint_eq(table.nodes[search(table.nodes, i * STRIDE + 1, &steps)].base, i * STRIDE);
    ck_assert_uint_lt(steps / SAMPLES, MOST_ON_AVERAGE);
    range_table_release(&table);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_an_array, 1, 5);
    tcase_add_test(tests, lets_a_removed_node_rest);
    tcase_add_test(tests, finds_one_of_a_million_in_few_steps);
}
