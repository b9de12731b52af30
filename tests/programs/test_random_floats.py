"""Random arithmetic, in which the cheap clone must find the births that the exact one does."""

import random

import pytest
from harness import alarms

KERNELS = 40
VARIABLES = "abcd"
START = """
#include <cmath>
#include <cstdio>
#define KERNEL(name, T) extern "C" __global__ void name(T *out, const T *in, int three)
#define START(type) using T = type; __shared__ T tile[32]; int t = threadIdx.x; \\
    T a = in[t], b = in[31 - t], c = 1, d = in[t ^ 1];
template <class T> void run(void (*kernel)(T *, const T *, int), bool has_inf)
{
    T values[32], *buffer;
    for (int i = 0; i < 32; i++)
        values[i] = 1 + i / 16.;
    values[9] = has_inf ? INFINITY : sizeof(T) == 4 ? 3e38 : 1e308;
    cudaMalloc(&buffer, 2 * sizeof values);
    cudaMemcpy(buffer, values, sizeof values, cudaMemcpyHostToDevice);
    kernel<<<1, 32>>>(buffer + 32, buffer, 3);
    cudaMemcpy(values, buffer + 32, sizeof values, cudaMemcpyDeviceToHost);
    for (T value : values)
        printf("%a ", value);
    cudaFree(buffer);
}
"""


def expression(rng, depth=2):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(
            [*VARIABLES, f"in[(t + {rng.randrange(32)}) % 32]", f"T({rng.choice([0.5, -1, 3])})"]
        )
    forms = ["({} + {})", "({} - {})", "({} * {})"] * 2 + ["({} / {})", "fmax({}, {})", "(t % 3 ? {} : {})"]
    form = rng.choice([*forms, *rng.sample(["exp({})", "sqrt({})", "log({})", "fabs({})"], 2)])
    return form.format(expression(rng, depth - 1), expression(rng, depth - 1))


def statement(rng, depth=2, is_uniform=True):
    to, source = rng.choice(VARIABLES), rng.choice(VARIABLES)
    kind = rng.choice(["if", "loop", "shuffle", "shared", *["plain"] * 5]) if depth else "plain"
    if kind == "if":
        return (
            f"if (t % 4 == 1) {{\n{statement(rng, depth - 1, False)}\n{statement(rng, depth - 1, False)} }}"
        )
    if kind == "loop":
        body = statement(rng, depth - 1, is_uniform)
        return f"for (int i = 0; i < three; i++) {{\n{body}\n{to} += {expression(rng, 1)}; }}"
    if kind == "shuffle" and is_uniform:
        return f"{to} = __shfl_xor_sync(~0U, {source}, {rng.choice([1, 2, 8])});"
    if kind == "shared" and is_uniform:
        return f"__syncthreads(); tile[t] = {source}; __syncthreads(); {to} = tile[31 - t];"
    return f"{to} = {expression(rng)};"


def program_text(rng):
    lines = [START]
    for i in range(KERNELS):
        kind = rng.choice(["float", "float", "double"])
        lines += [
            f"KERNEL(k{i}, {kind}) {{ START({kind})",
            *(statement(rng) for _ in range(rng.randint(4, 10))),
        ]
        lines += [f"out[t] = {rng.choice(VARIABLES)} + {expression(rng, 1)}; }}"]
    runs = [f"run(k{i}, count > 1);" for i in range(KERNELS)]
    return "\n".join([*lines, "int main(int count, char **) {", *runs, "}"])


@pytest.mark.parametrize("arguments", [[], ["inf"]], ids=["a huge input", "an infinite input"])
def test_both_clones_find_the_same_kinds_in_each_kernel(gpudbg, arguments):
    source = gpudbg.folder / "random_floats.cu"
    source.write_text(program_text(random.Random(1)))
    command = [gpudbg.nvcc(source, "-w"), *arguments]
    plain = gpudbg.plain(command, sim_ptxas=None)
    found = {}
    for origin in ("exact", "store"):
        done, report = gpudbg.checked(command, checks="nan,inf", float_origin=origin, sim_ptxas=None)
        assert done.stdout == plain.stdout
        found[origin] = {(finding["kernel"], finding["kind"]) for finding in alarms(report)}
    assert found["exact"] == found["store"]
    assert KERNELS // 8 < len({kernel for kernel, _ in found["exact"]}) < KERNELS
