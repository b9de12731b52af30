"""CuPy and numba-cuda from PyPI, unchanged."""

import importlib.util
import sys
from pathlib import Path

import pytest
from builds import toolkit
from harness import ROOT, alarms, output_of

FOLDER = Path(__file__).with_name("python")
SECONDS = 600

pytestmark = pytest.mark.unsanitized
needs_cupy = pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
# Python imports this as it starts. Without it, numba.cuda is Numba's own older target.
needs_numba = pytest.mark.skipif(
    "_numba_cuda_redirector" not in sys.modules, reason="numba-cuda is not installed"
)


def variables(gpudbg):
    return {"CUDA_HOME": toolkit(), "CUPY_CACHE_DIR": gpudbg.folder / "cupy", "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.mark.parametrize(
    "suite",
    [
        pytest.param("cupy_suite.py", marks=needs_cupy),
        pytest.param("numba_suite.py", marks=needs_numba),
    ],
)
def test_the_suite_passes(gpudbg, suite):
    flags = ["--checks", "bounds,nan,inf,init,leak", "--log", "run.jsonl"] + ["--sim"] * (not gpudbg.gpu)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", FOLDER / suite]
    done = gpudbg.plain([gpudbg.command, "run", *flags, "--", *command], SECONDS, variables(gpudbg))
    assert done.returncode == 0 and " passed" in done.stdout, output_of(done) + done.stdout
    assert not alarms(gpudbg.report("run.jsonl")), output_of(done)


@pytest.mark.sim_only
@needs_numba
def test_numba_runs_on_the_simulator_alone(gpudbg):
    own = variables(gpudbg) | {"LD_PRELOAD": gpudbg.simulator / "libsimredirect.so"}
    done = gpudbg.plain([sys.executable, ROOT / "tests/clients/numba_jit.py", "--fixed"], SECONDS, own)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
