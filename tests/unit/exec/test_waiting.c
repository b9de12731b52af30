/* Barriers, collectives across diverged lanes, and threads that spin on one another. */
#include "tests/unit/exec/rig.h"

#include <pthread.h>

#define SLOTS ".shared .align 16 .b32 slots[256]; mov.u32 %r10, slots; mov.u32 %r11, %tid.x;"
#define OWN_SLOT "mad.lo.u32 %r12, %r11, 4, %r10;"

static void assert_all(const struct rig *rig, unsigned count, uint32_t value)
{
    for (unsigned i = 0; i < count; i++)
        ck_assert_msg(rig->out[i] == value, "out[%u] is %u, not %u", i, rig->out[i], value);
}

START_TEST(a_barrier_orders_shared_memory)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL(SLOTS OWN_SLOT
                                     "st.shared.u32 [%r12], %id; bar.sync 0;"
                                     "mad.lo.s32 %r12, %r11, -4, %r10; ld.shared.u32 %result, [%r12+396];"),
                   3, 100);
    for (unsigned id = 0; id < 300; id++)
        ck_assert_uint_eq(rig->out[id], id / 100 * 100 + 99 - id % 100);
}
END_TEST

START_TEST(named_barriers_pair_a_producer_with_a_consumer)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER KERNEL(
            SLOTS
            "mad.lo.u32 %r12, %lane, 4, %r10; mov.u32 %r2, 1; shr.u32 %r3, %id, 5;"
            "setp.eq.u32 %p0, %r3, 0; setp.eq.u32 %p1, %r3, 2; @%p1 bra END;"
            "LOOP: @%p0 bra CONSUME; st.shared.u32 [%r12], %r2; bar.arrive 1, 64; bar.sync 2, 64; bra NEXT;"
            "CONSUME: bar.sync 1, 64; ld.shared.u32 %r4, [%r12]; add.u32 %result, %result, %r4; bar.arrive "
            "2, 64;"
            "NEXT: add.u32 %r2, %r2, 1; setp.le.u32 %p2, %r2, 10; @%p2 bra LOOP; END: bar.sync 0;"),
        1, 96);
    assert_all(rig, 32, 55);
}
END_TEST

START_TEST(a_barrier_counts_votes_from_diverged_lanes)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL("setp.lt.u32 %p0, %lane, 5; setp.lt.u32 %p1, %id, 50; @%p0 bra OTHER;"
                                     "barrier.red.popc.u32 %result, 0, %p1; bra END;"
                                     "OTHER: barrier.red.popc.u32 %result, 0, %p1; END:"),
                   1, 70);
    assert_all(rig, 70, 50);
}
END_TEST

START_TEST(a_shuffle_joins_lanes_in_different_calls)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER ".func (.reg .b32 r) swap(.reg .b32 v) { shfl.sync.bfly.b32 r, v, 16, 31, -1; }" KERNEL(
            "setp.lt.u32 %p0, %lane, 16; add.u32 %r2, %lane, 100; @%p0 bra LOW; call (%result), swap, (%r2); "
            "bra END;"
            "LOW: call (%result), swap, (%lane); END:"),
        1, 32);
    for (unsigned lane = 0; lane < 32; lane++)
        ck_assert_uint_eq(rig->out[lane], lane < 16 ? lane + 116 : lane - 16);
}
END_TEST

START_TEST(a_collective_stops_waiting_for_lanes_that_exit)
{
    struct rig *rig = rig_run_ok(PTX_HEADER KERNEL("setp.ge.u32 %p0, %lane, 10; @%p0 bra END;"
                                                   "redux.sync.add.u32 %result, %lane, -1; END:"),
                                 1, 32);
    assert_all(rig, 10, 45);
}
END_TEST

START_TEST(lanes_at_one_collective_wait_until_their_masks_agree)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL("setp.eq.u32 %p0, %lane, 0; selp.b32 %r2, 7, 6, %p0; mov.u32 %r3, 1;"
                                     "LOOP: redux.sync.add.u32 %result, %r3, %r2; setp.eq.u32 %p1, %r2, 6;"
                                     "mov.b32 %r2, 7; mov.u32 %r3, 10; @%p1 bra LOOP;"),
                   1, 3);
    assert_all(rig, 3, 21);
}
END_TEST

