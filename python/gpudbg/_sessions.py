"""gpudbg.session(), on the sessions of gpudbg.h."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
from collections.abc import Iterable, Iterator

from gpudbg import _native
from gpudbg._native import is_active

__all__ = ["Finding", "Findings", "is_active", "session"]

SEVERITIES = ("note", "warning", "error")


@dataclasses.dataclass(frozen=True)
class Finding:
    """What is not known is None."""

    kind: str
    severity: str
    message: str | None
    detail: str | None
    kernel: str | None
    file: str | None
    line: int | None
    block: tuple[int, ...] | None
    thread: tuple[int, ...] | None
    launch: int | None
    count: int


class Findings(list[Finding]):
    """What a session found, oldest first. It is filled when the `with` block ends."""

    text = ""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self if finding.severity == "warning"]


def _text(string: bytes | None) -> str | None:
    return None if string is None else os.fsdecode(string)


def _finding(event: _native.Event) -> Finding:
    return Finding(
        event.kind.decode(),
        SEVERITIES[event.severity],
        message=_text(event.message),
        detail=_text(event.detail),
        kernel=_text(event.kernel),
        file=_text(event.file),
        line=event.line or None,
        block=tuple(event.block) if event.has_thread else None,
        thread=tuple(event.thread) if event.has_thread else None,
        launch=event.launch or None,
        count=event.count,
    )


def _fill(found: Findings, handle: ctypes.c_void_p) -> None:
    count = ctypes.c_size_t()
    list_events = _native.function("v1_list_events")
    list_events(handle, None, None, ctypes.c_size_t(0), ctypes.byref(count))
    events = (_native.Event * count.value)()
    if (
        not events
        or list_events(handle, None, events, count, ctypes.byref(ctypes.c_size_t())) != _native.DONE
    ):
        return
    found.extend(_finding(event) for event in events if event.kind != b"printf")
    text = ctypes.c_char_p()
    if found and _native.function("v1_report_session")(handle, ctypes.byref(text)) == _native.DONE:
        found.text = _text(text.value) or ""
        _native.free(text)


def kinds(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def end_part() -> None:
    """Waits for the device, so that what it finds from now on is new, and comes from later work."""
    _native.function("v1_synchronise")()
    _native.function("v1_forget_repeats")()


@contextlib.contextmanager
def session(kernels: str = "*", *, allow: str | Iterable[str] = ()) -> Iterator[Findings]:
    """Gathers what gpudbg finds in the work that the block launches, and waits for that work at its end.

    `kernels` is a list of globs, as for --kernels. Findings of the kinds in `allow` are notes, which do not
    fail the run. Without gpudbg nothing is found; `is_active()` tells.
    """
    found, handle = Findings(), ctypes.c_void_p()
    end_part()
    if _native.function("v1_open_session")(kernels.encode(), ctypes.byref(handle)) == _native.REFUSED:
        raise ValueError(f"{kernels!r} is not a list of kernel names, such as 'gemm*,!*_ref'")
    try:
        for kind in kinds(allow):
            if _native.function("v1_allow_events")(handle, kind.encode()) == _native.REFUSED:
                raise ValueError(f"{kind!r} is not a kind of finding, such as 'oob' or 'nan'")
        yield found
    finally:
        end_part()
        _fill(found, handle)
        _native.function("v1_close_session")(handle)
