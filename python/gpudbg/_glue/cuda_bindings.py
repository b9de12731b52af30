"""Sends cuda-bindings' runtime calls, and so CuPy's, to the simulator's runtime.

Its own is static and stripped, so libsimredirect.so cannot replace it.
"""

import ctypes
import os
import sys
from typing import Any

from gpudbg._glue import capsules, simulator


def attach(cyruntime: Any) -> None:
    folder = simulator.folder()
    # In CUDA 12, a function's name here does not say which of its versions is meant.
    if not folder or not sys.modules["cuda.bindings"].__version__.startswith("13."):
        return
    runtime = ctypes.CDLL(os.path.join(folder, "libcudart.so.13"))
    is_per_thread = os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "") not in ("", "0")
    suffixes = ("_ptsz", "_ptds", "") if is_per_thread else ("",)
    for name in cyruntime.__pyx_capi__:
        ours = next((name + suffix for suffix in suffixes if hasattr(runtime, name + suffix)), None)
        if ours:
            capsules.repoint(cyruntime, name, getattr(runtime, ours))