START_TEST(an_aligned_instruction_waits_for_a_lane_that_spun)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER KERNEL("setp.eq.u32 %p0, %id, 32; @%p0 st.volatile.global.u32 [%in], 1; setp.ne.u32 %p0, "
                          "%id, 0; @%p0 bra JOIN;"
                          "SPIN: ld.volatile.global.u32 %r2, [%in]; setp.eq.u32 %p1, %r2, 0; @%p1 bra SPIN;"
                          "JOIN: mov.b32 %r3, 0x70007; movmatrix.sync.aligned.m8n8.trans.b16 %result, %r3;"),
        1, 64);
    assert_all(rig, 64, 0x70007);
}
END_TEST

START_TEST(a_deadlock_says_where_each_warp_waits)
{
    struct rig *rig = rig_load(PTX_HEADER KERNEL("setp.lt.u32 %p0, %id, 70; @%p0 bra FIRST;\n"
                                                 "bar.warp.sync -1; bra END;\n"
                                                 "FIRST: bar.sync 0; END:"));
    rig->launch.block[0] = 96;
    ck_assert_int_eq(rig_run(rig), EXEC_DEADLOCK);
    ASSERT_CONTAINS(rig->result.message, "warps 0-1 at bar.sync, PTX line 9");
    ASSERT_CONTAINS(rig->result.message, "warp 2 lanes 0x0000003f at bar.sync, PTX line 9");
    ASSERT_CONTAINS(rig->result.message, "warp 2 lanes 0xffffffc0 at bar.warp.sync, PTX line 8");
}
END_TEST

#define CLEARED_SLOTS SLOTS "st.shared.u32 [slots], 0; bar.sync 0;"
#define FIRST_WARP_WAITS "setp.ge.u32 %p0, %id, 32; @%p0 bra END;\n"

static const char *const endless_waits[] = {
    CLEARED_SLOTS FIRST_WARP_WAITS "SPIN: ld.volatile.shared.u32 %r2, [slots]; setp.eq.u32 %p1, %r2, 0;"
                                   "@%p1 bra SPIN;\n END: bar.sync 0;",
    CLEARED_SLOTS FIRST_WARP_WAITS "SPIN: atom.shared.cas.b32 %r2, [slots], 1, 2; setp.eq.u32 %p1, %r2, 0;"
                                   "@%p1 bra SPIN;\n END: bar.sync 0;",
    SLOTS "mbarrier.init.shared.b64 [slots], 1; bar.sync 0;" FIRST_WARP_WAITS
          "SPIN: mbarrier.try_wait.parity.shared.b64 %p1, [slots], 0; @!%p1 bra SPIN;\n END: bar.sync 0;",
    SLOTS "mbarrier.init.shared.b64 [slots], 1; bar.sync 0;" FIRST_WARP_WAITS
          "SPIN: mov.u64 %d0, %globaltimer; mbarrier.try_wait.parity.shared.b64 %p1, [slots], 0;"
          "@!%p1 bra SPIN;\n END: bar.sync 0;",
};

START_TEST(a_spin_that_nobody_can_end_is_a_deadlock)
{
    struct rig *rig = rig_load_body("", endless_waits[_i]);
    rig->launch.block[0] = 96;
    rig->launch.seed = _i % 2;
    ck_assert_int_eq(rig_run(rig), EXEC_DEADLOCK);
    ASSERT_CONTAINS(rig->result.message, "in a loop at PTX line 8");
    ASSERT_CONTAINS(rig->result.message, "warps 1-2 at bar.sync, PTX line 9");
}
END_TEST

START_TEST(a_spin_that_gives_up_is_no_deadlock)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL(CLEARED_SLOTS
                                     "SPIN: ld.volatile.shared.u32 %r2, [slots]; add.u32 %result, %result, 1;"
                                     "setp.lt.u32 %p1, %result, 400000; @%p1 bra SPIN;"),
                   1, 32);
    assert_all(rig, 32, 400000);
}
END_TEST

