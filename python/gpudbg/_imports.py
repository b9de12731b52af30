"""Attaches each framework's glue when the program imports that framework, and never imports one itself."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A framework's module, and the module in gpudbg._glue that attaches to it.
GLUE = {
    "_pytest.config": "pytest",
    "cuda.bindings.cyruntime": "cuda_bindings",
    "cupy": "cupy",
    "cupy.cuda.memory_hook": "cupy_pool",
    "cupy.random._generator_api": "cupy_generators",
    "cupy_backends.cuda.libs.curand": "cupy_curand",
    "IPython.core.interactiveshell": "ipython",
    "numba.cuda.decorators": "numba_jit",
    "numba.cuda.dispatcher": "numba",
    "torch": "torch",
    "torch._dynamo.trace_rules": "torch_dynamo",
    "triton.backends.nvidia.driver": "triton",
}


def attach_safely(glue: str, module: "ModuleType") -> None:
    try:
        __import__(f"gpudbg._glue.{glue}", fromlist=["attach"]).attach(module)
    except Exception as error:
        # The program must go on, whatever a new release of the framework has changed.
        print(f"gpudbg: cannot attach to {module.__name__}, so less is checked: {error!r}", file=sys.stderr)


def attach(name: str) -> None:
    if name in sys.modules and name in Finder.waiting:
        Finder.waiting.remove(name)
        attach_safely(GLUE[name], sys.modules[name])


class Loader:
    """Stands in for a module's loader until that has run."""

    def __init__(self, loader: "Any") -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        attach(name)


class Finder:
    waiting = set(GLUE)  # noqa: RUF012
    asking: "set[str]" = set()  # noqa: RUF012

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in self.waiting or name in self.asking:
            return None
        self.asking.add(name)
        try:
            found = (
                each.find_spec(name, path, target) for each in sys.meta_path if hasattr(each, "find_spec")
            )
            spec: Any = next(filter(None, found), None)
        finally:
            self.asking.remove(name)
        if spec and spec.loader:
            spec.loader = Loader(spec.loader)
        return spec  # type: ignore[no-any-return]


def watch() -> None:
    sys.meta_path.insert(0, Finder())
    for name in GLUE:
        attach(name)
