"""Rehearses gpu-check, from a bundle that has been moved, with a Python that has no packages of its own."""

import re
import subprocess
import sys
import venv

import pytest
from harness import ROOT, output_of

pytestmark = [pytest.mark.no_device, pytest.mark.sim_only, pytest.mark.unsanitized]

PLANTED = """
import signal

def test_planted_failure():
    assert "left" == "right"

def test_planted_hang():
    signal.pause()
"""


@pytest.fixture(scope="module")
def bundle(pytestconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    command = [sys.executable, ROOT / "scripts/pack_bundle.py", pytestconfig.getoption("prefix")]
    subprocess.run([*command, folder / "made"], check=True)
    moved = (folder / "made").rename(folder / "moved")
    (moved / "tests/programs/test_planted.py").write_text(PLANTED)
    venv.create(folder / "python")
    return moved


def rehearse(gpudbg, bundle, *arguments):
    python = bundle.parent / "python/bin/python"
    command = [python, bundle / "gpu-check", "--sim", "--results", "results", *arguments]
    done = gpudbg.plain(command, env={"LD_LIBRARY_PATH": None, "PYTHONPATH": None}, seconds=480)
    return done, (gpudbg.folder / "results").read_text()


def test_results_name_the_machine_and_each_test(gpudbg, bundle):
    done, results = rehearse(gpudbg, bundle, "-k", "test_cases and oob_tail_threads")
    assert done.returncode == 0, output_of(done)
    assert f"commit: {(bundle / 'COMMIT').read_text()}" in results
    assert "(sm_90)\ndriver: the simulator, CUDA 13." in results
    assert "result: PASS: 2 passed, 0 failed\n" in results
    assert "passed     tests/programs/test_cases.py::test_correct_build_is_clean[oob_tail_threads]" in results


def test_a_failure_comes_with_its_text(gpudbg, bundle):
    done, results = rehearse(gpudbg, bundle, "-k", "planted_failure")
    assert done.returncode == 1
    assert "0 passed, 1 failed" in results
    assert "assert 'left' == 'right'" in results


def test_the_time_limit_still_leaves_results(gpudbg, bundle):
    done, results = rehearse(gpudbg, bundle, "-k", "planted_hang", "--seconds", "3")
    assert done.returncode == 1
    assert "result: FAIL (stopped at the time limit)" in results


def test_bench_gives_each_figure_for_each_mode(gpudbg, bundle):
    done, results = rehearse(gpudbg, bundle, "--bench", "--programs=launches", "--modes=bounds")
    assert done.returncode == 0, output_of(done)
    assert results.startswith("commit: ") and results.endswith("result: measured\n")
    for title in ("launches a second", "replay of a graph of 20 kernels, µs", "process time, ms"):
        assert re.search(
            rf"\| {title} \| unchecked \| bounds \|\n.*\n\| launches \| \d+ \| [\d.]+ \|", results
        )


def test_bench_says_what_the_time_limit_left_out(gpudbg, bundle):
    _, results = rehearse(gpudbg, bundle, "--bench", "--programs=launches", "--modes=bounds", "--seconds=0")
    assert "| launches | no time | no time |" in results
