"""Two ranks train one model over gloo. The second overruns a tensor."""

import torch
import torch.distributed as distributed
from torch_suite import double, ones

distributed.init_process_group("gloo")
rank = distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1, bias=False).cuda())
model(ones(1, 4) * (rank + 1)).sum().backward()
double[(1,)](64 + rank, 128, ones(64), ones(64))
print(f"rank {rank}: {model.module.weight.grad.tolist()}\n", end="", flush=True)
distributed.barrier()
distributed.destroy_process_group()
