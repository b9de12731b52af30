"""Fills a tensor from PyTorch's caching allocator, eagerly and in a graph: `tensors.py KERNELS.ptx [bug]`."""

import ctypes
import sys

import torch

COUNT = 128
tensor, neighbour = (torch.zeros(COUNT, dtype=torch.int32, device="cuda") for _ in range(2))
cuda = ctypes.CDLL("libcuda.so.1")
module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuModuleLoad(ctypes.byref(module), sys.argv[1].encode()) == 0
assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"fill") == 0


def fill(out, threads):
    values = ctypes.c_void_p(out.data_ptr()), ctypes.c_uint(7)
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments, None) == 0


fill(tensor, COUNT + (len(sys.argv) > 2))
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    scratch = torch.empty_like(tensor)
    fill(scratch, COUNT)
    total = scratch + tensor
    del scratch
graph.replay()
assert total.tolist() == [14] * COUNT
print("ok")
