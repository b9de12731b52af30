#include "core/memory/address_index.h"
#include "suite.h"

enum { KEYS = 2000, STEPS = 20000, PHASES = 8 };

static uintptr_t first_from(const uintptr_t *model, int key, int direction)
{
    for (; key >= 0 && key < KEYS; key += direction)
        if (model[key])
            return model[key];
    return 0;
}

/* It fills and drains by turns, so that runs split, join and vanish. */
START_TEST(agrees_with_an_array)
{
    unsigned seed = _i;
    uintptr_t model[KEYS] = {0};
    struct address_index index = {0};
    for (int step = 0; step < PHASES * STEPS; step++) {
        int key = _i % 2 ? rand_r(&seed) % KEYS : step % KEYS, asked = rand_r(&seed) % KEYS;
        if (step / STEPS % 2 == 0 && rand_r(&seed) % 4) {
            address_index_put(&index, key, model[key] = step + 1);
        } else if (rand_r(&seed) % 4) {
            address_index_remove(&index, key, model[key]);
            model[key] = 0;
        } else {
            address_index_remove(&index, key, model[key] + 1);
        }
        if (address_index_at_or_before(&index, asked) != first_from(model, asked, -1) ||
            address_index_after(&index, asked) != first_from(model, asked + 1, 1))
            ck_abort_msg("wrong for %d at step %d", asked, step);
    }
    address_index_release(&index);
}
END_TEST

START_TEST(shrinks_with_its_keys)
{
    struct address_index index = {0};
    for (uint64_t key = 0; key < 64000; key++)
        address_index_put(&index, key, 1);
    for (uint64_t key = 0; key < 64000; key++)
        if (key % 64)
            address_index_remove(&index, key, 1);
    ck_assert_uint_le(index.count, 1000 / 16);
    address_index_release(&index);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_an_array, 1, 5);
    tcase_add_test(tests, shrinks_with_its_keys);
}
