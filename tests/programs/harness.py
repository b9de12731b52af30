"""Builds and runs programs under an installed gpudbg, and judges what it reports.

A `command` is a program's path, or a list of it and its arguments. `settings` are gpudbg's options:
`on_error="trap"` sets GPUDBG_ON_ERROR, and None leaves the variable unset.
"""

import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from builds import tool, toolkit

ROOT = Path(__file__).resolve().parents[2]
KILLED = -signal.SIGKILL
# Only stops a run that hangs.
SECONDS = 120
# Whether tests that do without strict-ptxas still have each of their clones assembled.
ASSEMBLES_ALL = os.environ.get("ASSEMBLE_ALL") == "1"


def as_list(command):
    return list(command) if isinstance(command, list | tuple) else [command]


def output_of(done):
    return f"exit {done.returncode}\nstdout: {done.stdout[-1000:]}\nstderr: {done.stderr[-3000:]}"


def marked(source):
    """(kind, line) of the source's `// BUG: kind` comment, or None."""
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if mark := re.search(r"BUG: *([a-z-]+)", line):
            return mark[1], number
    return None


def line_of(source, text):
    """The number of the one line that has `text`."""
    lines = [number for number, line in enumerate(Path(source).read_text().splitlines(), 1) if text in line]
    assert len(lines) == 1, f"{text!r} is on lines {lines} of {source}"
    return lines[0]


def places(finding):
    """The (file name, line) of each frame where it happened."""
    frames = finding["stack"] + finding["other_stack"]
    return {(Path(frame.get("file", "")).name, frame.get("line", 0)) for frame in frames}


