"""The host's frames in findings, and what the host's share of a call may cost in calls to the driver."""

import subprocess
from pathlib import Path

import pytest
from builds import toolkit
from harness import ROOT, output_of

FOLDER = Path(__file__).with_name("host_stacks")
MAIN, OTHER = FOLDER / "main.cc", FOLDER / "other.cc"


def line_of(comment):
    return next(
        number for number, line in enumerate(MAIN.read_text().splitlines(), 1) if line.endswith(comment)
    )


def build(gpudbg, first, second, *flags):
    return gpudbg.cc(first, second, "-w", "-fno-exceptions", *flags)


@pytest.mark.parametrize("dwarf", [4, 5])
@pytest.mark.parametrize("files", [(MAIN, OTHER), (OTHER, MAIN)], ids=["main first", "main last"])
def test_each_caller_has_its_lines_in_any_link_order(gpudbg, files, dwarf):
    _, report = gpudbg.checked(build(gpudbg, *files, f"-gdwarf-{dwarf}"), checks="leak")
    leaks = [
        (each["count"], *((frame.get("file"), frame.get("line")) for frame in each["stack"][:2]))
        for each in report["findings"]
    ]
    allocation, even, odd = ((str(MAIN), line_of(end)) for end in ("allocation", "even turns", "odd turns"))
    assert leaks == [(3, allocation, even), (2, allocation, odd)] * 2


def test_a_source_that_was_named_by_a_relative_path_gets_its_whole_path(gpudbg):
    program = gpudbg.folder / "main"
    sources = [path.relative_to(FOLDER.parent) for path in (MAIN, OTHER)]
    flags = ["-g", "-w", "-fno-exceptions", f"-I{toolkit()}/include", gpudbg.simulator / "libcuda.so.1"]
    subprocess.run(["cc", *sources, *flags, "-o", program], cwd=FOLDER.parent, check=True)
    _, report = gpudbg.checked(program, checks="leak")
    assert {each["stack"][1]["file"] for each in report["findings"]} == {str(MAIN)}


def test_without_host_stacks_findings_are_still_made(gpudbg):
    _, report = gpudbg.checked(build(gpudbg, MAIN, OTHER), checks="leak", host_stack="off")
    assert [(each["count"], each.get("stack", [])) for each in report["findings"]] == [(10, [])]
    _, finding = gpudbg.expect_bug(ROOT / "examples/scale.cu", host_stack="off")
    assert not finding.get("host_stack")


@pytest.mark.no_device
@pytest.mark.sim_only
def test_a_launch_and_an_allocation_add_few_driver_calls(gpudbg):
    sources = ROOT / "tests/bench/host"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    driver = gpudbg.cc(sources / "idle_driver.c", *flags, driver=False, name="libcuda.so.1")
    done = gpudbg.preloaded(
        gpudbg.cc(sources / "calls.c", driver, driver=False), env={"LD_LIBRARY_PATH": driver.parent}
    )
    assert "202000 of 303000 launches checked" in done.stderr, output_of(done)
    calls = {name: float(count) for name, _, count in map(str.split, done.stdout.splitlines())}
    assert calls["launch"] <= 4 and calls["allocation"] <= 2
