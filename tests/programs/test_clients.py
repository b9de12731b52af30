"""Runs the programs in tests/clients, which use real frameworks, under `gpudbg run`.

A client whose package this Python lacks is skipped; scripts/test installs all but JAX, which needs a
GPU, and PyCUDA, which scripts/test-clients builds.
"""

import importlib.metadata
import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from builds import toolkit
from harness import ROOT, alarms, marked, places

FOLDER = ROOT / "tests/clients"
# A framework may compile for a minute or more, beside many other tests.
SECONDS = 300


@dataclass
class Client:
    program: str
    # Any one of these distributions will do.
    packages: tuple[str, ...]
    # The file with the BUG mark. Without one the bug is a NaN, in code that the framework writes.
    marked_in: str | None
    gpu_only: bool = False
    # Whether it also launches kernels that have no PTX, or instructions that a check may not model.
    covered: bool = True
    variables: dict[str, str] = field(default_factory=dict)


CLIENTS = [
    Client("bindings_nvrtc.py", ("cuda-bindings",), "scale.cuh"),
    Client("numba_jit.py", ("numba-cuda",), "numba_jit.py"),
    Client("pycuda_module.py", ("pycuda",), "scale.cuh"),
    Client("triton_scale.py", ("triton",), "triton_scale.py"),
    Client(
        "triton_in_place.py",
        ("triton",),
        "triton_in_place.py",
        variables={"GPUDBG_CHECKS": "race,init,bounds"},
    ),
    Client("triton_descriptors.py", ("triton",), "triton_descriptors.py", covered=False),
    # At sm_80 it uses cp.async, ldmatrix and mma; the one above uses their successors.
    Client(
        "triton_matmul.py",
        ("triton",),
        "triton_matmul.py",
        covered=False,
        variables={"GPUDBG_SIM_ARCH": "80"},
    ),
    Client("cupy_raw.py", ("cupy-cuda13x", "cupy"), "scale.cuh"),
    # JAX would otherwise take three quarters of the GPU's memory from the tests beside it.
    Client(
        "jax_jit.py",
        ("jax-cuda13-plugin",),
        None,
        gpu_only=True,
        covered=False,
        variables={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
    ),
    Client(
        "torch_compile.py",
        ("torch",),
        None,
        covered=False,
        variables={"TORCHINDUCTOR_COMPILE_THREADS": "1"},
    ),
    Client("torch_extension.py", ("torch",), "scale.cuh", covered=False),
]
EACH_CLIENT = pytest.mark.parametrize(
    "client",
    [
        pytest.param(client, id=Path(client.program).stem, marks=[pytest.mark.gpu_only] * client.gpu_only)
        for client in CLIENTS
    ],
)


def installed(packages):
    for package in packages:
        try:
            return f"{package} {importlib.metadata.version(package)}"
        except importlib.metadata.PackageNotFoundError:
            continue
    pytest.skip(f"{packages[0]} is not installed")


def environment_of(gpudbg, client):
    """Caches start empty, so that the framework compiles under gpudbg's switches."""
    caches = [
        "CUPY_CACHE_DIR",
        "PYCUDA_CACHE_DIR",
        "TORCHINDUCTOR_CACHE_DIR",
        "TORCH_EXTENSIONS_DIR",
        "TRITON_CACHE_DIR",
    ]
    own = {name: gpudbg.folder / name.lower() for name in caches}
    for folder in own.values():
        folder.mkdir()
    own |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONFAULTHANDLER": "1", "CUDA_HOME": toolkit()}
    own["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), str(toolkit() / "bin"), os.environ["PATH"]]
    )
    return gpudbg.environment(env=own | client.variables)


class Run:
    """A client's run under `gpudbg run`. As text, it is all that there is to know about a failure."""

    def __init__(self, gpudbg, client, *arguments):
        self.version = installed(client.packages)
        self.gpudbg = gpudbg
        self.command = [sys.executable, FOLDER / client.program, *arguments]
        self.environment = environment_of(gpudbg, client)
        device = [] if gpudbg.gpu else ["--sim"]
        checked = [gpudbg.command, "run", *device, "--log", "client-%p.jsonl", "--", *self.command]
        self.done = gpudbg.run(checked, self.environment, SECONDS)
        logs = sorted(gpudbg.folder.glob("client-*.jsonl"))
        self.report = None
        self.require(logs, "the run left no log")
        self.report = gpudbg.report(*logs)

    def __str__(self):
        """Also runs it unchecked, which tells a fault of gpudbg's from one of the client's."""
        plain = self.gpudbg.run(self.command, self.environment, SECONDS // 3)
        return "\n".join(
            [
                f"{self.version}, exit {self.done.returncode}",
                f"stdout: {self.done.stdout[-2000:]}",
                f"stderr: {self.done.stderr[-8000:]}",
                f"report: {json.dumps(self.report)[:4000]}",
                f"unchecked: exit {plain.returncode}, stderr: {plain.stderr[-2000:]}",
            ]
        )

    def require(self, condition, complaint):
        if not condition:
            pytest.fail(f"{complaint}: {self}", pytrace=False)


@EACH_CLIENT
def test_client_bug_is_found(gpudbg, client):
    run = Run(gpudbg, client)
    kind, line = marked(FOLDER / client.marked_in) if client.marked_in else ("nan", None)
    found = alarms(run.report)
    run.require({finding["kind"] for finding in found} == {kind}, f"expected {kind} and nothing else")
    if line:
        run.require(all((client.marked_in, line) in places(each) for each in found), f"expected line {line}")
    run.require(run.done.stdout.endswith("ok\n"), "the program did not go on to its end")


@EACH_CLIENT
def test_correct_client_is_clean(gpudbg, client):
    run = Run(gpudbg, client, "--fixed")
    run.require(run.done.returncode == 0 and run.done.stdout.endswith("ok\n"), "the program failed")
    run.require(not alarms(run.report), "false alarm")
    coverage = run.report["coverage"]
    run.require(coverage["checked"] + coverage["partial"] > 0, "nothing was checked")
    run.require(coverage["checked"] == coverage["launches"] or not client.covered, "not all was checked")


@pytest.mark.parametrize("arguments", [(), ("--fixed",)], ids=["failing", "fixed"])
def test_triton_prints_and_asserts(gpudbg, arguments):
    client = Client("triton_prints.py", ("triton",), "triton_prints.py")
    run = Run(gpudbg, client, *arguments)
    printed = [each["message"] for each in run.report["findings"] if each["kind"] == "printf"]
    run.require(len(printed) == 32 and printed[-1].endswith("value: 31.000000"), "not all prints were copied")
    found = [(each["message"], each["thread"][0], places(each)) for each in alarms(run.report)]
    place = (client.marked_in, marked(FOLDER / client.marked_in)[1])
    failure = ("assertion `too large` failed", 31, {place})
    run.require(found == ([] if arguments else [failure]), f"the findings are {found}")


@pytest.fixture
def cub_thrust(gpudbg):
    if not (gpudbg.gpu or os.environ.get("SLOW_CLIENTS")):
        pytest.skip("compiles slowly, so it is left to scripts/test-clients")
    return gpudbg.nvcc(FOLDER / "cub_thrust.cu")


@pytest.mark.parametrize("library", ["cub", "thrust"])
def test_bug_in_a_functor_is_found(gpudbg, cub_thrust, library):
    kind, line = marked(FOLDER / "cub_thrust.cu")
    done, report = gpudbg.checked([cub_thrust, library])
    assert {finding["kind"] for finding in alarms(report)} == {kind}, done.stderr
    assert all(("cub_thrust.cu", line) in places(finding) for finding in alarms(report)), done.stderr


@pytest.mark.parametrize("library", ["cub", "thrust"])
def test_correct_functor_is_clean(gpudbg, cub_thrust, library):
    done, report = gpudbg.checked([cub_thrust, library, "--fixed"])
    assert (done.returncode, done.stdout, alarms(report)) == (0, "ok\n", []), done.stderr
    coverage = report["coverage"]
    assert 0 < coverage["launches"] == coverage["checked"] + coverage["partial"], done.stderr
