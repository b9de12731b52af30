"""Instructions that the lanes of a warp, or the warps of a block, run together."""

import dataclasses
import re
from collections.abc import Iterator

import values
from case import Case, expand, per_thread

# Each half of a warp names itself.
HALVES = "and.b32 %w3, %t, 16; shl.b32 %w3, 0xffff, %w3"
ODD = "and.b32 %w3, %t, 1; setp.ne.b32 %p1, %w3, 0"
MARK = "selp.b32 %w0, 0x10000, 0, %p0; xor.b32 %d, %d, %w0"

COLLECTIVES = [
    (
        f"shfl.sync.<up|down|bfly|idx>.b32 %d|%p0, %a, %b, <0|31|0x101f|0x1800|0x1c03>, -1; {MARK}",
        "b32 b32 count",
    ),
    (f"shfl.sync.<up|down|bfly|idx>.b32 %d|%p0, %a, %b, %c, -1; {MARK}", "b32 b32 b32 b32"),
    (f"{HALVES}; shfl.sync.bfly.b32 %d, %a, 5, 0x101f, %w3", "b32 b32"),
    ("setp.<ne|lt>.s32 %p0, %a, 1; vote.sync.<all|any|uni>.pred %d, <|!>%p0, -1", "pred s32 s32"),
    (f"{HALVES}; vote.sync.ballot.b32 %d, %a, <%w3|-1>", "b32 pred"),
    (f"{HALVES}; match.any.sync.b32 %d, %a, <%w3|-1>", "b32 few"),
    (f"{HALVES}; match.all.sync.b64 %d|%p0, %a, <%w3|-1>; {MARK}", "b32 b64 b64"),
    (f"{HALVES}; redux.sync.<add.u32|min.u32|max.u32|min.s32|max.s32> %d, %a, <%w3|-1>", "b32 b32"),
    ("redux.sync.<and|or|xor>.b32 %d, %a, -1", "b32 b32 b32"),
    (f"{HALVES}; elect.sync %d|%p0, <%w3|-1>; {MARK}", "b32 b32"),
    ("mov.u32 %d, %<laneid|lanemask_eq|lanemask_lt|lanemask_le|lanemask_gt|lanemask_ge>", "b32 b32"),
    (
        f"{ODD}; @%p1 bra OTHER; shfl.sync.bfly.b32 %d, %a, 1, 31, -1; bra DONE; "
        "OTHER: not.b32 %a, %a; shfl.sync.bfly.b32 %d, %a, 3, 31, -1; DONE: bar.warp.sync -1",
        "b32 b32",
    ),
    (f"{ODD}; @%p1 exit; vote.sync.ballot.b32 %d, %a, -1", "b32 pred"),
    ("bar.red.popc.u32 %d, 1, <|!>%a", "u32 pred"),
    ("bar.red.<and|or>.pred %d, 2, 256, %a", "pred pred"),
    (
        "mbarrier.init.shared.b64 [%own], 3; add.u32 %a, %a, 1; mbarrier.arrive.shared.b64 _, [%own], %a; "
        "mbarrier.test_wait.parity.shared.b64 %d, [%own], <0|1>",
        "pred few",
    ),
    (
        ".reg .b64 %token; add.u32 %a, %a, 1; mbarrier.init.shared.b64 [%own], 9; "
        "mbarrier.arrive.shared.b64 _, [%own], %a; mbarrier.arrive.noComplete.shared.b64 %token, [%own], 2; "
        "mbarrier.pending_count.b64 %d, %token",
        "u32 few",
    ),
    (
        "cvt.u32.u64 %w0, %a; and.b32 %w0, %w0, 7; cp.async.ca.shared.global [%own], [%in], 8, %w0; "
        "cp.async.wait_all; ld.shared.b64 %d, [%own]",
        "b64 b64",
    ),
    ("movmatrix.sync.aligned.m8n8.trans.b16", "b32 b32"),
]

