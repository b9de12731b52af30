"""The preload's functions. Without the preload each does nothing, and gives ABSENT."""

import ctypes
import functools
from collections.abc import Callable

DONE, ABSENT, REFUSED = range(3)

_process = ctypes.CDLL(None)


@functools.cache
def function(name: str) -> Callable[..., int]:
    """`name` is v1_NAME for a function of gpudbg.h, or glue_NAME for one that only this package calls."""
    return getattr(_process, f"gpudbg_{name}", lambda *arguments: ABSENT)


def is_active() -> bool:
    """Whether this process runs under gpudbg."""
    return function("v1_probe")() == DONE


def free(pointer: ctypes.c_char_p) -> None:
    _process.free(pointer)


class Event(ctypes.Structure):
    """gpudbg_event."""

    _fields_ = (
        ("kind", ctypes.c_char_p),
        ("severity", ctypes.c_int),
        ("message", ctypes.c_char_p),
        ("detail", ctypes.c_char_p),
        ("kernel", ctypes.c_char_p),
        ("file", ctypes.c_char_p),
        ("line", ctypes.c_uint32),
        ("has_thread", ctypes.c_int),
        ("block", ctypes.c_uint32 * 3),
        ("thread", ctypes.c_uint32 * 3),
        ("launch", ctypes.c_uint64),
        ("address", ctypes.c_uint64),
        ("count", ctypes.c_uint64),
        ("time_ns", ctypes.c_uint64),
        ("reserved", ctypes.c_uint64 * 8),
    )
