"""What ptxas makes of each clone, beside its original.

The clones are those that a preloaded run gives the simulator, so they have a real run's register caps.
"""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench_runs import Bench, Mode, NoFigure, Program
from bench_tables import BASE, Results

ENTRY = re.compile(r"^[ \t]*(?:\.\w+\s+)*\.entry\s+([\w$]+)[^{;]*\{", re.MULTILINE)
CLONE = re.compile(r"__gpudbg\d*_[a-z]+\d+_(.+)")
SPILLS = "spill stores, bytes"
# Stands in for the simulator's ptxas.
KEEPER = """#!/bin/sh
PATH=/usr/bin:/bin
input=$1 output=$3
shift 3
cp "$input" {folder}/$$.ptx
echo "$@" >{folder}/$$.options
exec {ptxas} "$@" "$input" -o "$output"
"""


@dataclass
class Assembled:
    registers: int
    spilled_bytes: int
    seconds: float


def entries(ptx: str) -> dict[str, str]:
    """Each kernel's text, by name."""
    found = {}
    for entry in ENTRY.finditer(ptx):
        depth = 0
        for token in re.compile(r'//.*|"[^"\n]*"|[{}]').finditer(ptx, entry.end() - 1):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                found[entry[1]] = ptx[entry.start() : token.end()]
                break
    return found


def assemble(ptx: str, kernel: str, options: list[str], stem: Path, runs: int) -> Assembled:
    """The other kernels are cut out, so that the time is this one's alone."""
    for name, text in entries(ptx).items():
        if name != kernel:
            ptx = ptx.replace(text, "")
    source = stem.with_suffix(".ptx")
    source.write_text(ptx)
    command = ["ptxas", "-v", *options, "-e", kernel, str(source), "-o", str(stem.with_suffix(".cubin"))]
    times = []
    for _ in range(runs):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            log = process.stderr.read() if process.stderr else ""
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise NoFigure("failed", log)
        times.append(usage.ru_utime + usage.ru_stime)
    own = re.search(
        rf"properties for {re.escape(kernel)}\n.* (\d+) bytes spill stores.*\n.*Used (\d+) reg", log
    )
    if not own:
        raise NoFigure("failed", f"ptxas says nothing of {kernel}: {log}")
    return Assembled(int(own[2]), int(own[1]), min(times))


def loaded_modules(bench: Bench, program: Program, mode: Mode) -> list[tuple[str, list[str]]]:
    """The PTX and ptxas options of each module that a run has the simulator compile."""
    folder = bench.folder / f"{program.name}-{mode.name}"
    folder.mkdir()
    keeper = folder / "ptxas"
    keeper.write_text(
        KEEPER.format(folder=shlex.quote(str(folder)), ptxas=shlex.quote(str(shutil.which("ptxas"))))
    )
    keeper.chmod(0o755)
    bench.run(program, mode, list(program.parts), 900, GPUDBG_SIM_PTXAS=str(keeper))
    return [
        (path.read_text(), path.with_suffix(".options").read_text().split()) for path in folder.glob("*.ptx")
    ]


def original_module(bench: Bench, program: Program, kernel: str) -> str:
    if program.package:
        return next((bench.folder / "TRITON_CACHE_DIR").glob(f"*/{kernel}.ptx")).read_text()
    return subprocess.check_output([bench.gpudbg, "ptx", "extract", bench.commands[program][0]], text=True)


def short_name(kernel: str) -> str:
    """The last part of the qualified name, without template arguments."""
    name = subprocess.check_output(["c++filt", "--no-params", kernel], text=True).strip()
    return name.partition("<")[0].rpartition("::")[2]


def measure_code(
    bench: Bench, program: Program, modes: list[Mode], results: Results, kept: Path, runs: int
) -> None:
    def add(row: str, column: str, ptx: str, kernel: str, options: list[str]) -> None:
        assembled = assemble(ptx, kernel, options, kept / f"{row}-{column}".replace(" ", "-"), runs)
        results.add("registers", row, column, assembled.registers)
        results.add(SPILLS, row, column, assembled.spilled_bytes)
        results.tables[SPILLS].shows_ratios = False
        results.add("ptxas time, ms", row, column, assembled.seconds * 1000)

    rows: dict[str, str] = {}
    for mode in modes:
        for ptx, options in loaded_modules(bench, program, mode):
            for clone in filter(None, map(CLONE.fullmatch, entries(ptx))):
                kernel = clone[1]
                if "EmptyKernel" in kernel:  # CUB asks for its attributes, and never launches it
                    continue
                if kernel not in rows:
                    name = short_name(kernel)
                    rows[kernel] = name if name == program.name else program.row(name)
                    add(rows[kernel], BASE, original_module(bench, program, kernel), kernel, options)
                add(rows[kernel], mode.name, ptx, clone[0], options)
