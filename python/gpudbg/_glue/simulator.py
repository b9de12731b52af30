"""Tells whether the driver will be the simulator, without loading it."""

from __future__ import annotations

import os


def folder() -> str | None:
    for each in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        if os.path.exists(os.path.join(each, "libcuda.so.1")):
            return each if os.path.exists(os.path.join(each, "libsimredirect.so")) else None
    return None
