// Corner cases of single instructions, with answers worked by hand from the PTX manual. It needs sm_90.
#include <cstdint>

#include "expect.h"

// RULE(answer in terms of `lane`, PTX that leaves a word in r). The PTX finds its lane in l, and 64 bytes of
// shared memory at s. They start as the numbers from 0, as do those at the global address g.
#define RULES \
    /* Integers */ \
    RULE(0x7fffffff, "add.sat.s32 r, 0x7fffffff, 1;") \
    RULE(0x80000000, "sub.sat.s32 r, -2, 0x7fffffff;") \
    RULE(0xfffffffe, "mul.hi.u32 r, 0xffffffff, 0xffffffff;") \
    RULE(0xffffffff, "mul.hi.s64 d, -1, 1; cvt.u32.u64 r, d;") \
    RULE(0xfffffffd, "mul24.lo.s32 r, 0xffffff, 3;") \
    RULE(0xfffffffe, "div.s32 r, -7, 3;") \
    RULE(1, "add.cc.u32 r, 0xffffffff, 1; addc.u32 r, r, 0;") \
    RULE(4, "sub.cc.u32 r, 0, 1; subc.u32 r, 5, 0;") \
    RULE(0x00000002, "mov.b32 x, 0xffff0001; mov.b32 y, 0x00010001; add.u16x2 r, x, y;") \
    RULE(0x00050000, "mov.b32 x, 0x0005ffff; mov.b32 y, 0x8000fffe; max.s16x2.relu r, x, y;") \
    RULE(0xffffff0a, "dp4a.s32.u32 r, 0xff020100, 0xff010203, 5;") \
    RULE(0x00fe0002, "mov.b32 x, 0x00ff0103; mov.b32 y, 0x00010101; vabsdiff4.u32.u32.u32 r, x, y, x;") \
    RULE(0, "mov.b32 x, 40; shl.b32 r, 1, x;") \
    RULE(0xffffffff, "mov.b32 x, 40; shr.s32 r, 0x80000000, x;") \
    RULE(0x23456789, "shf.l.wrap.b32 r, 0x9abcdef0, 0x12345678, 36;") \
    RULE(0x12345678, "shf.r.clamp.b32 r, 0x9abcdef0, 0x12345678, 36;") \
    RULE(0xfffffff8, "mov.b32 x, 28; bfe.s32 r, 0x80000000, x, 8;") \
    RULE(0xf0000001, "mov.b32 x, 28; bfi.b32 r, 0xff, 1, x, 8;") \
    RULE(0xffffffff, "bfind.s32 r, -1;") \
    RULE(27, "bfind.shiftamt.u32 r, 0x1f;") \
    RULE(3, "fns.b32 r, 0xaaaaaaaa, 3, 1;") \
    RULE(0x000000f0, "bmsk.wrap.b32 r, 36, 4;") \
    RULE(0xff800044, "prmt.b32 r, 0x80331144, 0x7f665577, 0xb3f0;") \
    RULE(0x77801122, "prmt.b32.f4e r, 0x80112233, 0x44556677, 1;") \
    RULE(0x00ff0f3c, "lop3.b32 r, 0x00ff0ff0, 0x000000cc, 0, 0x96;") \
    /* Conversions */ \
    RULE(0xffffff80, "mov.b32 x, -200; cvt.sat.s8.s32 r, x;") \
    RULE(0, "mov.b32 x, 0fbf800000; cvt.rni.u32.f32 r, x;") \
    RULE(2, "mov.b32 x, 0f40200000; cvt.rni.s32.f32 r, x;") \
    RULE(0xffffffff, "mov.b32 x, 0f80000001; cvt.rmi.s32.f32 r, x;") \
    RULE(0, "mov.b32 x, 0f80000001; cvt.rmi.ftz.s32.f32 r, x;") \
    RULE(0x3f802000, "mov.b32 x, 0f3f801000; cvt.rna.tf32.f32 r, x;") \
    RULE(0x3c000000, "cvt.rn.relu.f16x2.f32 r, 1.0, -1.0;") \
    RULE(0x7bfffbff, "cvt.rn.satfinite.f16x2.f32 r, 1e9, 0fff800000;") \
    RULE(0x7e01, "cvt.rn.satfinite.e4m3x2.f32 h, 1e9, 0f3b000000; cvt.u32.u16 r, h;") \
    RULE(0x7c003c00, "mov.b16 h, 0x7c3c; cvt.rn.f16x2.e5m2x2 r, h;") \
    RULE(0x5678ff00, "cvt.pack.sat.u8.s32.b32 r, 300, -4, 0x12345678;") \
    /* Halves and their pairs */ \
    RULE(0x00004600, "mov.b32 x, 0xb8004000; fma.rn.relu.f16x2 r, x, x, x;") \
    RULE(0x3c000000, "mov.b32 x, 0x40007e00; add.sat.f16x2 r, x, x;") \
    RULE(0x80000000, "mov.b32 x, 0x80010200; add.ftz.f16x2 r, x, x;") \
    RULE(0x7fff3f80, "mov.b32 x, 0x7fc03f80; mov.b32 y, 0x3f804000; min.NaN.bf16x2 r, x, y;") \
    RULE(0xc0004000, "mov.b32 x, 0x3c00bc00; mov.b32 y, 0xc000c000; max.xorsign.abs.f16x2 r, x, y;") \
    RULE(0xffff0000, "mov.b32 x, 0x7e003c00; set.neu.u32.f16x2 r, x, x;") \
    /* Collectives. The third operand of shfl holds a segment mask above the limit. */ \
    RULE(lane % 8 < 3 ? lane : lane - 3, "shfl.sync.up.b32 r, l, 3, 0x1800, -1;") \
    RULE(lane % 8 < 5, "shfl.sync.down.b32 x|p, l, 3, 0x181f, -1; selp.b32 r, 1, 0, p;") \
    RULE(lane / 4 * 4 + 1, "shfl.sync.idx.b32 r, l, 37, 0x1c1f, -1;") \
    RULE(lane & 8 ? lane - 8 : lane, "shfl.sync.bfly.b32 r, l, 8, 0x181f, -1;") \
    RULE(0xffffffe0, "setp.lt.u32 p, l, 5; vote.sync.ballot.b32 r, !p, -1;") \
    RULE(1, "setp.gt.u32 p, l, 40; vote.sync.uni.pred p, p, -1; selp.b32 r, 1, 0, p;") \
    RULE(0x11111111U << lane % 4, "and.b32 x, l, 3; match.any.sync.b32 r, x, -1;") \
    RULE(0, "match.all.sync.b32 r, l, -1;") \
    RULE(lane < 16 ? 120 : 376, "setp.lt.u32 p, l, 16; selp.b32 x, 0xffff, 0xffff0000, p; redux.sync.add.u32 r, l, x;") \
    RULE(0xfffffffb, "sub.s32 x, l, 5; redux.sync.min.s32 r, x, -1;") \
    RULE(1, "elect.sync _|p, -1; vote.sync.ballot.b32 x, p, -1; popc.b32 r, x;") \
    RULE(7, "setp.lt.u32 p, l, 7; barrier.red.popc.u32 r, 3, 32, p;") \
    /* Memory */ \
    RULE(2, "st.shared.u32 [s], 0; bar.sync 0; atom.shared.inc.u32 x, [s], 4; bar.sync 0; ld.shared.u32 r, [s];") \
    RULE(3, "st.shared.u32 [s], 9; bar.sync 0; atom.shared.dec.u32 x, [s], 4; bar.sync 0; ld.shared.u32 r, [s];") \
    RULE(0x00001514, "setp.eq.u32 p, l, 0; @p cp.async.ca.shared.global [s], [g+16], 8, 6; cp.async.wait_all; bar.sync 0; ld.shared.u32 r, [s+4];") \
    RULE(0, "setp.eq.u32 p, l, 0; @p cp.async.cg.shared.global [s], [g+16], 16, p; cp.async.wait_all; bar.sync 0; ld.shared.u32 r, [s+12];") \
    RULE(40, "setp.eq.u32 p, l, 0; @p mbarrier.init.shared.b64 [s], 40; @p mbarrier.arrive.noComplete.shared.b64 d, [s], 3;" \
             "@p mbarrier.pending_count.b64 x, d; shfl.sync.idx.b32 r, x, 0, 31, -1;") \
    RULE(0x13121110, "setp.eq.u32 p, l, 0; @p mbarrier.init.shared.b64 [s], 1; fence.proxy.async; bar.sync 0;" \
                     "@p mbarrier.arrive.expect_tx.shared.b64 _, [s], 16;" \
                     "@p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s+32], [g+16], 16, [s];" \
                     "again: mbarrier.try_wait.parity.shared.b64 p, [s], 0; @!p bra again; ld.shared.u32 r, [s+32];")

