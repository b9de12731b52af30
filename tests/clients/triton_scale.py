"""A Triton kernel whose store lacks its mask, after a softmax, whose -inf padding is no bug."""

import numpy as np
import triton
import triton.language as tl
from client import BLOCKS, FIXED, INPUT, THREADS, N, finish
from triton_bare import Tensor

WIDTH = 56


@triton.jit
def softmax(out, source, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(source + at, mask=column < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < width)


@triton.jit
def scale(out, source, n, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + at, mask=at < n, other=0)
    tl.store(out + at, values * 2, mask=at < n if MASKED else None)  # BUG: oob


rows = np.sin(INPUT).reshape(-1, WIDTH)
weights, out = Tensor(np.zeros_like(rows)), Tensor(np.zeros_like(rows))
softmax[(len(rows),)](weights, Tensor(rows), WIDTH, 64)
scale[(BLOCKS,)](out, weights, N, THREADS, FIXED)
finish(out.numpy(), 2 * np.exp(rows) / np.exp(rows).sum(1, keepdims=True), 1e-5)
