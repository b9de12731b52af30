/* Launches that fail, and what they say. */
#include "tests/unit/exec/rig.h"

#define LANE_5 "setp.eq.u32 %p0, %lane, 5; @%p0 "

static const struct {
    const char *code;
    enum exec_status status;
    const char *message;
} failures[] = {
    {LANE_5 "ld.global.u32 %r2, [%in+262144];", EXEC_ILLEGAL_ADDRESS,
     "illegal address 0x7e0000040000 in a read of 4 bytes by ld.global.u32 at PTX line 9, block (0,0,0) "
     "thread (5,0,0)"},
    {"mad.wide.u32 %d0, %lane, 4, %in; st.u32 [%d0+262120], 1;", EXEC_ILLEGAL_ADDRESS, "thread (6,0,0)"},
    {"mad.wide.s32 %d0, %lane, -4, %in; st.u32 [%d0+8], 1;", EXEC_ILLEGAL_ADDRESS, "thread (3,0,0)"},
    {"mov.u64 %d0, 0; atom.add.u32 %r2, [%d0], 1;", EXEC_ILLEGAL_ADDRESS, "address 0x0 "},
    {"mov.u32 %r2, 100000; ld.shared.u32 %r2, [%r2];", EXEC_ILLEGAL_ADDRESS, "ld.shared.u32"},
    {".local .b32 x; ld.local.u32 %r2, [x+1000000];", EXEC_ILLEGAL_ADDRESS, "ld.local.u32"},
    {".shared .b32 x; cvta.shared.u64 %d0, x; ld.global.u32 %r2, [%d0];", EXEC_ILLEGAL_ADDRESS, "ld.global"},
    {"cvta.param.u64 %d0, in; st.u32 [%d0], 1;", EXEC_ILLEGAL_ADDRESS, "a write"},
    {"ld.global.v4.u32 {%r2, %r3, %r4, %r5}, [%in+8];", EXEC_MISALIGNED, "of 16 bytes"},
    {"mad.wide.u32 %d0, %lane, 2, %in; st.global.u32 [%d0], 1;", EXEC_MISALIGNED, "thread (1,0,0)"},
    {".shared .align 16 .b8 x[16]; cp.async.cg.shared.global [x], [%in+4], 16;", EXEC_MISALIGNED, "cp.async"},
    {LANE_5 "trap;", EXEC_TRAP, "trap at PTX line 9, block (0,0,0) thread (5,0,0), in kernel k"},
    {".loc 1 17 3\n trap;", EXEC_TRAP, "trap at demo.cu:17, PTX line 10"},
    {"L: .branchtargets A, A; brx.idx %lane, L; A:", EXEC_ILLEGAL_INSTRUCTION, "index 2"},
    {"P: .callprototype _ (); call %in, P;", EXEC_ILLEGAL_INSTRUCTION, "no function"},
    {"mov.u32 %r2, 16; bar.sync %r2;", EXEC_ILLEGAL_INSTRUCTION, "barrier 16"},
    {".shared .b64 m; mbarrier.init.shared.b64 [m], 1; mbarrier.arrive.shared.b64 _, [m], 2;",
     EXEC_ILLEGAL_INSTRUCTION, "more arrivals"},
    {"alloca.u64 %d0, 100000000;", EXEC_STACK_OVERFLOW, "alloca"},
    {"tex.1d.v4.u32.s32 {%r2, %r3, %r4, %r5}, [%in, {%lane}];", EXEC_ILLEGAL_ADDRESS, "not a texture"},
    {"cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%in, {0, 0}], [%r2];", EXEC_ILLEGAL_INSTRUCTION,
     "not the map of a tensor of 2"},
    {"call mystery;", EXEC_UNSUPPORTED, "lacks the function mystery"},
    {"tcgen05.fence::before_thread_sync;", EXEC_UNSUPPORTED, "cannot run tcgen05.fence::before_thread_sync"},
    {"frobnicate.b32 %r2, %r3;", EXEC_UNSUPPORTED, "frobnicate.b32"},
    {"add.novel.u32 %r2, %r3, 1;", EXEC_UNSUPPORTED, "add.novel.u32"},
    {"mov.u32 %r2, %novel;", EXEC_UNSUPPORTED, "mov.u32"},
    {"add.u32 %r2, %r3;", EXEC_UNSUPPORTED, "add.u32"},
    {"add.u32 1, %r3, %r4;", EXEC_UNSUPPORTED, "add.u32"},
    {"ld.global.v4.u32 {%r2, %r3}, [%in];", EXEC_UNSUPPORTED, "ld.global.v4.u32"},
    {"ld.global.u32 %r2, %in;", EXEC_UNSUPPORTED, "ld.global.u32"},
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r2}, {%r3}, {%r4}, {%r5};", EXEC_UNSUPPORTED,
     "mma"},
};

START_TEST(the_launch_fails_and_says_why)
{
    struct rig *rig = rig_load_body(".file 1 \"demo.cu\"\n.extern .func mystery();\n", failures[_i].code);
    ck_assert_msg(rig_run(rig) == failures[_i].status, "status %d: %s", rig->result.status,
                  rig->result.message);
    ASSERT_CONTAINS(rig->result.message, failures[_i].message);
}
END_TEST

START_TEST(what_is_not_reached_does_no_harm)
{
    struct rig *rig = rig_run_ok(
        PTX_HEADER KERNEL("setp.gt.u32 %p0, %lane, 32; @%p0 tcgen05.fence::before_thread_sync; @%p0 trap;"
                          "setp.eq.u32 %p0, %lane, 0; mad.wide.u32 %d0, %lane, 1000001, %in;"
                          "@%p0 ld.global.u32 %r2, [%d0]; mov.u32 %result, 1;"),
        1, 32);
    ck_assert_uint_eq(rig->out[31], 1);
    ck_assert_str_eq(rig->result.message, "");
}
END_TEST

START_TEST(one_block_ends_the_others_and_the_kernel_can_run_again)
{
    struct rig *rig = rig_load(
        PTX_HEADER KERNEL("ld.global.u32 %r2, [%in]; setp.eq.u32 %p0, %id, %r2; @%p0 trap;"
                          "setp.lt.u32 %p1, %r2, 64; LOOP: ld.volatile.u32 %r3, [%in]; @%p1 bra LOOP;"));
    rig->launch.grid[0] = 2;
    rig->in[0] = 40;
    ck_assert_int_eq(rig_run(rig), EXEC_TRAP);
    ASSERT_CONTAINS(rig->result.message, "block (1,0,0) thread (8,0,0)");
    rig->in[0] = 64;
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
}
END_TEST

START_TEST(an_impossible_block_is_refused)
{
    struct rig *rig = rig_load(PTX_HEADER KERNEL(""));
    rig->launch.block[1] = 33;
    ck_assert_int_eq(rig_run(rig), EXEC_UNSUPPORTED);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, the_launch_fails_and_says_why, failures);
    tcase_add_test(tests, what_is_not_reached_does_no_harm);
    tcase_add_test(tests, one_block_ends_the_others_and_the_kernel_can_run_again);
    tcase_add_test(tests, an_impossible_block_is_refused);
}
