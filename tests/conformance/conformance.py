#!/usr/bin/env python3
"""Runs a table of PTX instructions over corner-case inputs, to compare the simulator with a GPU.

It needs only Python 3.10 and a libcuda.so.1 with a device of compute capability 9.0. On a GPU:

    python3 tests/conformance/conformance.py run hardware.zip

With LD_LIBRARY_PATH set to the simulator's folder, the same command records the simulator's answers.
"""

import argparse
import functools
import hashlib
import math
import struct
import sys
import zipfile
from collections.abc import Iterator

import scalar_cases
import values
import warp_cases
from case import HEADER, Case, Tolerance
from driver import Device, DriverError

KERNELS_PER_MODULE = 64
DIFFERENCES_SHOWN = 4

Answers = dict[str, bytes]


@functools.cache
def all_cases() -> list[Case]:
    return [*scalar_cases.cases(), *warp_cases.cases()]


def module_of(cases: list[Case]) -> str:
    return HEADER + "".join(case.kernel(f"k{i}") for i, case in enumerate(cases))


def run_batch(device: Device, cases: list[Case]) -> Iterator[tuple[str, bytes]]:
    """A case that cannot be loaded or run is reported, and has no answer."""
    try:
        module = device.load(module_of(cases))
    except DriverError as error:
        if len(cases) == 1:
            print(f"{cases[0].name}: {error}", file=sys.stderr)
        else:
            yield from run_batch(device, cases[: len(cases) // 2])
            yield from run_batch(device, cases[len(cases) // 2 :])
        return
    for i, case in enumerate(cases):
        try:
            yield case.name, device.run(module, f"k{i}", case.threads, case.data, 8 * case.results)
        except DriverError as error:
            print(f"{case.name}: {error}", file=sys.stderr)


def run_all(device: Device) -> Answers:
    cases = all_cases()
    answers: Answers = {}
    for start in range(0, len(cases), KERNELS_PER_MODULE):
        answers.update(run_batch(device, cases[start : start + KERNELS_PER_MODULE]))
    return answers


def key_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def read_answers(path: str) -> tuple[str, Answers]:
    with zipfile.ZipFile(path) as archive:
        present = set(archive.namelist())
        names = [case.name for case in all_cases() if key_of(case.name) in present]
        return archive.comment.decode(), {name: archive.read(key_of(name)) for name in names}


def words(answer: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(answer) // 8}Q", answer)


def elements(tolerance: Tolerance, word: int) -> list[tuple[int, float]]:
    """The bits and the value of each number in a result."""
    kind = tolerance.kind.removesuffix("x2")
    bits = values.bits_of(kind)
    codes = [word >> shift & 2**bits - 1 for shift in range(0, values.bits_of(tolerance.kind), bits)]
    return [(code, values.decode(kind, code)) for code in codes]


def agree(tolerance: Tolerance | None, first: int, second: int) -> bool:
    if first == second or not tolerance:
        return first == second
    return all(
        a_code == b_code
        or (
            math.isfinite(a - b)
            and (abs(a_code - b_code) <= tolerance.ulps or abs(a - b) < tolerance.absolute)
        )
        for (a_code, a), (b_code, b) in zip(
            elements(tolerance, first), elements(tolerance, second), strict=True
        )
    )


def digest(case: Case, answer: bytes) -> str:
    """Of an approximate instruction's results, only the infinities and NaNs count."""
    if case.tolerance:
        numbers = [number for word in words(answer) for number in elements(case.tolerance, word)]
        answer = repr([None if math.isfinite(value) else code for code, value in numbers]).encode()
    return hashlib.sha256(answer).hexdigest()[:8]


def run(path: str) -> int:
    """record the device's answers"""
    device = Device()
    answers = run_all(device)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = device.description.encode()
        for name, answer in answers.items():
            archive.writestr(key_of(name), answer)
    print(f"{len(answers)} of {len(all_cases())} cases ran on {device.description}")
    return len(answers) != len(all_cases())


def compare(first_path: str, second_path: str) -> int:
    """show where two recordings differ"""
    (_, first), (_, second) = read_answers(first_path), read_answers(second_path)
    failures = 0
    for case in all_cases():
        if case.name not in first or case.name not in second:
            print(f"{case.name}: not in both")
            failures += 1
            continue
        pairs = enumerate(zip(words(first[case.name]), words(second[case.name]), strict=True))
        differences = [(i, a, b) for i, (a, b) in pairs if not agree(case.tolerance, a, b)]
        if differences:
            print(f"{case.name}: {len(differences)} of {case.results} differ")
            failures += 1
        for i, a, b in differences[:DIFFERENCES_SHOWN]:
            print(f"    {case.inputs_of(i)} -> {a:x} against {b:x}")
    print(f"{failures} of {len(all_cases())} cases differ")
    return failures > 0


def summarise(path: str) -> int:
    """print a digest of each answer in a recording, for `check`"""
    description, answers = read_answers(path)
    print(f"# From `conformance.py summarise`: the answers of {description}")
    for case in all_cases():
        if case.name in answers:
            print(digest(case, answers[case.name]), case.name)
    return 0


def check(path: str) -> int:
    """run on the device, and name the cases that do not match a summary"""
    with open(path, encoding="utf-8") as summary:
        rows = [line.rstrip("\n").split(" ", 1) for line in summary if not line.startswith("#")]
    expected, answers = {name: value for value, name in rows}, run_all(Device())
    failed = [
        case.name
        for case in all_cases()
        if case.name not in answers or digest(case, answers[case.name]) != expected.get(case.name)
    ]
    print(*failed, f"{len(failed)} of {len(all_cases())} cases differ", sep="\n")
    return len(failed) > 0


def ptx() -> int:
    """print every kernel, as one module"""
    print(module_of(all_cases()))
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for command, files in ((run, 1), (compare, 2), (summarise, 1), (check, 1), (ptx, 0)):
        subparser = commands.add_parser(command.__name__, help=command.__doc__)
        subparser.set_defaults(command=command, files=[])
        if files:
            subparser.add_argument("files", nargs=files, metavar="FILE")
    arguments = parser.parse_args()
    return int(arguments.command(*arguments.files))


if __name__ == "__main__":
    sys.exit(main())
