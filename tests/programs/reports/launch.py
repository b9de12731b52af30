"""Overruns a buffer through ctypes, which like a framework gives up the interpreter's lock for each call."""

import sys
import threading
from ctypes import CDLL, addressof, byref, c_uint, c_void_p

cuda = CDLL("libcuda.so.1")
context, module, kernel, out, value = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_uint(1)
arguments = (c_void_p * 2)(addressof(out), addressof(value))


def fill(threads):
    assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, None, arguments, None)


def steps():
    yield fill(32)
    yield fill(33)  # one too many


def work():
    assert not cuda.cuCtxSetCurrent(context)
    assert not cuda.cuModuleLoad(byref(module), sys.argv[1].encode())
    assert not cuda.cuModuleGetFunction(byref(kernel), module, b"fill")
    assert not cuda.cuMemAlloc_v2(byref(out), 128)
    list(steps())
    assert not cuda.cuCtxSynchronize()


assert not cuda.cuInit(0)
assert not cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
worker = threading.Thread(target=work)
worker.start()
worker.join()
