"""A PyCUDA SourceModule, between two of gpuarray's own kernels."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from client import BLOCKS, INPUT, SCALE_SOURCE, THREADS, N, finish
from pycuda import gpuarray
from pycuda.compiler import SourceModule

source = gpuarray.to_gpu(INPUT) + 1
out = gpuarray.empty_like(source)
scale = SourceModule(SCALE_SOURCE, no_extern_c=True).get_function("scale")
scale(out, source, np.int32(N), grid=(BLOCKS, 1), block=(THREADS, 1, 1))
finish((out - 2).get(), 2 * INPUT)
