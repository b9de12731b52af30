#include "core/base/unwinder.h"
#include "suite.h"

#include <alloca.h>
#include <signal.h>
#include <ucontext.h>

enum { WAYS = 5, FIBRE_BYTES = 1 << 16 };

static struct unwinder *unwinder;
static volatile int steps_back;

/* Both come from one call instruction, so they must be equal. */
__attribute__((noinline)) static void compare_with_dwarf(void)
{
    uintptr_t found[2][UNWIND_FRAMES];
    size_t counts[2];
    for (volatile int i = 0; i < 2; i++)
        counts[i] = unwind(i ? NULL : unwinder, found[i]);
    if (counts[0] < 2 || counts[0] != counts[1] ||
        memcmp(found[0], found[1], counts[0] * sizeof **found) != 0)
        ck_abort_msg("%zu frames differ from DWARF's %zu", counts[0], counts[1]);
}

// NOLINTBEGIN(misc-no-recursion)
static void descend(unsigned depth, uint64_t path);

/* What is left of earlier stacks shows through the bytes that it never writes. */
__attribute__((noinline)) static void with_varying_frame(unsigned depth, uint64_t path)
{
    void *volatile room = alloca(16 + path % 5 * 16);
    (void)room;
    descend(depth, path / 5);
    steps_back++;
}

__attribute__((noinline)) static void with_realigned_frame(unsigned depth, uint64_t path)
{
    _Alignas(64) char aligned[64];
    void *volatile room[] = {aligned, alloca(16 + path % 2 * 64)};
    (void)room;
    descend(depth, path / 2);
    steps_back++;
}

__attribute__((noinline)) static void descend(unsigned depth, uint64_t path)
{
    if (!depth) {
        compare_with_dwarf();
    } else if (path % WAYS == 0) {
        descend(depth - 1, path / WAYS);
        steps_back += 2;
    } else if (path % WAYS == 1) {
        steps_back += 3;
        descend(depth - 1, path / WAYS + depth);
    } else if (path % WAYS == 3) {
        with_realigned_frame(depth - 1, path / WAYS);
    } else {
        with_varying_frame(depth - 1, path / WAYS);
    }
    steps_back++;
}
// NOLINTEND(misc-no-recursion)

/* Shallow stacks recur; deep ones are cut short, and fill the unwinder many times over. */
START_TEST(agrees_with_dwarf_on_random_stacks)
{
    unsigned seed = _i, most = _i % 2 ? 5 : 2 * UNWIND_FRAMES;
    unwinder = unwinder_new();
    for (int i = 0; i < 20000; i++) {
        uint64_t path = (uint64_t)rand_r(&seed) << 31;
        path |= rand_r(&seed);
        descend(rand_r(&seed) % most, path);
    }
    unwinder_free(unwinder);
}
END_TEST

START_TEST(unwinds_each_stack_once)
{
    unwinder = unwinder_new();
    for (volatile int i = 0; i < 300; i++)
        descend(1, i % 4);
    ck_assert_uint_eq(unwinder_misses(unwinder), 4);
    unwinder_free(unwinder);
}
END_TEST

static void on_signal(int number)
{
    descend(2, number);
}

START_TEST(does_not_remember_a_signal_or_a_fibre)
{
    unwinder = unwinder_new();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (volatile int i = 0; i < 3; i++) {
        raise(SIGUSR1);
        ucontext_t home, fibre;
        getcontext(&fibre);
        fibre.uc_stack = (stack_t){.ss_sp = malloc(FIBRE_BYTES), .ss_size = FIBRE_BYTES};
        fibre.uc_link = &home;
        makecontext(&fibre, compare_with_dwarf, 0);
        swapcontext(&home, &fibre);
        free(fibre.uc_stack.ss_sp);
    }
    ck_assert_uint_eq(unwinder_misses(unwinder), 6);
    unwinder_free(unwinder);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_dwarf_on_random_stacks, 1, 5);
    tcase_add_test(tests, unwinds_each_stack_once);
    tcase_add_test(tests, does_not_remember_a_signal_or_a_fibre);
}
