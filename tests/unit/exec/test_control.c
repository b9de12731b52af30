/* Branches and calls, and where diverged lanes meet again. */
#include "tests/unit/exec/rig.h"

#define ODD_LANES "and.b32 %r2, %lane, 1; setp.ne.u32 %p0, %r2, 0;"
#define HELPER                                                                                          \
    ".func helper(.reg .b32 n) { .reg .pred %p; AGAIN: sub.u32 n, n, 1; setp.gt.s32 %p, n, 0; @%p bra " \
    "AGAIN; ret; }\n"

/* Each leaves in %result the lanes that ran its last activemask together, which must be all of them. */
static const char *const meetings[] = {
    /* if and else */
    KERNEL(ODD_LANES "@%p0 bra ELSE; add.u32 %r3, %lane, 1; bra JOIN; ELSE: add.u32 %r3, %lane, 2;"
                     "JOIN: activemask.b32 %result;"),
    /* A detour to a block at the end, which calls a function and jumps back. */
    HELPER KERNEL(ODD_LANES "@%p0 bra COLD; BACK: activemask.b32 %result; bra END;"
                            "COLD: call helper, (%lane); bra BACK; END:"),
    /* The same where the detour might trap, so that nothing post-dominates the branch. */
    HELPER KERNEL(ODD_LANES
                  "@%p0 bra COLD; BACK: activemask.b32 %result; bra END;"
                  "COLD: call helper, (%lane); setp.lt.u32 %p1, %lane, 32; @%p1 bra BACK; trap; END:"),
    /* The same in a loop, with other lanes taking it in each pass. */
    HELPER KERNEL("mov.u32 %result, -1; mov.u32 %r3, 0;"
                  "LOOP: setp.eq.u32 %p0, %lane, %r3; @%p0 bra COLD;"
                  "BACK: activemask.b32 %r4; and.b32 %result, %result, %r4;"
                  "add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 32; @%p1 bra LOOP; bra END;"
                  "COLD: call helper, (%lane); bra BACK; END:"),
    /* A loop that lanes leave at different times, some after many turns of the warp. */
    KERNEL("mul.lo.u32 %r2, %lane, 500; LOOP: sub.u32 %r2, %r2, 1; setp.gt.s32 %p0, %r2, 0; @%p0 bra LOOP;"
           "activemask.b32 %result;"),
    /* The same, reading one flag over and over, which is not yet waiting for it. */
    KERNEL("mul.lo.u32 %r2, %lane, 10; LOOP: ld.volatile.u32 %r3, [%in]; sub.u32 %r2, %r2, 1;"
           "setp.gt.s32 %p0, %r2, 0; @%p0 bra LOOP; activemask.b32 %result;"),
    /* A loop with two back edges. */
    KERNEL(ODD_LANES
           "mov.u32 %result, -1; mov.u32 %r3, 0;"
           "LOOP: activemask.b32 %r4; and.b32 %result, %result, %r4; add.u32 %r3, %r3, 1;"
           "setp.gt.u32 %p1, %r3, 4; @%p1 bra END; @%p0 bra LOOP; add.u32 %r5, %r3, 1; bra LOOP; END:"),
    /* A guarded call. */
    HELPER KERNEL(ODD_LANES "@%p0 call helper, (%lane); activemask.b32 %result;"),
    /* Returns from different places. */
    ".func early(.reg .b32 n) { .reg .pred %p; setp.lt.u32 %p, n, 7; @%p ret; add.u32 n, n, 1; ret; "
    "}\n" KERNEL("call early, (%lane); activemask.b32 %result;"),
    /* An indexed branch. */
    KERNEL("rem.u32 %r2, %lane, 3; LIST: .branchtargets A, JOIN, B; brx.idx %r2, LIST;"
           "JOIN: activemask.b32 %result; bra END; A: bra B; B: bra JOIN; END:"),
    /* A lock that every odd lane takes in turn. */
    KERNEL(ODD_LANES "@!%p0 bra JOIN; SPIN: atom.global.cas.b32 %r3, [%in], 0, 1; setp.ne.u32 %p1, %r3, 0;"
                     "@%p1 bra SPIN; atom.global.exch.b32 %r3, [%in], 0; JOIN: activemask.b32 %result;"),
};

START_TEST(lanes_meet_again)
{
    AUTO_TEXT struct text source = {0};
    text_format(&source, PTX_HEADER "%s", meetings[_i]);
    struct rig *rig = rig_run_ok(text_string(&source), 1, 32);
    for (unsigned lane = 0; lane < 32; lane++)
        ck_assert_uint_eq(rig->out[lane], UINT32_MAX);
}
END_TEST

START_TEST(diverged_lanes_are_apart)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL(ODD_LANES "@%p0 bra END; activemask.b32 %result; END:"), 1, 20);
    for (unsigned lane = 0; lane < 20; lane++)
        ck_assert_uint_eq(rig->out[lane], lane % 2 ? 0 : 0x55555);
}
END_TEST

START_TEST(a_loop_can_be_entered_in_two_places)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL(ODD_LANES "@%p0 bra SECOND; FIRST: add.u32 %result, %result, 10;"
                                               "SECOND: add.u32 %result, %result, 1;"
                                               "setp.lt.u32 %p1, %result, 30; @%p1 bra FIRST;"),
                   1, 32);
    for (unsigned lane = 0; lane < 32; lane++)
        ck_assert_uint_eq(rig->out[lane], lane % 2 ? 34 : 33);
}
END_TEST

