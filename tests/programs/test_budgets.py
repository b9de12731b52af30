"""Pointers that lead into a neighbour, and budgets that a run uses up; see memory/budgets.cu."""

from pathlib import Path

import pytest
from harness import alarms, output_of
from scenarios import only_alarm

SOURCE = Path(__file__).parent / "memory/budgets.cu"
SIM_ONLY = pytest.mark.sim_only


def run(gpudbg, name, bug):
    program = gpudbg.nvcc(SOURCE, "-I", str(gpudbg.prefix / "include"))
    done, report = gpudbg.checked([program, name, *(["bug"] if bug else [])], checks="bounds", sim_ptxas=None)
    assert done.stdout == "ok\n", output_of(done)
    return done, report


def partial_reasons(report):
    return [
        (gap["reason"], gap["launches"]) for gap in report["coverage"].get("gaps", []) if gap.get("partial")
    ]


@pytest.mark.parametrize(
    "name",
    [
        "shifted",
        "shifted_in_a_table",
        "shifted_in_a_pool",
        "twice_too_long",
        "past_a_view",
        "small_after_many_large",
        "guards_beside_a_poller",
        "many_frees",
        "many_frees_and_launches",
        "heap_after_an_unchecked_launch",
        # A driver need not put large allocations side by side.
        pytest.param("unguarded_in_a_late_launch", marks=SIM_ONLY),
    ],
)
def test_the_overrun_is_found_and_its_twin_is_clean(gpudbg, name):
    done, report = run(gpudbg, name, bug=False)
    assert (done.returncode, alarms(report), partial_reasons(report)) == (0, [], []), output_of(done)
    done, report = run(gpudbg, name, bug=True)
    assert (done.returncode, only_alarm(done, report)["kind"]) == (66, "oob"), output_of(done)


@pytest.mark.parametrize(
    ("name", "bug", "words"),
    [
        pytest.param("unguarded_with_a_stride", True, "has no guard", marks=SIM_ONLY),
        ("heap_after_an_unchecked_malloc", False, "the device heap"),
    ],
)
def test_a_spent_budget_makes_the_launch_partly_checked(gpudbg, name, bug, words):
    done, report = run(gpudbg, name, bug)
    ((reason, launches),) = partial_reasons(report)
    assert (words in reason, launches, alarms(report)) == (True, 1, []), output_of(done)
