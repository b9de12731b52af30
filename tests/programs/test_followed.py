"""`init` and `race` report a read only if its value comes to matter."""

import random
import re
from pathlib import Path

import pytest
from assembling import assemble, ptx_tool
from harness import alarms, output_of, places
from test_budgets import partial_reasons
from test_checks import planted_in, words_of

FOLLOWED = Path(__file__).parent / "checks/followed.cu"
DROPPED_READS = Path(__file__).parent / "checks/dropped_reads.cu"


def kernels_in(report):
    return {re.search(r"(\w+(<\w+>)?)\(", finding["kernel"])[1] for finding in alarms(report)}


@pytest.mark.parametrize(
    ("checks", "flags"), [("all,-leak", []), ("init", ["-G"])], ids=["optimised", "debug"]
)
def test_an_unwritten_read_is_reported_only_if_its_value_matters(gpudbg, checks, flags):
    if int(gpudbg.arch[3:]) < 90:
        pytest.skip("it needs compute capability 9.0")
    program, planted = gpudbg.nvcc(FOLLOWED, *flags), planted_in(FOLLOWED)
    # ptxas would take a minute to optimise so many kernels.
    settings = {"checks": checks, "race_memory": "16M", "sim_ptxas": None}
    gpudbg.expect_clean([program, "0"], **settings)
    done, report = gpudbg.checked([program, "1"], **settings)
    found = [
        (line, planted[line][1] in words_of(finding) or bool(flags))
        for finding in report["findings"]
        for file, line in places(finding)
        if finding["kind"] == "uninit" and file == FOLLOWED.name and line in planted
    ]
    assert sorted(found) == [(line, True) for line in planted], output_of(done)


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
def test_a_read_races_only_if_its_value_matters(gpudbg, flags):
    program = gpudbg.nvcc(DROPPED_READS, *flags)
    launched = set(re.findall(r"^    RUN_BLOCK\(([\w<>]+),", DROPPED_READS.read_text(), re.MULTILINE))
    for seed in range(1 if gpudbg.gpu else 3):
        settings = {"checks": "race", "race_memory": "16M", "sim_seed": seed, "sim_ptxas": None}
        _, report = gpudbg.checked([program, "0"], **settings)
        assert report["findings"] == []
        _, report = gpudbg.checked([program, "1"], **settings)
        assert kernels_in(report) == launched


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
def test_a_clamped_read_whose_value_may_yet_be_dropped_is_no_error(gpudbg, flags):
    program = gpudbg.nvcc(DROPPED_READS, *flags)
    launched = set(re.findall(r"^ +RUN_GRID\(([\w<>]+),", DROPPED_READS.read_text(), re.MULTILINE))
    for bug, expected in [("0", set()), ("1", launched)]:
        done, report = gpudbg.checked(
            [program, bug, "grids"], checks="race", race_memory="16M", sim_ptxas=None
        )
        assert kernels_in(report) == expected, output_of(done)


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("source", "checks"), [(FOLLOWED, "init"), (DROPPED_READS, "race")], ids=["init", "race"]
)
def test_the_code_that_follows_values_assembles(gpudbg, source, checks):
    ptx = gpudbg.nvcc(source, "-ptx", "-arch=sm_90").read_text()
    done = assemble(ptx_tool(gpudbg.command, "instrument", ptx, "--checks", checks), "sm_90", "-c", "-O0")
    assert done.returncode == 0, done.stderr


GAPS = Path(__file__).parent / "checks/init_gaps.cu"


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("local", {}, "in a thread's local memory"),
        pytest.param("shared", {}, "some blocks' shared memory", marks=pytest.mark.sim_only),
        ("stale", {"launches": "2,3"}, "unchecked code may have written"),
        ("unseen", {}, "unwritten reads"),
    ],
)
def test_a_launch_that_init_cannot_judge_whole_is_partly_checked(gpudbg, name, settings, words):
    done, report = gpudbg.checked([gpudbg.nvcc(GAPS), name], checks="init", sim_ptxas=None, **settings)
    assert (done.returncode, alarms(report), report["coverage"]["checked"]) == (0, [], 1), output_of(done)
    assert [(words in reason, count) for reason, count in partial_reasons(report)] == [(True, 1)], done.stderr


# ---- Random kernels, against a model in which a value is the set of the bad reads that it comes from ----

THREADS, VALUES, READS, KERNELS = 64, 3, 2, 30
# A thread's bad read is of a cell that is unwritten, or that a thread of the other warp writes.
START = """
#define KERNEL(name) extern "C" __global__ void name(int *cells, int *out, const int *ids, int two)
#define START __shared__ volatile int tile[64]; volatile int own[2]; \\
    int t = threadIdx.x, v0 = t, v1 = 1, v2 = 2;
#define LOAD(to, at) asm volatile("ld.global.u32 %0, [%1];" : "=r"(to) : "l"(at) : "memory")
#define ADD(to, a, b) asm volatile("add.s32 %0, %1, %2;" : "=r"(to) : "r"(a), "r"(b))
#define MOVE_IF(to, a, c) asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p mov.b32 %0, %1; }" \\
    : "+r"(to) : "r"(a), "r"((int)(c)))
__device__ __noinline__ int second(int first, int second, int is_first) { return is_first ? first : second; }
"""
STEPS = {
    "add": "ADD(v{to}, v{a}, v{b});",
    "select": "v{to} = {where} ? v{a} : v{b};",
    "move": "MOVE_IF(v{to}, v{a}, {where});",
    "branch": "if ({where}) ADD(v{to}, v{a}, v{b});",
    "loop": "for (int i = 0; i < two; i++) {{ int was = v{a}; ADD(v{a}, v{b}, 1); ADD(v{to}, was, 1); }}",
    "call": "v{to} = second(v{a}, v{b}, {where});",
    "local": "own[0] = v{a}; own[two - 1] = v{b}; v{to} = own[!({where})];",
    "shuffle": "v{to} = __shfl_xor_sync(~0u, v{a}, {lanes});",
    "shared": "__syncwarp(); tile[t] = v{a}; __syncwarp(); v{to} = tile[t ^ {lanes}];",
}


