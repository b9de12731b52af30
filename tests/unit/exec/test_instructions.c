/* Single instructions against the manual. tests/conformance has the broad comparison with hardware; these
 * are the forms that an sm_90 GPU cannot answer for, and the rules that must never slip. */
#include "tests/unit/exec/rig.h"

#include <fenv.h>

#define AS_WORD "selp.b32 %result, 1, 0, %p1;"
#define SPACES_OF(address)                                                                         \
    address "isspacep.global %p1, %d0; selp.b32 %r2, 1, 0, %p1; isspacep.shared %p1, %d0;"         \
            "selp.b32 %r3, 2, 0, %p1; isspacep.local %p1, %d0; selp.b32 %r4, 4, 0, %p1;"           \
            "isspacep.const %p1, %d0; selp.b32 %r5, 8, 0, %p1; lop3.b32 %r2, %r2, %r3, %r4, 0xfe;" \
            "or.b32 %result, %r2, %r5;"

static const struct {
    const char *code;
    uint32_t result;
} cases[] = {
    /* (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46 when fused, and else 0. */
    {"mul.f32 %r2, 0f3f800001, 0f3f800001; add.f32 %result, %r2, 0fbf800002;", 0},
    {"fma.rn.f32 %result, 0f3f800001, 0f3f800001, 0fbf800002;", 0x28800000},
    /* A sum just above a tie, which rounding to a double first would turn into a tie. */
    {"fma.rn.ftz.f32 %result, 0f3f800800, 0f3f800800, 0f00800000;", 0x3f801001},
    {"add.rz.f32 %result, 0f7f7fffff, 0f7f7fffff;", 0x7f7fffff},
    {"sub.rm.f32 %result, 1.0, 1.0;", 0x80000000},
    {"div.rp.f32 %result, 1.0, 3.0;", 0x3eaaaaab},
    {"div.rm.f32 %result, 1.0, 3.0;", 0x3eaaaaaa},
    {"mul.f32 %result, 0f00800000, 0.5;", 0x00400000},
    {"mul.ftz.f32 %result, 0f80800000, 0.5;", 0x80000000},
    {"add.f32 %result, 0f7f800000, 0fff800000;", 0x7fffffff},
    {"div.s32 %result, -7, 2;", -3U},
    {"div.s32 %result, 0x80000000, -1;", 0x80000000},
    {"rem.s32 %result, 0x7fffffff, -10;", 7},
    {"bfe.u32 %result, 0xabcdef12, 24, 20;", 0xab},
    {"bfe.u32 %result, -1, 32, 4;", 0},
    {"setp.eq.u32 %p1, 1, 2; setp.lt.and.u32 %p1, 1, 2, !%p1;" AS_WORD, 1},
    {"setp.eq.u32 %p1, 1, 1; setp.lt.xor.s64 %p1, -1, 2, %p1;" AS_WORD, 0},
    {"setp.eq.u32 %p1, 1, 1; setp.gt.or.f32 %p1, 1.0, 2.0, %p1;" AS_WORD, 1},
    {"min.f32 %result, 0f00000000, 0f80000000;", 0x80000000},
    {"div.approx.f32 %result, 1.0, 0f7f000000;", 0},
    {"ex2.approx.f32 %result, 0.5;", 0x3fb504f3},
    {"lg2.approx.f32 %result, 8.0;", 0x40400000},
    {"rsqrt.approx.f32 %result, 4.0;", 0x3f000000},
    {"rcp.approx.f32 %result, 4.0;", 0x3e800000},
    {"sqrt.approx.ftz.f32 %result, 4.0;", 0x40000000},
    {"sin.approx.f32 %result, 0.5;", 0x3ef57744},
    {"cos.approx.f32 %result, 0.5;", 0x3f60a940},
    {"tanh.approx.f32 %result, 0.5;", 0x3eec9a9f},
    {"cvt.rn.f32.u64 %result, 0x8000008000000001;", 0x5f000001},

    /* sm_100 and later */
    {"max.f32 %result, 1.0, 3.0, 2.0;", 0x40400000},
    {"min.abs.f32 %result, -4.0, 3.0, -2.0;", 0x40000000},
    {"mov.b64 %d0, {0f3f800000, 0f40000000}; fma.rn.f32x2 %d1, %d0, %d0, %d0; mov.b64 {_, %result}, %d1;",
     0x40c00000},
    {"mov.b16 %h0, 0x3c00; add.f32.f16 %result, %h0, 2.0;", 0x40400000},
    {"mov.b16 %h0, 0x4000; fma.rn.f32.bf16 %result, %h0, %h0, 1.0;", 0x40a00000},
    {".reg .b8 %b; cvt.rn.satfinite.e2m1x2.f32 %b, 100.0, -0.75; cvt.rn.f16x2.e2m1x2 %result, %b;",
     0x4600bc00},
    {"cvt.rn.satfinite.e2m3x2.f32 %h0, 0f7fc00000, -0.125; cvt.u32.u16 %result, %h0;", 0x1f21},
    {"cvt.rn.satfinite.e3m2x2.f32 %h0, 28.0, 1.0; cvt.u32.u16 %result, %h0;", 0x1f0c},
    {"cvt.rn.f32.u32 %r2, %lane; activemask.b32 %r3; redux.sync.max.f32 %result, %r2, %r3;", 0x41f80000},
    {"st.global.v4.u64 [%in], {1, 2, 3, 4}; ld.global.v8.u32 {_, _, _, _, _, _, %result, _}, [%in];", 4},

    /* A map built field by field, for the words 5 to 8, and a copy that starts one word before them. */
    {".shared .align 128 .b8 tile[128]; .shared .b64 m; st.global.v4.u32 [%out+1024], {5, 6, 7, 8};"
     "add.u64 %d0, %out, 1024; tensormap.replace.tile.global_address.global.b1024.b64 [%in], %d0;"
     "tensormap.replace.tile.elemtype.global.b1024.b32 [%in], 2;"
     "tensormap.replace.tile.global_dim.global.b1024.b32 [%in], 0, 4;"
     "tensormap.replace.tile.box_dim.global.b1024.b32 [%in], 0, 4; mbarrier.init.shared.b64 [m], 1;"
     "cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%in, {-1}], [m];"
     "ld.shared.v2.u32 {%r2, %r3}, [tile]; add.u32 %result, %r2, %r3;",
     5},

    /* Operands */
    {".reg .v2 .b32 %v; mov.v2.b32 %v, {1, 2}; mov.v2.b32 {%v.x, %v.y}, {%v.y, %v.x}; sub.u32 %result, %v.x, "
     "%v.y;",
     1},
    {"mov.b16 %h0, 0x1234; mov.b16 %h1, -1; mov.b32 %result, {%h1, %h0};", 0x1234ffff},
    {".reg .b128 %q, %o; mov.b128 %q, {7, 9}; st.global.b128 [%in], %q; mov.b128 %o, {1, 1};"
     "atom.global.cas.b128 %o, [%in], %o, %o; mov.b128 {_, %d0}, %o; cvt.u32.u64 %result, %d0;",
     9},
    {".reg .b128 %q, %o; mov.b128 %q, {7, 9}; atom.global.exch.b128 %o, [%in], %q; ld.u32 %result, [%in+8];",
     9},
    {"st.global.u8 [%in], 0x80; ld.global.s8 %result, [%in];", 0xffffff80},
    {"mov.pred %p2, 0; lop3.or.b32 _|%p1, 1, 2, 4, 0xfe, %p2;" AS_WORD, 1},
    {"mov.u32 %result, WARP_SZ;", 32},
    {SPACES_OF("mov.u64 %d0, %in;"), 1},
    {SPACES_OF(".shared .b32 x; cvta.shared.u64 %d0, x;"), 2},
    {SPACES_OF(".local .b32 x; cvta.local.u64 %d0, x;"), 4},
    {SPACES_OF(".const .b32 x; cvta.const.u64 %d0, x;"), 8},
};

