"""PyTorch from PyPI, unchanged. test_clients.py has torch.compile and an extension."""

import importlib.util
import sys
from pathlib import Path

import pytest
from harness import alarms, output_of

FOLDER = Path(__file__).with_name("python")
SECONDS = 300

pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed"),
    pytest.mark.unsanitized,
]


def run(gpudbg, *arguments, checks="bounds,nan,inf,init"):
    flags = ["--checks", checks, "--log", "run-%p.jsonl", "--exit-code", "0"]
    flags += [] if gpudbg.gpu else ["--sim"]
    own = {"TRITON_CACHE_DIR": gpudbg.folder / "triton", "GLOO_SOCKET_IFNAME": "lo"}
    done = gpudbg.plain([gpudbg.command, "run", *flags, "--", sys.executable, "-B", *arguments], SECONDS, own)
    assert done.returncode == 0, output_of(done) + done.stdout
    return done, gpudbg.report(*gpudbg.folder.glob("run-*.jsonl"))


def test_the_suite_passes(gpudbg):
    done, report = run(gpudbg, "-m", "pytest", "-q", "-p", "no:cacheprovider", FOLDER / "torch_suite.py")
    assert " passed" in done.stdout
    assert {finding["kind"] for finding in alarms(report)} <= {"nan"}
    assert gpudbg.gpu or "PyTorch's own operators" in done.stderr


def test_two_ranks_train_on_gloo(gpudbg):
    ranks = [
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    done, report = run(gpudbg, "-m", "torch.distributed.run", *ranks, FOLDER / "torch_ranks.py")
    assert sorted(done.stdout.splitlines()) == [f"rank {rank}: [[1.5, 1.5, 1.5, 1.5]]" for rank in (0, 1)]
    assert [finding["kind"] for finding in alarms(report)] == ["oob"]


def test_pytorchs_own_caches_are_no_leak(gpudbg):
    _, report = run(gpudbg, "-c", "import torch; torch.ones(1).cuda().item()", checks="leak")
    assert not alarms(report)
