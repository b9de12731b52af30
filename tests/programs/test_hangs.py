"""Checking adds no hang to a launch: by a full queue, a wait in the driver, or fewer blocks at once."""

import pytest
from builds import tool
from harness import ROOT, alarms, output_of
from scenarios import FOLDER

# With its gate, this fills the simulator's queue.
FULL = 1023
# So many unchecked launches are still followed by a marker.
MARKERS = 4
UNREAD_WORK = {"kernels": "!add"}
UNREAD_GATE = {"kernels": "!gate"}


def behind_gate(gpudbg, gate, work, count, **settings):
    command = [gpudbg.cc(FOLDER / "gates.c"), FOLDER / "gates.ptx", gate, work, str(count)]
    done, report = gpudbg.checked(command, **settings)
    assert (done.returncode, done.stdout, alarms(report)) == (0, "ok\n", []), output_of(done)
    return report["coverage"]


@pytest.mark.sim_only
@pytest.mark.parametrize("gate", ["kernel", "kernel_on_device_flag", "value", "host_function"])
@pytest.mark.parametrize("work", ["print", "graph"])
def test_what_fits_in_a_gated_queue_still_fits(gpudbg, gate, work):
    coverage = behind_gate(gpudbg, gate, work, FULL)
    assert coverage["checked"] == coverage["launches"]


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("gate", "work", "count", "settings"),
    [
        ("kernel", "launch", FULL - MARKERS, UNREAD_WORK),
        ("kernel", "graph", FULL - MARKERS, UNREAD_WORK),
        ("kernel", "on_pooled", FULL - MARKERS, UNREAD_WORK),
        ("kernel", "print", FULL - MARKERS, UNREAD_GATE),
        ("kernel", "free", FULL, {}),
        ("kernel", "free", FULL, {"quarantine": "0"}),
        ("kernel_on_device_flag", "print", 880, UNREAD_GATE),
        ("kernel_on_device_flag", "graph", 880, UNREAD_GATE),
        ("kernel", "launch", 880, {"trace": "1"}),
        ("kernel", "fill", 880, {"checks": "bounds,init", "sim_ptxas": None}),
    ],
    ids=str,
)
def test_a_gated_queue_with_other_settings(gpudbg, gate, work, count, settings):
    behind_gate(gpudbg, gate, work, count, **settings)


@pytest.mark.parametrize("work", ["deep", "deep_after_limit"])
def test_a_clones_larger_frame_makes_no_launch_wait(gpudbg, work):
    coverage = behind_gate(gpudbg, "kernel", work, 1)
    assert coverage["checked"] == coverage["launches"] == 2


@pytest.mark.sim_only
def test_no_clone_is_loaded_behind_a_gate_in_its_own_stream(gpudbg):
    (gap,) = behind_gate(gpudbg, "host_function", "new_kernel", 1, sim_driver=12020)["gaps"]
    assert "may be waiting for this one" in gap["reason"]


def test_a_clone_has_its_originals_cache_preference(gpudbg):
    coverage = behind_gate(gpudbg, "value", "meet", 0)
    assert coverage["checked"] == coverage["launches"] == 1


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=str)
def test_a_grid_that_waits_for_itself_still_fits(gpudbg, flags):
    gpudbg.expect_clean(gpudbg.nvcc(FOLDER / "barriers.cu", *flags))


@pytest.mark.sim_only
def test_a_clone_that_lost_occupancy_is_not_run(gpudbg):
    """Here the driver's compiler ignores the cap on registers."""
    ptxas = gpudbg.folder / "ptxas"
    ptxas.write_text(f'#!/bin/sh\nsed -i "s/[.]maxnreg [0-9]*//" "$1"\nexec {tool("ptxas")} "$@"\n')
    ptxas.chmod(0o755)
    program = gpudbg.nvcc(ROOT / "tests/cases/clean_hand_made_grid_barrier.cu", "-DFIXED")
    done, report = gpudbg.checked(program, sim_ptxas=ptxas)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    (gap,) = report["coverage"]["gaps"]
    assert "fewer of the checked code fit at once" in gap["reason"]
