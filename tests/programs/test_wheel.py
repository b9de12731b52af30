"""`pip install` of this checkout, in a fresh virtual environment."""

import os
import re
import subprocess
import sys

import pytest
from builds import toolkit
from harness import ROOT, output_of

pytestmark = [pytest.mark.no_device, pytest.mark.sim_only, pytest.mark.unsanitized]

SECONDS = 1200
TESTS = """
import ctypes, gpudbg, pytest

def test_correct():
    assert gpudbg.is_active() and ctypes.CDLL("./fixed.so").main() == 0

def test_buggy():
    assert ctypes.CDLL("./buggy.so").main() == 0

@pytest.mark.parametrize("name, real, function", [
    ("libcuda.so", "libcuda.so.1", "cuInit"),
    ("libcudart.so", "libcudart.so.13", "cudaMalloc"),
    ("libcublasLt.so.12", "libcublas.so.13", "cublasLtCreate"),
])
def test_other_name_is_the_same_library(name, real, function):
    found = {ctypes.cast(ctypes.CDLL(each)[function], ctypes.c_void_p).value for each in (name, real)}
    assert len(found) == 1
"""


def test_pip_gives_the_command_the_module_and_the_plug_in(gpudbg):
    folder = gpudbg.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    path = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile"]
    pins = [f"--requirement={ROOT}/scripts/requirements/{name}.txt" for name in ("pytest", "wheel")]
    options = [f"-Csetup-args=-D{each}" for each in ("buildtype=plain", f"toolkit={toolkit()}")]
    for arguments in (pins, ["--no-build-isolation", *options, ROOT]):
        done = gpudbg.run([*pip, *arguments], os.environ | path, SECONDS)
        assert done.returncode == 0, output_of(done)

    def run(*command):
        return gpudbg.run(command, path)

    example, checked = ROOT / "examples/scale.cu", ["gpudbg", "run", "--sim", "--"]
    done = run(*checked, gpudbg.nvcc(example))
    assert done.returncode == 66 and "scale.cu:13" in done.stderr, output_of(done)
    done = run(*checked, gpudbg.nvcc(example, "-DFIXED"))
    assert done.returncode == 0 and "3 of 3 launches checked" in done.stderr, output_of(done)

    for name, flags in {"buggy.so": [], "fixed.so": ["-DFIXED"]}.items():
        (gpudbg.folder / name).symlink_to(gpudbg.nvcc(example, "-shared", "-Xcompiler=-fPIC", *flags))
    (gpudbg.folder / "test_scale.py").write_text(TESTS)
    done = run(*checked, "pytest", "-rf")
    assert re.findall(r"FAILED \S+::(\w+)", done.stdout) == ["test_buggy"], output_of(done)
    assert "1 failed, 4 passed" in done.stdout and "scale.cu:13" in done.stdout, output_of(done)

    done = run(*checked, sys.executable, "-c", "import gpudbg; print(gpudbg.is_active())")
    assert done.stdout == "True\n", f"another Python did not get the package: {output_of(done)}"

    # Without the command, the installed package still serves, and declares its marker.
    assert "@pytest.mark.gpudbg" in run("pytest", "--markers").stdout
    assert run("python", "-c", "import gpudbg; print(gpudbg.is_active())").stdout == "False\n"
