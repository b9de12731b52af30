"""A CuPy RawKernel, between two of CuPy's own kernels."""

import cupy
from client import BLOCKS, INPUT, SCALE_SOURCE, THREADS, N, finish

source = cupy.asarray(INPUT)
source += 1
out = cupy.empty_like(source)
scale = cupy.RawKernel(SCALE_SOURCE, "scale", options=("-lineinfo",))
scale((BLOCKS,), (THREADS,), (out, source, cupy.int32(N)))
out -= 2
finish(out.get(), 2 * INPUT)