# The shape, then the types of D, A, B and C.
MMA = [
    "<m16n8k8|m16n8k16>.row.col.<f32.f16.f16.f32|f16.f16.f16.f16|f32.bf16.bf16.f32>",
    "<m16n8k4|m16n8k8>.row.col.f32.tf32.tf32.f32",
    "<m8n8k4|m16n8k4|m16n8k8|m16n8k16>.row.col.f64.f64.f64.f64",
    "<m8n8k16|m16n8k16|m16n8k32>.row.col<|.satfinite>.s32.<s8|u8>.<s8|u8>.s32",
    "<m8n8k32|m16n8k32|m16n8k64>.row.col.s32.<s4|u4>.s4.s32",
    "<m8n8k128|m16n8k128|m16n8k256>.row.col.s32.b1.b1.s32.<and|xor>.popc",
    "m16n8k32.row.col.f32.<e4m3|e5m2>.<e4m3|e5m2>.f32",
]

ROUNDED_MMA = [*MMA[:3], "m8n8k4.row.col.<rz|rm|rp>.f64.f64.f64.f64", "m16n8k32.row.col.f32.e5m2.e5m2.f32"]

# The shape, the layouts of A, B and the accumulators, and the types of A and B and of the accumulators.
WMMA = [
    "<m16n16k16|m8n32k16|m32n8k16> <row col row|col row col|row row row> <f16 f32|f16 f16|bf16 f32|s8 s32>",
    "m16n16k8 <row col row|col row col> tf32 f32",
    "m8n8k4 <row col row|col row col> f64 f64",
    "m8n8k32 row col row <s4|u4> s32",
]

REGION = 16384  # bytes for each of A, B and C
STRIDE = 64  # elements between the lines of a wmma matrix


def dimensions(shape: str) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\d+", shape)[:3])
    return m, n, k


