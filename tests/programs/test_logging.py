"""The live log of driver calls."""

import re
import signal
from pathlib import Path

import pytest
from harness import output_of

LINE = re.compile(
    r"^gpudbg: \[(\d+\.\d{6}) thread (\d+)\] (\w+): (\w+) in \d+\.\d us(?: \((.*)\))?$", re.MULTILINE
)
ALL = -1
GROUPS = {
    "context": {"cuCtxSetCurrent"},
    "module": {"cuModuleLoadData", "cuModuleGetFunction"},
    "memory": {"cuMemAlloc_v2"},
    "copy": {"cuMemcpyHtoD_v2"},
    "launch": {"cuLaunchKernel", "cuLaunchKernelEx"},
    "sync": {"cuCtxSynchronize"},
    "stream": {"cuStreamCreate"},
    "graph": {"cuStreamBeginCapture_v2", "cuStreamEndCapture"},
}


def command(gpudbg, *arguments):
    program = gpudbg.cc(Path(__file__).parent / "logging/calls.c", f"-I{gpudbg.prefix}/include")
    return [program, *map(str, arguments)]


def run(gpudbg, *arguments, level="off", **settings):
    done = gpudbg.preloaded(command(gpudbg, *arguments), level=level, **settings)
    assert done.returncode == 0, output_of(done)
    return done


def names(done):
    return {line[2] for line in LINE.findall(done.stderr)}


def sizes(done):
    return [int(size) for size in re.findall(r"cuMemAlloc_v2: .* size=(\d+)\)$", done.stderr, re.MULTILINE)]


def test_arguments_results_and_times(gpudbg):
    done = run(gpudbg, "enabled")
    lines, address = LINE.findall(done.stderr), done.stdout.strip()
    assert len(lines) == done.stderr.count("\n"), done.stderr
    assert [line[0] for line in lines] == sorted((line[0] for line in lines), key=float)
    calls = [line[2:] for line in lines]
    assert calls[0] == ("cuMemAlloc_v2", "CUDA_SUCCESS", f"*address={address}, size=64")
    assert re.fullmatch(rf"to={address}, from=0x\w+, size=64", calls[1][2])
    assert calls[3][1] == "CUDA_ERROR_NOT_FOUND"
    assert re.fullmatch(r'function=0x\w+, module=0x\w+, name="no\\x0asuch"', calls[3][2], re.IGNORECASE)
    assert "function=idle(int), grid_x=3, grid_y=1, grid_z=1, block_x=32" in done.stderr
    assert "{grid=(4,2,1), block=(64,1,1), shared=16, attributes=0, stream=legacy}" in done.stderr


def test_setting_parameters_prints_nothing(gpudbg):
    assert run(gpudbg, "plain", 4, 0, ALL).stderr == ""


def test_only_calls_made_while_enabled_are_logged(gpudbg):
    assert sizes(run(gpudbg, "cycles", 4, 0, ALL)) == [*range(2000, 2020)]


def test_threads_log_whole_lines(gpudbg):
    done = run(gpudbg, "threads")
    assert sorted(sizes(done)) == [*range(1000, 1200)]
    assert len({line[1] for line in LINE.findall(done.stderr)}) == 4


@pytest.mark.parametrize(("bit", "group"), [*enumerate(GROUPS)])
def test_a_mask_chooses_groups(gpudbg, bit, group):
    assert names(run(gpudbg, "enabled", 4, 0, 1 << bit)) == GROUPS[group]
    assert names(run(gpudbg, "enabled", log_mask=f" {group.upper()} ")) == GROUPS[group]
    assert (
        names(run(gpudbg, "enabled", log_mask=f"all,-{group}")) == set.union(*GROUPS.values()) - GROUPS[group]
    )


def test_levels(gpudbg):
    assert run(gpudbg, "enabled", 0, 0, ALL).stderr == ""
    assert [line[3] for line in LINE.findall(run(gpudbg, "enabled", 1, 0, ALL).stderr)] == [
        "CUDA_ERROR_NOT_FOUND"
    ]
    assert gpudbg.preloaded(command(gpudbg, "enabled", -1, 0, ALL)).returncode == 3
    assert names(run(gpudbg, "plain", level="debug", log_mask="0x18")) == GROUPS["copy"] | GROUPS["launch"]
    assert "cuInit" in names(run(gpudbg, "plain", level="debug"))


def test_a_size_caps_the_log(gpudbg):
    for done in (run(gpudbg, "threads", 4, 1024, ALL), run(gpudbg, "threads", log_size="1K")):
        lines = done.stderr.splitlines(keepends=True)
        notices = [line for line in lines if "has reached its size, 1024 bytes" in line]
        assert len(notices) == 1, done.stderr
        assert 800 < len(done.stderr) - len(notices[0]) <= 1024


def test_a_signal_toggles_it_only_if_asked(gpudbg):
    assert sizes(run(gpudbg, "signal", log_signal="USR2")) == [1000, 1002]
    assert gpudbg.preloaded(command(gpudbg, "signal")).returncode == -signal.SIGUSR2


def test_without_gpudbg_nothing_happens(gpudbg):
    done = gpudbg.plain(command(gpudbg, "cycles", 4, 0, ALL))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_bad_mask_is_named(gpudbg):
    done = run(gpudbg, "plain", level="debug", log_mask="launches")
    assert "GPUDBG_LOG_MASK=launches: expected a list of context" in done.stderr
    assert names(done) >= set.union(*GROUPS.values())