def alarms(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


class Harness:
    """One test's view of an installed gpudbg and its device. Programs run in `folder`, which starts empty."""

    def __init__(self, prefix, gpu, arch, builds, folder):
        self.prefix = Path(prefix).resolve()
        self.command = self.prefix / "bin/gpudbg"
        self.preload = self.prefix / "lib/libgpudbg.so"
        self.simulator = self.prefix / "lib/gpudbg/sim"
        self.gpu = gpu
        self.arch = arch
        self.builds = builds
        self.folder = folder
        self.sanitizer = None  # a library that must be loaded before any of gpudbg's
        self._log_numbers = itertools.count(1)

    def source(self, name, text):
        """A source file with that text, to give to `nvcc` or `cc`."""
        return self.builds.source(name, text)

    def nvcc(self, source, *flags, lineinfo=True, name=None):
        """Builds for the device, unless `flags` choose an architecture. `name` is the output's."""
        chosen = any(str(flag).startswith(("-arch", "-gencode")) for flag in flags)
        own = [] if chosen else [f"-arch={self.arch}"]
        own += ["-g", "-lineinfo"] if lineinfo and "-G" not in flags else []
        own += [] if self.gpu else ["-cudart", "shared"]
        return self.builds.compile(tool("nvcc"), source, [*own, *flags], name)

    def cc(self, source, *flags, driver=True, name=None):
        """Builds C with cuda.h at hand. With `driver`, it needs libcuda.so.1, whichever the loader finds."""
        own = ["-g", "-std=gnu11", "-D_GNU_SOURCE", "-isystem", str(toolkit() / "include")]
        libraries = [f"-L{self.simulator}", "-l:libcuda.so.1"] if driver else []
        return self.builds.compile("cc", source, [*own, *flags, *libraries, "-ldl", "-lm", "-pthread"], name)

    def environment(self, preloaded=False, env=None, **settings):
        """The environment of a run on the device. `env` adds other variables."""
        result = {name: value for name, value in os.environ.items() if not name.startswith("GPUDBG_")}
        # Each test starts with an empty cache, away from the home folder and from `folder`.
        result["GPUDBG_CACHE"] = f"{self.folder}-cache"
        if not self.gpu:
            result["LD_LIBRARY_PATH"] = str(self.simulator)
            # So every module that a test loads, instrumented or not, must also assemble.
            result["GPUDBG_SIM_PTXAS"] = None if self.sanitizer else self.builds.strict_ptxas
        if preloaded:
            result["LD_PRELOAD"] = str(self.preload)
        result |= {f"GPUDBG_{name.upper()}": value for name, value in settings.items()} | (env or {})
        if ASSEMBLES_ALL and preloaded and not (self.gpu or self.sanitizer or result["GPUDBG_SIM_PTXAS"]):
            result["GPUDBG_SIM_PTXAS"] = self.builds.quick_ptxas
        if self.sanitizer:
            result["LD_PRELOAD"] = ":".join(
                map(str, filter(None, [self.sanitizer, result.get("LD_PRELOAD")]))
            )
        return {name: str(value) for name, value in result.items() if value is not None}

    def run(self, command, environment, seconds=SECONDS, stdin=""):
        """The finished process. One that outlasts `seconds` is killed, and has the status KILLED."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(
            as_list(command), env=environment, cwd=self.folder, text=True, errors="replace", **pipes
        ) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=seconds)
            except subprocess.TimeoutExpired as expired:
                process.kill()
                stdout = (expired.stdout or b"").decode(errors="replace")
                stderr = (expired.stderr or b"").decode(errors="replace") + f"\nkilled after {seconds} s"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def plain(self, command, seconds=SECONDS, env=None, **settings):
        """Runs it without the preload."""
        return self.run(command, self.environment(False, env, **settings), seconds)

    def preloaded(self, command, seconds=SECONDS, env=None, **settings):
        """Runs it with the preload, and leaves the log to `settings`."""
        return self.run(command, self.environment(True, env, **settings), seconds)

    def cli(self, *arguments, env=None, stdin="", **settings):
        """Runs the gpudbg command, which is left to find the simulator itself."""
        own = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH")} | (env or {})
        return self.run([self.command, *arguments], self.environment(False, own, **settings), stdin=stdin)

    def report(self, *logs):
        shown = self.cli("report", "--format", "json", *logs)
        assert shown.returncode in (0, 1), f"no JSON report: {shown.stderr}"
        return json.loads(shown.stdout)

    def checked(self, command, seconds=SECONDS, env=None, **settings):
        """(finished process, JSON report) of a preloaded run. The log of a killed run is still read."""
        log = self.folder / settings.pop("log", f"checked-{next(self._log_numbers)}.jsonl")
        done = self.preloaded(command, seconds, env, log=log, **settings)
        assert log.exists(), f"the run left no log: {output_of(done)}"
        return done, self.report(log)

    def expect_clean(self, command, **settings):
        """Exit 0, the same stdout as unchecked, every launch checked, and nothing above a note."""
        plain = self.plain(command, **settings)
        assert plain.returncode == 0, f"the unchecked run fails: {output_of(plain)}"
        done, report = self.checked(command, **settings)
        assert not alarms(report), f"false alarm: {output_of(done)}"
        assert done.returncode == 0, f"checking changed the exit status: {output_of(done)}"
        assert done.stdout == plain.stdout, f"checking changed stdout: {output_of(done)}"
        coverage = report["coverage"]
        assert 0 < coverage["launches"] == coverage["checked"], f"not all was checked: {coverage}"
        return done, report

    def expect_bug(self, source, *flags, **settings):
        """Builds and runs `source`, and returns (finished process, the finding at its `// BUG: kind` line).

        An error must fail the run, and a NaN or Inf must be reported at that line alone.
        """
        kind, line = marked(source)
        place = (Path(source).name, line)
        done, report = self.checked(self.nvcc(source, *flags), **settings)
        of_kind = [finding for finding in alarms(report) if finding["kind"] == kind]
        planted = [finding for finding in of_kind if place in places(finding)]
        assert planted, f"missed {kind} at line {line}: {output_of(done)}"
        assert done.returncode != KILLED, output_of(done)
        if planted[0]["severity"] == "error":
            assert done.returncode != 0, f"an error was reported, yet the run exits 0: {output_of(done)}"
        if kind in ("nan", "inf"):
            assert planted == of_kind, f"{kind} was also reported elsewhere: {output_of(done)}"
        return done, planted[0]
