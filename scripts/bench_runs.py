"""The programs and modes that scripts/bench measures, and how one is run under the other."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/programs"))

from builds import Builds, tool  # type: ignore[import-not-found]  # noqa: E402

SANITIZER = "compute-sanitizer"


@dataclass(frozen=True)
class Program:
    name: str
    file: str
    parts: tuple[str, ...] = ()
    package: str = ""
    # Otherwise it measures the host's share of many launches, and runs only in the main modes.
    times_kernels: bool = True

    def row(self, part: str) -> str:
        return f"{self.name} {part}".strip()


@dataclass(frozen=True)
class Mode:
    name: str
    flags: tuple[str, ...] = ()
    sanitizer: bool = False
    is_main: bool = False
    is_slow: bool = False


PROGRAMS = [
    *(
        Program(name, f"{name}.cu")
        for name in ("histogram", "pointer_table", "sgemm", "softmax_layernorm", "spmv", "triad")
    ),
    Program("cub", "cub.cu", ("sort", "scan")),
    Program("triton", "triton_parts.py", ("scale", "softmax", "matmul"), "triton"),
    Program("launches", "launches.cu", times_kernels=False),
    Program("torch", "torch_step.py", package="torch", times_kernels=False),
]
UNCHECKED = Mode("unchecked", is_main=True)
# In the order of measuring, so that a time limit takes the last.
MODES = [
    Mode("bounds", ("--checks=bounds",), is_main=True),
    Mode("default", ("--float-origin=auto",), is_main=True),
    Mode("store", ("--float-origin=store",)),
    Mode("exact", ("--float-origin=exact",)),
    Mode("memcheck", sanitizer=True, is_main=True, is_slow=True),
    Mode("race", ("--checks=race",), is_slow=True),
    Mode("init", ("--checks=init",), is_slow=True),
    Mode("sync", ("--checks=sync",)),
    Mode("initcheck", sanitizer=True, is_slow=True),
    Mode("racecheck", sanitizer=True, is_slow=True),
]


class NoFigure(Exception):
    """Its first argument goes in the table's cell, and any other in a note."""


@dataclass
class Outcome:
    output: str
    seconds: float
    remarks: list[str] = field(default_factory=list)


@dataclass
class Bench:
    prefix: Path
    python: str
    folder: Path
    sim: bool
    arch: str
    deadline: float
    commands: dict[Program, list[str]] = field(default_factory=dict)

    @property
    def gpudbg(self) -> str:
        return str(self.prefix / "bin/gpudbg")

    def execute(self, command: list[str], variables: dict[str, str], most_seconds: float) -> Outcome:
        """Nothing that it starts is left running."""
        start = time.monotonic()
        seconds = min(most_seconds, self.deadline - start)
        if seconds <= 0:
            raise NoFigure("no time")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GPUDBG_")}
        with subprocess.Popen(
            command,
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=seconds)[0]
            except subprocess.TimeoutExpired:
                raise NoFigure(f"over {seconds:.0f} s" if seconds == most_seconds else "no time") from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise NoFigure("failed", f"exit {process.returncode}: {output[-1500:]}")
        return Outcome(output, time.monotonic() - start)

    def prepare(self, program: Program) -> None:
        source = ROOT / "tests/bench" / program.file
        if program.package:
            find = f"import importlib.util as u; exit(not u.find_spec({program.package!r}))"
            if subprocess.run([self.python, "-c", find]).returncode:
                raise NoFigure(f"{self.python} has no {program.package}")
            self.commands[program] = [self.python, str(source)]
            return
        flags = [f"-arch={self.arch}", "-O2", "-lineinfo", *(["-cudart", "shared"] if self.sim else [])]
        try:
            built = Builds(ROOT / "build-programs").compile(tool("nvcc"), source, flags)
        except AssertionError as failure:
            raise NoFigure("failed", str(failure)) from None
        self.commands[program] = [str(built)]

    def offers(self, mode: Mode) -> bool:
        probe = [self.gpudbg, "run", *mode.flags, "--", "true"]
        done = subprocess.run(probe, capture_output=True)
        return not done.returncode and not done.stderr

    def runs_once(self, mode: Mode) -> bool:
        return mode.is_slow and not self.sim

    def variables(self, mode: Mode) -> dict[str, str]:
        caches = ("CUDA_CACHE_PATH", "GPUDBG_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        variables = {name: str(self.folder / name) for name in caches}
        variables |= {"PYTHONDONTWRITEBYTECODE": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        if self.runs_once(mode):
            variables["BENCH_ONCE"] = "1"
        if self.sim:
            variables["LD_LIBRARY_PATH"] = str(self.prefix / "lib/gpudbg/sim")
        return variables

    def run(
        self, program: Program, mode: Mode, arguments: list[str], seconds: float, **variables: str
    ) -> Outcome:
        with tempfile.TemporaryDirectory(dir=self.folder) as logs:
            wrapper = [SANITIZER, "--tool", mode.name] if mode.sanitizer else []
            if mode.flags:
                wrapper = [self.gpudbg, "run", *mode.flags, "--exit-code=0", f"--log={logs}/%p.jsonl", "--"]
            if "GPUDBG_SIM_STATS" in variables:
                # On several cores, blocks that wait for each other poll for a time that varies.
                wrapper = ["taskset", "-c", str(random.choice(sorted(os.sched_getaffinity(0)))), *wrapper]
            command = [*wrapper, *self.commands[program], *arguments]
            outcome = self.execute(command, self.variables(mode) | variables, seconds)
            if mode.flags:
                outcome.remarks = self.remarks_on(sorted(Path(logs).iterdir()))
        return outcome

    def remarks_on(self, logs: list[Path]) -> list[str]:
        """What makes a figure mean less than it seems to."""
        done = subprocess.run([self.gpudbg, "report", "--format=json", *logs], capture_output=True, text=True)
        if not done.stdout:
            raise NoFigure("failed", f"there is no report: {done.stderr}")
        report = json.loads(done.stdout)
        launches, checked, partial = (report["coverage"][key] for key in ("launches", "checked", "partial"))
        if not checked + partial:
            raise NoFigure("not checked")
        alarms = [each for each in report["findings"] if each["severity"] != "note"]
        remarks = [f"found {each['kind']}: {each['message']}" for each in alarms[:3]]
        if checked < launches:
            remarks.append(f"of {launches} launches, {checked} were checked and {partial} partly")
        return remarks
