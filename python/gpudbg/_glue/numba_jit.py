"""Compiles the program's numba-cuda functions with source lines, where it has not chosen."""

import functools
import inspect
import os
from typing import Any

from gpudbg._native import is_active

# As true as True for Numba, which carries it through its options and its cache.
LINES_BY_DEFAULT = 2


def is_wanted(module: Any) -> bool:
    """Numba has an older CUDA target of its own, under the same names. That is left as it is."""
    return is_active() and "/numba_cuda/" in module.__file__


def attach(decorators: Any) -> None:
    jit, folder = decorators.jit, os.path.dirname(decorators.__file__)

    def is_programs(function: Any) -> bool:
        """Numba also compiles functions of its own, and text that it writes."""
        file = function.__code__.co_filename if inspect.isfunction(function) else "<string>"
        return file.startswith(f"{folder}/tests/") or not file.startswith((folder, "<string>"))

    @functools.wraps(jit)
    def jit_with_lines(*positional: Any, **keywords: Any) -> Any:
        has_chosen = len(positional) > 1 or "lineinfo" in keywords or keywords.get("debug") is not None
        if has_chosen or decorators.config.CUDA_DEBUGINFO_DEFAULT:
            return jit(*positional, **keywords)
        with_lines = functools.partial(jit, *positional, **keywords, lineinfo=LINES_BY_DEFAULT)
        subject = positional[0] if positional else keywords.get("func_or_sig")
        if is_programs(subject):
            return with_lines()
        made = jit(*positional, **keywords)
        if not inspect.isfunction(made):
            return made
        # It was given signatures or options alone, so the function comes later.
        return lambda function: (with_lines() if is_programs(function) else made)(function)

    if is_wanted(decorators):
        decorators.jit = jit_with_lines
