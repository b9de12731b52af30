/* Shuffled schedules: they reach the orders that a GPU allows, and no others. */
#include "tests/unit/exec/rig.h"

enum { SEEDS = 300 };

static void run_with_seed(struct rig *rig, uint32_t seed)
{
    memset(rig->in, 0, 4 * sizeof *rig->in);
    rig->launch.seed = seed;
    ck_assert_msg(rig_run(rig) == EXEC_OK, "seed %u: %s", seed, rig->result.message);
}

static struct rig *load_shaped(const char *body, uint32_t blocks, uint32_t threads)
{
    struct rig *rig = rig_load_body("", body);
    rig->launch.grid[0] = blocks;
    rig->launch.block[0] = threads;
    return rig;
}

/* Thread 0 and one other: a lane of its warp, a warp of its block, a block of its grid. */
static const struct {
    uint32_t blocks, threads, other;
} pairs[] = {{1, 32, 9}, {1, 64, 32}, {4, 32, 96}};

START_TEST(two_threads_interleave_in_every_way)
{
    /* Each takes two of four tickets, and thread 0's tell the order. */
    AUTO_TEXT struct text body = {0};
    text_format(&body,
                "setp.eq.u32 %%p0, %%id, 0; setp.eq.or.u32 %%p0, %%id, %u, %%p0; @!%%p0 bra END;"
                "atom.global.add.u32 %%r2, [%%in], 1; atom.global.add.u32 %%r3, [%%in], 1;"
                "mad.lo.u32 %%result, %%r2, 4, %%r3; END:",
                pairs[_i].other);
    struct rig *rig = load_shaped(text_string(&body), pairs[_i].blocks, pairs[_i].threads);
    uint32_t orders = 0;
    for (uint32_t seed = 1; seed <= 10 * SEEDS; seed++) {
        run_with_seed(rig, seed);
        orders |= 1U << rig->out[0];
    }
    ck_assert_int_eq(__builtin_popcount(orders), 6);
}
END_TEST

START_TEST(a_seed_gives_the_same_schedule_again)
{
    enum { THREADS = 8 * 64 };
    struct rig *rig = load_shaped("atom.global.add.u32 %result, [%in], 1;", 8, 64);
    uint32_t first[THREADS];
    run_with_seed(rig, 5);
    memcpy(first, rig->out, sizeof first);
    run_with_seed(rig, 6);
    ck_assert_mem_ne(first, rig->out, sizeof first);
    run_with_seed(rig, 5);
    ck_assert_mem_eq(first, rig->out, sizeof first);
}
END_TEST

#define SWAP_WITH_NEIGHBOUR(between)                                                                    \
    ".shared .b32 slots[64]; mov.u32 %r10, slots; mad.lo.u32 %r11, %r1, 4, %r10; xor.b32 %r12, %r1, 1;" \
    "mad.lo.u32 %r12, %r12, 4, %r10; st.volatile.shared.u32 [%r11], %id;" between                       \
    "ld.volatile.shared.u32 %r2, [%r12]; xor.b32 %result, %r2, %id;"
#define LOCKED_COUNT(lock)                                                              \
    lock "ld.global.u32 %r3, [%in+4]; add.u32 %r3, %r3, 1; st.global.u32 [%in+4], %r3;" \
         "st.release.gpu.global.u32 [%in], 0; bar.sync 0; ld.global.u32 %r3, [%in+4];"  \
         "setp.eq.u32 %p0, %r3, 64; selp.u32 %result, 1, 0, %p0;"

/* Each leaves 1 in every thread's result, unless it loses a race. */
static const struct {
    const char *body;
    bool is_correct;
} programs[] = {
    {SWAP_WITH_NEIGHBOUR("bar.warp.sync -1;"), true},
    {SWAP_WITH_NEIGHBOUR("bar.sync 0;"), true},
    {SWAP_WITH_NEIGHBOUR(""), false},
    {LOCKED_COUNT("SPIN: atom.acquire.gpu.cas.b32 %r2, [%in], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra SPIN;"),
     true},
    {LOCKED_COUNT(""), false},
    {"activemask.b32 %r2; setp.eq.u32 %p0, %r2, -1; selp.u32 %result, 1, 0, %p0;", false},
    {"activemask.b32 %r2; ld.u32 %r3, [%in]; vote.sync.ballot.b32 %r3, 1, %r2; setp.eq.u32 %p0, %r2, %r3;"
     "selp.u32 %result, 1, 0, %p0;",
     true},
};

START_TEST(only_a_racy_program_goes_wrong)
{
    struct rig *rig = load_shaped(programs[_i].body, 1, 64);
    unsigned wrong = 0;
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        run_with_seed(rig, seed);
        for (unsigned id = 0; id < 64; id++)
            wrong += rig->out[id] != 1;
    }
    ck_assert_int_eq(wrong == 0, programs[_i].is_correct);
}
END_TEST

START_TEST(lanes_that_were_split_before_a_call_meet_inside_it)
{
    struct rig *rig = rig_load_body(
        ".func (.reg .b32 r) inner(.reg .b32 v) { movmatrix.sync.aligned.m8n8.trans.b16 r, v; }"
        ".func (.reg .b32 r) outer(.reg .b32 v) { call (r), inner, (v); }",
        "ld.u32 %r2, [%in]; ld.u32 %r2, [%in]; add.u32 %r2, %r2, 0x70007; call (%result), outer, (%r2);");
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        run_with_seed(rig, seed);
        for (unsigned lane = 0; lane < 32; lane++)
            ck_assert_uint_eq(rig->out[lane], 0x70007);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, two_threads_interleave_in_every_way, pairs);
    tcase_add_test(tests, a_seed_gives_the_same_schedule_again);
    tcase_add_test(tests, lanes_that_were_split_before_a_call_meet_inside_it);
    ADD_TABLE_TEST(tests, only_a_racy_program_goes_wrong, programs);
}
