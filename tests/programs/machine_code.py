"""Reads the float sums of each kernel from its machine code, to tell whether ptxas fused them alike.

A sum is its two terms. A term is a product of two leaves, fused or rounded, or a leaf. A leaf is a load,
named by the parameter that its address comes from; or the result of a sum; or of a product; or anything else.
Signs are left out, since ptxas moves them about.
"""

import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from builds import tool

ARITHMETIC = re.compile(r"[FDH](ADD|MUL|FMA)2?(\.|$)")
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+\s+)?([\w.]+)\s*(.*?)\s*;")
# Where the first of a kernel's own parameters lies in the constant bank, on sm_90.
FIRST_PARAMETER = 0x210
OTHER = "?"
Comparison = namedtuple("Comparison", "sums differing unmatched")


def disassemble(ptx, arch):
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder) / "module.ptx", Path(folder) / "module.cubin"
        source.write_text(ptx)
        subprocess.run([tool("ptxas"), f"-arch={arch}", source, "-o", cubin], check=True)
        return subprocess.check_output([tool("cuobjdump"), "-sass", cubin], text=True)


# What a register holds: as a leaf, as a term, and the parameters that it was computed from.
Value = namedtuple("Value", "leaf term parameters", defaults=(OTHER, OTHER, frozenset()))


def parameters_in(registers, operands):
    text = " ".join(operands)
    places = {int(place, 16) for place in re.findall(r"c\[0x0\]\[(0x\w+)\]", text)}
    own = frozenset(place for place in places if place >= FIRST_PARAMETER)
    return own.union(
        *(registers[name].parameters for name in re.findall(r"U?R\d+", text) if name in registers)
    )


def product(how, factors):
    return f"{how}({'*'.join(sorted(factor.leaf for factor in factors))})"


def compute(opcode, sources):
    """(its result, its sum or None)"""
    if "MUL" in opcode:
        return Value("product", product("rounded", sources)), None
    first = product("fused", sources[:2]) if "FMA" in opcode else sources[0].term
    return Value("sum", "sum"), (opcode[0], *sorted([first, sources[-1].term]))


def width_of(opcode):
    return 4 if ".128" in opcode else 2 if ".64" in opcode or ".WIDE" in opcode or opcode[0] == "D" else 1


def execute(registers, opcode, text):
    """Gives the expression, if the instruction has one."""
    result, *operands = [re.sub(r"[|~!]|^-|\.reuse", "", part) for part in text.split(", ")]
    sources = [registers.get(operand, Value()) for operand in operands]
    parameters = parameters_in(registers, operands)
    expression, values = None, [Value(parameters=parameters)] * 4
    # With a zero, these load a constant, take a magnitude, or are gpudbg's own test.
    if ARITHMETIC.match(opcode) and "RZ" not in operands[:2]:
        values[0], expression = compute(opcode, sources)
    elif re.match("[FD]ADD", opcode):
        values[0] = Value(*[sources[operands[0] == "RZ"].leaf] * 2)
    elif opcode.startswith("LDG"):
        offset = re.search(r"\+(-?0x\w+)\]$", operands[0])
        names = [
            f"load{min(parameters, default=0):x}+{int(offset[1] if offset else '0', 16) + 4 * i}"
            for i in range(4)
        ]
        values = [Value(name, name) for name in names]
    elif re.match(r"MOV|IMAD\.MOV", opcode):
        values[0] = sources[-1]._replace(parameters=parameters)
    if first := re.fullmatch(r"(U?R)(\d+)", result):
        registers |= {f"{first[1]}{int(first[2]) + i}": values[i] for i in range(width_of(opcode))}
    return expression


def meet(a, b):
    if a is None or b is None:
        return a if b is None else dict(b)
    return {name: value for name, value in a.items() if b.get(name) == value}


def expressions_in(listing):
    """Goes forwards along every path, up to a call: only cold code makes one.

    The sums that lead straight to a call are left out, since cold code repeats them to find a birth.
    """
    registers, waiting, found, latest = {}, {}, set(), set()
    for address, guard, opcode, text in INSTRUCTION.findall(listing):
        registers = meet(registers, waiting.pop(int(address, 16), None))
        if registers is None:
            continue
        if opcode.startswith("BRA"):
            target = int(text.rpartition("0x")[2], 16)
            waiting[target] = meet(waiting.get(target), registers)
        if re.match("BRA|CALL|EXIT|RET", opcode):
            registers = registers if guard or "," in text else None
            found |= set() if opcode.startswith("CALL") and not guard else latest
            latest = set()
        elif expression := execute(registers, opcode, text):
            latest.add(expression)
    return found


def expressions(ptx, arch="sm_90"):
    """By the name of each function."""
    parts = re.split(r"Function : (\S+)", disassemble(ptx, arch))
    return {name: expressions_in(listing) for name, listing in zip(parts[1::2], parts[2::2], strict=True)}


def shape_of(expression):
    """The same for a sum however it is fused."""
    return tuple(sorted(re.sub("fused|rounded", "", part) for part in expression))


def compare_clones(by_name):
    """By clone: its original's sums, those that it fuses otherwise, and those with no match."""
    compared = {}
    for name, own in by_name.items():
        if clone := re.match(r"__gpudbg_(?:cheap|exact)\d+_(.*)", name):
            original, shapes = by_name[clone[1]], set(map(shape_of, own))
            differing = {expression for expression in original - own if shape_of(expression) in shapes}
            compared[name] = Comparison(original, differing, original - own - differing)
    return compared