__global__ void run(uint32_t *out, const uint8_t *numbers)
{
    __shared__ alignas(16) uint8_t bytes[64];
    uint32_t lane = threadIdx.x, shared = __cvta_generic_to_shared(bytes);
#define RULE(answer, ptx) \
    __syncthreads(); \
    bytes[lane] = lane, bytes[lane + 32] = lane + 32; \
    __syncthreads(); \
    asm volatile("{ .reg .b32 r, x, y, l, s; .reg .b64 d, g; .reg .b16 h; .reg .pred p;" \
                 "mov.b32 l, %1; mov.b32 s, %2; mov.b64 g, %3;" ptx "mov.b32 %0, r; }" \
                 : "=r"(out[lane]) : "r"(lane), "r"(shared), "l"(numbers) : "memory"); \
    out += 32;
    RULES
#undef RULE
}

int main()
{
    uint32_t *out = managed<uint32_t>(32 * 256);
    uint8_t *numbers = managed<uint8_t>(64);
    for (int i = 0; i < 64; i++)
        numbers[i] = i;
    run<<<1, 32>>>(out, numbers);
    OK(cudaDeviceSynchronize());
    int failures = 0;
#define RULE(answer, ptx) \
    for (uint32_t lane = 0; lane < 32; lane++) \
        if (out[lane] != uint32_t(answer)) { \
            failures += printf("lane %u has 0x%08x after %s\n", lane, out[lane], ptx); \
            break; \
        } \
    out += 32;
    RULES
    return failures || puts("ok") < 0;
}
