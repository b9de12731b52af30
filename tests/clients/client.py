"""What the clients share. Each is a program that has its bug unless given --fixed, and checks its result."""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
FIXED = "--fixed" in sys.argv

# The floats fill whole 512-byte units, so the overrun leaves the allocation even if a pool rounds sizes up.
N = 896
THREADS = 256
BLOCKS = 4
INPUT = np.arange(N, dtype=np.float32)

# An include keeps the file's name, whatever the client calls the text that it compiles.
SCALE_SOURCE = ("#define FIXED\n" if FIXED else "") + f'#include "{HERE / "scale.cuh"}"\n'


def finish(result, expected, tolerance=0.0):
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
    print("ok")
