"""gpudbg run: its verdict on all the processes under it, and how it stands in for the program."""

import os
import pty
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SECONDS, output_of
from scenarios import scenario

POOL = "import multiprocessing as m, subprocess as s, sys; m.Pool(2).map(s.call, [sys.argv[1:]] * 2)"


def app(gpudbg, name="two_launches", bug=True):
    return shlex.join(map(str, scenario(gpudbg, "process", name, bug)))


def run(gpudbg, *flags, script, **others):
    return gpudbg.plain([gpudbg.command, "run", *flags, "--", "sh", "-c", script], **others)


@pytest.mark.parametrize(
    "script",
    [
        "{app}; echo done",
        "{app} | cat",
        "{app} <&- >&- 2>&- 3>&- 4>&-; true",
        "GPUDBG_LOG=none {app} || true",
        "{gpudbg} run {app}; true",
        f"{sys.executable} -c '{POOL}' {{app}}",
    ],
    ids=["list", "pipe", "closed", "no log", "nested", "pool"],
)
def test_an_error_in_any_process_fails_the_run(gpudbg, script):
    done = run(gpudbg, script=script.format(app=app(gpudbg), gpudbg=gpudbg.command))
    assert done.returncode == 66, output_of(done)
    assert "(process): out-of-bounds write of 4 bytes in fill" in done.stderr.splitlines()[-1]
    done = run(gpudbg, script=script.format(app=app(gpudbg, bug=False), gpudbg=gpudbg.command))
    assert done.returncode == 0, output_of(done)


@pytest.mark.parametrize(
    ("flags", "script", "status"),
    [
        (["--exit-code=7"], "{}; true", 7),
        (["--exit-code=0"], "{}; true", 0),
        (["--exit-code=0", "--log=absent/log"], "{}; true", 2),
        ([], "GPUDBG_EXIT_CODE=0 {}", 0),
        ([], "{}; exit 3", 3),
        ([], "{}; kill -TERM $$", -signal.SIGTERM),
        ([], "ulimit -c 0; {}; kill -SEGV $$", -signal.SIGSEGV),
    ],
)
def test_the_programs_own_ending_comes_first(gpudbg, flags, script, status):
    assert run(gpudbg, *flags, script=script.format(app(gpudbg))).returncode == status


@pytest.mark.parametrize(("kernels", "status"), [("flil", 66), ("crowded", 0), ("fill,other", 0), ("!*", 0)])
def test_kernels_must_match_in_some_process(gpudbg, kernels, status):
    script = f"{app(gpudbg, bug=False)} && {app(gpudbg, 'crowded', bug=False)}"
    done = run(gpudbg, "--kernels", kernels, "--log=log", script=script)
    assert (done.returncode, "matches no kernel" in done.stderr) == (status, status != 0), output_of(done)
    assert gpudbg.cli("report", "--fail-on=warning", "log").returncode == (kernels in ("flil", "!*"))


@pytest.mark.parametrize(("percent", "fails"), [("66.6", False), ("66.7%", True), ("0", False)])
def test_require_checked(gpudbg, percent, fails):
    """Two of three launches are checked, in one process or over two."""
    script = f"{app(gpudbg, bug=False)} && {app(gpudbg, 'crowded', bug=False)}"
    alone = scenario(gpudbg, "process", "crowded_and_others")
    for done, status in [
        (run(gpudbg, "--require-checked", percent, "--log=log", script=script), 66),
        (gpudbg.preloaded(alone, require_checked=percent), 66),
        (gpudbg.cli("report", "--require-checked", percent, "log"), 1),
        (gpudbg.cli("report", "--format=junit", "log", require_checked=percent), 1),
    ]:
        assert done.returncode == status * fails, output_of(done)
        assert (
            "2 of 3 launches were fully checked, and --require-checked asks for 66.7%" in done.stderr
        ) == fails
    assert ("<failure" in done.stdout) == fails


@pytest.mark.no_device
def test_no_launch_does_not_meet_a_requirement(gpudbg):
    done = gpudbg.cli("run", "--require-checked=1", "true")
    assert (done.returncode, "no launch was seen" in done.stderr) == (66, True)


@pytest.mark.no_device
@pytest.mark.parametrize("percent", ["101", "100.1", "-1", "1e2", "5.", "half", "0,5"])
def test_a_bad_percentage_is_refused(gpudbg, percent):
    for command in ("run", "report"):
        done = gpudbg.cli(command, f"--require-checked={percent}", "true")
        assert (done.returncode, "expected a percentage" in done.stderr) == (2, True), output_of(done)


@pytest.mark.sim_only
def test_a_runtime_that_the_simulator_cannot_start_fails_the_run(gpudbg):
    text = "#include <cuda.h>\nint main() { const void *t; cuInit(0); cuGetExportTable(&t, &(CUuuid){0}); }"
    done = run(gpudbg, "--exit-code=0", script=f"{gpudbg.cc(gpudbg.source('tables.c', text))}; true")
    assert (done.returncode, "a process was not checked" in done.stderr) == (2, True), output_of(done)


