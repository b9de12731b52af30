"""Triton kernels that work in place on fewer elements than they have threads. The surplus threads load
duplicates, whose values are dropped. The bug makes neighbouring blocks share their elements."""

import numpy as np
import triton
import triton.language as tl
from client import FIXED, finish
from triton_bare import Tensor


@triton.jit
def twice(x, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * 2)


@triton.jit
def normalise(x, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = x + tl.program_id(0) * width + column
    row = tl.load(at, mask=column < width, other=0)
    tl.store(at, row / tl.sum(row, 0), mask=column < width)


@triton.jit
def accumulate(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.cumsum(tl.load(at), 0))


@triton.jit
def shifted(x, step, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * step + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) + 1)  # BUG: race


x = Tensor(np.ones(256, "f"))
twice[(4,)](x, 64)
normalise[(16,)](x, 16, 32)
accumulate[(1,)](Tensor(np.ones(32, "f")), 32)
shifted[(4,)](Tensor(np.ones(256, "f")), 64 if FIXED else 48, 64)
finish(x.numpy(), np.full(256, 1 / 16))
