"""Lets Triton run without PyTorch, which it otherwise asks for the device, the stream and memory.

Compiling, loading and launching are still Triton's own.
"""

import ctypes

import numpy as np
import triton
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

CUDA = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(CUDA, name)(*arguments)
    assert status == 0, f"{name}: error {status}"


class Driver(CudaDriver):
    def __init__(self):
        context = ctypes.c_void_p()
        call("cuInit", 0)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        call("cuCtxSetCurrent", context)
        self.utils = CudaUtils()
        self.launcher_cls = CudaLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_device_capability(self, device):
        major, minor = ctypes.c_int(), ctypes.c_int()
        call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), device)
        return major.value, minor.value


class Tensor:
    """A copy of a NumPy array on the device."""

    def __init__(self, array):
        self.host = np.array(array, order="C")
        self.dtype = self.host.dtype
        self.address, self.size = ctypes.c_uint64(), ctypes.c_size_t(self.host.nbytes)
        call("cuMemAlloc_v2", ctypes.byref(self.address), self.size)
        call("cuMemcpyHtoD_v2", self.address, self.host.ctypes, self.size)

    def data_ptr(self):
        return self.address.value

    def element_size(self):
        return self.dtype.itemsize

    def numpy(self):
        call("cuMemcpyDtoH_v2", self.host.ctypes, self.address, self.size)
        return self.host


triton.runtime.driver.set_active(Driver())
