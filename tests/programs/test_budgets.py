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
        "shifted_to_a_halo",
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


@SIM_ONLY
@pytest.mark.parametrize("name", ["many_half_pages", "shares_of_what_is_free"])
def test_guards_leave_the_program_its_memory(gpudbg, name):
    done, report = run(gpudbg, name, bug=False)
    assert (done.returncode, report["findings"]) == (0, []), output_of(done)


def test_a_refused_launch_is_not_among_a_kernels_first(gpudbg):
    done, report = run(gpudbg, "after_refused_launches", bug=True)
    assert [alarm["kind"] for alarm in alarms(report)] == ["api", "oob"], output_of(done)
    assert report["coverage"]["launches"] == report["coverage"]["checked"] == 1


def test_replays_keep_their_numbers_in_more_streams_than_there_are_slots(gpudbg):
    done, report = run(gpudbg, "many_streams", bug=True)
    assert (only_alarm(done, report)["launch"], report["coverage"]["checked"]) == (4199, 4200)