static struct rig *load_case(const char *code)
{
    AUTO_TEXT struct text body = {0};
    text_format(&body, "setp.lt.u32 %%p0, %%lane, 3; mov.b32 %%result, 77; @%%p0 bra SKIP; %s SKIP:", code);
    return rig_load_body("", text_string(&body));
}

START_TEST(active_lanes_get_the_result_and_others_keep_theirs)
{
    struct rig *rig = load_case(cases[_i].code);
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    for (unsigned lane = 0; lane < 32; lane++)
        ck_assert_msg(rig->out[lane] == (lane < 3 ? 77 : cases[_i].result), "lane %u has 0x%08x after %s",
                      lane, rig->out[lane], cases[_i].code);
}
END_TEST

START_TEST(the_programs_rounding_mode_is_neither_used_nor_lost)
{
    struct rig *rig = load_case("div.rn.f32 %result, 1.0, 3.0;");
    fesetround(FE_DOWNWARD);
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    ck_assert_int_eq(fegetround(), FE_DOWNWARD);
    ck_assert_uint_eq(rig->out[31], 0x3eaaaaab);
}
END_TEST

/* The word that each lane reads, counted from the start of `in`; a lane whose word is -1 sits out. */
static const struct {
    int start, step, first_lane, last_lane, odd_lane, odd_word;
} shapes[] = {
    {100, 1, 0, 31, -1, 0},  {100, 0, 0, 31, -1, 0},  {100, 1, 0, 31, 9, 500},
    {100, 0, 0, 31, 9, 500}, {100, 1, 4, 20, 9, -1},  {200, -3, 2, 31, -1, 0},
    {-5, 1, 5, 31, -1, 0},   {100, 7, 31, 31, -1, 0}, {RIG_WORDS - 10, 1, 0, 9, -1, 0},
};

