"""In a notebook, a finding belongs to the cell that caused it, and quotes that cell."""

import contextlib
import functools
import os
from typing import Any

from gpudbg._native import is_active
from gpudbg._sessions import end_part


def save_cell(path: str, source: str) -> None:
    """Jupyter names a temporary file for each cell, but writes it only for its debugger."""
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(path, "x", encoding="utf-8", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(source)


def follow(shell: Any) -> None:
    cache = shell.compile.cache

    def cache_and_save(source: str, *arguments: Any, **keywords: Any) -> Any:
        path = cache(source, *arguments, **keywords)
        if os.path.isabs(path):
            save_cell(path, source)
        return path

    shell.compile.cache = cache_and_save
    shell.events.register("post_execute", end_part)


def attach(module: Any) -> None:
    shell_type = module.InteractiveShell
    init_events = shell_type.init_events

    def init_events_and_follow(shell: Any) -> None:
        init_events(shell)
        follow(shell)

    if is_active():
        shell_type.init_events = init_events_and_follow
