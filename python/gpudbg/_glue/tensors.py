"""Tells the preload what the arguments of a launch are called, and their types and shapes."""

import ctypes
import struct
from collections.abc import Sequence

from gpudbg import _native

MAX_RANK = 8
# struct tensor in core/memory/tensors.h.
TENSOR = struct.Struct(f"47sx15sxQiIQ{2 * MAX_RANK}q")
ZEROES = (0,) * MAX_RANK

_describe = _native.function("glue_describe_launches")


def pack(
    name: str,
    parameter: int,
    address: int,
    dtype: str,
    size: int,
    shape: Sequence[int],
    strides: Sequence[int],
) -> bytes:
    """`parameter` counts the kernel's own, or is -1. `size` and `strides` are in bytes."""
    if len(shape) > MAX_RANK:
        return b""
    padding = ZEROES[len(shape) :]
    return TENSOR.pack(
        name.encode(),
        dtype.encode(),
        address,
        parameter,
        len(shape),
        size,
        *shape,
        *padding,
        *strides,
        *padding,
    )


def describe_launches(packed: bytes) -> None:
    """For this thread's launches, until it is called again. The caller keeps `packed` until then."""
    _describe(packed, ctypes.c_size_t(len(packed)))
