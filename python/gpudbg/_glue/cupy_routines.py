"""On the simulator, does without CuPy's prebuilt kernels, which have no PTX that it can run.

CuPy does not test whether their launches succeed. Reductions, scans and histograms have other forms that it
compiles as it runs, and those are chosen. Sorts run on the CPU.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import cupy
import numpy

from gpudbg import _native


def count_on_cpu(name: str) -> None:
    if cupy.cuda.get_current_stream().is_capturing():
        raise NotImplementedError(f"gpudbg's simulator runs {name} on the CPU, which a graph cannot capture")
    _native.function("glue_count_routine")(name.encode())


def array_at(address: int, shape: Sequence[int], dtype: Any) -> Any:
    size = int(numpy.prod(shape)) * numpy.dtype(dtype).itemsize
    memory = cupy.cuda.UnownedMemory(address, size, None, cupy.cuda.get_device_id())
    return cupy.ndarray(tuple(shape), dtype, cupy.cuda.MemoryPointer(memory, 0))


def store(address: int, values: Any) -> None:
    if values.size:
        array_at(address, values.shape, values.dtype).set(numpy.ascontiguousarray(values))


def comparable(values: Any) -> Any:
    """NumPy does not put the NaNs of bfloat16 last."""
    return values if values.dtype.kind in "biufc" else values.astype(numpy.float32)


def order_of(values: Any, descending: bool) -> Any:
    """Along the last axis. Equal values keep their order and NaNs come last, in either direction."""
    values = comparable(values)
    if not descending:
        return values.argsort(kind="stable")
    order = values.shape[-1] - 1 - values[..., ::-1].argsort(kind="stable")[..., ::-1]
    nans = numpy.take_along_axis(2 * numpy.isnan(values.real) + numpy.isnan(values.imag), order, -1)
    return numpy.take_along_axis(order, nans.argsort(kind="stable"), -1)


def sort(dtype: Any, data: int, _: int, shape: Sequence[int], descending: bool = False) -> None:
    count_on_cpu("CuPy's sorts")
    values = array_at(data, shape, dtype).get()
    store(data, numpy.take_along_axis(values, order_of(values, descending), -1))


def argsort(dtype: Any, out: int, data: int, _: int, shape: Sequence[int], descending: bool = False) -> None:
    count_on_cpu("CuPy's sorts")
    store(out, order_of(array_at(data, shape, dtype).get(), descending))


def lexsort(dtype: Any, out: int, keys: int, rows: int, length: int) -> None:
    count_on_cpu("CuPy's sorts")
    store(out, numpy.lexsort(comparable(array_at(keys, (rows, length), dtype).get())))


def refuse_cub(*_: Any, **__: Any) -> None:
    raise NotImplementedError("gpudbg's simulator cannot run cupy.cuda.cub, whose kernels have no PTX")


def attach(_: Any) -> None:
    thrust, cub, accelerators = cupy.cuda.thrust, cupy.cuda.cub, cupy._core._accelerator
    thrust.sort, thrust.argsort, thrust.lexsort = sort, argsort, lexsort
    for name in dir(cub):
        if name.startswith(("cub_", "device_")):
            setattr(cub, name, refuse_cub)
    choose = accelerators.set_routine_accelerators

    def choose_none(_: Iterable[Any]) -> None:
        choose([])

    choose([])
    accelerators.set_routine_accelerators = cupy._core.set_routine_accelerators = choose_none
