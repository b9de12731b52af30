"""gpudbg from Python. Importing it also switches on the glue for the frameworks that the program imports.

with gpudbg.session() as found:
    kernel[grid](x, n)
assert not found.errors, found.text
"""

from gpudbg import _imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpudbg._sessions import Finding, Findings, is_active, session

__all__ = ["Finding", "Findings", "is_active", "session"]


def __getattr__(name: str) -> object:
    """Loads the rest only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'gpudbg' has no attribute {name!r}")
    from gpudbg import _sessions

    return getattr(_sessions, name)


_imports.watch()
