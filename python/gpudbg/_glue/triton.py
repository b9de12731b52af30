"""Gives findings in Triton kernels the names, types and shapes of their tensors."""

from collections.abc import Iterator
from typing import Any

from gpudbg._glue import tensors
from gpudbg._native import is_active


def pointers(source: Any) -> Iterator[tuple[str, int, int]]:
    """Each pointer's name, its place among the kernel's parameters, and its place from the launch's end."""
    parameter = 0
    for place, (name, kind) in enumerate(source.signature.items(), -len(source.signature)):
        if isinstance(kind, str) and kind.startswith("*"):
            yield str(name), parameter, place
        if not isinstance(kind, str) or kind.startswith("tensordesc"):
            parameter = -1  # These become several parameters.
        elif parameter >= 0 and kind != "constexpr":
            parameter += 1


def pack(name: str, parameter: int, tensor: Any) -> bytes:
    try:
        size, dtype = tensor.element_size(), str(tensor.dtype).rpartition(".")[2]
        strides = [stride * size for stride in tensor.stride()]
        return tensors.pack(name, parameter, tensor.data_ptr(), dtype, size, tensor.shape, strides)
    except (AttributeError, TypeError):
        return b""  # Triton also takes an address, or anything with a data_ptr().


def attach(module: Any) -> None:
    launcher_type = module.CudaLauncher
    init, call = launcher_type.__init__, launcher_type.__call__

    def init_with_names(launcher: Any, source: Any, *arguments: Any, **keywords: Any) -> None:
        init(launcher, source, *arguments, **keywords)
        launcher.gpudbg_pointers = list(pointers(source))

    def call_with_names(launcher: Any, *arguments: Any, **keywords: Any) -> Any:
        wanted = getattr(launcher, "gpudbg_pointers", ())
        packed = b"".join(
            [pack(name, at, arguments[place]) for name, at, place in wanted if -place <= len(arguments)]
        )
        tensors.describe_launches(packed)
        try:
            return call(launcher, *arguments, **keywords)
        finally:
            tensors.describe_launches(b"")

    if is_active():
        launcher_type.__init__, launcher_type.__call__ = init_with_names, call_with_names
