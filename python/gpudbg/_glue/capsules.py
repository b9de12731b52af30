"""Cython modules call one another through capsules, whose pointers each reads as it is imported."""

import ctypes
from typing import Any

_set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def repoint(module: Any, name: str, function: Any) -> None:
    """Modules that are imported from now on call `function`, which must then last for good."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))
    _set_pointer(module.__pyx_capi__[name], ctypes.cast(function, ctypes.c_void_p))
