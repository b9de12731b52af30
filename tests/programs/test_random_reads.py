"""Compares the bounds check with a plain model, on random allocations and reads."""

from collections import Counter
from pathlib import Path

import pytest


def judge(sizes, freed, pointer, address, width):
    """(the finding's kind or None, whether the read happens)"""
    holder = next((base for base, size in sizes.items() if base <= address <= base + size - width), None)
    if pointer in freed:
        return "use-after-free" if holder == pointer else "oob", False
    if holder is None or holder in freed:
        is_partly_valid = pointer <= address < pointer + sizes[pointer] and not address % width
        return "oob", is_partly_valid
    if address % width:
        return "misaligned", False
    return None if holder == pointer else "oob", True


@pytest.mark.parametrize("seed", range(6))
def test_findings_and_skips_are_the_models(gpudbg, seed):
    program = gpudbg.nvcc(Path(__file__).parent / "checks/random_reads.cu")
    done, report = gpudbg.checked([program, str(seed)], checks="bounds")
    sizes, freed, expected = {}, set(), Counter()
    for line in done.stdout.splitlines():
        step, pointer, *numbers = (int(word) if word[-1].isdigit() else word for word in line.split())
        if step == "allocate":
            (sizes[pointer],) = numbers
        elif step == "free":
            freed.add(pointer)
        else:
            offset, width, got = numbers
            kind, happens = judge(sizes, freed, pointer, pointer + offset, width)
            assert got == happens, line
            expected[step, kind] += 1
    found = Counter()
    for finding in report["findings"]:
        found[finding["kernel"], finding["kind"]] += finding["count"]
    assert expected.total() == 400
    assert found == {key: count for key, count in expected.items() if key[1]}
    assert {finding["severity"] for finding in report["findings"]} == {"error"}
