"""The programs in tests/semantics hold the simulator, and on a GPU our reading of the manuals, to account."""

import pytest
from harness import ROOT, output_of

FLAGS = {
    "numbers": ["--extended-lambda", "-Xcompiler=-frounding-math"],
    "textures": ["--extended-lambda"],
    "instructions": [],
    "matrices": [],
    "hopper": ["-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"],
}


@pytest.mark.parametrize("name", FLAGS)
def test_device_gives_the_answers_of_the_manual(gpudbg, name):
    if name in ("instructions", "matrices", "hopper") and gpudbg.arch != "sm_90":
        pytest.skip("written for sm_90")
    program = gpudbg.nvcc(ROOT / f"tests/semantics/{name}.cu", *FLAGS[name])
    done = gpudbg.plain(program)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    # The numbers include NaNs and infinities on purpose, which are only warnings.
    # Assembling each of a hundred kernels again would take a minute.
    done, report = gpudbg.checked(program, **({"sim_ptxas": None} if name == "numbers" else {}))
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    coverage = report["coverage"]
    assert coverage["launches"] == coverage["checked"] + coverage["partial"], output_of(done)


@pytest.mark.sim_only
@pytest.mark.parametrize("name", ["matrices", "hopper"])
def test_answers_do_not_depend_on_the_schedule(gpudbg, name):
    program = gpudbg.nvcc(ROOT / f"tests/semantics/{name}.cu", *FLAGS[name])
    for seed in range(1, 6):
        done = gpudbg.plain(program, sim_seed=seed, sim_ptxas=None)
        assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
