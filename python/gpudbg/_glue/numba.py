"""Gives findings in numba-cuda's kernels the names, types and shapes of their arrays.

It also keeps the lines that numba_jit.py adds out of what the program inspects, and out of others' caches.
"""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from gpudbg._glue import tensors
from gpudbg._glue.numba_jit import LINES_BY_DEFAULT, is_wanted

# An array becomes these parameters, then its shape and its strides.
MEMINFO, PARENT, LENGTH, ITEM_SIZE, DATA, SHAPE = range(6)

LINES_IN_LLVM = re.compile(r",? !dbg !\d+|^!(\d+ = (distinct )?!DI|llvm\.dbg\.cu ).*\n", re.MULTILINE)
USES_OF_LINES = re.compile(r'^( *call void @"llvm\.dbg\.|!llvm\.dbg\.cu ).*\n|,? !dbg !\d+', re.MULTILINE)
LINES_IN_PTX = re.compile(r"^\s*\.(loc\s.*|file\s.*|section\s+\.debug_[^}]*})\n?", re.MULTILINE)
# Numba's, and NVRTC's.
VERSION_FLAGS = ('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"')


class Launch(threading.local):
    # The names of the arguments that are yet to be prepared; None while one is, or outside a launch.
    names: Iterator[str] | None = None
    packed = b""


class Compiling(threading.local):
    is_without_lines = False


compiling = Compiling()


def pack(name: str, array_type: Any, parameters: list[Any], first: int) -> bytes:
    own, rank = parameters[first:], getattr(array_type, "ndim", None)
    if rank is None or len(own) != SHAPE + 2 * rank or not all(isinstance(each, int) for each in own):
        return b""
    shape, strides = own[SHAPE : SHAPE + rank], own[SHAPE + rank :]
    dtype = str(array_type.dtype).partition("(")[0]
    return tensors.pack(name, first + DATA, own[DATA], dtype, own[ITEM_SIZE], shape, strides)


def name_arguments(dispatcher_type: Any, kernel_type: Any) -> None:
    add_overload, launch, prepare = (
        dispatcher_type.add_overload,
        kernel_type.launch,
        kernel_type._prepare_args,
    )
    current = Launch()

    def add_with_names(dispatcher: Any, kernel: Any, *arguments: Any) -> Any:
        """A kernel that comes from the cache does not know its function."""
        code = dispatcher.py_func.__code__
        kernel.gpudbg_names = code.co_varnames[: code.co_argcount]
        return add_overload(dispatcher, kernel, *arguments)

    def launch_with_names(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        outer = current.names, current.packed
        current.names, current.packed = iter(getattr(kernel, "gpudbg_names", ())), b""
        try:
            return launch(kernel, *arguments, **keywords)
        finally:
            tensors.describe_launches(outer[1])
            current.names, current.packed = outer

    def prepare_with_name(
        kernel: Any, kind: Any, value: Any, stream: Any, back: Any, into: list[Any]
    ) -> None:
        names, first, current.names = current.names, len(into), None
        try:
            prepare(kernel, kind, value, stream, back, into)
        finally:
            current.names = names
        if names and (name := next(names, None)):
            packed = current.packed + pack(name, kind, into, first)
            tensors.describe_launches(packed)
            current.packed = packed

    dispatcher_type.add_overload = add_with_names
    kernel_type.launch, kernel_type._prepare_args = launch_with_names, prepare_with_name


def hide_lines(dispatcher_type: Any, method: str, lines: re.Pattern[str]) -> None:
    inspect = getattr(dispatcher_type, method)

    @functools.wraps(inspect)
    def inspect_without_lines(dispatcher: Any, *arguments: Any, **keywords: Any) -> Any:
        code = inspect(dispatcher, *arguments, **keywords)
        if dispatcher.targetoptions.get("lineinfo") != LINES_BY_DEFAULT:
            return code
        if isinstance(code, dict):
            return {signature: lines.sub("", each) for signature, each in code.items()}
        return lines.sub("", code)

    setattr(dispatcher_type, method, inspect_without_lines)


def make_lines_harmless(lowering: Any, nvvm: Any) -> None:
    """Asked for lines, Numba warns of each lambda, and gives its IR a flag that clashes with NVRTC's."""
    locate, compile_ir = lowering.BaseLower._compute_def_location, nvvm.compile_ir

    def locate_quietly(lower: Any) -> Any:
        if not lower.flags.dbg_directives_only:
            return locate(lower)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lowering.NumbaDebugInfoWarning)
            return locate(lower)

    def compile_linkable(texts: Any, **options: Any) -> Any:
        texts = [texts] if isinstance(texts, str) else texts
        if compiling.is_without_lines:
            # The functions that the first try compiled are kept, with their lines.
            texts = [USES_OF_LINES.sub("", each) if "DebugDirectivesOnly" in each else each for each in texts]
        if "gen-lto" in options and any("DebugDirectivesOnly" in each for each in texts):
            texts = [each.replace(*VERSION_FLAGS) for each in texts]
        return compile_ir(texts, **options)

    lowering.BaseLower._compute_def_location, nvvm.compile_ir = locate_quietly, compile_linkable


def fall_back_without_lines(module: Any) -> None:
    """Numba cannot compile or link every kernel with lines, which the program did not ask for."""
    compile_kernel, compile_function = module.CUDADispatcher.compile, module.compile_cuda

    def compile_as_chosen(*arguments: Any, **keywords: Any) -> Any:
        if compiling.is_without_lines and keywords.get("lineinfo") == LINES_BY_DEFAULT:
            keywords["lineinfo"] = False
        return compile_function(*arguments, **keywords)

    @functools.wraps(compile_kernel)
    def compile_either_way(dispatcher: Any, *arguments: Any, **keywords: Any) -> Any:
        if compiling.is_without_lines:
            return compile_kernel(dispatcher, *arguments, **keywords)
        with contextlib.suppress(Exception):
            return compile_kernel(dispatcher, *arguments, **keywords)
        compiling.is_without_lines = True
        try:
            return compile_kernel(dispatcher, *arguments, **keywords)
        finally:
            compiling.is_without_lines = False

    module.CUDADispatcher.compile, module.compile_cuda = compile_either_way, compile_as_chosen


def attach(module: Any) -> None:
    if not is_wanted(module):
        return
    index_key = module.CUDACache._index_key
    module.CUDACache._index_key = lambda *arguments: (*index_key(*arguments), "gpudbg")
    hide_lines(module.CUDADispatcher, "inspect_llvm", LINES_IN_LLVM)
    hide_lines(module.CUDADispatcher, "inspect_asm", LINES_IN_PTX)
    hide_lines(module.CUDADispatcher, "inspect_lto_ptx", LINES_IN_PTX)
    make_lines_harmless(sys.modules["numba.cuda.lowering"], module.nvvm)
    fall_back_without_lines(module)
    name_arguments(module.CUDADispatcher, module._Kernel)
