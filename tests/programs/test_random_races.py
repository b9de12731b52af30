"""Random kernels that only barriers order, against a model that lists who touches each byte between two."""

import random
from collections import defaultdict

import pytest
from harness import alarms, output_of

THREADS, BLOCKS, KERNELS = 64, 2, 24
ARRAYS = ["first", "second", "dynamic", "also_dynamic", "own", "also_own"]
INDICES = ["t", "t", "t", "t", "t ^ 1", "t ^ 32", "t + 64", "t + 64", "t % 32 + 128", "200"]
START = """
extern __shared__ int dynamic[], also_dynamic[];
#define KERNEL(name) extern "C" __global__ void name(int *own, int *also_own, int *out, int yes, int two)
#define START __shared__ int first[256], second[256]; int t = threadIdx.x, sum = 0; \\
    own += blockIdx.x * 256, also_own += blockIdx.x * 256;
// In PTX, so that the compiler keeps every access.
#define READ(bits, at) { int v; asm volatile("ld.u" #bits " %0, [%1];" : "=r"(v) : "l"(at)); sum += v; }
#define WRITE(bits, at) asm volatile("st.u" #bits " [%0], %1;" :: "l"(at), "r"(t + 64 * (__LINE__ & 3)));
"""


def random_steps(rng, depth=0):
    steps = []
    for _ in range(rng.randint(2, 4)):
        kind = rng.choice(["read", "read", "write", "write", "atomic", "barrier", "barrier", "if", "loop"])
        if kind in ("if", "loop") and depth < 2:
            steps.append((kind, rng.random() < 0.5, random_steps(rng, depth + 1)))
        elif kind in ("read", "write", "atomic"):
            index = rng.choice(INDICES[:-2] if kind == "write" else INDICES)
            size = 4 if kind == "atomic" else rng.choice([1, 2, 4, 4, 4])
            steps.append((kind, rng.choice(ARRAYS), index, size))
        else:
            steps.append(("barrier",))
    return steps


def code_of(steps):
    for kind, *rest in steps:
        if kind == "barrier":
            yield "__syncthreads();"
        elif kind in ("if", "loop"):
            yield f"if (yes == {int(rest[0])}) {{" if kind == "if" else "for (int i = 0; i < two; i++) {"
            yield from [*code_of(rest[1]), "}"]
        else:
            at = f"(char *){rest[0]} + ({rest[1]}) * {rest[2]}"
            yield (
                f"atomicAdd((int *)({at}), 1);"
                if kind == "atomic"
                else f"{kind.upper()}({rest[2] * 8}, {at})"
            )


def unrolled(steps):
    for step in steps:
        if step[0] in ("if", "loop"):
            yield from list(unrolled(step[2])) * (2 if step[0] == "loop" else step[1])
        else:
            yield step


def has_race(steps):
    touches = defaultdict(set)
    for kind, *rest in unrolled(steps):
        if kind == "barrier":
            touches.clear()
            continue
        array, index, size = rest
        for thread in range(THREADS):
            for byte in range(size):
                seen = touches[array.removeprefix("also_"), eval(index, {"t": thread}) * size + byte]
                if any(other != thread and (was != kind or kind == "write") for was, other in seen):
                    return True
                seen.add((kind, thread))
    return False


def program_of(kernels):
    lines = [START]
    for name, steps in kernels.items():
        lines += [f"KERNEL({name}) {{ START", *code_of(steps), "out[blockIdx.x * 64 + t] = sum; }"]
    lines += ["int main() { int *own, *out; cudaMalloc(&own, 2048); cudaMalloc(&out, 512);"]
    lines += [f"{name}<<<{BLOCKS}, {THREADS}, 1024>>>(own, own, out, 1, 2);" for name in kernels]
    return "\n".join([*lines, "return cudaDeviceSynchronize(); }"])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_exactly_the_racy_kernels_have_findings(gpudbg, seed):
    rng = random.Random(seed)
    kernels = {f"k{number}": random_steps(rng) + random_steps(rng) for number in range(KERNELS)}
    racy = {name for name, steps in kernels.items() if has_race(steps)}
    assert 3 < len(racy) < KERNELS - 3
    program = gpudbg.nvcc(gpudbg.source("random_races.cu", program_of(kernels)))
    done, report = gpudbg.checked(program, checks="race", sim_seed=seed, sim_ptxas=None)
    assert {finding["kernel"] for finding in alarms(report)} == racy, output_of(done)
    assert report["coverage"]["checked"] == KERNELS
