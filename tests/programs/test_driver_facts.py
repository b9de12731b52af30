"""The simulator answers the programs in driver-facts/ as a GPU did."""

import pytest
from harness import ROOT, output_of

FOLDER = ROOT / "tests/driver-facts"

pytestmark = pytest.mark.sim_only


def facts(text):
    return dict(line.split(": ", 1) for line in text.splitlines() if not line.startswith("#"))


def measured(is_runtime):
    """Which calls wait is left out, since a busy host gets that wrong."""
    answers = facts((FOLDER / "h200.txt").read_text())
    return {
        name: answer
        for name, answer in answers.items()
        if name.startswith("runtime, ") == is_runtime and not name.startswith("waits, ")
    }


def expect_agreement(done, expected):
    assert done.returncode == 0, output_of(done)
    answers = facts(done.stdout)
    assert expected
    assert {name: answers.get(name) for name in expected} == expected


def test_driver_agrees_with_a_gpu(gpudbg):
    program = gpudbg.cc(*sorted(FOLDER.glob("*.c")))
    expect_agreement(gpudbg.plain(program, sim_ptxas=None), measured(is_runtime=False))


def test_runtime_agrees_with_a_gpu(gpudbg):
    expect_agreement(gpudbg.plain(gpudbg.nvcc(FOLDER / "runtime.cu")), measured(is_runtime=True))
