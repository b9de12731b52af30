"""Runs the corpus's Triton kernels. Parts: scale, softmax, matmul. See bench.cuh for the conventions."""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("clients", "corpus")]

from triton_bare import Tensor, call
from triton_kernels import half_matmul, row_softmax, scale_unmasked

FULL = "full" in sys.argv
RANDOM = np.random.default_rng(1)


def measure(part, work):
    repeats = 400 if FULL and "BENCH_ONCE" not in os.environ else 1
    start, stop, milliseconds = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_float()
    call("cuEventCreate", ctypes.byref(start), 0)
    call("cuEventCreate", ctypes.byref(stop), 0)
    work()
    call("cuEventRecord", start, None)
    for _ in range(repeats):
        work()
    call("cuEventRecord", stop, None)
    call("cuEventSynchronize", stop)
    call("cuEventElapsedTime", ctypes.byref(milliseconds), start, stop)
    print(f"kernel_us={milliseconds.value * 1000 / repeats:.3f} {part}", file=sys.stderr)


def scale():
    n = 1 << (25 if FULL else 16)
    values = RANDOM.random(n, np.float32)
    source, target = Tensor(values), Tensor(np.zeros_like(values))
    measure("scale", lambda: scale_unmasked[(n // 1024,)](source, target, n, 1024))
    np.testing.assert_array_equal(target.numpy()[::61], 2 * values[::61])


def softmax():
    rows, width = (1 << 15 if FULL else 48), 1008
    values = RANDOM.random((rows, width), np.float32)
    source, target = Tensor(values), Tensor(np.zeros_like(values))
    measure("softmax", lambda: row_softmax[(rows,)](source, target, width, 1024))
    weights = np.exp(values[-48:])
    np.testing.assert_allclose(target.numpy()[-48:], weights / weights.sum(1, keepdims=True), rtol=1e-4)


def matmul():
    n, k, tile = (4096, 2048, 64) if FULL else (128, 512, 64)
    # Small integers keep every sum exact, in whatever order it is added.
    a, b = (RANDOM.integers(-1, 2, shape, np.int8).astype(np.float16) for shape in [(n, k), (k, n)])
    left, right, product = Tensor(a), Tensor(b), Tensor(np.zeros((n, n), np.float16))
    measure("matmul", lambda: half_matmul[(n // tile, n // tile)](left, right, product, n, k, tile))
    np.testing.assert_array_equal(
        product.numpy()[-tile:], a[-tile:].astype(np.float32) @ b.astype(np.float32)
    )


for each in (scale, softmax, matmul):
    if each.__name__ in sys.argv:
        each()
print("ok")
