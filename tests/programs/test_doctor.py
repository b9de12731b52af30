"""gpudbg doctor."""

import os
import shutil

import pytest
from builds import tool
from harness import output_of
from loads import FOLDER, SCALE, STORE, image


def doctor(gpudbg, *arguments, **settings):
    done = gpudbg.cli("doctor", *([] if gpudbg.gpu else ["--sim"]), *arguments, **settings)
    assert (done.returncode, done.stderr) == (0, ""), output_of(done)
    return done.stdout


def test_it_finds_the_driver(gpudbg):
    """Away from its own folder, the simulator passes for a driver."""
    if not gpudbg.gpu:
        shutil.copy(gpudbg.simulator / "libcuda.so.1", gpudbg.folder)
    env = {"LD_LIBRARY_PATH": f"{gpudbg.folder}:{os.environ.get('LD_LIBRARY_PATH', '/')}"}
    shown = gpudbg.cli("doctor", image(gpudbg, "ptx"), env=env).stdout
    assert "driver: CUDA 1" in shown
    assert f"scale.ptx, on device 0 ({gpudbg.arch}):" in shown
    assert f"preload: {gpudbg.preload}\n" in shown


@pytest.mark.sim_only
def test_a_driver_that_does_not_start_leads_to_the_simulator(gpudbg):
    shutil.copy(gpudbg.simulator / "libcuda.so.1", gpudbg.folder)
    shown = gpudbg.cli(
        "doctor", image(gpudbg, "ptx"), env={"LD_LIBRARY_PATH": gpudbg.folder}, sim_devices=0
    ).stdout
    assert "driver: it does not start (CUDA_ERROR_NO_DEVICE, error 100); `gpudbg run --sim`" in shown
    assert "on the simulator (sm_90)" in shown

    (gpudbg.folder / "libcuda.so.1").write_text("broken")
    assert "driver: none: " in gpudbg.cli("doctor", env={"LD_LIBRARY_PATH": gpudbg.folder}).stdout


@pytest.mark.no_device
def test_it_says_what_else_is_missing(gpudbg):
    (gpudbg.folder / "file").touch()
    assert "cache: file/below cannot be written" in doctor(gpudbg, cache="file/below")
    assert "cache: new/below\n" in doctor(gpudbg, cache="new/below")
    assert "ptxas: none; " in doctor(gpudbg, ptxas="/no/ptxas")
    assert [path.name for path in gpudbg.folder.iterdir()] == ["file"]


def test_its_words_are_those_of_the_run(gpudbg):
    program = gpudbg.nvcc(FOLDER / "variables.cu")
    shown = doctor(gpudbg, program, kernels="!last")
    report = gpudbg.checked([program, "32"], kernels="!last")[1]
    assert "  checked: through(float*)\n" in shown
    assert report["coverage"]["gaps"]
    for gap in report["coverage"]["gaps"]:
        assert (
            f"{'partly checked' if gap['partial'] else 'unchecked'}: {gap['kernel']}: {gap['reason']}\n"
            in shown
        )
    assert f"  {report['coverage']['checked']} of 4 kernels can be checked" in shown


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("kind", "flags", "line"),
    [
        ("cubin", [], "  unchecked: k: no PTX: add -lineinfo\n  0 of 1 kernels"),
        ("cubin", ["-arch=sm_75"], "  unchecked: k: no code for this device: build with -arch=sm_90"),
        ("ptx", [], "; 1 without source lines: add -lineinfo\n"),
    ],
)
def test_each_lack_has_its_remedy(gpudbg, kind, flags, line):
    assert line in doctor(gpudbg, image(gpudbg, kind, *flags, lineinfo=False))


@pytest.mark.no_device
def test_a_static_relocatable_program_for_an_older_gpu(gpudbg):
    """nvcc's defaults, but for -rdc=true: the linked machine code does not suit, and has no PTX."""
    main = gpudbg.source("main.c", "int main(void) { return 0; }\n")
    program = gpudbg.builds.compile(tool("nvcc"), SCALE, ["-rdc=true", "-DLINKED", STORE, main])
    shown = doctor(gpudbg, program)
    assert "runtime: static\n" in shown
    gpudbg.plain(["strip", program, "-o", "stripped"])
    assert "runtime: static and stripped, so it cannot start on the simulator" in doctor(gpudbg, "stripped")
    assert "unchecked" not in shown
    assert shown.count("checked: k") == 1
    assert doctor(gpudbg, "--sim-arch", "75", program).split("(sm_75):")[1] == shown.split("(sm_90):")[1]


@pytest.mark.no_device
def test_files_with_nothing_to_check(gpudbg):
    assert "It holds no kernels" in doctor(gpudbg, "sh")
    (gpudbg.folder / "cut.fatbin").write_bytes(image(gpudbg, "fatbin").read_bytes()[:700])
    (gpudbg.folder / "bad.ptx").write_text(".version 8.0\n.target sm_75\nnonsense")
    shown = doctor(gpudbg, "cut.fatbin", "bad.ptx")
    assert "damaged fatbin" in shown
    assert "gpudbg cannot read its PTX: line 3, column 1" in shown
    done = gpudbg.cli("doctor", "--sim", "missing")
    assert (done.returncode, done.stderr) == (2, "gpudbg: missing: No such file or directory\n")


LAUNCHER = """__global__ void child(int *out) { *out = 1; }
__global__ void parent(int *out) { child<<<1, 1>>>(out); }
int main() { parent<<<1, 1>>>(nullptr); }
"""


@pytest.mark.no_device
def test_a_program_that_launches_from_the_device(gpudbg):
    shown = doctor(gpudbg, gpudbg.nvcc(gpudbg.source("launcher.cu", LAUNCHER), "-rdc=true", lineinfo=False))
    assert "  checked: child(int*)\n" in shown
    assert "  unchecked: parent(int*): its module launches kernels from the device" in shown
    assert "1 of 2 kernels can be checked" in shown
