"""What a run says, and how it ends, under each option and whatever happens to the process."""

import os
import re
import signal
import subprocess
import time

import pytest
from builds import tool
from harness import KILLED, SECONDS, output_of
from scenarios import only_alarm, scenario

FINDING = "gpudbg: error: out-of-bounds write of 4 bytes in fill, launch 2"


def process(gpudbg, name="two_launches", bug=True):
    return scenario(gpudbg, "process", name, bug)


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)


def started(gpudbg, command, **settings):
    environment = gpudbg.environment(True, **settings)
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=environment, cwd=gpudbg.folder, text=True, **pipes)


def test_a_process_that_never_uses_cuda_is_left_alone(gpudbg):
    settings = {"log": "named.jsonl", "level": "trace", "on_error": "no such value"}
    for command in (process(gpudbg, "idle"), ["sh", "-c", "echo ok | cat"]):
        done = gpudbg.preloaded(command, **settings)
        assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")
    assert not list(gpudbg.folder.iterdir())


def test_the_default_log_comes_with_the_first_finding(gpudbg):
    assert "log in" not in gpudbg.preloaded(process(gpudbg, bug=False)).stderr
    assert not list(gpudbg.folder.glob("*.jsonl"))
    done = gpudbg.preloaded(process(gpudbg))
    [log] = gpudbg.folder.glob("*.jsonl")
    summary = f"gpudbg: 1 error, 0 warnings; 2 of 2 launches checked; log in {log.name}\n"
    assert in_order(done.stderr, FINDING, "synchronised", summary), output_of(done)
    assert log.name == f"gpudbg-{gpudbg.report(log)['runs'][0]['pid']}.jsonl"


@pytest.mark.parametrize(
    ("level", "shown"), [("off", 0), ("error", 1), ("warn", 2), ("info", 3), ("debug", 4), ("trace", 5)]
)
def test_each_level_adds_to_the_one_before(gpudbg, level, shown):
    buggy, report = gpudbg.checked(process(gpudbg), level=level)
    with_gap = gpudbg.preloaded(process(gpudbg, "crowded", bug=False), level=level)
    clean = gpudbg.preloaded(process(gpudbg, bug=False), level=level)
    signs = [
        FINDING in buggy.stderr,
        "unchecked: crowded" in with_gap.stderr,
        "2 of 2 launches checked" in clean.stderr,
        "cuLaunchKernel: CUDA_SUCCESS" in clean.stderr,
        "launch 2: fill: checked" in clean.stderr,
    ]
    assert signs == [index < shown for index in range(len(signs))]
    assert ("gpudbg" in buggy.stderr) == (level != "off")
    assert (buggy.returncode, buggy.stdout, len(report["findings"])) == (66, "ok\n", 1)


def test_a_bad_value_is_named_and_the_default_used(gpudbg):
    done = gpudbg.preloaded(process(gpudbg), on_error="explode")
    assert in_order(done.stderr, "GPUDBG_ON_ERROR", "continue", FINDING, "synchronised")


@pytest.mark.parametrize(
    ("name", "exit_code", "status"),
    [("two_launches", None, 66), ("two_launches", 7, 7), ("two_launches", 0, 0), ("own_status", None, 3)],
)
def test_exit_status(gpudbg, name, exit_code, status):
    done, report = gpudbg.checked(process(gpudbg, name), exit_code=exit_code)
    assert (done.returncode, report["complete"]) == (status, True)


def test_kernels_that_are_not_waited_for_are_still_heard(gpudbg):
    done, report = gpudbg.checked(process(gpudbg, "no_wait"))
    assert (done.returncode, only_alarm(done, report)["count"]) == (66, 3)


def test_reporting_each_launch(gpudbg):
    done = gpudbg.preloaded(process(gpudbg), report="kernel")
    first, second = "launch 1 of add: checked; 0 new errors", "launch 2 of fill: checked; 1 new error"
    assert in_order(done.stderr, first, FINDING, second, "synchronised"), output_of(done)


