"""Loads the plug-in where gpudbg is not installed, or where pytest is told to load none by itself."""

import os
from types import ModuleType

from gpudbg._native import is_active


def attach(_: ModuleType) -> None:
    if is_active():
        plugins = [os.environ.get("PYTEST_PLUGINS"), "gpudbg.pytest_plugin"]
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
