"""Random PTX, from a seed. It tries more than PTX allows, and ptxas says which lines must go.

A module's kernel is k(in, out), for one block of 32 threads. A `tame` one can be run: each thread keeps to
its own 128 bytes of `in`, of shared and of local memory, every loop ends, and `out` gets a digest of all
registers. Any other is only fit to be assembled.
"""

import itertools
import random
import re
from pathlib import Path

from assembling import assemble

TARGETS = [("8.5", "sm_90"), ("8.5", "sm_90a"), ("8.8", "sm_100a"), ("8.8", "sm_100a"), ("6.3", "sm_75")]
SLICE = 128
WIDTHS = {"pred": 1, "f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "tf32": 32, "e4m3x2": 16}
INTEGER_TYPES = [f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in "bus"]
REGISTER_TYPES = ["pred", *INTEGER_TYPES, "f16", "f16x2", "f32", "f64", "b128"]
VECTOR_REGISTERS = [(2, "f32"), (4, "f32"), (2, "b32"), (4, "b16"), (2, "f64"), (4, "b8")]
MEMORY_TYPES = [*INTEGER_TYPES, "f32", "f32", "f32", "f32", "f64", "f64", "b128"]
FLOATS = ["1.0", "0.0", "-2.5", "1e30", "0f7F800000", "0fFF800000", "0f7FC00000", "0d3FF8000000000000"]
INTEGERS = ["0", "1", "-1", "3", "8", "16", "255", "0x7f800000", "0x7c00", "(2+3)", "WARP_SZ", "0x80000000"]
SPECIALS = ["%tid.x", "%tid.y", "%ntid.x", "%ctaid.x", "%laneid", "%lanemask_lt"]
WILD_SPECIALS = ["%clock", "%smid", "%envreg1", "%dynamic_smem_size"]

TAME, WILD = (
    part.splitlines()[1:] for part in Path(__file__).with_suffix(".txt").read_text().split("\n\n")[1:]
)
DECLARATIONS = f"""\
.address_size 64
.file 1 "random.cu"
.global .align 16 .f32 table[32] = {{1.0, 2.0, 3.0}};
.const .align 16 .f32 constants[32] = {{4.0}};
.shared .align 16 .b32 tile[{32 * SLICE // 4}];
.shared .align 8 .b64 input;
.extern .shared .align 16 .b8 dynamic[];
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.extern .func (.param .b64 block) malloc(.param .b64 size);
.extern .func free(.param .b64 block);"""


def width_of(type_):
    return WIDTHS.get(type_) or int(type_[1:])


class Function:
    """Writes one body. Whatever must stay together is on one line."""

    def __init__(self, module, results=(), parameters=()):
        self.module, self.tame, self.random = module, module.tame, module.random
        self.pick, self.chance = self.random.choice, lambda p: self.random.random() < p
        self.results, self.parameters = results, parameters
        self.lines, self.labels = [], [f"L{i}" for i in range(self.random.randrange(6))]
        # With few types in use, results meet their readers more often.
        self.count = self.pick([1, 2, 3])
        self.templates = self.random.sample(TAME, 14) + self.random.sample(WILD, 0 if self.tame else 10)

    def register(self, type_, wider=False):
        width = width_of(type_)
        if wider and width < 64 and self.chance(0.3):
            return (
                f"%b{self.pick([w for w in (16, 32, 64) if w > width])}_{self.random.randrange(self.count)}"
            )
        if type_ == "f32" and self.chance(0.06):
            return self.pick(["%v2f32_0.x", "%v2f32_1.y", "%v4f32_0.w", "%v4f32_1.b"])
        if type_ not in REGISTER_TYPES or (type_ != "pred" and self.chance(0.25)):
            type_ = f"b{width}"
        elif type_[0] in "bus" and self.chance(0.3):
            type_ = self.pick(
                [t for t in REGISTER_TYPES if width_of(t) == width and (type_[0] == "b" or t[0] != "f")]
            )
        return f"%{type_}_{self.random.randrange(self.count)}"

    def source(self, type_, wider=False):
        if type_ == "b128" and self.tame:
            return self.register(type_)
        if not self.chance(0.2) or (width_of(type_) in (16, 128) and type_[0] in "bf" and self.chance(0.7)):
            return self.register(type_, wider)
        is_float = type_ in ("f32", "f64") or (type_ in ("b32", "b64") and self.chance(0.1))
        return self.pick(FLOATS if is_float else ["0", "1"] if type_ == "pred" else INTEGERS)

    def address(self, space, size, reads=False):
        offset = self.random.randrange(0, SLICE // 2, size)
        if not self.tame and self.chance(0.15):
            odd = [
                offset,
                0,
                -16,
                1 << 32,
                "%b64_0",
                "%u32_0" if space in ("shared", "local", "const") else 8,
                "%s64_0+-8",
                "%b64_0+0x7fffffff",
            ]
            return f"[{self.pick([*odd, 'table+4096', 'tile', 'dynamic+16', 'own+-4', 'constants'])}]"
        named = {"local": "own", "const": "constants", "global": "table" if reads else None}.get(space)
        if not self.tame:
            named = named or {"shared": "tile"}.get(space, self.pick(["table", "tile", "own"]))
        if not self.tame and self.chance(0.03):
            return f"{named}[{self.register(self.pick(['u32', 's64']))}{self.pick(['', '+1'])}]"
        if named and self.chance(0.35):
            return self.pick([f"[{named}]", f"[{named}+{offset}]", f"{named}[{offset // 4}]"])
        base = f"%{space}{self.random.randrange(2)}"
        return self.pick([f"[{base}]", f"[{base}+{offset}]"])

    def operand(self, found):
        role, type_, size = found.groups()
        if role == "m":
            return self.address(type_, int(size[1:]))
        return (self.source if role in "sx" else self.register)(type_, role in "wx")

    def expand(self, template):
        chosen = {}

        def choose(found):
            chosen[found[1]] = choice = self.pick(found[2].split("|"))
            return choice

        while (shorter := re.sub(r"\((?:([A-Z])=)?([^()]*)\)", choose, template)) != template:
            template = shorter
        template = re.sub(r":([STU])\b", lambda found: f":{chosen[found[1]]}", template)
        template = template.replace("SPECIAL", self.pick(SPECIALS + ([] if self.tame else WILD_SPECIALS)))
        text = re.sub(r"\b([dsrwxm]):(\w+)(:\d+)?", self.operand, template)
        return text.translate(str.maketrans("<>!~", "()|!")).replace(".generic", "")

    def guard(self):
        return f"@{self.pick(['', '!'])}{self.register('pred')} " if self.chance(0.25) else ""

    def access(self):
        is_load = self.chance(0.55)
        space = self.pick(["global", "global", "shared", "local", "generic", *(["const"] if is_load else [])])
        type_, count = self.pick(MEMORY_TYPES), self.pick([1, 1, 1, 2, 4])
        count = count if count * width_of(type_) <= 128 else 1
        one = self.register if is_load else self.source
        wider = count == 1 and type_[0] != "f"
        items = [
            "_" if is_load and count > 1 and self.chance(0.2) else one(type_, wider) for _ in range(count)
        ]
        value = "{" + ", ".join(items) + "}" if count > 1 or self.chance(0.1) else items[0]
        if (count, type_) in VECTOR_REGISTERS and self.chance(0.4):
            value = f"%v{count}{type_}_{self.random.randrange(2)}"
        order = self.pick(
            [".volatile", ".relaxed.gpu", ".acquire.cta" if is_load else ".release.gpu", ".weak"]
        )
        name = f"{order if self.chance(0.2) else ''}.{space}{f'.v{count}' * (count > 1)}.{type_}"
        address = self.address(space, count * width_of(type_) // 8, is_load)
        return (f"ld{name} {value}, {address}" if is_load else f"st{name} {address}, {value}").replace(
            ".generic", ""
        )

    def move_pointer(self):
        """Pointer 0 of each space stays within the first half of the slice that pointer 1 is the start of."""
        space = self.pick(["global", "shared", "local", "generic", "const"])
        bits = self.module.shared_bits if space == "shared" else 64
        moves = [
            f"add.s{bits} %{space}0, %{space}1, (0|16|48)",
            f"selp.b{bits} %{space}0, %{space}0, %{space}1, r:pred",
        ]
        if bits == 64:
            moves += [f"cvta.{space}.u64 %generic0, %{space}0"] * (space not in ("generic", "const"))
            moves += [f"{{ .reg .b32 i; and.b32 i, s:b32, 3; mad.wide.u32 %{space}0, i, 16, %{space}1; }}"]
        return self.expand(self.pick(moves))

    def declaration(self):
        space = self.pick(["local", "global", "const", *([] if self.tame else ["shared"])])
        name = self.pick(["inner", "table", "x", "%b32_9"])
        start = " = {1.0, 2.0}" if space in ("global", "const") else ""
        store = f"st.{space}.f32 [{name}+4], {self.source('f32')};" if not start else ""
        load = f"ld.{space}.f32 {self.register('f32')}, [{name}+4];"
        return f"{{ .{space} .align 8 .f32 {name}[2]{start}; {store} {load} }}"

    def call(self):
        if not self.module.callees:
            return self.access()
        name, results, parameters = self.pick(self.module.callees)
        before, after, lists = [], [], []
        for stem, signature in (("r", results), ("a", parameters)):
            names = []
            for i, (space, type_, count) in enumerate(signature):
                own, one = f"passed_{stem}{i}", self.register if stem == "r" else self.source
                if space == "reg" or (count == 1 and self.chance(0.2)):
                    names.append(one(type_))
                    continue
                names.append(own)
                before.insert(0, declarator(space, type_, count, own) + ";")
                for place in places(own, type_, count):
                    if stem == "r":
                        after.append(f"ld.param.{type_} {one(type_)}, {place};")
                    else:
                        before.append(f"st.param.{type_} {place}, {one(type_)};")
            lists.append("(" + ", ".join(names) + ")")
        target, last = name, ""
        if self.chance(0.25):
            target, last = "to", ", kind"
            kind = self.pick(
                [f".calltargets {name}", ".callprototype " + signature_of("_", results, parameters, "_")]
            )
            before.insert(0, f".reg .b64 to; mov.u64 to, {name}; kind: {kind};")
        operands = (
            f"{lists[0]}, " * bool(results) + target + f", {lists[1]}" * bool(parameters or last) + last
        )
        guard = "" if after and self.tame else self.guard()
        opcode = "call" if self.tame else self.pick(["call", "call", "call.uni"])
        return " ".join(["{", *before, f"{guard}{opcode} {operands};", *after, "}"])

    def jump(self):
        """Each jump uses fuel, so every loop ends, whichever way it is entered."""
        if not self.labels:
            return self.access()
        label = self.pick(self.labels)
        if not self.tame and self.chance(0.5):
            return self.guard() + self.pick([f"bra {label}", f"bra.uni {label}", "ret"])
        test = (
            f".reg .pred go; sub.s32 %fuel, %fuel, 1; setp.gt.and.s32 go, %fuel, 0, {self.register('pred')};"
        )
        if self.chance(0.2):
            choice = f".reg .b32 i; and.b32 i, {self.register('b32')}, 1;"
            ways = f"ways: .branchtargets {label}, {self.pick(self.labels)};"
            return f"{{ {test} {choice} {ways} @go brx.idx i, ways; }}"
        if self.chance(0.2):
            return f"{{ bra past; {self.access()}; bra {label}; past: }}"
        return f"{{ {test} @go bra {label}; }}"

    def statement(self):
        kind = self.random.choices(range(6), [45, 33, 7, 2, 4, 9])[0]
        if kind < 3:
            text = [lambda: self.expand(self.pick(self.templates)), self.access, self.move_pointer][kind]()
            text = text if ";" in text or text[0] == "." else self.guard() + text
        else:
            text = [self.declaration, self.call, self.jump][kind - 3]()
        text += "" if text.startswith("{") else ";"
        if self.chance(0.04):
            type_ = self.pick(["f32", "b32", "b64"])
            return f"{{ .reg .{type_} %{type_}_0; mov.{type_} %{type_}_0, %b{width_of(type_)}_3; {text} }}"
        return text

    def each_register(self):
        for type_ in REGISTER_TYPES:
            yield from ((type_, f"%{type_}_{i}") for i in range(self.count))
        for count, type_ in VECTOR_REGISTERS:
            yield from ((type_, f"%v{count}{type_}_{i}.{part}") for i in range(2) for part in "xyzw"[:count])

    def start(self):
        add, bits = self.lines.append, self.module.shared_bits
        self.lines += [f".reg .{type_} %{type_}_<999>;" for type_ in REGISTER_TYPES]
        add(" ".join(f".reg .v{count} .{type_} %v{count}{type_}_<2>;" for count, type_ in VECTOR_REGISTERS))
        add(f".reg .b64 %global<999>, %local<999>, %generic<999>, %const<999>; .reg .b{bits} %shared<999>;")
        add(".reg .b32 %fuel, %t, %sum; .reg .b64 %t64; .reg .f32 %tf;")
        add(f".local .align 16 .b32 own[{SLICE // 4}];")
        add("mov.u32 %fuel, 12; mov.u32 %t, %tid.x; cvt.u64.u32 %t64, %t;")
        add("mov.b32 %b32_3, %t; mov.b64 %b64_3, %t64;")
        add(f"ld.{'param.u64 %generic1, [in]' if self.results is None else 'shared.u64 %generic1, [input]'};")
        if self.results is None and self.module.callees:
            add("st.shared.u64 [input], %generic1; bar.sync 0;")
        add(f"mad.wide.u32 %generic1, %t, {SLICE}, %generic1; cvta.to.global.u64 %global1, %generic1;")
        add(f"mov.u{bits} %shared1, tile;")
        add(f"mad.{'wide' if bits == 64 else 'lo'}.u32 %shared1, %t, {SLICE}, %shared1;")
        add("mov.u64 %local1, own; mov.u64 %const1, constants;")
        add(" ".join(f"mov.b64 %{space}0, %{space}1;" for space in ("global", "local", "generic", "const")))
        add(f"mov.b{bits} %shared0, %shared1;")
        for offset in range(0, SLICE, 16) if self.tame else ():
            add(f"st.local.v4.b32 [own+{offset}], {{%t, 1, 2, %t}};")
            add(f"st.shared.v2.b64 [%shared1+{offset}], {{%t64, 5}};")
        for number, (type_, name) in enumerate(self.each_register()):
            if self.tame or self.chance(0.1):
                add(self.first_value(type_, name, number))
        for i, (space, type_, count) in enumerate(self.parameters):
            for place in places(f"a{i}", type_, count):
                to = self.register(type_)
                add(f"ld.param.{type_} {to}, {place};" if space == "param" else f"mov.{type_} {to}, a{i};")

    def first_value(self, type_, name, number):
        width = width_of(type_)
        if type_ == "pred":
            return f"setp.lt.u32 {name}, %t, {self.pick([0, 7, 16, 32])};"
        if width == 128:
            return f"mov.b128 {name}, {{%t64, %t64}};"
        if width == 8:
            return f"cvt.u8.u32 {name}, %t;" if "." not in name else f"mov.b32 {name[:-2]}, %t;"
        to = f"rn.{type_}" if type_ in ("f32", "f64") else f"u{width}"
        value = f"mad.lo.u32 %sum, %t, {number % 5}, 1; cvt.{to}.u32 %b{width}_3, %sum;"
        return f"{value} mov.b{width} {name}, %b{width}_3;"

    def digest(self):
        add = self.lines.append
        add("mov.u32 %sum, 0;")
        for type_, name in self.each_register():
            width = width_of(type_)
            take = {
                1: f"selp.b32 %t, 1, 2, {name};",
                8: f"cvt.u32.u8 %t, {name};" if "." not in name else f"mov.b32 %t, {name[:-2]};",
                16: f"mov.b16 %b16_3, {name}; cvt.u32.u16 %t, %b16_3;",
                32: f"mov.b32 %t, {name};",
                64: f"mov.b64 %t64, {name}; mov.b64 {{%t, %fuel}}, %t64; xor.b32 %t, %t, %fuel;",
                128: f"mov.b128 {{_, %t64}}, {name}; cvt.u32.u64 %t, %t64;",
            }[width]
            if self.tame or self.chance(0.1):
                add(f"{take} mad.lo.u32 %sum, %sum, 31, %t;")
        for space in ("global", "shared", "local") * self.tame:
            add(f"ld.{space}.v2.b32 {{%t, %fuel}}, [%{space}1]; mad.lo.u32 %sum, %sum, %fuel, %t;")
        add("rem.u32 %sum, %sum, 16777213; cvt.rn.f32.u32 %tf, %sum; mov.u32 %t, %tid.x;")
        add("ld.param.u64 %t64, [out]; mad.wide.u32 %t64, %t, 4, %t64; st.f32 [%t64], %tf;")

    def body(self, length):
        self.start()
        statements = [self.statement() for _ in range(length)]
        for label in self.labels:
            statements.insert(self.random.randint(0, len(statements)), f"{label}:")
        self.lines += statements
        for i, (space, type_, count) in enumerate(self.results or ()):
            for place in places(f"r{i}", type_, count):
                value = self.source(type_)
                self.lines.append(
                    f"st.param.{type_} {place}, {value};"
                    if space == "param"
                    else f"mov.{type_} r{i}, {value};"
                )
        if self.results is None:
            self.digest()
        lines = self.lines if self.tame or self.chance(0.4) else written_once(self.lines)
        if self.chance(0.3):
            lines = [f".loc 1 {number} 0 {line}" for number, line in enumerate(lines)]
        return ["{", *lines, self.pick(["ret;", ""]), "}"]


def written_once(lines):
    """Gives each result a new register, as a compiler does. Most of the analyses follow only those."""
    latest, numbers = {}, itertools.count(10)
    register = re.compile(r"%(?:[a-z0-9]+_|global|local|generic|const|shared)\d\b")

    def renamed(text):
        return register.sub(lambda name: latest.get(name[0], name[0]), text)

    def rewritten(instruction):
        start, results, rest = renamed(instruction[1]), instruction[2], renamed(instruction[3])
        for name in register.findall(results):
            latest[name] = name if name.startswith("%v") else f"{name[:-1]}{next(numbers)}"
        return start + renamed(results) + rest

    instruction = r"((?:@\S+ )?(?<![\w.%])[a-z]\S* )((?:\{%[^}]*\}|%[^,;]*)(?=,)|)([^;]*;)"
    return [line if line.startswith(".reg") else re.sub(instruction, rewritten, line) for line in lines]


def declarator(space, type_, count, name):
    return (
        f".{space} .{type_} {name}"
        if count == 1
        else f".param .align 16 .b8 {name}[{count * width_of(type_) // 8}]"
    )


def places(name, type_, count):
    return [f"[{name}+{i * width_of(type_) // 8}]" for i in range(count)]


def signature_of(name, results, parameters, own_name=None):
    def listed(stem, signature):
        return ", ".join(declarator(*each, own_name or f"{stem}{i}") for i, each in enumerate(signature))

    return f"({listed('r', results)}) " * bool(results) + f"{name} ({listed('a', parameters)})"


class Module:
    def __init__(self, seed, tame):
        self.random, self.tame, self.callees = random.Random(seed), tame, []
        self.version, self.target = TARGETS[0] if tame else self.random.choice(TARGETS)
        self.shared_bits = self.random.choice([32, 32, 64])

    def signature(self, most):
        def one():
            space = self.random.choice(["param", "param", "reg"])
            count = self.random.choice([1, 1, 1, 3]) if space == "param" else 1
            narrow = ["b16", "u8"] if count > 1 else []
            return space, self.random.choice(["b32", "f32", "f32", "b64", "f64", "u32", *narrow]), count

        return [one() for _ in range(self.random.randint(0, most))]

    def lines(self):
        pick = self.random.choice
        lines = [f".version {self.version}", f".target {self.target}", *DECLARATIONS.splitlines()]
        for number in range(pick([0, 0, 1, 2])):
            callee = f"f{number}", self.signature(1), self.signature(3)
            # A wild function may call itself.
            self.callees += [callee] * (not self.tame)
            lines += [".func " + signature_of(*callee), *Function(self, *callee[1:]).body(pick([0, 5, 15]))]
            self.callees += [callee] * self.tame
        more = "" if self.tame else ", .param .align 16 .b8 block[64], .param .f64 scalar"
        lines += [f".visible .entry k(.param .u64 in, .param .u64 out{more})"]
        lines += [pick(["", "", ".maxntid 32", ".reqntid 32 .minnctapersm 2", ".maxnreg 64"])]
        return lines + Function(self, None).body(pick([8, 30, 80]))


def legal_module(seed, tame=False):
    """The seed's module, less the lines that ptxas refuses. If it fails on the whole, another one."""
    module = Module(seed, tame)
    lines = module.lines()
    while (done := assemble(text := "\n".join(lines) + "\n", module.target, "-O0")).returncode != 0:
        refused = {int(line) - 1 for line in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)}
        if not any(lines[line] for line in refused if line < len(lines)):
            return legal_module(f"{seed}+", tame)
        lines = ["" if line in refused else text for line, text in enumerate(lines)]
    return text
