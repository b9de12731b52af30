"""The check of barriers and collectives. sync/waits.cu explains its marks."""

import random
import re
from pathlib import Path

import pytest
from harness import KILLED, ROOT, alarms, marked, output_of, places

FOLDER = Path(__file__).parent / "sync"
WAITS = FOLDER / "waits.cu"
MARKS = [
    (mark[1], number, mark[2], bool(mark[3]))
    for number, line in enumerate(WAITS.read_text().splitlines(), 1)
    if (mark := re.search(r"// (\w+): (.*?)(, hangs)?$", line))
]
BUGS = {name: (words, hangs) for name, _, words, hangs in MARKS}
# Repeated runs need not assemble the same modules again.
QUICK = {"checks": "sync", "sim_ptxas": None}


def seeds(gpudbg, count):
    return [None] if gpudbg.gpu else range(count + 1)


def expect_finding(gpudbg, program, name, **settings):
    words, hangs = BUGS[name]
    done, report = gpudbg.checked([program, name], seconds=10 if hangs and gpudbg.gpu else 120, **settings)
    assert done.returncode != 0 and (hangs or done.returncode != KILLED), output_of(done)
    assert alarms(report), output_of(done)
    marked_lines = {number for mark, number, _, _ in MARKS if mark == name}
    for finding in alarms(report):
        assert finding["kind"] == "sync", output_of(done)
        assert words in f"{finding['message']} {finding['detail']}", output_of(done)
        lines = {line for file, line in places(finding) if file == WAITS.name}
        assert lines == marked_lines, output_of(done)


@pytest.mark.parametrize("name", BUGS)
def test_bug_is_found_with_both_sides_in_any_schedule(gpudbg, name):
    for seed in seeds(gpudbg, 5):
        expect_finding(gpudbg, gpudbg.nvcc(WAITS), name, sim_seed=seed, **QUICK)


@pytest.mark.parametrize("name", [name for name in BUGS if name != "short_reduction"])
def test_bug_is_found_in_a_debug_build(gpudbg, name):
    expect_finding(gpudbg, gpudbg.nvcc(WAITS, "-G"), name, **QUICK)


def test_an_undefined_value_that_is_lost_in_a_call_is_a_note(gpudbg):
    done, report = gpudbg.checked([gpudbg.nvcc(WAITS, "-G"), "short_reduction"], **QUICK)
    assert [(each["severity"], each["message"]) for each in report["findings"]] == [
        ("note", "a shuffle reads an inactive lane")
    ], output_of(done)


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
def test_correct_kernels_are_clean_in_any_schedule(gpudbg, flags):
    program = gpudbg.nvcc(WAITS, *flags)
    gpudbg.expect_clean(program, checks="sync,bounds,nan,inf" if not flags else "sync")
    for seed in seeds(gpudbg, 10):
        gpudbg.expect_clean(program, sim_seed=seed, **QUICK)


@pytest.mark.sim_only
@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").glob("sync_*.cu")), ids=lambda case: case.stem)
def test_case_passes_under_twenty_seeds(gpudbg, case):
    assert marked(case)
    for seed in range(1, 21):
        gpudbg.expect_bug(case, sim_seed=seed, **QUICK)
        gpudbg.expect_clean(gpudbg.nvcc(case, "-DFIXED"), sim_seed=seed, **QUICK)


def test_without_lines_copies_of_a_barrier_are_no_error(gpudbg):
    source = """
        __global__ void swap(int *data, int count) {
            __shared__ int tile[64];
            for (int i = threadIdx.x; i < count; i += 64) {
                tile[threadIdx.x] = data[i];
                __syncthreads();
                data[i] = tile[threadIdx.x ^ 1];
                __syncthreads();
            }
        }
        int main() {
            int *data;
            cudaMalloc(&data, 1024);
            swap<<<1, 64>>>(data, 224);
            return cudaDeviceSynchronize();
        }"""
    program = gpudbg.nvcc(gpudbg.source("swap.cu", source), lineinfo=False)
    done, _ = gpudbg.expect_clean(program, on_error="trap", **QUICK)
    assert "copies of one barrier; add -lineinfo" in done.stderr


def test_without_lines_barriers_outside_loops_are_no_copies(gpudbg):
    source = ROOT / "tests/cases/sync_divergent_barrier.cu"
    done, report = gpudbg.checked(gpudbg.nvcc(source, lineinfo=False), **QUICK)
    assert {each["kind"] for each in alarms(report)} == {"sync"}, output_of(done)


