"""Compares the bounds check with a plain model, on random index arithmetic.

The passes prove some of these accesses inside, test others by their index, and reorder the loads.
"""

import random
from collections import Counter
from pathlib import Path

import pytest
from harness import output_of

THREADS = 32
TABLE_WORDS = 64
BUFFER_BYTES = {"%small": 128, "%large": 1024}
WORD = 2**32


def signed(x):
    return x - WORD * (x >= WORD // 2)


# Each with the constants to choose from.
STEPS = {
    "and.b32": (lambda x, c: x & c, [7, 31, 63, 64, 127]),
    "or.b32": (lambda x, c: x | c, [1, 32, 64]),
    "xor.b32": (lambda x, c: x ^ c, [1, 33, 64]),
    "add.s32": (lambda x, c: x + c, [-2, -1, 1, 32]),
    "mul.lo.s32": (lambda x, c: x * c, [2, 3, -1, 2**30]),
    "shl.b32": (lambda x, c: x << c, [1, 2, 30]),
    "shr.u32": (lambda x, c: x >> c, [1, 4, 25, 26]),
    "shr.s32": (lambda x, c: signed(x) >> c, [1, 4, 26]),
    "rem.u32": (lambda x, c: x % c, [63, 64, 65]),
    "rem.s32": (lambda x, c: abs(signed(x)) % c * (-1 if signed(x) < 0 else 1), [64]),
    "min.u32": (min, [63, 64]),
    "min.s32": (lambda x, c: min(signed(x), c), [63]),
}
# How an index becomes an offset in bytes, with %o as the result.
SCALINGS = {
    "mul.wide.s32 %o, %i, 4;": lambda x: 4 * signed(x),
    "mul.wide.u32 %o, %i, 4;": lambda x: 4 * x,
    "mul.wide.s32 %o, %i, 12;": lambda x: 12 * signed(x),
    "cvt.s64.s32 %w, %i; shl.b64 %o, %w, 3;": lambda x: 8 * signed(x),
    "cvt.u64.u32 %w, %i; shl.b64 %o, %w, 2;": lambda x: 4 * x,
}
START = f""".version 8.0
.target sm_75
.address_size 64
.visible .entry indexed(.param .u64 out, .param .u64 small, .param .u64 large)
{{
.reg .b32 %r<999>, %thread, %noise, %sum, %table;
.reg .b64 %d<999>, %out, %small, %large;
.shared .align 4 .b32 table[{TABLE_WORDS}];
ld.param.u64 %out, [out]; ld.param.u64 %small, [small]; ld.param.u64 %large, [large];
mov.u32 %thread, %tid.x; mul.lo.s32 %noise, %thread, 0x9E3779B1; mov.b32 %sum, 0; mov.b32 %table, table;
mad.lo.s32 %r0, %thread, 8, %table; st.shared.b32 [%r0], 1; st.shared.b32 [%r0+4], 1; bar.sync 0;"""


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = START.splitlines()
        self.names = iter(range(1, 999))
        self.bad = Counter()
        self.sums = [0] * THREADS

    def new(self, kind):
        return f"%{kind}{next(self.names)}"

    def index(self):
        name, factor = self.random.choice([("%thread", 1), ("%noise", 0x9E3779B1)])
        values = [thread * factor % WORD for thread in range(THREADS)]
        for opcode in self.random.choices(list(STEPS), k=self.random.randint(1, 3)):
            step, constants = STEPS[opcode]
            constant, source, name = self.random.choice(constants), name, self.new("r")
            self.lines.append(f"{opcode} {name}, {source}, {constant};")
            values = [step(value, constant) % WORD for value in values]
        return name, values

    def read_table(self):
        (index, values), address, result = self.index(), self.new("r"), self.new("r")
        offset = self.random.choice([0, 0, 0, 4, -4])
        self.lines += [
            f"mad.lo.s32 {address}, {index}, 4, %table;",
            f"ld.shared.b32 {result}, [{address}+{offset}];",
        ]
        for thread, value in enumerate(values):
            is_inside = (4 * value + offset) % WORD < 4 * TABLE_WORDS
            self.sums[thread] += is_inside
            self.bad[len(self.lines)] += not is_inside
        self.lines.append(f"add.s32 %sum, %sum, {result};")

    def read_buffers(self):
        (index, values), bytes_in = self.index(), self.new("d")
        code, scale = self.random.choice(list(SCALINGS.items()))
        self.lines.append(code.replace("%o", bytes_in).replace("%i", index).replace("%w", self.new("d")))
        if self.random.random() < 0.2:
            self.lines.append(f"@%never mov.b32 {index}, 0; @!%never mov.b32 {index}, 0;")
        for pointer, size in BUFFER_BYTES.items():
            address, offset = self.new("d"), self.random.choice([0, 0, 8, -4])
            self.lines += [
                f"add.s64 {address}, {pointer}, {bytes_in};",
                f"ld.global.b32 {self.new('r')}, [{address}+{offset}];",
            ]
            self.bad[len(self.lines)] += sum(not 0 <= scale(value) + offset <= size - 4 for value in values)

    def text(self):
        self.lines.append(".reg .pred %never; setp.eq.u64 %never, %out, 0;")
        for _ in range(60):
            self.random.choice([self.read_table, self.read_table, self.read_buffers])()
        return "\n".join(
            [*self.lines, "mad.wide.u32 %d0, %thread, 4, %out; st.global.b32 [%d0], %sum; ret;", "}"]
        )


@pytest.mark.parametrize("seed", range(5))
def test_findings_and_skips_are_the_models(gpudbg, seed):
    kernel = Kernel(seed)
    command = [
        gpudbg.cc(Path(__file__).parent / "checks/random_indices.c"),
        gpudbg.source("indexed.ptx", kernel.text()),
        "run",
    ]
    done, report = gpudbg.checked(command, checks="bounds")
    assert done.stdout.split() == [*map(str, kernel.sums), "ok"], output_of(done)
    found = Counter()
    for finding in report["findings"]:
        found[finding["stack"][0]["ptx_line"]] += finding["count"]
    assert found == +kernel.bad
    assert 0 < len(found) < len(kernel.bad)
