"""A Triton kernel that prints its values, and then asserts something of them."""

import numpy as np
import triton
import triton.language as tl
from client import FIXED, finish
from triton_bare import Tensor

BLOCK = 32


@triton.jit(debug=True)
def halve(out, source, limit, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(source + at)
    tl.device_print("value", values)
    tl.device_assert(values < limit, "too large")  # BUG: assert
    tl.store(out + at, values / 2)


values = np.arange(BLOCK, dtype=np.float32)
out = Tensor(np.zeros_like(values))
halve[(1,)](out, Tensor(values), BLOCK if FIXED else BLOCK - 1, BLOCK, num_warps=1)
finish(out.numpy(), values / 2)
