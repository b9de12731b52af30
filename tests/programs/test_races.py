"""The race check, on the kernels in races/."""

import re
from pathlib import Path

import pytest
from harness import ROOT, alarms, output_of

PAIRS = ROOT / "tests/programs/races/pairs.cu"
# The least architecture on which these do what their names say.
NEEDS = {"copy": 80, "mbarrier": 80, "cluster": 90}
# ptxas would take minutes over so many kernels. One test gives it a few.
QUICKLY = {"GPUDBG_SIM_PTXAS": None}


def marked_lines():
    """From each pair's name to the lines of its race."""
    lines, name = {}, None
    for number, line in enumerate(PAIRS.read_text().splitlines(), 1):
        if start := re.match(r"PAIR\((\w+)", line):
            name = start[1]
        if name and (mark := re.search(r"// RACE ?(\w*)$", line)):
            lines.setdefault(mark[1] or name, set()).add(number)
    return lines


def pair_names(gpudbg):
    arch = int(re.search(r"\d+", gpudbg.arch)[0])
    return [name for name in marked_lines() if NEEDS.get(name.split("_")[0], 0) <= arch]


def name_of(finding):
    return re.search(r"(\w+)[<(]", finding["kernel"])[1]


def lines_of(stack, source=PAIRS):
    return {frame["line"] for frame in stack if Path(frame.get("file", "")).name == source.name}


def judge_pairs(gpudbg, program, names, env, checks="race"):
    done, report = gpudbg.checked([program, "fixed", *names], env=env, checks=checks)
    assert (done.returncode, report["findings"]) == (0, []), output_of(done)
    assert report["coverage"]["checked"] == len(names), output_of(done)

    done, report = gpudbg.checked([program, "racy", *names], env=env, checks=checks)
    assert done.returncode == 66, output_of(done)
    marked, named = marked_lines(), {name: set() for name in names}
    for finding in (each for each in alarms(report) if each["kind"] == "race"):
        name = name_of(finding)
        for side in ("stack", "other_stack"):
            named[name] |= lines_of(finding[side]) & marked[name]
            assert lines_of(finding[side]) & marked[name], f"{name} has a false alarm: {finding}"
    assert [name for name in names if named[name] != marked[name]] == []


def test_pairs(gpudbg):
    assert len(pair_names(gpudbg)) >= 40
    judge_pairs(gpudbg, gpudbg.nvcc(PAIRS), pair_names(gpudbg), QUICKLY)


@pytest.mark.sim_only
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_pairs_on_shuffled_schedules(gpudbg, seed):
    judge_pairs(gpudbg, gpudbg.nvcc(PAIRS), pair_names(gpudbg), QUICKLY | {"GPUDBG_SIM_SEED": seed})
