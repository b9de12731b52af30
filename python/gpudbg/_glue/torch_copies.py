"""Host copies of an operator's CUDA tensors.

Only the bytes of a tensor's own elements are written back, so that `init` still knows what was never written.
"""

from __future__ import annotations

import ctypes
import itertools
from typing import Any

import torch

DRIVER = ctypes.CDLL("libcuda.so.1")
HOST, DEVICE = 1, 2


class Side(ctypes.Structure):
    _fields_ = (
        ("x", ctypes.c_size_t),
        ("y", ctypes.c_size_t),
        ("memory_type", ctypes.c_int),
        ("host", ctypes.c_size_t),
        ("device", ctypes.c_size_t),
        ("array", ctypes.c_size_t),
        ("pitch", ctypes.c_size_t),
    )


class Copy(ctypes.Structure):
    """CUDA_MEMCPY2D."""

    _fields_ = (("source", Side), ("target", Side), ("width", ctypes.c_size_t), ("rows", ctypes.c_size_t))


def copy_rows(source: Side, target: Side, width: int, rows: int, device: torch.device) -> None:
    stream = ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(device.index))
    status = DRIVER.cuMemcpy2DAsync_v2(ctypes.byref(Copy(source, target, width, rows)), stream)
    if status := status or DRIVER.cuStreamSynchronize(stream):
        raise RuntimeError(f"CUDA error {status} in a copy for an operator that gpudbg runs on the CPU")


def extent(tensor: torch.Tensor) -> int:
    """The number of places from its first element to its last."""
    last = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride()))
    return last + 1 if tensor.numel() else 0


def download(host: torch.Tensor, tensor: torch.Tensor) -> None:
    """Both have the same strides."""
    width = extent(tensor) * tensor.element_size()
    source = Side(memory_type=DEVICE, device=tensor.data_ptr(), pitch=width)
    copy_rows(source, Side(memory_type=HOST, host=host.data_ptr(), pitch=width), width, 1, tensor.device)


def upload(tensor: torch.Tensor, host: torch.Tensor) -> None:
    """Both have the same strides."""
    if not tensor.numel():
        return
    width = size = tensor.element_size()
    axes = sorted(
        (stride * size, length) for length, stride in zip(tensor.shape, tensor.stride()) if length > 1
    )
    while axes and axes[0][0] <= width:
        stride, length = axes.pop(0)
        width += stride * (length - 1)
    axes.sort(key=lambda axis: axis[1])
    pitch, rows = axes.pop() if axes else (width, 1)
    for offset in map(
        sum, itertools.product(*(range(0, stride * length, stride) for stride, length in axes))
    ):
        source = Side(memory_type=HOST, host=host.data_ptr() + offset, pitch=pitch)
        target = Side(memory_type=DEVICE, device=tensor.data_ptr() + offset, pitch=pitch)
        copy_rows(source, target, width, rows, tensor.device)


class Copies:
    """Tensors that share a storage on the device share one here. Only their own pages are touched."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.originals: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def to_host(self, value: Any, is_read: bool = True) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.to_host(each, is_read) for each in value]
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor) or not value.is_cuda:
            return value
        storage = value.untyped_storage()
        if storage._cdata not in self.storages:
            self.storages[storage._cdata] = torch.UntypedStorage(storage.nbytes(), device="cpu")
        host = torch.empty(0, dtype=value.dtype, device="cpu")
        host.set_(self.storages[storage._cdata], value.storage_offset(), value.shape, value.stride())
        if is_read and value.numel():
            download(host, value)
        torch._C._set_conj(host, value.is_conj())
        torch._C._set_neg(host, value.is_neg())
        self.originals[id(host)] = host, value
        return host

    def write_back(self, host: torch.Tensor) -> None:
        if id(host) not in self.originals:
            return
        tensor = self.originals[id(host)][1]
        if tensor.shape != host.shape or tensor.stride() != host.stride():
            # An `out` argument that the operator has resized.
            tensor.resize_(extent(host)).as_strided_(host.shape, host.stride())
        upload(tensor, host)

    def to_device(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return tuple(self.to_device(each) for each in value)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) in self.originals:
            return self.originals[id(value)][1]
        if value.layout != torch.strided:
            raise NotImplementedError("gpudbg's simulator has no sparse tensors")
        value = value.resolve_conj().resolve_neg()
        tensor = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=self.device)
        upload(tensor, value)
        return tensor