class Fragment:
    def __init__(self, name: str, kind: str, elements: int):
        self.bits = 64 if kind == "f64" else 32
        self.registers = [f"%{name}{i}" for i in range(elements * values.bits_of(kind) // 32 // self.bits)]
        self.declaration = f".reg .b{self.bits} {', '.join(self.registers)};"

    def __str__(self) -> str:
        return "{" + ", ".join(self.registers) + "}"

    def load(self, region: int) -> str:
        offsets = (region * REGION + i * self.bits // 8 for i in range(len(self.registers)))
        return " ".join(
            f"ld.global.b{self.bits} {register}, [%mine+{offset}];"
            for register, offset in zip(self.registers, offsets, strict=True)
        )

    def store(self) -> str:
        return " ".join(
            f"st.global.b{self.bits} [%result+{8 * i}], {r};" for i, r in enumerate(self.registers)
        )


def one_warp(name: str, kinds: list[str], lines: list[str], results: int = 32 * 8) -> Case:
    """Each lane has 64 bytes of each input region at %mine, and 64 for its results at %result."""
    start = ".reg .b64 %mine, %result; mad.wide.u32 %mine, %t, 64, %in; mad.wide.u32 %result, %t, 64, %out;"
    data = b"".join(values.small_whole_numbers(kind, REGION, str(i)) for i, kind in enumerate(kinds))
    return Case(name, "\n    ".join([start, *lines]), data, 32, results)


def types_of(form: str) -> list[str]:
    return [word for word in form.split(".") if re.fullmatch(r"([bsuf]|bf|tf|e\dm)\d+", word)]


def mma(form: str) -> Case:
    m, n, k = dimensions(form)
    kinds = types_of(form)
    d, a, b, c = map(Fragment, "dabc", kinds, (m * n, m * k, n * k, m * n))
    lines = [fragment.declaration for fragment in (d, a, b, c)] + [a.load(0), b.load(1), c.load(2)]
    return one_warp(
        f"mma.{form}", kinds[1:], [*lines, f"mma.sync.aligned.{form} {d}, {a}, {b}, {c};", d.store()]
    )


def rounded_mma(form: str) -> Case:
    data = b"".join(values.rough_numbers(kind, REGION, str(i)) for i, kind in enumerate(types_of(form)[1:]))
    return dataclasses.replace(mma(form), name=f"mma.{form}, rounded", data=data)


def wmma(form: str) -> Case:
    """Through memory, since the manual does not say how these fragments lie in registers."""
    shape, a_layout, b_layout, layout, kind, total = form.split()
    m, n, k = dimensions(shape)
    a, b = (Fragment(name, kind, 512 if kind == "f16" else rows * k) for name, rows in (("a", m), ("b", n)))
    c = Fragment("c", total, m * n)
    types = f"{total}.{total}" if kind == "f16" else f"{total}.{kind}.{kind}.{total}"
    lines = [a.declaration, b.declaration, c.declaration]
    for i, (name, fragment, order, of) in enumerate(
        (("a", a, a_layout, kind), ("b", b, b_layout, kind), ("c", c, layout, total))
    ):
        load = f"wmma.load.{name}.sync.aligned.{order}.{shape}.global.{of}"
        lines += [f"{load} {fragment}, [%in+{i * REGION}], {STRIDE};"]
    lines += [f"wmma.mma.sync.aligned.{a_layout}.{b_layout}.{shape}.{types} {c}, {a}, {b}, {c};"]
    lines += [f"wmma.store.d.sync.aligned.{layout}.{shape}.global.{total} [%out], {c};"]
    return one_warp(f"wmma {form}", [kind, kind, total], lines)


def wmma_accumulator(kind: str) -> Case:
    """Unspecified, but programs index these fragments all the same."""
    c = Fragment("c", kind, 256)
    code = f"wmma.load.c.sync.aligned.row.m16n16k16.global.{kind}"
    return one_warp(code, ["b32"], [c.declaration, f"{code} {c}, [%in];", c.store()])


def tile_transfers(form: str) -> Iterator[Case]:
    """The lanes name the rows in a shuffled order."""
    tiles = Fragment("x", "b16", 64 * int(form[1]))
    start = [
        f".shared .align 16 .b8 rows[512]; .reg .b32 %own, %row, %w<4>; {tiles.declaration}",
        "mov.u32 %row, rows; mad.lo.u32 %own, %t, 16, %row;",
        "xor.b32 %w0, %t, 13; mad.lo.u32 %row, %w0, 16, %row;",
        "ld.global.v4.b32 {%w0, %w1, %w2, %w3}, [%mine]; st.shared.v4.b32 [%own], {%w0, %w1, %w2, %w3};",
        "bar.warp.sync -1;",
    ]
    suffix = f"sync.aligned.m8n8.{form}.shared.b16"
    yield one_warp(
        f"ldmatrix.{form}", ["b32"], [*start, f"ldmatrix.{suffix} {tiles}, [%row];", tiles.store()]
    )
    end = "bar.warp.sync -1; ld.shared.v4.b32 {%w0, %w1, %w2, %w3}, [%own];"
    end += "st.global.v4.b32 [%result], {%w0, %w1, %w2, %w3};"
    store = f"{tiles.load(1)} stmatrix.{suffix} [%row], {tiles};"
    yield one_warp(f"stmatrix.{form}", ["b32", "b32"], [*start, store, end])


def cases() -> Iterator[Case]:
    for pattern, signature in COLLECTIVES:
        yield from (per_thread(code, *signature.split()) for code in expand(pattern))
    yield from (mma(form) for pattern in MMA for form in expand(pattern))
    yield from (rounded_mma(form) for pattern in ROUNDED_MMA for form in expand(pattern))
    yield from (wmma(form) for pattern in WMMA for form in expand(pattern))
    yield from map(wmma_accumulator, ("f32", "f16", "s32"))
    for form in expand("<x1|x2|x4><|.trans>"):
        yield from tile_transfers(form)
