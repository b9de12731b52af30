"""What the tests of reports share: the program in reports/, and logs that are written by hand."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

from harness import SECONDS, output_of

SOURCE = Path(__file__).parent / "reports/job.cu"


def job(gpudbg, scenario):
    return [gpudbg.nvcc(SOURCE, f"-I{gpudbg.prefix / 'include'}"), scenario]


def log_of_bugs(gpudbg, name="bugs.jsonl", env=None, **settings):
    done = gpudbg.preloaded(job(gpudbg, "bugs"), env=env, log=name, **settings)
    assert done.returncode == 66, output_of(done)
    return gpudbg.folder / name


def records_of(log):
    """Leaves out a line that is being written."""
    found = []
    for line in log.read_text().splitlines() if log.exists() else []:
        with contextlib.suppress(ValueError):
            found.append(json.loads(line))
    return found


def has_waited(log, seconds=0):
    return any(record.get("waited_ns", 0) > seconds * 1e9 for record in records_of(log))


def wait_until(condition):
    deadline = time.monotonic() + SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)


@contextlib.contextmanager
def running(gpudbg, command, environment):
    """A process with its stdin open, which is killed at the end."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment, cwd=gpudbg.folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def write_log(path, records, session="s", **about):
    """A whole log, around those records."""
    first = {"type": "session", "format": "gpudbg-log", "version": 1} | about
    with open(path, "w") as file:
        for group in ([first], records, [{"type": "end"}]):
            file.writelines(json.dumps(record | {"session": session}) + "\n" for record in group)
    return path


def finding(number, kind="oob", severity="error", **members):
    return {"type": "finding", "id": number, "kind": kind, "severity": severity, "count": 1} | members
