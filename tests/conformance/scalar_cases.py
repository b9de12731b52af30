"""Instructions that each thread runs on its own operands."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

from case import Case, Tolerance, expand, per_thread

INTEGER = "<s16|u16|s32|u32|s64|u64>"
WORD = "<s32|u32>"
BITS = "<b16|b32|b64>"
ROUND = "<rn|rz|rm|rp>"
HALF = "<f16|f16x2>"
BRAIN = "<bf16|bf16x2>"
REAL_TESTS = "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"
BOTH = "selp.b32 %w0, 1, 0, %p0; selp.b32 %w1, 2, 0, %p1; or.b32 %d, %w0, %w1"
CARRY = "addc.u32 %d, 0, 0"

# A pattern, then the kinds of the result and the operands. T is the first instruction's last type, S its
# first type, and W is twice as wide as T.
EXACT = [
    (f"<add|sub|min|max|div|rem|mul.lo|mul.hi>.{INTEGER}", "T T T"),
    (f"<mad.lo|mad.hi|sad>.{INTEGER}", "T T T T"),
    ("mul.wide.<s16|u16|s32|u32>", "W T T"),
    ("mad.wide.<s16|u16|s32|u32>", "W T T W"),
    ("<add.sat|sub.sat|min.relu|max.relu>.s32", "T T T"),
    ("<add|min|max>.<s16x2|u16x2>", "T T T"),
    ("<min|max>.relu.s16x2", "T T T"),
    ("<mad|mad24>.hi.sat.s32", "T T T T"),
    (f"mul24.<lo|hi>.{WORD}", "T T T"),
    (f"mad24.<lo|hi>.{WORD}", "T T T T"),
    ("<abs|neg>.<s16|s32|s64>", "T T"),
    (f"<dp4a|dp2a.lo|dp2a.hi>.{WORD}.{WORD}", "T T T T"),
    (f"add.cc.u32 %w0, %a, %b; {CARRY}", "u32 T T"),
    (f"add.cc.u64 %a, %a, %b; {CARRY}", "u32 T T"),
    (f"sub.cc.u32 %w0, %a, %b; {CARRY}", "u32 T T"),
    ("<add|sub>.cc.u32 %w0, %a, %b; subc.u32 %d, %a, %c", "T T T T"),
    ("sub.cc.u64 %d, %a, %b; subc.cc.u64 %d, %c, %d; subc.u64 %d, %d, 0", "T T T T"),
    (f"add.cc.u32 %w0, %a, %b; addc.cc.u32 %w0, %w0, %c; {CARRY}", "T T T T"),
    (f"mad.<lo|hi>.cc.{WORD} %w0, %a, %b, %c; {CARRY}", "T T T T"),
    ("mad.lo.cc.u64 %d, %a, %b, %c; madc.hi.u64 %d, %a, %b, %c", "T T T T"),
    (f"<and|or|xor>.{BITS}", "T T T"),
    ("<and|or|xor>.pred", "pred pred pred"),
    (f"<not|cnot>.{BITS}", "T T"),
    (f"shl.{BITS}", "T T count"),
    (f"shr.{INTEGER}", "T T count"),
    ("shf.<l|r>.<clamp|wrap>.b32", "T T T count"),
    ("<popc|clz>.<b32|b64>", "u32 T"),
    ("brev.<b32|b64>", "T T"),
    ("bfind<.shiftamt|>.<s32|u32|s64|u64>", "u32 T"),
    ("fns.b32", "T T bit step"),
    ("bfe.<s32|u32|s64|u64>", "T T count count"),
    ("bfi.<b32|b64>", "T T T count count"),
    ("bmsk.<clamp|wrap>.b32", "T count count"),
    (f"szext.<clamp|wrap>.{WORD}", "T T count"),
    ("prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16>", "T T T T"),
    ("lop3.b32 %d, %a, %b, %c, <0x1a|0x96|0xe8>", "T T T T"),
    (f"v<add|sub|absdiff|min|max>.{WORD}.s32.{WORD}<|.sat>", "T T T"),
    (f"v<add|absdiff>.{WORD}.u32.s32.sat %d<.b1|.h0>, %a.h1, %b.b2, %c", "T T T T"),
    ("v<sub|max>.s32.s32.s32.<add|min|max> %d, %a.b3, %b.h0, %c", "T T T T"),
    ("v<shl|shr>.u32.u32.u32.<clamp|wrap>.add", "T T count T"),
    ("vshr.s32.s32.u32.clamp", "T T count"),
    (f"vset.{WORD}.{WORD}.<lt|ge>", "T T T"),
    ("v<add|sub|avrg|absdiff|min|max><2|4>.<u32.u32.u32|s32.s32.s32><|.sat|.add>", "T T T T"),
    (f"vset<2|4>.{WORD}.{WORD}.<eq|le>", "T T T T"),
    ("vadd4.u32.u32.u32<|.add> %d.b310, %a.b7140, %b.b2256, %c", "T T T T"),
    ("vsub2.s32.s32.u32.sat %d.h1, %a.h03, %b.h21, %c", "T T T T"),
    (f"<add|sub|mul|div>.{ROUND}<|.ftz>.f32", "T T T"),
    ("<add|sub|mul><|.sat|.ftz.sat>.f32", "T T T"),
    (f"<add|sub|mul|div>.{ROUND}.f64", "T T T"),
    (f"fma.{ROUND}.<f32|ftz.f32|sat.f32|f64>", "T T T T"),
    (f"<rcp|sqrt>.{ROUND}.<f32|ftz.f32|f64>", "T T"),
    ("<abs|neg>.<f32|ftz.f32|f64|f16|ftz.f16|f16x2|bf16|bf16x2>", "T T"),
    ("copysign.<f32|f64>", "T T T"),
    ("<min|max><|.ftz><|.NaN><|.xorsign.abs>.<f32|f16|f16x2>", "T T T"),
    (f"<min|max><|.NaN><|.xorsign.abs>.{BRAIN}", "T T T"),
    ("<min|max>.f64", "T T T"),
    (f"<add|sub|mul><|.ftz><|.sat>.{HALF}", "T T T"),
    (f"<add|sub|mul>.rn.{BRAIN}", "T T T"),
    (f"fma.rn<|.ftz><|.sat|.relu>.{HALF}", "T T T T"),
    (f"fma.rn<|.relu>.{BRAIN}", "T T T T"),
    ("testp.<finite|infinite|number|notanumber|normal|subnormal>.<f32|f64>", "pred T"),
    (f"setp.<eq|ne|lt|le|gt|ge>.{INTEGER}", "pred T T"),
    ("setp.<lo|ls|hi|hs>.u32", "pred T T"),
    (f"setp.{REAL_TESTS}.<f32|ftz.f32|f64|f16|bf16>", "pred T T"),
    (f"setp.lt.<and|or|xor>.<s32|f32|f16x2|bf16x2> %p0|%p1, %a, %b, !%c; {BOTH}", "u32 T T pred"),
    ("set.<lt|ne>.<u32|s32|f32|f16|bf16>.<s32|u64|f32|f64>", "S T T"),
    ("set.<gt|equ>.<u32.f16|u16.f16|f16.f16|u32.bf16|u32.f16x2|f16x2.f16x2|bf16x2.bf16x2>", "S T T"),
    (f"selp.{BITS}", "T T T pred"),
    ("slct.<b32.s32|b64.f32|ftz.b32.f32>", "S S S T"),
    (f"cvt.{ROUND}<|.ftz>.<f16.f32|bf16.f32|f32.f64>", "S T"),
    (f"cvt.{ROUND}.<f16.f64|bf16.f64|bf16.f16|f16.bf16|sat.f16.f32|sat.f32.f64>", "S T"),
    ("cvt<|.ftz>.<f32.f16|f64.f32|f32.f32|sat.f32.f32|f32.bf16>", "S T"),
    ("cvt.<f64.f16|f64.bf16|sat.f64.f64|sat.f16.f16|f64.f64>", "S T"),
    (f"cvt.{ROUND}i.<f32.f32|ftz.f32.f32|f64.f64|f16.f16|bf16.bf16>", "S T"),
    (f"cvt.{ROUND}i.<s32|u32|s64|u64>.<f32|f64>", "S T"),
    (f"cvt.<rni|rzi>.{INTEGER}.<f16|bf16>", "S T"),
    ("cvt.<rni|rzi>.<s8|u8|s16|u16>.<f32|f64>", "S T"),
    ("cvt.<rmi|rpi>.ftz.s32.f32", "S T"),
    (f"cvt.{ROUND}.<f16|bf16|f32|f64>.<s32|u32|s64|u64>", "S T"),
    ("cvt.rn.<f16|f32|f64>.<s8|u8|s16|u16>", "S T"),
    ("cvt.<rn|rz>.<relu|satfinite|relu.satfinite>.<f16|bf16>.f32", "S T"),
    ("cvt.<rn|rz><|.relu|.satfinite>.<f16x2|bf16x2>.f32", "S T T"),
    ("cvt.<rna|rna.satfinite|rn|rz|rn.relu>.tf32.f32", "S T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32", "S T T"),
    ("cvt.rn.satfinite.<e4m3x2|e5m2x2>.f32 %d, %a, %a", "S T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f16x2", "S T"),
    ("cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2>", "S T"),
    ("cvt.pack.sat.<u16|s16>.s32", "u32 T T"),
    ("cvt.pack.sat.<u8|s8|u4|s4|u2|s2>.s32.b32", "T T T T"),
    ("cvt.<s8|u8|s16|u16>.s32 %d, %a", "s32 T"),
    ("<ld.global.s8|ld.global.u8|ld.global.s16|ld.global.s32> %d, [%in]", "s64 u64"),
]

# Two results are a few units in the last place apart at most when both are within the manual's bounds.
APPROXIMATE = [
    ("<rcp|sqrt|rsqrt|ex2>.approx<|.ftz>.f32", "T T", 3, 0),
    ("div.<approx|full><|.ftz>.f32", "T T T", 3, 0),
    ("lg2.approx<|.ftz>.f32", "T T", 3, 2**-21),
    ("tanh.approx.f32", "T T", 2**13, 0),
    ("rsqrt.approx.f64", "T T", 2, 0),
    ("<rcp|rsqrt>.approx.ftz.f64", "T T", 2**33, 0),
    (f"<ex2|tanh>.approx.{HALF}", "T T", 2, 0),
    (f"<ex2.approx.ftz|tanh.approx>.{BRAIN}", "T T", 2, 0),
    ("<sin|cos>.approx<|.ftz>.f32", "T angle", 2, 2**-19),
]

ATOMICS = [
    "<add|min|max>.<s32|u32|u64>",
    "<min|max>.s64",
    "<and|or|xor|exch>.<b32|b64>",
    "<inc|dec>.u32",
    "add.<f32|f64|noftz.f16|noftz.f16x2|noftz.bf16|noftz.bf16x2>",
]

TYPE = re.compile(r"\.((?:[bsuf]|bf|tf)\d+(?:x2)?|e\dm\dx2)(?=\.|$)")


def kinds_for(code: str, signature: str) -> list[str]:
    types = TYPE.findall(code.split()[0]) or ["pred"]
    wide = types[-1][0] + {"16": "32", "32": "64"}.get(types[-1][1:], "")
    return [{"T": types[-1], "S": types[0], "W": wide}.get(kind, kind) for kind in signature.split()]


def integer_conversions() -> Iterator[Case]:
    for to, source in itertools.product(expand("<s|u><8|16|32|64>"), repeat=2):
        yield per_thread(f"cvt.{to}.{source}", to, source)
        to_bits, source_bits = int(to[1:]) - (to[0] == "s"), int(source[1:]) - (source[0] == "s")
        if to_bits < source_bits or (to[0], source[0]) == ("u", "s"):
            yield per_thread(f"cvt.sat.{to}.{source}", to, source)


def atomics() -> Iterator[Case]:
    """What is left in memory."""
    for space, place in (("global", "[%out]"), ("shared", "[%own]")):
        for operation in [*itertools.chain(*map(expand, ATOMICS)), *expand("cas.<b16|b32|b64>")]:
            kind = operation.split(".")[-1]
            bits = "b32" if kind.endswith("x2") else f"b{kind[-2:]}"
            operands = ["%b", "%c"] if operation.startswith("cas") else ["%b"]
            code = f"st.volatile.{space}.{bits} {place}, %a; atom.{space}.{operation} %d, {place}, "
            code += f"{', '.join(operands)}; ld.volatile.{space}.{bits} %d, {place}"
            case = per_thread(code, kind, kind, *[kind] * len(operands))
            yield dataclasses.replace(case, name=f"atom.{space}.{operation}")


def cases() -> Iterator[Case]:
    for pattern, signature in EXACT:
        for code in expand(pattern):
            yield per_thread(code, *kinds_for(code, signature))
    for pattern, signature, ulps, absolute in APPROXIMATE:
        for code in expand(pattern):
            kinds = kinds_for(code, signature)
            yield per_thread(code, *kinds, tolerance=Tolerance(kinds[0], ulps, absolute))
    yield from integer_conversions()
    yield from atomics()