/* The sum of 1 to n, with n kept in local memory across the call. */
#define TRIANGLE                                                                                            \
    ".func (.param .b32 sum) triangle(.param .b32 n) { .local .b32 saved; .reg .b32 %n, %s; .reg .pred %p;" \
    "ld.param.b32 %n, [n]; st.local.b32 [saved], %n; mov.b32 %s, 0; setp.eq.u32 %p, %n, 0; @%p bra DONE;"   \
    "sub.u32 %n, %n, 1; { .param .b32 a, r; st.param.b32 [a], %n; call (r), triangle, (a);"                 \
    "ld.param.b32 %s, [r]; } DONE: ld.local.b32 %n, [saved]; add.u32 %s, %s, %n; st.param.b32 [sum], %s; "  \
    "}\n"

START_TEST(recursion_keeps_each_call_apart)
{
    struct rig *rig = rig_run_ok(PTX_HEADER TRIANGLE KERNEL("call (%result), triangle, (%id);"), 2, 64);
    for (unsigned id = 0; id < 128; id++)
        ck_assert_uint_eq(rig->out[id], id * (id + 1) / 2);
}
END_TEST

START_TEST(endless_recursion_overflows_the_stack)
{
    struct rig *rig = rig_load(PTX_HEADER ".func again() { call again; }" KERNEL("call again;"));
    ck_assert_int_eq(rig_run(rig), EXEC_STACK_OVERFLOW);
}
END_TEST

START_TEST(structures_pass_by_value)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER ".func (.param .align 8 .b8 r[24]) swap(.param .align 8 .b8 s[24]) { .reg .b64 %p, %a, %b;"
                   "mov.b64 %p, s; cvta.local.u64 %p, %p; ld.b64 %a, [%p]; ld.param.b64 %b, [s+16];"
                   "st.param.b64 [r], %b; st.param.b64 [r+16], %a; }" KERNEL(
                       "{ .param .align 8 .b8 s[24], r[24]; st.param.b32 [s], %id; st.param.b32 [s+16], 1000;"
                       "call (r), swap, (s); ld.param.b32 %r2, [r]; ld.param.b32 %r3, [r+16]; } sub.u32 "
                       "%result, %r2, %r3;"),
        1, 32);
    for (unsigned id = 0; id < 32; id++)
        ck_assert_uint_eq(rig->out[id], 1000 - id);
}
END_TEST

START_TEST(alloca_outlasts_a_call)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER TRIANGLE KERNEL(
                       "mad.wide.u32 %d0, %lane, 64, 4; alloca.u64 %d1, %d0; add.u64 %d1, %d1, %d0;"
                       "st.local.b32 [%d1+-4], %lane; call (%r2), triangle, (100);"
                       "ld.local.b32 %r3, [%d1+-4]; add.u32 %result, %r2, %r3;"),
                   1, 32);
    for (unsigned lane = 0; lane < 32; lane++)
        ck_assert_uint_eq(rig->out[lane], 5050 + lane);
}
END_TEST

START_TEST(exit_inside_a_call_ends_only_those_lanes)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER ".func leave(.reg .b32 n) { .reg .pred %p; setp.lt.u32 %p, n, 40; @%p exit; }" KERNEL(
            "call leave, (%id); bar.sync 0; activemask.b32 %result;"),
        1, 64);
    for (unsigned id = 0; id < 64; id++)
        ck_assert_uint_eq(rig->out[id], id < 40 ? 0 : 0xffffff00);
}
END_TEST

START_TEST(each_warp_instruction_counts_once)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER ".entry k(.param .u64 a) { .reg .b32 %r; .reg .pred %p; mov.u32 %r, %ntid.y;"
                              "LOOP: add.cc.u32 %r, %r, 1; setp.lt.u32 %p, %r, 11; @%p bra LOOP; ret; }",
                   1000, 33);
    ck_assert_uint_eq(rig->result.warp_instructions, 1000 * 2 * (1 + 10 * 3 + 1));
}
END_TEST

START_TEST(every_thread_of_a_grid_runs_once)
{
    struct rig *rig = rig_load(
        PTX_HEADER ".entry k(.param .u64 in, .param .u64 out) { .reg .b32 %n, %i; .reg .b64 %a;"
                   "mov.u32 %n, %ctaid.z; mov.u32 %i, %ctaid.y; mad.lo.u32 %n, %n, %nctaid.y, %i;"
                   "mad.lo.u32 %n, %n, %nctaid.x, %ctaid.x; mad.lo.u32 %n, %n, %ntid.z, %tid.z;"
                   "mad.lo.u32 %n, %n, %ntid.y, %tid.y; mad.lo.u32 %n, %n, %ntid.x, %tid.x;"
                   "ld.param.u64 %a, [out]; mad.wide.u32 %a, %n, 4, %a; red.global.add.u32 [%a], 1; }");
    memcpy(rig->launch.grid, (uint32_t[]){7, 9, 8}, sizeof rig->launch.grid);
    memcpy(rig->launch.block, (uint32_t[]){5, 3, 7}, sizeof rig->launch.block);
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    unsigned wrong = 0;
    for (unsigned i = 0; i < RIG_WORDS; i++)
        wrong += rig->out[i] != (i < 7 * 9 * 8 * 5 * 3 * 7);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, lanes_meet_again, meetings);
    tcase_add_test(tests, diverged_lanes_are_apart);
    tcase_add_test(tests, a_loop_can_be_entered_in_two_places);
    tcase_add_test(tests, recursion_keeps_each_call_apart);
    tcase_add_test(tests, endless_recursion_overflows_the_stack);
    tcase_add_test(tests, structures_pass_by_value);
    tcase_add_test(tests, alloca_outlasts_a_call);
    tcase_add_test(tests, exit_inside_a_call_ends_only_those_lanes);
    tcase_add_test(tests, each_warp_instruction_counts_once);
    tcase_add_test(tests, every_thread_of_a_grid_runs_once);
}
