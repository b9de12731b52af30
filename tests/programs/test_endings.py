"""However a process ends, its findings are shown and logged, and an error fails it."""

import shlex
import sys
from signal import SIGABRT, SIGALRM, SIGKILL, SIGSEGV, SIGTERM

import pytest
from harness import alarms, line_of, output_of
from scenarios import FOLDER, only_alarm, scenario

FINDING = "gpudbg: error: out-of-bounds write of 4 bytes in fill"
STATUSES = {
    **dict.fromkeys(["abort", "handled_abort", "assert"], -SIGABRT),
    **dict.fromkeys(["crash", "handled_crash"], -SIGSEGV),
    **dict.fromkeys(["kill", "raise"], -SIGKILL),
    **dict.fromkeys(["terminate", "terminate_from_a_thread"], -SIGTERM),
    **dict.fromkeys(["_exit", "quick_exit", "execlp", "execle", "execvp"], 0),
}


def ending(gpudbg, name, bug=False):
    return scenario(gpudbg, "endings", name, bug)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("place", "how"),
    [
        *(("polling", how) for how in STATUSES),
        *(("unwaited", how) for how in ("_exit", "quick_exit", "execvp")),
        ("host_function", "assert"),
        ("callback", "crash"),
        ("host_node", "kill"),
    ],
)
def test_a_finding_outlives_a_sudden_end(gpudbg, place, how):
    done, report = gpudbg.checked(ending(gpudbg, place, bug=True), env={"ENDING": how})
    assert (done.returncode, done.stderr.count(FINDING)) == (STATUSES[how] or 66, 1), output_of(done)
    assert only_alarm(done, report)["kind"] == "oob"
    done, report = gpudbg.checked(ending(gpudbg, place), env={"ENDING": how}, require_checked=100)
    assert (done.returncode, "gpudbg" in done.stderr) == (STATUSES[how], False), output_of(done)
    assert not report["findings"] and 0 < report["coverage"]["checked"] == report["coverage"]["launches"]


def test_a_killed_child_without_a_log_fails_the_run(gpudbg):
    script = shlex.join(map(str, ending(gpudbg, "host_function", bug=True))) + "; true"
    done = gpudbg.plain([gpudbg.command, "run", "--log=none", "sh", "-c", script], env={"ENDING": "kill"})
    assert done.returncode == 66, output_of(done)


def test_the_program_sees_only_its_own_signal_handlers(gpudbg):
    gpudbg.expect_clean(ending(gpudbg, "handlers_are_unseen"))


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("endless_kernel", "await, 1 launch: it may still have been running"),
        ("launch_at_exit", "fill, 1 launch: the process ended before"),
    ],
)
def test_a_kernel_that_outlasts_the_process_is_not_called_checked(gpudbg, name, words):
    done, report = gpudbg.checked(ending(gpudbg, name), require_checked=100)
    assert (done.returncode, report["coverage"]["checked"]) == (66, 1), output_of(done)
    assert f"partly checked: {words}" in done.stderr


# A real driver has threads of its own, which keep such a process alive with or without gpudbg.
@pytest.mark.sim_only
@pytest.mark.unsanitized
def test_the_process_ends_with_its_last_thread(gpudbg):
    done, report = gpudbg.checked(ending(gpudbg, "main_leaves", bug=True))
    assert (done.returncode, done.stdout, report["complete"]) == (66, "ok\n", True), output_of(done)
    lines = [frame.get("line") for frame in only_alarm(done, report)["host_stack"]]
    assert line_of(FOLDER / "endings.c", "after main") in lines


@pytest.mark.sim_only
@pytest.mark.unsanitized
def test_a_signal_ends_a_process_that_has_only_a_kernel_left(gpudbg):
    assert gpudbg.preloaded(ending(gpudbg, "main_leaves_a_kernel")).returncode == -SIGALRM


@pytest.mark.parametrize("name", ["freed_late", "released_at_exit"])
def test_leaks_are_judged_after_every_destructor(gpudbg, name):
    gpudbg.expect_clean(ending(gpudbg, name), checks="leak")
    _, report = gpudbg.checked(ending(gpudbg, name, bug=True), checks="leak")
    assert [finding["kind"] for finding in alarms(report)] == ["leak"]


PACKAGE = """
import ctypes
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0), cuda.cuCtxSetCurrent(handle)
cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(100))
"""
SCRIPT = """
from package import *
class Owner:
    def __init__(self, size):
        self.address, self.free = ctypes.c_void_p(), cuda.cuMemFree_v2
        cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(size))
    def __del__(self):
        self.free(self.address)
freed_at_shutdown = Owner(200)
cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(300))
"""


@pytest.mark.unsanitized
def test_a_python_program_is_blamed_only_for_its_own_leaks(gpudbg):
    (gpudbg.folder / "site-packages").mkdir()
    (gpudbg.folder / "site-packages/package.py").write_text(PACKAGE)
    command = [sys.executable, "-c", SCRIPT]
    done, report = gpudbg.checked(command, env={"PYTHONPATH": gpudbg.folder / "site-packages"}, checks="leak")
    found = {finding["buffer"]["size"]: finding["severity"] for finding in report["findings"]}
    assert found == {100: "note", 300: "warning"}, output_of(done)
