"""A pipelined half-precision matmul in Triton. Its bug stores the last tile's spare rows."""

import numpy as np
import triton
import triton.language as tl
from client import FIXED, finish
from triton_bare import Tensor

M, N, K, TILE = 126, 128, 256, 64


@triton.jit
def matmul(c, a, b, m, n, k, TILE: tl.constexpr, MASKED: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + rows * k + inner[None, :], mask=rows < m, other=0)
        right = tl.load(b + inner[:, None] * n + columns)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16), mask=rows < m if MASKED else None)  # BUG: oob


# Small integers keep every sum exact, in whatever order it is added.
random = np.random.default_rng(1)
a, b = (random.integers(-2, 3, shape).astype(np.float16) for shape in [(M, K), (K, N)])
left, right, c = Tensor(a), Tensor(b), Tensor(np.zeros((M, N), np.float16))
matmul[(triton.cdiv(M, TILE), N // TILE)](c, left, right, M, N, K, TILE, FIXED)
finish(c.numpy(), a.astype(np.float32) @ b.astype(np.float32))
