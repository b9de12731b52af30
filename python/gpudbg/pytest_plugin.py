"""Fails the test whose launches had an error, and gives it the finding. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from gpudbg._sessions import Findings, is_active, kinds, session

SECTION = "gpudbg"
FOUND = "gpudbg_found"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpudbg(expect=KINDS, allow=KINDS): gpudbg must find, or may find, those kinds of bug in this test",
    )
    # It was only there to load this module; see _glue/pytest.py.
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


def marked(item: pytest.Item, key: str) -> list[str]:
    return [kind for mark in item.iter_markers("gpudbg") for kind in kinds(mark.kwargs.get(key, ()))]


def check_marks(item: pytest.Item) -> None:
    for mark in item.iter_markers("gpudbg"):
        if mark.args or not mark.kwargs or mark.kwargs.keys() - {"expect", "allow"}:
            pytest.fail(
                'the gpudbg marker takes expect= or allow=, as in gpudbg(expect="oob")', pytrace=False
            )
    if marked(item, "expect") and not is_active():
        pytest.skip("has a bug on purpose, so it runs only under gpudbg")


def watching(item: pytest.Item) -> contextlib.AbstractContextManager[Findings]:
    return session(allow=marked(item, "expect") + marked(item, "allow"))


# The older form of wrapper, since the plug-in is loaded into whichever pytest the user has.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    check_marks(item)
    with watching(item) as found:
        yield
    vars(item)[FOUND] = found


def watch_fixtures(item: pytest.Item) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # A marker's mistake is left to the call, since pytest's own setup and teardown must still run.
        with contextlib.suppress(ValueError):
            vars(item)[FOUND] = stack.enter_context(watching(item))
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Iterator[None]:
    yield from watch_fixtures(item)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Iterator[None]:
    yield from watch_fixtures(item)


def complaint(item: pytest.Item, report: pytest.TestReport, found: Findings) -> str | None:
    if found.errors:
        return found.text
    missing = sorted(set(marked(item, "expect")) - {finding.kind for finding in found})
    if missing and report.when == "call" and report.passed:
        return f"gpudbg: expected {' and '.join(missing)}, which was not found\n{found.text}"
    return None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    # A subtest's report comes while its test is still running.
    if (found := vars(item).pop(FOUND, None)) is None:
        return
    text = complaint(item, report, found)
    if text and not report.failed:
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
    elif found.errors or found.warnings:
        report.sections.append((SECTION, found.text))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """pytest hides the output of a test that passes, and so would hide its warnings."""
    for outcome in ("", "passed", "skipped", "xfailed", "xpassed"):
        for report in terminalreporter.stats.get(outcome, ()):
            for _, text in report.get_sections(SECTION):
                terminalreporter.write_sep("-", f"gpudbg: {report.nodeid}", yellow=True)
                terminalreporter.write(text)
