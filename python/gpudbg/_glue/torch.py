"""PyTorch's glue waits until CUDA starts, so a program that stays on the CPU is left alone."""

from typing import Any

from gpudbg import _imports
from gpudbg._native import is_active


def attach(torch: Any) -> None:
    def start() -> None:
        if is_active():
            _imports.attach_safely("torch_autograd", torch)
        if torch.cuda.get_device_name(0).startswith("gpudbg"):
            _imports.attach_safely("torch_operators", torch)

    torch.cuda._lazy_call(start)
