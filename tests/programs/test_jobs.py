"""Logs of many processes, and of processes that are still running, hung or killed."""

import os
import pty
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SECONDS, alarms, line_of, output_of
from jobs import SOURCE, has_waited, job, log_of_bugs, records_of, running, wait_until
from scenarios import KERNELS, scenario

LAUNCHER = Path(__file__).parent / "reports/launch.py"


@pytest.mark.sim_only
@pytest.mark.parametrize("name", ["rank-%r.jsonl", "shared.jsonl"])
def test_two_ranks_under_mpirun(gpudbg, name):
    # The second setting lets a rank finish after the other has failed.
    settings = ["btl=self", "orte_abort_on_non_zero_status=0", "plm=isolated"]
    env = dict(f"OMPI_MCA_{each}".split("=") for each in settings)
    env |= {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    launcher = ["mpirun", "--oversubscribe", "-n", "2", gpudbg.command, "run", "--log", name]
    done = gpudbg.plain([*launcher, *job(gpudbg, "bugs")], env=env)
    logs = sorted(path.name for path in gpudbg.folder.iterdir())
    assert logs == sorted({name.replace("%r", rank) for rank in "01"}), output_of(done)
    report = gpudbg.report(".")
    errors = {each["kind"]: each for each in report["findings"] if each["severity"] == "error"}
    assert (errors["oob"]["ranks"], errors["oob"]["count"]) == ([0, 1], 256)
    assert (errors["use-after-free"]["ranks"], len(errors)) == ([1], 2)
    assert (report["complete"], report["damaged_lines"], report["coverage"]["checked"]) == (True, 0, 49)
    text = gpudbg.cli("report", ".").stdout
    assert "  in ranks 0-1 (2 of 2 runs)" in text and "  in rank 1\n" in text


@pytest.mark.parametrize(
    ("env", "rank", "world"),
    [
        ({"SLURM_PROCID": 5, "SLURM_STEP_NUM_TASKS": 8}, 5, 8),
        ({"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2, "RANK": 11, "WORLD_SIZE": 16}, 11, 16),
        ({"RANK": "high", "PMI_RANK": 3}, 3, None),
    ],
)
def test_the_innermost_launcher_gives_the_rank(gpudbg, env, rank, world):
    gpudbg.preloaded(scenario(gpudbg, "process", "no_launch"), env=env, log="%r.jsonl")
    first = records_of(gpudbg.folder / f"{rank}.jsonl")[0]
    assert (first["rank"], first.get("world_size")) == (rank, world)


def test_what_gpudbg_saves_is_private_whatever_the_umask(gpudbg):
    command = ["sh", "-c", 'umask 0; exec "$@"', "sh", *scenario(gpudbg, "process", "two_launches", True)]
    gpudbg.preloaded(command, record="error", cache="cache/of/ours")
    saved = {path: stat.S_IMODE(path.stat().st_mode) for path in gpudbg.folder.rglob("*")}
    assert {".jsonl", ".gpurec"} < {path.suffix for path in saved}
    assert any(path.parent.name == "ours" for path in saved)
    assert saved == {path: 0o700 if path.is_dir() else 0o600 for path in saved}


def test_a_hung_job_with_no_finding_leaves_a_log_of_what_was_in_flight(gpudbg):
    with running(gpudbg, job(gpudbg, "gated"), gpudbg.environment(True)) as run:
        log = gpudbg.folder / f"gpudbg-{run.pid}.jsonl"
        wait_until(lambda: has_waited(log, 2))
    in_flight = gpudbg.report(log)["runs"][0]["in_flight"]
    groups = [(each["kernel"].split("(")[0], each["first"], each["last"]) for each in in_flight["kernels"]]
    assert (groups, in_flight["launches"]) == ([("await", 3, 3), ("fill", 4, 5)], 3)
    text = gpudbg.cli("report", log).stdout
    assert "3 launches were in flight, and the program had been waiting for the device for" in text
    assert re.search(
        rf"launch 3: await.*launched from gated job.cu:{line_of(SOURCE, 'launch of await')}\n", text
    )


def test_a_job_that_was_only_slow_leaves_no_log_even_if_it_is_killed(gpudbg):
    with running(gpudbg, job(gpudbg, "gated_for_ever"), gpudbg.environment(True)) as run:
        wait_until(lambda: any(gpudbg.folder.iterdir()))
        run.stdin.close()
        wait_until(lambda: not any(gpudbg.folder.iterdir()))
        assert run.poll() is None


def test_a_busy_jobs_record_is_kept_fresh_in_place(gpudbg):
    log, seen = gpudbg.folder / "log.jsonl", set()

    def has_changed_often():
        seen.update(record["latest"] for record in records_of(log) if record["type"] == "in_flight")
        return len(seen) > 5

    with running(gpudbg, job(gpudbg, "endless"), gpudbg.environment(True, log=log)):
        wait_until(has_changed_often)
    (record,) = [record for record in records_of(log) if record["type"] == "in_flight"]
    assert record["latest"] >= max(seen)
    assert [each["first"] for each in record["kernels"]] in ([], [record["latest"]], [record["latest"] - 1])


@pytest.mark.parametrize("ending", ["exit", "kill", "interrupt"])
def test_following_shows_findings_as_they_come_and_ends_with_the_job(gpudbg, ending):
    command = job(gpudbg, "gated_bug")
    with running(gpudbg, [gpudbg.command, "report", "--follow", "."], gpudbg.environment()) as follower:
        assert "waiting for a log" in follower.stderr.readline()
        with running(gpudbg, command, gpudbg.environment(True, log="log.jsonl")) as run:
            assert "error: out-of-bounds write" in follower.stdout.readline()
            wait_until(lambda: has_waited(gpudbg.folder / "log.jsonl"))
            assert follower.poll() is None
            if ending == "exit":
                run.communicate("\n", timeout=SECONDS)
            elif ending == "kill":
                run.kill()
            else:
                follower.send_signal(signal.SIGINT)
            assert follower.wait(SECONDS) == 1
        rest = follower.stdout.read()
    assert "gpudbg: 1 error, 0 warnings" in rest and "error: out-of-bounds" not in rest
    assert ("incomplete" in rest) == (ending != "exit")
    assert ending != "kill" or "launch 3: await" in rest


def test_the_blocks_that_had_a_finding_are_logged(gpudbg):
    blur = gpudbg.report(log_of_bugs(gpudbg))["findings"][0]
    assert blur["blocks"] == {"grid": [16, 6, 1], "step": 1, "hit": [[80, 95]]}
    _, report = gpudbg.checked(job(gpudbg, "wide"))
    assert report["findings"][0]["blocks"] == {"grid": [1000, 1, 1], "step": 4, "hit": [[64, 999]]}


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_a_stripped_programs_stack_is_resolved_later(gpudbg, flag):
    source = KERNELS.with_name("process.c")
    built = gpudbg.cc(source, flag)
    subprocess.run(["strip", built, "-o", gpudbg.folder / "stripped"], check=True)
    _, report = gpudbg.checked(["./stripped", KERNELS, "two_launches", "bug"], log="log.jsonl")
    frame = report["findings"][0]["host_stack"][0]
    assert (frame["object"], "line" in frame) == (str(gpudbg.folder / "stripped"), False)
    resolved = gpudbg.report("log.jsonl", "--symbols", built.parent)["findings"][0]["host_stack"][1]
    assert (resolved["function"], resolved["line"]) == (
        "two_launches",
        line_of(source, "risky, NULL, out, 5"),
    )
    other_build = gpudbg.cc(source, flag, "-O1")
    assert gpudbg.report("log.jsonl", "--symbols", other_build)["findings"] == report["findings"]


def test_a_python_programs_lines_are_named(gpudbg):
    """Each version of Python has its own layout: set PYTHON_UNDER_TEST to try another."""
    script = gpudbg.folder / "träin\N{HOT BEVERAGE}.py"
    script.write_text(LAUNCHER.read_text())
    done, report = gpudbg.checked([os.environ.get("PYTHON_UNDER_TEST", sys.executable), script, KERNELS])
    (overrun,) = alarms(report)
    frames = [frame for frame in overrun["host_stack"] if frame.get("object") == "<python>"]
    assert [(frame["function"], frame["line"]) for frame in frames[:2]] == [
        ("fill", line_of(LAUNCHER, "cuLaunchKernel")),
        ("steps", line_of(LAUNCHER, "one too many")),
    ]
    assert f"{script.name}:{line_of(LAUNCHER, 'cuLaunchKernel')}   " in done.stderr, output_of(done)
    assert f"allocated at {script.name}:{line_of(LAUNCHER, 'cuMemAlloc')}   " in done.stderr


def at_terminal(gpudbg, command, environment):
    ours, theirs = pty.openpty()
    subprocess.run(command, env=environment, cwd=gpudbg.folder, stdout=theirs, stderr=theirs, timeout=SECONDS)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return shown


@pytest.mark.parametrize(
    ("env", "is_coloured"), [({}, True), ({"NO_COLOR": 1}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_at_a_terminal(gpudbg, env, is_coloured):
    env = {"TERM": "xterm", "NO_COLOR": None} | env
    command = scenario(gpudbg, "process", "two_launches", True)
    live = at_terminal(gpudbg, command, gpudbg.environment(True, env, log="log.jsonl"))
    later = at_terminal(gpudbg, [gpudbg.command, "report", "log.jsonl"], gpudbg.environment(False, env))
    for text in (live, later):
        assert ("\x1b[1;31merror:" in text, "\x1b" in text) == (is_coloured, is_coloured)
        assert "gpudbg: error: out-of-bounds write" in re.sub("\x1b[^m]*m", "", text)