START_TEST(each_lane_reads_its_own_address_whatever_their_shape)
{
    struct rig *rig = rig_load_body("", "mad.wide.u32 %d0, %lane, 4, %out; ld.global.u32 %r2, [%d0];"
                                        "mad.wide.s32 %d1, %r2, 4, %in; setp.ge.s32 %p0, %r2, 0;"
                                        "@%p0 ld.global.u32 %result, [%d1]; @%p0 ld.volatile.u32 %r3, [%d1];"
                                        "@%p0 add.u32 %result, %result, %r3; @%p0 st.u32 [%d1], %r2;");
    static uint32_t after[RIG_WORDS];
    int words[32];
    for (int word = 0; word < RIG_WORDS; word++)
        rig->in[word] = after[word] = 3 * word + 1;
    for (int lane = 0; lane < 32; lane++) {
        bool is_in = lane >= shapes[_i].first_lane && lane <= shapes[_i].last_lane;
        words[lane] = lane == shapes[_i].odd_lane ? shapes[_i].odd_word
                      : is_in                     ? shapes[_i].start + lane * shapes[_i].step
                                                  : -1;
        if (words[lane] >= 0)
            after[words[lane]] = words[lane];
    }
    memcpy(rig->out, words, sizeof words);
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    for (int lane = 0; lane < 32; lane++)
        ck_assert_int_eq(rig->out[lane], words[lane] < 0 ? 0 : 6 * words[lane] + 2);
    ck_assert_mem_eq(rig->in, after, sizeof after);
}
END_TEST

START_TEST(atomics_from_all_host_threads_add_up)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER KERNEL("atom.global.add.u32 %result, [%in], 1; red.add.f32 [%in+4], 1.0;"
                                     "cvt.u64.u32 %d0, %id; red.global.max.u64 [%in+8], %d0;"),
                   512, 128);
    uint64_t tickets = 0;
    for (unsigned id = 0; id < 65536; id++)
        tickets += rig->out[id];
    ck_assert_uint_eq(tickets, UINT64_C(65535) * 65536 / 2);
    ck_assert_mem_eq(rig->in, ((uint32_t[]){65536, 0x47800000, 65535, 0}), 16);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, active_lanes_get_the_result_and_others_keep_theirs, cases);
    tcase_add_test(tests, the_programs_rounding_mode_is_neither_used_nor_lost);
    ADD_TABLE_TEST(tests, each_lane_reads_its_own_address_whatever_their_shape, shapes);
    tcase_add_test(tests, atomics_from_all_host_threads_add_up);
}
