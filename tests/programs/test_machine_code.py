"""What ptxas makes of the checks."""

import re

import pytest
from assembling import assemble, ptx_tool
from harness import ROOT

pytestmark = pytest.mark.no_device
# With up to this many registers, a multiprocessor runs as many threads as it ever can.
FREE_REGISTERS = 32


def instrumented(gpudbg, name):
    ptx = gpudbg.nvcc(ROOT / f"tests/bench/{name}.cu", "-arch=sm_90", "-ptx", name=f"{name}.ptx").read_text()
    return ptx_tool(gpudbg.command, "instrument", ptx, "--float-origin", "store")


def hot_code(ptx):
    return ptx[ptx.index(".entry __gpudbg") :].partition("\tret;")[0]


@pytest.mark.parametrize("name", ["triad", "histogram"])
def test_a_small_kernel_keeps_its_occupancy(gpudbg, name):
    said = assemble(instrumented(gpudbg, name), "sm_90", "-v").stderr
    spilled, registers = re.search(
        r"'__gpudbg.*?(\d+) bytes spill stores.*?Used (\d+) reg", said, re.S
    ).groups()
    assert int(registers) <= FREE_REGISTERS
    assert spilled == "0"


def test_arguments_with_one_index_share_one_test(gpudbg):
    assert len(re.findall(r"setp\S* __gpudbg", hot_code(instrumented(gpudbg, "triad")))) == 2


def test_gathered_loads_stay_together(gpudbg):
    stretches = re.split(r"\bbra\b", hot_code(instrumented(gpudbg, "spmv")))
    assert sorted(stretch.count("ld.global") for stretch in stretches)[-2:] == [4, 8]


def test_a_masked_index_needs_no_test(gpudbg):
    code = hot_code(instrumented(gpudbg, "histogram"))
    first = next(stretch for stretch in re.split(r"\bbra\b", code) if "atom.shared" in stretch)
    assert first.count("atom.shared") == 4
    assert "setp" not in code[code.index("ld.global") : code.index("atom.shared")]
