"""Triton kernels whose padding rows give 0 / 0. The stores' masks drop those, unless the bug widens them."""

import numpy as np
import triton
import triton.language as tl
from client import FIXED, finish
from triton_bare import Tensor

ROWS, SIZE = 50, 64


@triton.jit
def normalise(out, left, right, rows, stored_rows, QUANTISE: tl.constexpr):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    sums = tl.dot(tl.load(left + at, mask=i[:, None] < rows, other=0.0), tl.load(right + at))
    shares = sums / tl.sum(sums, 1)[:, None]
    tl.store(out + at, shares * 640 if QUANTISE else shares, mask=i[:, None] < stored_rows)


@triton.jit
def quantise(out, source, rows, stored_rows):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    values = tl.load(source + at, mask=i[:, None] < rows, other=0.0)
    tl.store(out + at, (values * 10 / tl.max(values, 1)[:, None]).to(tl.int8), mask=i[:, None] < stored_rows)


ones = Tensor(np.ones((SIZE, SIZE), np.float16))
results = [Tensor(np.zeros((SIZE, SIZE), kind)) for kind in (np.float32, np.float16, np.int8, np.int8)]
# The fifth launch has the cheap clone, and only that one has the bug.
for launch in range(5):
    stored = ROWS + (launch == 4 and not FIXED)
    for out in results[:3]:
        normalise[(1,)](out, ones, ones, ROWS, stored, out is results[2])
    quantise[(1,)](results[3], Tensor(np.ones((SIZE, SIZE), np.float32)), ROWS, stored)
finish([out.numpy()[:ROWS].mean() for out in results], [1 / SIZE, 1 / SIZE, 10, 10])
