"""A kernel that Inductor writes in Triton. Its bug takes the root of negative numbers."""

import numpy as np
import torch
from client import FIXED, INPUT, finish


@torch.compile(fullgraph=True)
def distances(x):
    return torch.sqrt((x - 8).abs() if FIXED else x - 8) + 1


result = distances(torch.from_numpy(INPUT).cuda()).cpu().numpy()
with np.errstate(invalid="ignore"):
    finish(result, np.sqrt(abs(INPUT - 8) if FIXED else INPUT - 8) + 1, 1e-5)
