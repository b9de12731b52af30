"""A Triton matmul through tensor descriptors, made on the host and on the device. Its bug is in the bias."""

import numpy as np
import triton
import triton.language as tl
from client import FIXED, finish
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_bare import Tensor

M, N, K = 100, 72, 88


@triton.jit
def matmul(out, a, b, bias, m, n, k, MASKED: tl.constexpr):
    c = tl.make_tensor_descriptor(out, [m, n], [n, 1], [64, 64])
    row, column = tl.program_id(0) * 64, tl.program_id(1) * 64
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        total = tl.dot(a.load([row, start]), b.load([start, column]), total)
    at = column + tl.arange(0, 64)[None, :]
    total += tl.load(bias + at, mask=at < n if MASKED else None)  # BUG: oob
    c.store([row, column], total)


def described(matrix, tile):
    return TensorDescriptor(Tensor(matrix), list(matrix.shape), [matrix.shape[1], 1], tile)


triton.set_allocator(lambda size, alignment, stream: Tensor(np.zeros(size, np.int8)))
random = np.random.default_rng(1)
a, b, bias = (random.integers(-2, 3, shape).astype(np.float16) for shape in [(M, K), (K, N), N])
c = Tensor(np.zeros((M, N), np.float32))
matmul[(2, 2)](c, described(a, [64, 32]), described(b, [32, 64]), Tensor(bias), M, N, K, FIXED)
finish(c.numpy(), a.astype(np.float32) @ b.astype(np.float32) + bias)
