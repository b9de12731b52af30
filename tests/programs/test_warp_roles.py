"""Kernels that share out their registers with setmaxnreg."""

from pathlib import Path

import pytest
from assembling import assemble, lost_optimisations, ptx_tool
from harness import alarms, line_of, output_of

SOURCE = Path(__file__).parent / "checks/roles.cu"


def roles_ptx(gpudbg):
    return gpudbg.nvcc(SOURCE, "-arch=compute_90a", "-ptx", name="roles.ptx").read_text()


def clones_in(instrumented):
    return instrumented[instrumented.index(".entry __gpudbg") :]


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("arch", "budget", "flags"),
    [
        ("sm_90a", 40, []),
        ("sm_100a", 32, ["--checks", "bounds,sync"]),
        ("sm_100a", 24, ["--checks", "all", "--float-origin", "store"]),
    ],
)
def test_the_clone_assembles_and_keeps_its_budgets(gpudbg, arch, budget, flags):
    ptx = roles_ptx(gpudbg).replace("sm_90a", arch).replace("aligned.u32 24;", f"aligned.u32 {budget};")
    instrumented = ptx_tool(gpudbg.command, "instrument", ptx, *flags)
    assert f"setmaxnreg.dec.sync.aligned.u32 {budget};" in clones_in(instrumented)
    done = assemble(instrumented, arch)
    assert (done.returncode, lost_optimisations(done)) == (0, set()), done.stderr


@pytest.mark.no_device
def test_budgets_that_ptxas_ignores_in_the_original_stay_ignored(gpudbg):
    """The clone of a kernel that polls gets a cap on its registers, with which ptxas would obey them."""
    ptx = roles_ptx(gpudbg).replace(".minnctapersm 1", "").replace("ld.global", "ld.volatile.global")
    assert lost_optimisations(assemble(ptx, "sm_90a")) == {"C7508"}
    clones = clones_in(ptx_tool(gpudbg.command, "instrument", ptx))
    assert (".maxnreg" in clones, "setmaxnreg" in clones) == (True, False)


def test_each_role_is_checked(gpudbg):
    if gpudbg.arch != "sm_90":
        pytest.skip("it needs compute capability 9.0")
    program = gpudbg.nvcc(SOURCE, "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]")
    gpudbg.expect_clean([program, "0"], checks="bounds")
    done, report = gpudbg.checked([program, "1"], checks="bounds")
    found = {finding["stack"][0]["line"] for finding in alarms(report)}
    assert found == {line_of(SOURCE, "bad read"), line_of(SOURCE, "bad write")}, output_of(done)
