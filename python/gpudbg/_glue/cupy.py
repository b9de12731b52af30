"""Gives findings in CuPy's raw kernels their lines, and the names, types and shapes of their arrays."""

from __future__ import annotations

import functools
import re
from typing import Any

from gpudbg import _imports
from gpudbg._glue import simulator, tensors
from gpudbg._native import is_active

LINE_OPTIONS = {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}


@functools.lru_cache(1024)
def parameter_names(code: str, kernel: str) -> list[str]:
    """Empty unless the source spells the kernel's parameters out plainly, and just once."""
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", " ", code)
    lists = re.findall(rf"\bvoid\s+{re.escape(kernel)}\s*\(([^()<#]*)\)\s*{{", code)
    found = [re.search(r"(\w+)\s*(\[.*)?$", each) for each in lists[0].split(",")] if len(lists) == 1 else []
    return [each[1] if each else "" for each in found]


def pack(name: str, parameter: int, array: Any) -> bytes:
    return tensors.pack(
        name, parameter, array.data.ptr, array.dtype.name, array.itemsize, array.shape, array.strides
    )


def stand_in_for(base: Any, **methods: Any) -> Any:
    """Cython's classes cannot be changed. This subclass also counts the base's objects as its own."""

    class Alike(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, base) if cls is subclass else super().__instancecheck__(value)

    subclass = Alike(base.__name__, (base,), {"__module__": "cupy", "__doc__": base.__doc__, **methods})
    return subclass


def name_arguments(cupy: Any) -> None:
    kernel_type, module_type = cupy.RawKernel, cupy.RawModule

    def call(kernel: Any, grid: Any, block: Any, args: Any, **keywords: Any) -> Any:
        values = args if isinstance(args, (tuple, list)) else ()
        names = parameter_names(kernel.code or "", getattr(kernel, "gpudbg_name", kernel.name))
        if len(names) != len(values):
            names = [f"args[{place}]" for place in range(len(values))]
        arrays = [(place, each) for place, each in enumerate(values) if isinstance(each, cupy.ndarray)]
        packed = b"".join(pack(names[place], place, each) for place, each in arrays)
        tensors.describe_launches(packed)
        try:
            return kernel_type.__call__(kernel, grid, block, args, **keywords)
        finally:
            tensors.describe_launches(b"")

    def get_function(module: Any, name: str) -> Any:
        kernel = named_kernel_type.__new__(named_kernel_type)
        kernel.__setstate__(module_type.get_function(module, name).__getstate__())
        kernel.gpudbg_name = name.partition("<")[0].rpartition(":")[2]
        return kernel

    cupy.RawKernel = named_kernel_type = stand_in_for(kernel_type, __call__=call)
    cupy.RawModule = stand_in_for(module_type, get_function=get_function)


def add_lines(compiler: Any) -> None:
    """Here it becomes part of the cache's key. It also keeps the PTX in what the nvcc back end makes."""
    compile_module = compiler._compile_with_cache_cuda

    def compile_with_lines(source: str, options: tuple[str, ...], *others: Any, **keywords: Any) -> Any:
        more = ("-lineinfo",) if LINE_OPTIONS.isdisjoint(options) and not debugs else ()
        return compile_module(source, options + more, *others, **keywords)

    debugs = compiler._get_bool_env_variable("CUPY_CUDA_COMPILE_WITH_DEBUG", False)
    compiler._compile_with_cache_cuda = compile_with_lines


def attach(cupy: Any) -> None:
    if simulator.folder():
        _imports.attach_safely("cupy_routines", cupy)
    if is_active():
        name_arguments(cupy)
        add_lines(cupy.cuda.compiler)
