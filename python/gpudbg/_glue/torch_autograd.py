"""Lets a finding in the backward pass name the line of the forward call.

Autograd runs that pass in a thread of its own, with none of the program's frames. So the work is called
through a frame that has the forward call's file and line, and host stacks pick that up like any other.
"""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
import types
from collections.abc import Callable
from typing import Any

# FORWARD_FUNCTION in core/session/finding.h.
FORWARD_FUNCTION = "<forward call>"

Place = tuple[str, int]


@functools.cache
def is_installed(file: str) -> bool:
    own = (os.path.dirname(__file__), sysconfig.get_path("stdlib"), "<frozen ")
    return file.startswith(own) or "/site-packages/" in file or "/dist-packages/" in file


def users_place() -> Place | None:
    """The innermost of the caller's frames that is the program's own."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame and is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


@functools.cache
def caller_at(place: Place | None) -> Callable[[Callable[[], Any]], Any]:
    """A function that calls its argument from a frame at `place`."""

    def call(work: Callable[[], Any]) -> Any: return work()  # fmt: skip

    if place:
        call.__code__ = call.__code__.replace(
            co_filename=place[0], co_firstlineno=place[1], co_name=FORWARD_FUNCTION
        )
    return call


def attach(torch: Any) -> None:
    """Each call of an autograd.Function makes a node of this type, which the backward pass then applies."""
    node_type = torch.autograd.function.BackwardCFunction
    apply = node_type.apply

    def note_place(node: Any) -> None:
        node._gpudbg_place = users_place()

    def apply_from_place(node: Any, *gradients: Any) -> Any:
        return caller_at(getattr(node, "_gpudbg_place", None))(lambda: apply(node, *gradients))

    node_type.__init__, node_type.apply = note_place, apply_from_place
