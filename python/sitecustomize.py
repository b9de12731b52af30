"""Python imports this as it starts, since the preload has put this folder first on PYTHONPATH.

It loads gpudbg's import hook, puts the path back as it was, and runs the `sitecustomize` that it hides.
Every Python under gpudbg pays for this file, so it imports only what `site` already has.
"""

import os
import sys


def _start() -> None:
    folder = os.path.dirname(__file__)
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first == folder and separator:
        os.environ["PYTHONPATH"] = rest
    elif first == folder:
        del os.environ["PYTHONPATH"]
    try:
        if sys.version_info >= (3, 9):  # noqa: UP036
            __import__("gpudbg")
    finally:
        sys.path[:] = [entry for entry in sys.path if entry != folder]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_start()