def test_without_lines_a_note_about_copies_hides_no_error(gpudbg):
    source = """
        __global__ void sum(int *data, int count) {
            int total = 0;
            for (int i = threadIdx.x; i < count; i += 64) {
                total += data[i];
                __syncthreads();
            }
            data[threadIdx.x] = total;
        }
        int main() {
            int *data;
            cudaMalloc(&data, 2048);
            sum<<<1, 64>>>(data, 480);
            return cudaDeviceSynchronize();
        }"""
    done, report = gpudbg.checked(gpudbg.nvcc(gpudbg.source("sum.cu", source), lineinfo=False), **QUICK)
    assert "copies of one barrier" in done.stderr, output_of(done)
    assert {each["message"] for each in alarms(report)} == {"a barrier that some threads of the block skip"}


def test_trap_stops_a_kernel_that_would_hang(gpudbg):
    done, report = gpudbg.checked([gpudbg.nvcc(WAITS), "pipeline"], on_error="trap", **QUICK)
    assert done.returncode == 1 and "deadlock" not in done.stderr, output_of(done)
    assert alarms(report)[0]["kind"] == "sync"


@pytest.mark.no_device
def test_barriers_that_are_provably_uniform_cost_nothing(gpudbg):
    def added_calls(condition):
        source = gpudbg.source(
            "uniform.cu",
            "__global__ void k(int *out, int n) { if (threadIdx.x >= n) return;"
            f"for (int i = 0; i < n; i++) {{ if ({condition}) __syncthreads();"
            "out[i]++; __syncthreads(); } }",
        )
        done = gpudbg.cli("ptx", "instrument", "--checks", "sync", gpudbg.nvcc(source, "-ptx"))
        assert done.returncode == 0, output_of(done)
        return set(re.findall(r"sync_(?:warp_apart|barrier)\b", done.stdout))

    assert added_calls("blockIdx.x < i") == set()
    assert added_calls("threadIdx.x < i") == {"sync_warp_apart", "sync_barrier"}


# The actions of sync/scripted.cu.
END, SYNC_WARP, BALLOT, WHOLE_BARRIER, SYNC_PAIR, ARRIVE_PAIR = range(6)


def lane_scripts(rng):
    scripts = [[] for _ in range(rng.randint(3, 8))]
    for _ in range(10):
        lanes = rng.sample(range(len(scripts)), rng.randint(2, len(scripts)))
        step = (rng.choice([SYNC_WARP, BALLOT]), sum(1 << lane for lane in lanes))
        if rng.random() < 0.15:
            lanes, step = range(len(scripts)), (WHOLE_BARRIER, 0)
        for lane in lanes:
            scripts[lane].append(step)
    return scripts


def warp_scripts(rng):
    """Each pair has a barrier of its own, used once, so that the outcome does not depend on the schedule."""
    scripts = [[] for _ in range(rng.randint(3, 5))]
    for number in range(2, 12):
        first, second = rng.sample(scripts, 2)
        first.append((SYNC_PAIR, number))
        second.append((rng.choice([SYNC_PAIR, ARRIVE_PAIR]), number))
        if rng.random() < 0.3:
            for script in scripts:
                script.append((WHOLE_BARRIER, number % 2))
    return scripts


@pytest.mark.sim_only
@pytest.mark.parametrize(("make", "width"), [(lane_scripts, 1), (warp_scripts, 32)], ids=["lanes", "warps"])
def test_a_finding_comes_exactly_when_the_kernel_deadlocks(gpudbg, make, width):
    program, outcomes = gpudbg.nvcc(FOLDER / "scripted.cu"), set()
    for seed in range(1, 41):
        rng = random.Random(seed)
        scripts = make(rng)
        changed = max(scripts, key=len)
        at = rng.randrange(len(changed) - 1)
        changed[at : at + 2] = rng.choice([changed[at : at + 2], changed[at : at + 2][::-1], [changed[at]]])
        words = [word for script in scripts for step in [*script, (END, 0)] * width for word in step]
        command = [program, *map(str, [len(scripts) * width, *words])]
        deadlocks = "deadlock" in gpudbg.plain(command, sim_seed=seed, sim_ptxas=None).stderr
        done, report = gpudbg.checked(command, sim_seed=seed, **QUICK)
        found = any(finding["kind"] == "sync" for finding in report["findings"])
        assert found == deadlocks, f"seed {seed}: {scripts}\n{output_of(done)}"
        outcomes.add(deadlocks)
    assert outcomes == {False, True}