START_TEST(every_thread_gets_the_lock)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER KERNEL(
            "SPIN: atom.acquire.gpu.global.cas.b32 %r2, [%in], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra SPIN;"
            "ld.global.u32 %r3, [%in+4]; add.u32 %r3, %r3, 1; st.global.u32 [%in+4], %r3;"
            "st.release.gpu.global.u32 [%in], 0;"),
        40, 96);
    ck_assert_uint_eq(rig->in[1], 40 * 96);
}
END_TEST

/* Each try runs another loop that polls, as the checks of a debugger do. */
#define BUSY_TRY(each_pass)                                                                            \
    "SPIN: mov.u32 %r5, 0; INNER: ld.volatile.global.u32 %r4, [%in+8]; add.u32 %r5, %r5, 1;" each_pass \
    "setp.lt.u32 %p1, %r5, 3; @%p1 bra INNER;"

static const char *const busy_waits[] = {
    BUSY_TRY("red.global.add.u32 [%in+8], 1;") "atom.global.exch.b32 %r2, [%in], 1; setp.ne.u32 %p0, %r2, 0;"
                                               "@%p0 bra SPIN; st.volatile.global.u32 [%in], 0;",
    BUSY_TRY("") "ld.volatile.global.u32 %r2, [%in]; setp.ne.u32 %p0, %r2, %id; @%p0 bra SPIN;"
                 "red.global.add.u32 [%in], 1;",
};

START_TEST(a_lane_that_can_go_on_soon_gets_its_turn)
{
    struct rig *rig = rig_load_body("", busy_waits[_i]);
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    ck_assert_uint_lt(rig->result.warp_instructions, 50000);
}
END_TEST

/* The last thread goes first, so everything waits for something that is scheduled after it. */
#define COUNT_DOWN(each_pass)                                                                     \
    PTX_HEADER KERNEL("mov.u32 %r2, %nctaid.x; mul.lo.u32 %r2, %r2, %r0; sub.u32 %r2, %r2, %id;"  \
                      "sub.u32 %r2, %r2, 1; SPIN:" each_pass "ld.acquire.gpu.u32 %result, [%in];" \
                      "setp.ne.u32 %p0, %result, %r2; @%p0 bra SPIN; red.global.add.u32 [%in], 1;")

static const struct {
    const char *source;
    uint32_t blocks, threads, host_threads;
} countdowns[] = {
    {COUNT_DOWN(""), 1, 32, 1},
    {COUNT_DOWN(""), 1, 128, 1},
    {COUNT_DOWN(""), 20, 33, 1},
    {COUNT_DOWN(""), 20, 33, 3},
    {COUNT_DOWN("nanosleep.u32 100;"), 4, 40, 2},
    /* What these poll is never the same twice. */
    {COUNT_DOWN("atom.global.add.u32 %r3, [%in+4], 1; ld.volatile.u32 %r3, [%in+4];"), 1, 3, 1},
    {COUNT_DOWN("atom.global.add.u32 %r3, [%in+4], 1; ld.volatile.u32 %r3, [%in+4];"), 2, 1, 1},
    {COUNT_DOWN("bar.sync 0;"), 3, 1, 1},
};

START_TEST(spinning_threads_let_later_ones_run)
{
    struct rig *rig = rig_load(countdowns[_i].source);
    rig->launch.grid[0] = countdowns[_i].blocks;
    rig->launch.block[0] = countdowns[_i].threads;
    rig->device.threads = countdowns[_i].host_threads;
    unsigned count = countdowns[_i].blocks * countdowns[_i].threads;
    for (; rig->launch.seed < 3; rig->launch.seed++) {
        rig->in[0] = 0;
        ck_assert_int_eq(rig_run(rig), EXEC_OK);
        for (unsigned id = 0; id < count; id++)
            ck_assert_uint_eq(rig->out[id], count - 1 - id);
    }
}
END_TEST

