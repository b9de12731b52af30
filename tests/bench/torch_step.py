"""A training step of a small network under torch.compile. See bench.cuh for the conventions."""

import os
import sys
import time

import torch

WIDTH, BATCH, WARM_UP = 512, 1024, 6
STEPS = 200 if "full" in sys.argv and "BENCH_ONCE" not in os.environ else 3

torch.manual_seed(1)
layers = [
    torch.nn.Linear(WIDTH, WIDTH),
    torch.nn.LayerNorm(WIDTH),
    torch.nn.GELU(),
    torch.nn.Linear(WIDTH, WIDTH),
]
model = torch.nn.Sequential(*layers).cuda()
inputs, targets = torch.randn(2, BATCH, WIDTH).cuda()


@torch.compile(fullgraph=True)
def loss_of_batch():
    return (model(inputs) - targets).square().mean()


def train(steps):
    """Gives the last loss, and so waits for it."""
    for _ in range(steps):
        loss = loss_of_batch()
        loss.backward()
        with torch.no_grad():
            for weights in model.parameters():
                weights -= 0.1 * weights.grad
        model.zero_grad()
    return loss.item()


first = train(WARM_UP)
start = time.perf_counter()
last = train(STEPS)
print(f"training_step_us={(time.perf_counter() - start) * 1e6 / STEPS:.1f}", file=sys.stderr)
assert last < first, f"the loss went from {first} to {last}"
print("ok")
