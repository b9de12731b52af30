"""As much of the CUDA driver API as it takes to run a kernel, through whichever libcuda.so.1 is found."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

BUFFER_BYTES = 1 << 16


class DriverError(Exception):
    pass


class Device:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        device, context, version = c_int(), c_void_p(), c_int()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDriverGetVersion", byref(version))
        self.description = f"{name.value.decode()}, driver API {version.value}"
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.buffers = (c_uint64(), c_uint64())
        for buffer in self.buffers:
            self.call("cuMemAlloc_v2", byref(buffer), c_size_t(BUFFER_BYTES))

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            raise DriverError(f"{function} failed with error {status}")

    def load(self, ptx: str) -> c_void_p:
        module = c_void_p()
        self.call("cuModuleLoadData", byref(module), ptx.encode())
        return module

    def run(self, module: c_void_p, name: str, threads: int, data: bytes, result_bytes: int) -> bytes:
        """Runs one block, which gets a buffer that holds `data` and one of zeroes for its results."""
        kernel = c_void_p()
        self.call("cuModuleGetFunction", byref(kernel), module, name.encode())
        for buffer, content in zip(self.buffers, (data, bytes(result_bytes)), strict=True):
            self.call("cuMemcpyHtoD_v2", buffer, content, c_size_t(len(content)))
        arguments = (c_void_p * 2)(*map(ctypes.addressof, self.buffers))
        self.call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, None, arguments, None)
        results = ctypes.create_string_buffer(result_bytes)
        self.call("cuMemcpyDtoH_v2", results, self.buffers[1], c_size_t(result_bytes))
        return results.raw
