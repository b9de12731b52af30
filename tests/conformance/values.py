"""Corner-case inputs for each kind of operand. Everything here is the same on every machine."""

import functools
import hashlib
import itertools
import math
import struct
from collections.abc import Iterator

# Exponent and fraction bits.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52), "e4m3": (4, 3), "e5m2": (5, 2)}
FORMATS["tf32"] = FORMATS["f32"]

# Operands that are not simply any value of a type: their bits, and their values.
DOMAINS = {
    "pred": (1, [0, 1]),
    "count": (32, [0, 1, 31, 32, 33, 8, 63, 64, 15, 16, 65, 255, 256, 257, 7, 24, 0xFFFFFFFF, 0x80000001]),
    "bit": (32, [0, 31, 1, 5, 16, 30]),
    "step": (32, [0, 1, 0xFFFFFFFF, 2, 0xFFFFFFFE, 5, 0xFFFFFFF9, 32]),
    "few": (32, [0, 1, 2]),
    # The error of sin and cos is bounded only near zero.
    "angle": (
        32,
        [0, 1, 0x80000000, 0x7F800000, 0xFF800000, 0x7FC00001, *range(0x3C000000, 0x40490FDB, 2**19)],
    ),
}


def noise(seed: str) -> Iterator[int]:
    """Endless 64-bit numbers."""
    for block in itertools.count():
        yield from struct.unpack("<128Q", hashlib.shake_128(f"{seed} {block}".encode()).digest(1024))


def bits_of(kind: str) -> int:
    if kind in DOMAINS:
        return DOMAINS[kind][0]
    if kind.endswith("x2"):
        return 2 * bits_of(kind[:-2])
    return 1 + sum(FORMATS[kind]) if kind in FORMATS else int(kind[1:])


def encode(kind: str, value: float) -> int:
    """The bits of a nonzero normal value, cut short where the format lacks digits."""
    exponent_bits, fraction_bits = FORMATS[kind]
    fraction, exponent = math.frexp(abs(value))
    field = min(max(exponent - 2 + 2 ** (exponent_bits - 1), 0), 2**exponent_bits - 1)
    return ((value < 0) << exponent_bits | field) << fraction_bits | int(
        (2 * fraction - 1) * 2**fraction_bits
    )


def decode(kind: str, bits: int) -> float:
    exponent_bits, fraction_bits = FORMATS[kind]
    field, fraction = bits >> fraction_bits & 2**exponent_bits - 1, bits & 2**fraction_bits - 1
    sign = -1 if bits >> exponent_bits + fraction_bits & 1 else 1
    if field == 2**exponent_bits - 1:
        return math.nan if fraction else sign * math.inf
    exponent = max(field, 1) + 1 - 2 ** (exponent_bits - 1) - fraction_bits
    return sign * math.ldexp(fraction + (2**fraction_bits if field else 0), exponent)


def real_corners(kind: str) -> list[int]:
    """The most telling come first, since instructions with many operands get only those."""
    exponent_bits, fraction_bits = FORMATS[kind]
    unit, sign = 1 << fraction_bits, 1 << exponent_bits + fraction_bits
    infinity, one = sign - unit, encode(kind, 1)
    quiet = infinity | unit >> 1
    corners = [0, sign | one, one + 1, infinity, quiet | 1, sign, unit - 1, infinity - 1, sign | infinity | 2]
    corners += [sign | infinity, one, one - 1, unit, 1, sign | 1, sign | unit + 1, sign | infinity - 1]
    numbers = [0.5, 3, 2.0 ** -(fraction_bits + 1), -2.5, 1.5, -0.5, 1 / 3, 2, -0.75, 100, -100]
    for power in (7, 8, 15, 16, 31, 32, 63, 64, 126, 127, 128):
        numbers += [2.0**power, -(2.0**power), 2.0**power * (1 - 2.0 ** -(fraction_bits + 1))]
    numbers += [448, 464, 465, 480, 57344, 61440, 65504, 65519, 65520, -126, -127.5, -149, -150, -1e-30]
    # Ties and near ties for each narrower format, and its smallest values.
    for narrow_exponent, narrow_fraction in FORMATS.values():
        if narrow_fraction < fraction_bits:
            half, smallest = 2.0 ** -(narrow_fraction + 1), 2.0 ** (2 - 2 ** (narrow_exponent - 1))
            numbers += [1 + half, -1 - 3 * half, 1 + half + 2.0**-fraction_bits, smallest * (1 - half / 2)]
            numbers += [smallest * (1 - half), smallest * half, -smallest * half * 1.5, smallest * half * 3]
    return list(dict.fromkeys(corners + [encode(kind, number) for number in numbers]))


