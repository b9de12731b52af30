"""Print the last line of scripts/test, "N passed, N failed", and exit 1 if anything failed."""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CHECK_TOTALS = re.compile(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)")


def count_units(log: Path) -> Counter[str]:
    """A Check suite counts as its cases, and any other meson test as one."""
    counts: Counter[str] = Counter()
    for line in log.read_text().splitlines():
        test = json.loads(line)
        if totals := CHECK_TOTALS.search(test["stdout"]):
            cases, failures, errors = map(int, totals.groups())
            counts.update(passed=cases - failures - errors, failed=failures + errors)
        elif test["result"] != "SKIP":
            counts["passed" if test["result"] == "OK" else "failed"] += 1
    return counts


def count_programs(junit: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(junit).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            counts["failed"] += 1
        elif "skipped" not in outcomes:
            counts["passed"] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unit_log", type=Path)
    parser.add_argument("unit_status", type=int)
    parser.add_argument("junit", type=Path)
    parser.add_argument("pytest_status", type=int)
    parser.add_argument("lint_status", type=int)
    given = parser.parse_args()
    steps: list[tuple[Counter[str], int]] = [
        (count_units(given.unit_log) if given.unit_log.exists() else Counter(), given.unit_status),
        (count_programs(given.junit) if given.junit.exists() else Counter(), given.pytest_status),
        (Counter(), given.lint_status),
    ]
    passed = sum(counts["passed"] for counts, _ in steps)
    # A step that failed without naming a test still counts as one failure.
    failed = sum(max(counts["failed"], status != 0) for counts, status in steps)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
