"""Launches that come through the CUDA runtime, with a default stream for each thread."""

import re
import subprocess

import pytest
from builds import tool
from harness import marked, output_of, places
from scenarios import FOLDER, only_alarm

SOURCE = FOLDER / "runtime.cu"


def program(gpudbg):
    return gpudbg.nvcc(SOURCE, "--default-stream", "per-thread")


@pytest.mark.parametrize("name", ["threads_and_reset", "graph_updates"])
def test_second_launch_is_named(gpudbg, name):
    clean, _ = gpudbg.expect_clean([program(gpudbg), name])
    done, report = gpudbg.checked([program(gpudbg), name, "bug"])
    finding = only_alarm(done, report)
    assert (done.returncode, done.stdout) == (66, clean.stdout), output_of(done)
    assert (finding["kernel"], finding["launch"], finding["count"]) == ("advance(int*)", 2, 1)
    assert (SOURCE.name, marked(SOURCE)[1]) in places(finding)


def frames(gpudbg):
    """The bytes of stack that ptxas gives each function of the instrumented program."""
    ptx = gpudbg.cli("ptx", "extract", program(gpudbg)).stdout
    (gpudbg.folder / "checked.ptx").write_text(gpudbg.cli("ptx", "instrument", "-", stdin=ptx).stdout)
    command = [tool("ptxas"), "-v", f"-arch={gpudbg.arch}", "checked.ptx"]
    said = subprocess.run(command, cwd=gpudbg.folder, capture_output=True, text=True, check=True).stderr
    return {name: int(size) for name, size in re.findall(r"properties for (\S+)\s+(\d+) bytes stack", said)}


def test_recursion_that_fits_unchecked_still_fits(gpudbg):
    """The simulator has no stack limit, so ptxas says what the deepest recursion that fits would need."""
    command = [program(gpudbg), "recursion"]
    done, report = gpudbg.checked(command)
    assert (done.returncode, done.stdout) == (0, gpudbg.plain(command).stdout), output_of(done)
    assert report["coverage"]["checked"] + report["coverage"]["partial"] == 4
    sizes = frames(gpudbg)
    original = sizes["_Z6followPKii"]
    clone = max(size for name, size in sizes.items() if "follow" in name)
    rest = sum(size for name, size in sizes.items() if "follow" not in name and "advance" not in name)
    assert clone > original > 0
    limits = re.findall(r"limit (\d+), before (\d+), after (\d+)", done.stderr)
    assert len(limits) == 2, output_of(done)
    # It is raised only once such a kernel is loaded, and from then on with each of the program's own changes.
    assert limits[0][1] == limits[0][0]
    assert limits[1][1] == limits[1][2]
    for programs, _, after in limits:
        assert int(after) >= int(programs) // original * clone + rest
