"""Compiles numba-cuda's kernels with source lines, where the program has not chosen."""

import functools
from typing import Any

from gpudbg._native import is_active

# As true as True for Numba, which carries it through its options and its cache.
LINES_BY_DEFAULT = 2


def attach(decorators: Any) -> None:
    jit = decorators.jit

    @functools.wraps(jit)
    def jit_with_lines(*positional: Any, **keywords: Any) -> Any:
        has_chosen = len(positional) > 1 or "lineinfo" in keywords or keywords.get("debug") is not None
        module = str(getattr(positional[0], "__module__", "")) if positional else ""
        is_numbas = module.startswith("numba.") and ".tests." not in module
        if not (has_chosen or is_numbas or decorators.config.CUDA_DEBUGINFO_DEFAULT):
            keywords["lineinfo"] = LINES_BY_DEFAULT
        return jit(*positional, **keywords)

    if is_active():
        decorators.jit = jit_with_lines