START_TEST(a_cooperative_grid_has_a_workspace)
{
    struct rig *rig = rig_load(PTX_HEADER KERNEL(
        "mov.u32 %r2, %envreg2; mov.u32 %r3, %envreg1; mov.b64 %d0, {%r2, %r3}; setp.ne.u32 %p0, %r1, 0;"
        "red.global.add.u32 [%in], 1; bar.sync 0; @%p0 bra WAIT; atom.add.release.gpu.u32 %r4, [%d0+4], 1;"
        "SPIN: ld.acquire.gpu.u32 %r4, [%d0+4]; setp.lt.u32 %p1, %r4, 200; @%p1 bra SPIN;"
        "WAIT: bar.sync 0; ld.global.u32 %result, [%in];"));
    rig->launch.grid[0] = 200;
    rig->launch.block[0] = 64;
    ck_assert_int_eq(rig_run(rig), EXEC_ILLEGAL_ADDRESS);
    rig->in[0] = 0;
    rig->launch.cooperative = true;
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    assert_all(rig, 200 * 64, 200 * 64);
}
END_TEST

#define SIGNAL_THEN_SPIN                                                                        \
    PTX_HEADER KERNEL("st.release.sys.u32 [%in], 1; SPIN: ld.acquire.sys.u32 %result, [%in+4];" \
                      "setp.eq.u32 %p0, %result, 0; @%p0 bra SPIN;")

static void *run_rig(void *rig)
{
    rig_run(rig);
    return NULL;
}

static pthread_t start_until_signal(struct rig *rig)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_rig, rig), 0);
    while (!__atomic_load_n(&rig->in[0], __ATOMIC_ACQUIRE))
        sched_yield();
    return thread;
}

START_TEST(a_kernel_and_the_host_see_each_other)
{
    struct rig *rig = rig_load(SIGNAL_THEN_SPIN);
    pthread_t thread = start_until_signal(rig);
    __atomic_store_n(&rig->in[1], 42, __ATOMIC_RELEASE);
    pthread_join(thread, NULL);
    ck_assert_int_eq(rig->result.status, EXEC_OK);
    assert_all(rig, 32, 42);
}
END_TEST

static const char *const endless[] = {
    SIGNAL_THEN_SPIN, PTX_HEADER KERNEL("st.volatile.u32 [%in], 1; LOOP: bra LOOP;"),
    PTX_HEADER KERNEL("st.volatile.u32 [%in], 1; LOOP: bar.sync 0; bra LOOP;")};

START_TEST(an_endless_kernel_can_be_cancelled)
{
    struct rig *rig = rig_load(endless[_i]);
    atomic_bool cancel = false;
    rig->launch.cancel = &cancel;
    rig->launch.grid[0] = 100000;
    pthread_t thread = start_until_signal(rig);
    cancel = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(rig->result.status, EXEC_CANCELLED);
}
END_TEST

START_TEST(an_mbarrier_goes_through_its_phases)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER KERNEL(
            SLOTS
            ".shared .b64 gate; setp.eq.u32 %p0, %id, 0; @%p0 mbarrier.init.shared.b64 [gate], 128;"
            "@%p0 st.shared.u32 [slots], 0; bar.sync 0; mov.u32 %r2, 0;"
            "LOOP: red.shared.add.u32 [slots], 1; mbarrier.arrive.shared.b64 %d0, [gate];"
            "FIRST: mbarrier.try_wait.shared.b64 %p1, [gate], %d0; @!%p1 bra FIRST;"
            "ld.shared.u32 %r3, [slots]; add.u32 %result, %result, %r3; mbarrier.arrive.shared.b64 _, [gate];"
            "SECOND: mbarrier.test_wait.parity.shared.b64 %p1, [gate], 1; @!%p1 bra SECOND;"
            "add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 3; @%p1 bra LOOP;"),
        1, 128);
    assert_all(rig, 128, 128 * (1 + 2 + 3));
}
END_TEST

