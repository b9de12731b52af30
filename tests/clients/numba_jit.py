"""A numba-cuda kernel. Its last block has threads past the end of `out`."""

import numpy
from client import BLOCKS, FIXED, INPUT, THREADS, finish
from numba import cuda

# numba-cuda 0.30 needs this name, which NumPy 2.5 dropped.
numpy.row_stack = numpy.vstack


@cuda.jit(lineinfo=True)
def scale(out, source):
    i = cuda.grid(1)
    value = source[i] if i < source.size else 0
    if i < out.size or not FIXED:
        out[i] = 2 * value  # BUG: oob


source = cuda.to_device(INPUT)
out = cuda.device_array_like(source)
scale[BLOCKS, THREADS](out, source)
finish(out.copy_to_host(), 2 * INPUT)
