"""Tells the preload of each block that CuPy's memory pools give out, with the size that was asked for.

CuPy keeps its hooks for each thread, and a block that went untold would be a false alarm. So the hook is not
registered; the two functions through which the pools find the hooks are replaced.
"""

import ctypes
import sys
from typing import Any

from gpudbg import _native
from gpudbg._glue import capsules


def attach(memory_hook: Any) -> None:
    if not _native.is_active():
        return
    if hasattr(sys.modules["cupy"], "get_default_memory_pool"):
        raise ImportError("cupy was imported before gpudbg, so its arrays have no bounds of their own")
    note_block, note_free = _native.function("glue_note_block"), _native.function("glue_note_free")
    modules, word = sys.modules, ctypes.c_uint64

    class Hook(memory_hook.MemoryHook):  # type: ignore[misc]
        def malloc_postprocess(self, *, mem_ptr: int, size: int, **_: int) -> None:
            if mem_ptr:
                stream = modules["cupy.cuda.stream"].get_current_stream()
                note_block(word(mem_ptr), word(size), word(stream.ptr))

        def free_preprocess(self, *, mem_ptr: int, **_: int) -> None:
            note_free(word(mem_ptr))

    ours, get_theirs = {"gpudbg": Hook()}, memory_hook.get_memory_hooks
    get_all = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_int)(lambda _: ours | dict(get_theirs()))
    capsules.repoint(memory_hook, "get_memory_hooks", get_all)
    # It is true until the interpreter ends, when no hook can run any more.
    capsules.repoint(memory_hook, "_has_memory_hooks", ctypes.pythonapi.Py_IsInitialized)