START_TEST(blocks_of_a_cluster_share_memory)
{
    struct rig *rig = rig_load(PTX_HEADER KERNEL(
        SLOTS OWN_SLOT
        "st.shared.u32 [%r12], %id; barrier.cluster.arrive; barrier.cluster.wait;"
        "mov.u32 %r2, %cluster_ctarank; xor.b32 %r2, %r2, 3; cvt.u64.u32 %d0, %r12; cvta.shared.u64 %d0, %d0;"
        "mapa.u64 %d1, %d0, %r2; ld.u32 %result, [%d1]; getctarank.u64 %r3, %d1;"
        "mad.lo.u32 %result, %r3, 1000, %result; barrier.cluster.arrive; barrier.cluster.wait;"));
    rig->launch.grid[0] = 8;
    rig->launch.block[0] = 64;
    memcpy(rig->launch.cluster, (uint32_t[]){4, 1, 1}, sizeof rig->launch.cluster);
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    for (unsigned id = 0; id < 512; id++)
        ck_assert_uint_eq(rig->out[id], (id ^ 192) + 1000 * (3 - id / 64 % 4));
}
END_TEST

START_TEST(a_bulk_copy_reaches_every_block_that_it_names)
{
    struct rig *rig = rig_load(PTX_HEADER KERNEL(
        SLOTS OWN_SLOT
        ".shared .b64 gate; setp.eq.u32 %p0, %r11, 0; @%p0 mbarrier.init.shared.b64 [gate], 1;"
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [gate], 128; barrier.cluster.arrive; "
        "barrier.cluster.wait;"
        "setp.eq.u32 %p1, %id, 32; mov.b16 %h0, 3; @%p1 cp.async.bulk.shared::cluster.global"
        ".mbarrier::complete_tx::bytes.multicast::cluster [slots], [%in], 128, [gate], %h0;"
        "WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra WAIT;"
        "ld.shared.u32 %result, [%r12];"
        "@%p0 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%in+128], [slots], 128;"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"));
    for (unsigned i = 0; i < 32; i++)
        rig->in[i] = i * i;
    rig->launch.grid[0] = 2;
    memcpy(rig->launch.cluster, (uint32_t[]){2, 1, 1}, sizeof rig->launch.cluster);
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    for (unsigned i = 0; i < 32; i++)
        ck_assert(rig->out[i] == i * i && rig->out[32 + i] == i * i && rig->in[32 + i] == 2 * i * i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_barrier_orders_shared_memory);
    tcase_add_test(tests, named_barriers_pair_a_producer_with_a_consumer);
    tcase_add_test(tests, a_barrier_counts_votes_from_diverged_lanes);
    tcase_add_test(tests, a_shuffle_joins_lanes_in_different_calls);
    tcase_add_test(tests, a_collective_stops_waiting_for_lanes_that_exit);
    tcase_add_test(tests, lanes_at_one_collective_wait_until_their_masks_agree);
    tcase_add_test(tests, an_aligned_instruction_waits_for_a_lane_that_spun);
    tcase_add_test(tests, a_deadlock_says_where_each_warp_waits);
    ADD_TABLE_TEST(tests, a_spin_that_nobody_can_end_is_a_deadlock, endless_waits);
    tcase_add_test(tests, a_spin_that_gives_up_is_no_deadlock);
    tcase_add_test(tests, every_thread_gets_the_lock);
    ADD_TABLE_TEST(tests, a_lane_that_can_go_on_soon_gets_its_turn, busy_waits);
    ADD_TABLE_TEST(tests, spinning_threads_let_later_ones_run, countdowns);
    tcase_add_test(tests, a_cooperative_grid_has_a_workspace);
    tcase_add_test(tests, a_kernel_and_the_host_see_each_other);
    ADD_TABLE_TEST(tests, an_endless_kernel_can_be_cancelled, endless);
    tcase_add_test(tests, an_mbarrier_goes_through_its_phases);
    tcase_add_test(tests, blocks_of_a_cluster_share_memory);
    tcase_add_test(tests, a_bulk_copy_reaches_every_block_that_it_names);
}
