"""Judges the programs in checks/; planted.cuh explains their marks."""

import re
from pathlib import Path

import pytest
from harness import alarms, line_of, output_of, places

FOLDER = Path(__file__).parent / "checks"
# (program, checks, nvcc's flags)
BUILDS = [
    ("spaces", "bounds", []),
    ("spaces", "bounds,init", []),
    ("spaces", "bounds", ["-G"]),
    ("instructions", "bounds", []),
    ("instructions", "bounds,init", []),
    ("widened", "bounds", []),
    ("widened", "bounds,nan,inf,init", []),
    ("unwritten", "init", []),
    ("unwritten", "bounds,nan,inf,init", []),
    ("debug_floats", "nan,inf", ["-G"]),
    ("floats", "bounds,nan,inf", []),
]
each_build = pytest.mark.parametrize(
    ("name", "checks", "flags"),
    BUILDS,
    ids=[" ".join([name, checks, *flags]) for name, checks, flags in BUILDS],
)


def planted_in(source):
    """Each mark's kind and text, by line."""
    lines = enumerate(source.read_text().splitlines(), 1)
    return {n: mark.groups() for n, line in lines if (mark := re.search(r"// FINDS ([a-z-]+): (.*)", line))}


def words_of(finding):
    return " ".join(finding.get(part) or "" for part in ("message", "detail", "remark"))


def build(gpudbg, name, flags):
    if name in ("instructions", "floats") and int(gpudbg.arch[3:]) < 90:
        pytest.skip("it needs compute capability 9.0")
    return gpudbg.nvcc(FOLDER / f"{name}.cu", *flags)


@each_build
def test_each_bug_is_found_and_nothing_else(gpudbg, name, checks, flags):
    source = FOLDER / f"{name}.cu"
    planted = planted_in(source)
    done, report = gpudbg.checked([build(gpudbg, name, flags), "1"], checks=checks)
    found, strays = set(), []
    for finding in alarms(report):
        lines = {line for file, line in places(finding) if file == source.name and line in planted}
        # Without optimisation, a vector is read element by element.
        found |= {
            line
            for line in lines
            if planted[line][0] == finding["kind"]
            and (planted[line][1] in words_of(finding) or "-G" in flags)
        }
        if not lines and "may follow from" not in words_of(finding):
            strays.append(finding)
    assert found == set(planted), done.stderr
    assert not strays, done.stderr
    assert "line " not in done.stdout, f"the run did not go on to its end: {output_of(done)}"


@each_build
def test_correct_twins_are_clean(gpudbg, name, checks, flags):
    gpudbg.expect_clean([build(gpudbg, name, flags), "0"], checks=checks)


def test_a_search_through_skipped_reads_is_ended(gpudbg):
    done, report = gpudbg.checked([gpudbg.nvcc(FOLDER / "repeats.cu"), "search"])
    assert done.returncode == 2, output_of(done)
    assert any("ended the kernel" in words_of(finding) for finding in alarms(report))


def test_a_late_nan_is_one_warning_at_its_birth(gpudbg):
    source = FOLDER / "repeats.cu"
    done, report = gpudbg.checked([gpudbg.nvcc(source), "late"])
    (warning,) = alarms(report)
    assert (source.name, line_of(source, "sqrtf")) in places(warning)
    assert [finding["launch"] for finding in report["findings"]] == [8]
    assert "1 warning;" in done.stderr