def test_reporting_each_launch_lets_kernels_wait_for_each_other(gpudbg):
    done = gpudbg.preloaded(scenario(gpudbg, "launches", "kernels_that_wait"), report="kernel")
    assert in_order(done.stderr, "launch 1 of await", "launch 2 of fill", "2 of 2"), output_of(done)


def test_trap_publishes_its_finding_first(gpudbg):
    done, report = gpudbg.checked(process(gpudbg), on_error="trap")
    assert in_order(done.stderr, FINDING, "the kernel failed"), output_of(done)
    assert (done.returncode, only_alarm(done, report)["kind"]) == (66, "oob")


def test_abort(gpudbg):
    done, report = gpudbg.checked(
        ["sh", "-c", 'ulimit -c 0; exec "$@"', "-", *process(gpudbg)], on_error="abort"
    )
    assert (done.returncode, report["complete"]) == (-signal.SIGABRT, False)
    assert in_order(done.stderr, FINDING, "aborting")
    assert "synchronised" not in done.stderr
    assert only_alarm(done, report)["launch"] == 2


def test_pause(gpudbg):
    with started(gpudbg, process(gpudbg), on_error="pause", log="log.jsonl") as run:
        try:
            assert os.waitid(os.P_PID, run.pid, os.WSTOPPED | os.WEXITED).si_code == os.CLD_STOPPED
            assert len(gpudbg.report("log.jsonl")["findings"]) == 1
            run.send_signal(signal.SIGCONT)
            stdout, stderr = run.communicate(timeout=SECONDS)
        finally:
            run.kill()
    assert (run.returncode, stdout) == (66, "ok\n")
    assert in_order(stderr, FINDING, f"gdb -p {run.pid}", "synchronised")


@pytest.mark.parametrize("on_error", ["trap", "abort", "pause"])
def test_a_correct_program_is_not_stopped(gpudbg, on_error):
    done = gpudbg.preloaded(process(gpudbg, bug=False), on_error=on_error)
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert "synchronised" in done.stderr


def test_a_hung_kernels_finding_survives_kill(gpudbg):
    log = gpudbg.folder / "log.jsonl"
    with started(gpudbg, process(gpudbg, "hang"), log=log) as run:
        deadline = time.monotonic() + SECONDS
        while run.poll() is None and time.monotonic() < deadline:
            if log.exists() and re.search(r'"finding".*\n.*"coverage".*\n', log.read_text()):
                break
            time.sleep(0.02)
        run.kill()
    report = gpudbg.report(log)
    assert (run.returncode, report["complete"], report["coverage"]["launches"]) == (KILLED, False, 1)
    assert [(finding["kind"], finding["kernel"]) for finding in report["findings"]] == [("oob", "await")]


def test_findings_survive_an_exit_without_handlers(gpudbg):
    done, report = gpudbg.checked(process(gpudbg, "abrupt_exit"))
    assert done.returncode == 66 and FINDING in done.stderr
    assert (only_alarm(done, report)["launch"], report["complete"]) == (2, False)


def test_a_forked_child_does_not_report_for_its_parent(gpudbg):
    done, report = gpudbg.checked(process(gpudbg, "fork_after_use"))
    assert (done.returncode, done.stdout) == (66, "child: 0\nok\n"), output_of(done)
    assert done.stderr.count("launches checked") == 1
    assert (len(report["runs"]), report["coverage"]["checked"]) == (1, 3)


def test_a_child_forked_before_cuda_started_is_checked(gpudbg):
    done = gpudbg.preloaded(process(gpudbg, "fork_before_use"))
    assert (done.returncode, done.stdout) == (0, "child: 66\nok\n"), output_of(done)
    [log] = gpudbg.folder.glob("*.jsonl")
    assert log.name == f"gpudbg-{gpudbg.report(log)['runs'][0]['pid']}.jsonl"