class Kernel:
    def __init__(self, rng, check):
        self.rng, self.lines, self.is_within_thread = rng, [], True
        self.values = [[set() for _ in range(THREADS)] for _ in range(VALUES)]
        writes = [f"cells[{read * THREADS} + t] = t;" for read in range(READS)] * (check == "race")
        writes_first = rng.random() < 0.5
        self.lines += writes * writes_first
        for read in range(READS):
            self.read(read, check)
            for _ in range(rng.randint(1, 2)):
                self.step()
        self.lines += writes * (not writes_first)
        where, threads = self.some_threads()
        value = rng.randrange(VALUES)
        self.lines.append(f"if ({where}) out[t] = v{value} * 3;")
        self.mattering = set().union(*(self.values[value][t] for t in threads))

    def some_threads(self):
        """A test that the thread can make early, or one of data that it loads only then."""
        mask = self.rng.choice([1, 2, 3])
        rest = self.rng.randrange(4) & mask
        number = self.rng.choice(["t", "ids[t]"])
        return f"({number} & {mask}) == {rest}", {t for t in range(THREADS) if t & mask == rest}

    def read(self, read, check):
        rest, to = self.rng.randrange(4), self.rng.randrange(VALUES)
        bad = "t ^ 32" if check == "race" else f"t + {READS * THREADS}"
        self.lines.append(
            f"LOAD(v{to}, cells + {read * THREADS} + (t % 4 == {rest} ? {bad} : t)); // read {read}"
        )
        self.values[to] = [{read} if t % 4 == rest else set() for t in range(THREADS)]

    def step(self):
        kind, lanes = self.rng.choice(list(STEPS)), self.rng.randint(1, 3)
        to, a, b = (self.rng.randrange(VALUES) for _ in range(3))
        where, threads = self.some_threads()
        self.lines.append(STEPS[kind].format(to=to, a=a, b=b, where=where, lanes=lanes))
        self.is_within_thread &= kind not in ("shuffle", "shared")
        values = self.values
        for _ in range(2 if kind == "loop" else 0):
            was, values[a] = values[a], values[b]
            values[to] = was
        old, first, second = values[to], values[a], values[b]
        results = {
            "add": lambda t: first[t] | second[t],
            "move": lambda t: first[t] if t in threads else old[t],
            "branch": lambda t: first[t] | second[t] if t in threads else old[t],
            "loop": lambda t: old[t],
            "shuffle": lambda t: first[t ^ lanes],
            "shared": lambda t: first[t ^ lanes],
        }
        result = results.get(kind, lambda t: first[t] if t in threads else second[t])
        values[to] = [result(t) for t in range(THREADS)]


def program_of(kernels):
    lines = START.splitlines()
    for name, kernel in kernels.items():
        lines += [f"KERNEL({name}) {{ START", *kernel.lines, "}"]
    size = READS * THREADS * 4
    lines += [
        "int main() { int *cells, *out, *ids, numbers[64];",
        f"cudaMalloc(&cells, {2 * size}); cudaMemset(cells, 0, {size});",
        "for (int t = 0; t < 64; t++) numbers[t] = t;",
        "cudaMalloc(&out, 256); cudaMalloc(&ids, 256);",
        "cudaMemcpy(ids, numbers, 256, cudaMemcpyHostToDevice);",
        *(f"{name}<<<1, {THREADS}>>>(cells, out, ids, 2);" for name in kernels),
        "return cudaDeviceSynchronize(); }",
    ]
    return lines


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("check", ["init", "race"])
def test_the_reads_that_are_reported_are_the_models(gpudbg, check, seed):
    rng = random.Random(seed)
    kernels = {f"k{number}": Kernel(rng, check) for number in range(KERNELS)}
    assert 3 < sum(bool(kernel.mattering) for kernel in kernels.values()) < KERNELS - 3
    lines = program_of(kernels)
    program = gpudbg.nvcc(gpudbg.source("random_uses.cu", "\n".join(lines)))
    done, report = gpudbg.checked(program, checks=check, race_memory="16M", sim_seed=seed, sim_ptxas=None)
    assert report["coverage"]["checked"] == KERNELS, output_of(done)
    found = {name: set() for name in kernels}
    for finding in report["findings"]:
        named = [frame.get("line", 0) for frame in finding.get("other_stack", [])]
        named += [line for _, line in places(finding)]
        reads = {int(read) for line in named for read in re.findall(r"// read (\d)", lines[line - 1])}
        assert reads, finding
        found[finding["kernel"]] |= reads
    for name, kernel in kernels.items():
        if check == "init":
            # A value that comes from two bad reads names one of them.
            is_right = found[name] <= kernel.mattering and bool(found[name]) == bool(kernel.mattering)
        else:
            # A read may be recorded once its value leaves its thread.
            is_right = found[name] == kernel.mattering or (
                found[name] > kernel.mattering and not kernel.is_within_thread
            )
        assert is_right, "\n".join([f"{name}: found {found[name]}, not {kernel.mattering}", *kernel.lines])
