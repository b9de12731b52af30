"""A pytest plug-in that notes each test's outcome at once, so that a run that is killed loses none.

Each line of the file that --outcomes names is JSON; a test's last line is the one that counts.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import pytest


class Recorder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def note(self, test: str, outcome: str, text: str = "") -> None:
        with self.path.open("a") as file:
            print(json.dumps({"test": test, "outcome": outcome, "text": text}), file=file)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        for test in ids:
            self.note(test, "not run")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.note(report.nodeid, "failed", report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.note(nodeid, "unfinished")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.note(report.nodeid, report.outcome, report.longreprtext if report.failed else "")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path)


def pytest_configure(config: pytest.Config) -> None:
    # The controlling process hears of every worker's tests.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Recorder(config.getoption("outcomes")))