def test_a_child_program_shares_a_named_log(gpudbg):
    done, report = gpudbg.checked(process(gpudbg, "run_child"))
    assert (done.returncode, done.stdout) == (0, "ok\nchild: 66\nok\n"), output_of(done)
    assert (len(report["runs"]), report["complete"], report["coverage"]["checked"]) == (2, True, 3)
    assert only_alarm(done, report)["session"] == report["runs"][1]["session"]


def test_the_summary_names_an_unchecked_kernel_and_why(gpudbg):
    done, report = gpudbg.checked(process(gpudbg, "crowded_and_others", bug=False))
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    assert in_order(done.stderr, "unchecked: crowded, 1 launch: its parameters", "2 of 3 launches checked")
    assert [gap["kernel"] for gap in report["coverage"]["gaps"]] == ["crowded"]


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("no_launch", {}, ""),
        ("crowded", {}, "its parameters"),
        ("two_launches", {"checks": "none"}, "GPUDBG_CHECKS"),
        ("two_launches", {"kernels": "other"}, "GPUDBG_KERNELS"),
    ],
)
def test_no_errors_is_never_said_alone(gpudbg, name, settings, reason):
    done = gpudbg.preloaded(process(gpudbg, name, bug=False), **settings)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    assert in_order(done.stderr, reason, "0 errors, 0 warnings, but nothing was checked"), output_of(done)


@pytest.mark.sim_only
@pytest.mark.parametrize(("program", "name"), [("process", "two_launches"), ("graphs", "children")])
def test_the_original_runs_when_the_driver_rejects_the_rewrite(gpudbg, program, name):
    ptxas = gpudbg.folder / "ptxas"
    ptxas.write_text(
        '#!/bin/sh\nfor file; do\n  if [ -f "$file" ] && grep -q gpudbg "$file"; then\n'
        f'    echo "not today" >&2; exit 1\n  fi\ndone\nexec "{tool("ptxas")}" "$@"\n'
    )
    ptxas.chmod(0o755)
    done, report = gpudbg.checked(scenario(gpudbg, program, name), sim_ptxas=ptxas)
    assert (done.returncode, done.stdout, report["coverage"]["checked"]) == (0, "ok\n", 0), output_of(done)
    assert in_order(
        done.stderr, "unchecked: fill", "the driver rejected the checked code", "nothing was checked"
    )


def heavy_kernel(live):
    """It keeps that many floats in registers across a barrier, and adds each to its mirror image."""
    loads = "".join(f"ld.global.f32 %f{i}, [%at+{4 * i}];\n" for i in range(live))
    stores = "".join(
        f"add.f32 %sum, %f{i}, %f{live - 1 - i};\nst.global.f32 [%at+{4 * i}], %sum;\n" for i in range(live)
    )
    return f""".version 7.8\n.target sm_75\n.address_size 64
        .visible .entry heavy(.param .u64 data, .param .u32 unused) {{
        .reg .f32 %f<{live}>, %sum; .reg .b32 %thread; .reg .b64 %at;
        ld.param.u64 %at, [data];
        mov.u32 %thread, %tid.x;
        mad.wide.u32 %at, %thread, 256, %at;
        {loads}bar.sync 0;\n{stores}ret;\n}}\n"""


def test_a_block_that_uses_all_registers_is_still_checked(gpudbg):
    program = process(gpudbg)[0]
    gpudbg.expect_clean([program, gpudbg.source("heavy.ptx", heavy_kernel(56)), "full_block"])


@pytest.mark.unsanitized
def test_a_cooperative_launch_that_only_the_original_fits_still_runs(gpudbg):
    program = process(gpudbg)[0]
    done, report = gpudbg.checked([program, gpudbg.source("heavy.ptx", heavy_kernel(24)), "full_grid"])
    assert (done.returncode, done.stdout, report["coverage"]["launches"]) == (0, "ok\n", 1), output_of(done)
    assert all("cooperative launch" in gap["reason"] for gap in report["coverage"]["gaps"])
