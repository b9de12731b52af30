"""Builds torch_extension.cu, and calls its operator."""

import torch
import torch.utils.cpp_extension
from client import FIXED, HERE, INPUT, finish

torch.utils.cpp_extension.load(
    "scale_fixed" if FIXED else "scale",
    [str(HERE / "torch_extension.cu")],
    extra_cuda_cflags=["-lineinfo", *(["-DFIXED"] if FIXED else [])],
    is_python_module=False,
)
source = torch.from_numpy(INPUT).cuda()
out = torch.empty_like(source)
torch.ops.client.scale_into(out, source)
# PyTorch's own kernels have no PTX, and must go on running unchecked.
finish((out + 1).cpu().numpy(), 2 * INPUT + 1)
