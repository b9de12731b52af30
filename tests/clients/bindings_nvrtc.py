"""cuda-bindings: NVRTC makes a cubin, which is loaded as a library and launched as a CUkernel."""

import ctypes

import numpy as np
from client import BLOCKS, INPUT, SCALE_SOURCE, THREADS, N, finish
from cuda.bindings import driver, nvrtc


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == 0, f"{function.__name__}: {status!r}"
    return results[0] if results else None


def cubin_for(device):
    attribute = driver.CUdevice_attribute
    major = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    program = call(nvrtc.nvrtcCreateProgram, SCALE_SOURCE.encode(), b"program.cu", 0, [], [])
    call(nvrtc.nvrtcCompileProgram, program, 2, [f"-arch=sm_{major}{minor}".encode(), b"-lineinfo"])
    cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
    call(nvrtc.nvrtcGetCUBIN, program, cubin)
    return bytes(cubin)


call(driver.cuInit, 0)
device = call(driver.cuDeviceGet, 0)
call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))
library = call(driver.cuLibraryLoadData, cubin_for(device), [], [], 0, [], [], 0)
scale = call(driver.cuLibraryGetKernel, library, b"scale")

source, out = call(driver.cuMemAlloc, INPUT.nbytes), call(driver.cuMemAlloc, INPUT.nbytes)
call(driver.cuMemcpyHtoD, source, INPUT, INPUT.nbytes)
arguments = ((int(out), int(source), N), (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int))
call(driver.cuLaunchKernel, scale, BLOCKS, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0)
result = np.empty_like(INPUT)
call(driver.cuMemcpyDtoH, result, out, result.nbytes)
finish(result, 2 * INPUT)
