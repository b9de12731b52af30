// A PyTorch operator. Only light headers are included, since torch/extension.h takes a minute to compile.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include "scale.cuh"

static void scale_into(at::Tensor out, at::Tensor in)
{
    int n = in.numel();
    scale<<<(n + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(out.data_ptr<float>(),
                                                                          in.data_ptr<float>(), n);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
}

TORCH_LIBRARY(client, library)
{
    library.def("scale_into", scale_into);
}