@pytest.mark.parametrize("wrapped", [True, False])
def test_relative_paths_start_where_the_run_does(gpudbg, wrapped):
    home = gpudbg.folder / "100%p"
    for folder in ("logs", "sub"):
        (home / folder).mkdir(parents=True)
    (home / "known").write_text("kind=nan\n")
    settings = {"log": "logs/%p.jsonl", "cache": "cache", "suppressions": "known", "exit_code": 0}
    command = [*([gpudbg.command, "run"] if wrapped else []), "bash", "-c", f"cd sub && {app(gpudbg)}; true"]
    subprocess.run(command, cwd=home, env=gpudbg.environment(not wrapped, **settings), check=True)
    report = gpudbg.report(home / "logs")
    assert (len(report["findings"]), len(report["suppressions"]["rules"])) == (1, 1)
    assert (home / "cache").is_dir() and not list((home / "sub").iterdir())


@pytest.mark.parametrize("name", ["a blank", "a:colon"])
def test_any_prefix_works_under_a_wrapper_that_sets_the_library_path(gpudbg, name):
    moved = shutil.copytree(gpudbg.prefix, gpudbg.folder / name, symlinks=True)
    path = gpudbg.environment().get("LD_LIBRARY_PATH", "")
    script = f'echo "${{LD_PRELOAD##*:}}"; LD_LIBRARY_PATH={path} {app(gpudbg)}'
    done = gpudbg.plain([moved / "bin/gpudbg", "run", "sh", "-c", script])
    assert done.returncode == 66, output_of(done)
    Path(done.stdout.splitlines()[0]).parent.unlink()


# ---- Signals ----

# Real-time signals are queued, so a second delivery cannot hide in the first.
LISTENER = r"""
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **words)
{
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTERM), sigdelset(&set, SIGTSTP), sigdelset(&set, SIGCONT);
    sigprocmask(SIG_SETMASK, &set, NULL);
    if (count > 1)
        setpgid(0, 0);
    for (int number = getpid(); number != SIGRTMAX; number = sigwaitinfo(&set, NULL))
        if (number > 0)
            dprintf(1, "%d\n", number);
}
"""


@contextmanager
def listening(gpudbg, *arguments):
    """(gpudbg run, in a process group of its own; the program's id)."""
    program = gpudbg.cc(gpudbg.source("listener.c", LISTENER), driver=False)
    command = [gpudbg.command, "run", program, *arguments]
    options = {"env": gpudbg.environment(), "stdout": subprocess.PIPE, "preexec_fn": os.setpgrp}
    with subprocess.Popen(command, **options) as started:
        try:
            program_id = int(started.stdout.readline())
            # Once this has come through, gpudbg has finished starting.
            started.send_signal(signal.SIGUSR1)
            assert int(started.stdout.readline()) == signal.SIGUSR1
            yield started, program_id
        finally:
            started.kill()


@pytest.mark.no_device
@pytest.mark.parametrize("arguments", [[], ["in its own group"]])
def test_each_signal_arrives_once(gpudbg, arguments):
    with listening(gpudbg, *arguments) as (started, _):
        senders = [os.kill, os.killpg, os.killpg, os.kill]
        for number, send in enumerate(senders, signal.SIGRTMIN):
            send(started.pid, number)
            assert int(started.stdout.readline()) == number
        started.send_signal(signal.SIGRTMAX)
        assert (started.stdout.read(), started.wait()) == (b"", 0)


@pytest.mark.no_device
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killing_the_run_kills_the_program(gpudbg, number):
    with listening(gpudbg) as (started, _):
        started.send_signal(number)
        assert (started.communicate(timeout=SECONDS)[0], started.returncode) == (b"", -number)


@pytest.mark.no_device
def test_the_run_stops_and_goes_on_with_the_program(gpudbg):
    with listening(gpudbg) as (started, program):
        for stop, resume, number in [
            ((os.killpg, started.pid), (os.killpg, started.pid), signal.SIGTSTP),
            ((os.kill, started.pid), (os.kill, started.pid), signal.SIGTSTP),
            ((os.kill, program), (os.kill, program), signal.SIGSTOP),
        ]:
            stop[0](stop[1], number)
            assert os.waitid(os.P_PID, started.pid, os.WSTOPPED | os.WEXITED).si_status == number
            resume[0](resume[1], signal.SIGCONT)
            started.send_signal(signal.SIGUSR2)
            assert int(started.stdout.readline()) == signal.SIGUSR2


@pytest.mark.no_device
def test_the_program_has_the_terminal(gpudbg):
    script = 'trap "echo interrupted; exit 5" INT; read word; echo "got $word"; read word'
    child, terminal = pty.fork()
    if not child:
        os.execve(gpudbg.command, [gpudbg.command, "run", "sh", "-c", script], gpudbg.environment())
    shown, deadline = b"", time.monotonic() + SECONDS
    for typed, expected in [(b"this\n", b"got this"), (b"\x03", b"interrupted")]:
        os.write(terminal, typed)
        while expected not in shown and time.monotonic() < deadline:
            shown += os.read(terminal, 100) if select.select([terminal], [], [], 1)[0] else b""
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
    os.close(terminal)