def integer_corners(bits: int) -> list[int]:
    top = 1 << bits - 1
    numbers = [0, 1, -1, top, top - 1, 2, -7, 0x0123456789ABCDEF, 3, top + 1, -2, 0x5555555555555555]
    for power in (7, 8, 15, 16, 23, 24, 31, 32, 53):
        numbers += [2**power, 2**power - 1, -(2**power) - 1, 2**power + 1]
    numbers += [2**62 + 2**38 + 1, 2**62 + 2**38, 2**30 + 2**22 + 1, 2049, 2051, 65519, 65520]
    return list(dict.fromkeys(number % 2**bits for number in numbers))


@functools.cache
def corners(kind: str) -> list[int]:
    if kind in DOMAINS:
        return DOMAINS[kind][1]
    if kind.endswith("x2"):
        halves = corners(kind[:-2])
        return [low | halves[(i * 5 + 2) % len(halves)] << bits_of(kind) // 2 for i, low in enumerate(halves)]
    return real_corners(kind) if kind in FORMATS else integer_corners(bits_of(kind))


def ordinary(kind: str, numbers: Iterator[int]) -> int:
    """A random value. Most floats are near 1, where sums cancel and products round."""
    number = next(numbers)
    if kind in DOMAINS:
        return corners(kind)[number % len(corners(kind))]
    if kind.endswith("x2"):
        return ordinary(kind[:-2], numbers) | ordinary(kind[:-2], numbers) << bits_of(kind) // 2
    if kind in FORMATS and number % 4:
        magnitude = encode(kind, 2.0 ** (number % 11 - 5) * (-1) ** (number >> 32 & 1))
        return magnitude | next(numbers) % (1 << FORMATS[kind][1])
    return next(numbers) % (1 << bits_of(kind)) >> (number % bits_of(kind) if number % 3 == 0 else 0)


def operand_rows(kinds: list[str], count: int) -> list[tuple[int, ...]]:
    """Every combination of as many corners as fit in three quarters of the rows, then random values."""
    choices = [list(corners(kind)) for kind in kinds]
    while math.prod(map(len, choices)) > count * 3 // 4:
        max(choices, key=len).pop()
    rows = list(itertools.product(*choices))
    numbers = noise(" ".join(kinds))
    return rows + [tuple(ordinary(kind, numbers) for kind in kinds) for _ in range(count - len(rows))]


@functools.cache
def small_whole_numbers(kind: str, size: int, seed: str) -> bytes:
    """Matrix elements whose products and sums are exact in every format, in any order."""
    numbers = noise(seed)
    if kind not in FORMATS:
        return b"".join(next(numbers).to_bytes(8, "little") for _ in range(size // 8))
    width = bits_of(kind) // 8
    codes = [encode(kind, value).to_bytes(width, "little") for value in (1, -1, 2, -2, 3, -3, 4, 5)]
    return b"".join(codes[next(numbers) % len(codes)] for _ in range(size // width))


@functools.cache
def rough_numbers(kind: str, size: int, seed: str) -> bytes:
    """Matrix elements with every digit in use, so that the order and precision of a sum show."""
    numbers, width = noise(seed), bits_of(kind) // 8
    scales = [encode(kind, sign * 2.0**power) for sign in (1, -1) for power in range(-4, 4)]
    codes = (
        scales[next(numbers) % len(scales)] | next(numbers) % (1 << FORMATS[kind][1])
        for _ in range(size // width)
    )
    return b"".join(code.to_bytes(width, "little") for code in codes)
