"""A case is a kernel, the bytes it reads, and how to judge the bytes it writes."""

import functools
import itertools
import re
import struct
from dataclasses import dataclass

import values

HEADER = ".version 8.4\n.target sm_90\n.address_size 64\n"


@dataclass(frozen=True)
class Tolerance:
    """For an .approx instruction: a finite result may be off by `ulps`, or by `absolute`."""

    kind: str
    ulps: float
    absolute: float = 0


@dataclass(frozen=True)
class Case:
    name: str
    body: str  # finds its buffers in %in and %out, and its thread's number in %t
    data: bytes
    threads: int
    results: int  # of 64 bits each
    tolerance: Tolerance | None = None

    def kernel(self, name: str) -> str:
        return f"""
.visible .entry {name}(.param .u64 in, .param .u64 out) .maxntid {self.threads}, 1, 1
{{
    .reg .b64 %in, %out;
    .reg .b32 %t;
    ld.param.u64 %in, [in]; cvta.to.global.u64 %in, %in;
    ld.param.u64 %out, [out]; cvta.to.global.u64 %out, %out;
    mov.u32 %t, %tid.x;
    {self.body}
    ret;
}}
"""

    def inputs_of(self, result: int) -> str:
        size = len(self.data) // self.threads
        if self.results != self.threads or size > 32:
            return f"result {result}"
        return " ".join(
            f"{word:x}" for word in struct.unpack_from(f"<{size // 8}Q", self.data, result * size)
        )


def expand(pattern: str) -> list[str]:
    """`a<b|c><.d|>` gives ab.d, ab, ac.d and ac."""
    parts = re.split(r"<([^<>]*\|[^<>]*)>", pattern)
    choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
    return ["".join(choice) for choice in itertools.product(*choices)]


@functools.cache
def packed_rows(kinds: tuple[str, ...], count: int) -> bytes:
    return b"".join(struct.pack(f"<{len(kinds)}Q", *row) for row in values.operand_rows(list(kinds), count))


def declare(register: str, kind: str) -> str:
    return f".reg .{'pred' if kind == 'pred' else f'b{max(values.bits_of(kind), 16)}'} {register};"


def load(register: str, kind: str, offset: int) -> str:
    if kind == "pred":
        return f"ld.global.b32 %w0, [%in+{offset}]; setp.ne.b32 {register}, %w0, 0;"
    return f"ld.global.b{max(values.bits_of(kind), 16)} {register}, [%in+{offset}];"


def per_thread(code: str, result: str, *kinds: str, tolerance: Tolerance | None = None) -> Case:
    """Each thread computes %d from its own %a, %b, %c and %e. A lone mnemonic gets these as its operands.

    Longer code may use %w0 to %w3, %p0 to %p1, and the eight bytes at %out and, in shared memory, at %own.
    """
    threads = 256 if len(kinds) == 1 else 1024
    inputs = ["%a", "%b", "%c", "%e"][: len(kinds)]
    statement = code if " " in code else f"{code} {', '.join(['%d', *inputs])}"
    lines = [
        ".reg .b32 %w<4>, %own; .reg .pred %p<2>; .shared .align 8 .b8 slots[8192];",
        declare("%d", result),
    ]
    lines += [f"mad.wide.u32 %in, %t, {8 * len(kinds)}, %in; mad.wide.u32 %out, %t, 8, %out;"]
    if "%own" in code:
        lines += ["mov.u32 %own, slots; mad.lo.u32 %own, %t, 8, %own;"]
    for i, (register, kind) in enumerate(zip(inputs, kinds, strict=True)):
        lines += [declare(register, kind), load(register, kind, 8 * i)]
    lines += [f"{statement};"]
    if result == "pred":
        lines += ["selp.b32 %w0, 1, 0, %d; st.global.b32 [%out], %w0;"]
    else:
        lines += [f"st.global.b{values.bits_of(result)} [%out], %d;"]
    return Case(code, "\n    ".join(lines), packed_rows(kinds, threads), threads, threads, tolerance)
