"""The options, and the `gpudbg` fixture, which is a harness.Harness."""

import subprocess
import sys

import pytest

pytest.register_assert_rewrite("harness")

from builds import Builds  # noqa: E402
from harness import ROOT, Harness  # noqa: E402

SIMULATED_ARCH = "sm_90"


def pytest_addoption(parser):
    parser.addoption("--prefix", default=ROOT / "build/install", help="where gpudbg is installed")
    parser.addoption("--gpu", action="store_true", help="use the real driver and nvcc's static runtime")
    parser.addoption("--sanitizer", help="the runtime library of the sanitizer that gpudbg was built with")
    parser.addoption("--builds", default=ROOT / "build-programs", help="where compiled programs are kept")


def pytest_runtest_setup(item):
    gpu = item.config.getoption("gpu")
    if item.get_closest_marker("sim_only" if gpu else "gpu_only"):
        pytest.skip("needs the simulator" if gpu else "needs a GPU")
    if item.config.getoption("sanitizer") and item.get_closest_marker("unsanitized"):
        pytest.skip("needs an ordinary build")


@pytest.fixture(scope="session")
def arch(pytestconfig):
    """The device's own. nvcc's -arch=native would not do, since it leaves out the PTX."""
    if not pytestconfig.getoption("gpu"):
        return SIMULATED_ARCH
    return subprocess.check_output([sys.executable, ROOT / "scripts/device.py", "arch"], text=True).strip()


@pytest.fixture
def gpudbg(pytestconfig, arch, tmp_path):
    option = pytestconfig.getoption
    harness = Harness(option("prefix"), option("gpu"), arch, Builds(option("builds")), tmp_path)
    harness.sanitizer = option("sanitizer")
    assert harness.command.exists(), f"gpudbg is not installed in {harness.prefix}: see --prefix"
    return harness
