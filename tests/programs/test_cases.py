"""Judges every program in tests/cases.

A case names its checks in a `// checks:` line. With a `// BUG: kind` line, gpudbg must report that kind at
that line, and the -DFIXED build must be clean. Without one, the program itself must be clean.
"""

import re

import pytest
from harness import ROOT, marked

CASES = sorted((ROOT / "tests/cases").glob("*.cu"))


def checks_of(case):
    return re.search(r"// checks: *(\S+)", case.read_text())[1]


@pytest.mark.parametrize("case", [case for case in CASES if marked(case)], ids=lambda case: case.stem)
def test_bug_is_found_at_its_line(gpudbg, case):
    gpudbg.expect_bug(case, checks=checks_of(case))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_correct_build_is_clean(gpudbg, case):
    gpudbg.expect_clean(gpudbg.nvcc(case, "-DFIXED"), checks=checks_of(case))


@pytest.mark.no_device
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_correct_build_has_no_lint_error(gpudbg, case):
    done = gpudbg.cli("ptx", "lint", gpudbg.nvcc(case, "-DFIXED"))
    assert done.returncode == 0, done.stdout + done.stderr
