"""The host's side of the memory checks. Each scenario in memory/ runs with its bug, and without."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest
from harness import alarms, line_of, output_of
from scenarios import only_alarm

FOLDER = Path(__file__).parent / "memory"
RIG = Path(__file__).parent / "launching/rig.h"
DEFAULTS = {"checks": "bounds", "sim_devices": 2, "sim_ptxas": None}
SIM_ONLY = pytest.mark.sim_only


def kernels(gpudbg):
    return gpudbg.nvcc(FOLDER / "kernels.cu", "-ptx", name="kernels.ptx")


def command(gpudbg, program, name, bug=False):
    header = gpudbg.prefix / "include/gpudbg/gpudbg.h"
    # Naming the headers rebuilds the programs when they change.
    flags = ["-include", RIG, "-I", str(header.parents[1]), "-include", header]
    return [gpudbg.cc(FOLDER / f"{program}.c", *flags), kernels(gpudbg), name, *(["bug"] if bug else [])]


def expect_unchanged(gpudbg, program, name, **settings):
    settings = DEFAULTS | settings
    plain = gpudbg.plain(command(gpudbg, program, name), **settings)
    assert plain.returncode == 0, output_of(plain)
    done, report = gpudbg.checked(command(gpudbg, program, name), **settings)
    assert (done.returncode, done.stdout, report["findings"]) == (0, plain.stdout, []), output_of(done)
    return report


def judge(gpudbg, program, name, kind, words="", **settings):
    """Without its bug it is clean. With it, there is one finding, which has those words, and it goes on."""
    expect_unchanged(gpudbg, program, name, **settings)
    done, report = gpudbg.checked(command(gpudbg, program, name, bug=True), **DEFAULTS | settings)
    finding = only_alarm(done, report)
    assert finding["kind"] == kind and words in done.stderr, output_of(done)
    assert done.stdout.endswith("ok\n"), output_of(done)
    assert done.returncode == (66 if finding["severity"] == "error" else 0), output_of(done)
    return done, finding


def assert_marked(stack, program, name):
    source = FOLDER / f"{program}.c"
    lines = [frame.get("line") for frame in stack if Path(frame.get("file", "")).name == source.name]
    assert line_of(source, f"/* {name}: */") in lines, stack


@pytest.mark.parametrize(
    "name",
    [
        "reused",
        "after_questions",
        "pooled_after_questions",
        "beside_unknown_memory",
        "pinned",
        "pooled_reused",
        "other_stream",
        "other_stream_after_waiting",
        "after_many_streams",
        "default_stream",
        # Where a device can use any of the host's memory, these two are left to fault.
        pytest.param("within_a_graph", marks=SIM_ONLY),
        pytest.param("unmapped", marks=SIM_ONLY),
    ],
)
def test_use_after_free(gpudbg, name):
    _, finding = judge(gpudbg, "lifetime", name, "use-after-free")
    assert finding["buffer"]["allocated_at"]
    assert_marked(finding["buffer"]["freed_at"], "lifetime", name)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("twice", "double-free", "freed at twice lifetime.c"),
        ("twice_in_stream", "double-free", "double free by cuMemFreeAsync"),
        ("twice_pinned", "double-free", "double free by cuMemFreeHost"),
        ("interior", "api", "is 16 bytes from the start of allocation #1 (128 bytes)"),
        ("wrong_call", "api", "is device memory, which this call does not free"),
    ],
)
def test_bad_free(gpudbg, name, kind, words):
    _, finding = judge(gpudbg, "lifetime", name, kind, words)
    assert_marked(finding["stack"], "lifetime", name)


def test_a_fault_in_freed_memory_is_a_use_after_free_without_host_stacks(gpudbg):
    arguments = command(gpudbg, "lifetime", "unmapped_beside_unknown_memory")
    assert only_alarm(*gpudbg.checked(arguments, host_stack="off", **DEFAULTS))["kind"] == "use-after-free"


@pytest.mark.sim_only
def test_a_free_in_a_graph_says_nothing_of_another_branch(gpudbg):
    expect_unchanged(gpudbg, "lifetime", "beside_a_graphs_free")


@pytest.mark.sim_only
def test_double_free_without_a_quarantine(gpudbg):
    judge(gpudbg, "lifetime", "twice", "double-free", quarantine=0)


@pytest.mark.parametrize(
    ("name", "words"),
    [("leak_at_exit", "300 bytes leaked in 3 allocations"), ("leak_at_reset", "at the end of its context")],
)
def test_leak(gpudbg, name, words):
    _, finding = judge(gpudbg, "lifetime", name, "leak", words, checks="leak")
    assert_marked(finding["stack"], "lifetime", name)
    assert not gpudbg.checked(command(gpudbg, "lifetime", name, bug=True))[1]["findings"]


@pytest.mark.parametrize("checks", ["bounds", "bounds,init"])
@pytest.mark.parametrize(
    "name",
    [
        "free_waits",
        "questions_do_not_wait",
        "freed_is_unknown",
        "full_pool",
        "many_threads",
        "across_a_reset",
        # These need the device to themselves.
        pytest.param("runs_short_beside_a_kernel", marks=SIM_ONLY),
        pytest.param("pool_runs_short_beside_a_kernel", marks=SIM_ONLY),
        pytest.param("free_memory_comes_back", marks=SIM_ONLY),
        pytest.param("yields", marks=SIM_ONLY),
    ],
)
def test_the_quarantine_does_not_show(gpudbg, name, checks):
    expect_unchanged(gpudbg, "lifetime", name, checks=checks)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("copy_in", "132 bytes at offset 0, which is 4 too many for allocation #1 (128 bytes)"),
        ("copy_out", "cuMemcpyDtoHAsync reads past the end of a buffer"),
        ("copy_from_the_end", "4 bytes at offset 128"),
        ("copy_to_pinned", "cuMemcpyDtoH writes past the end of a buffer"),
        ("copy_freed", "cuMemcpyDtoH reads freed memory"),
        ("copy_to_null", "cuMemcpyHtoD failed with CUDA_ERROR_INVALID_VALUE"),
        ("copy_rows", "112 bytes at offset 32"),
        ("copy_slices", "32 too many"),
        ("copy_peer", "4 too many"),
        ("copy_batch", "4 too many"),
        ("fill", "cuMemsetD32 writes past"),
        ("fill_rows", "100 too many"),
        ("fill_pooled", "4 too many"),
        ("block_too_large", "block (2048,1,1)"),
    ],
)
def test_bad_call_is_reported_and_answered_as_unchecked(gpudbg, name, words):
    done, finding = judge(gpudbg, "calls", name, "api", words)
    assert_marked(finding["stack"], "calls", name)
    assert done.stdout == gpudbg.plain(command(gpudbg, "calls", name, bug=True)).stdout != "0\nok\n"


def test_graph_that_fills_freed_memory(gpudbg):
    _, finding = judge(gpudbg, "calls", "graph_fills_freed", "api", "a graph's fill writes freed memory")
    assert_marked(finding["stack"], "calls", "graph_fills_freed")


def test_expected_failures_are_no_findings(gpudbg):
    expect_unchanged(gpudbg, "calls", "probing")


@pytest.mark.parametrize(
    "name",
    [
        "pitched",
        "managed",
        "pinned",
        "registered",
        "pooled",
        "mapped",
        "mapped_read_only",
        "many",
        "from_another_process",
        # Not every machine has these.
        pytest.param("registered_read_only", marks=SIM_ONLY),
        pytest.param("peer", marks=SIM_ONLY),
    ],
)
def test_every_allocator_gives_bounds(gpudbg, name):
    _, finding = judge(gpudbg, "allocators", name, "oob", checks="bounds,init")
    assert_marked(finding["buffer"]["allocated_at"], "allocators", name)


def test_memory_that_only_the_driver_knows_is_no_error(gpudbg):
    expect_unchanged(gpudbg, "allocators", "unseen", checks="bounds,init,leak")


@pytest.mark.parametrize(
    ("name", "kind", "kernel", "words"),
    [
        ("overrun", "oob", "opaque_fill", "4 bytes changed, 0 bytes past the end of allocation #2"),
        ("underrun", "oob", "opaque_poke", "4 bytes changed, 4 bytes before the start of"),
        ("overrun_pooled", "oob", "opaque_fill", "past the end"),
        ("overrun_pinned", "oob", "opaque_fill", "past the end"),
        ("overrun_behind_a_gate", "oob", "opaque_fill", "past the end"),
        ("overrun_pooled_beside_a_gate", "oob", "opaque_fill", "past the end"),
        ("overrun_then_free", "oob", None, "reached it indirectly"),
        ("overrun_then_exit", "oob", None, "reached it indirectly"),
        ("fault", "api", "opaque_poke", "no other launch was in flight"),
        ("fault_unnoticed", "api", "opaque_poke", "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ],
)
def test_unchecked_kernel(gpudbg, name, kind, kernel, words):
    _, finding = judge(gpudbg, "unchecked", name, kind, words)
    assert (finding.get("kernel") or None) == kernel
    assert_marked(finding["stack"] + finding["host_stack"], "unchecked", name)


def test_kernel_that_the_user_leaves_out_has_no_findings(gpudbg):
    done, report = gpudbg.checked(command(gpudbg, "unchecked", "overrun", bug=True), launches="1,3")
    assert (done.returncode, report["findings"]) == (0, []), output_of(done)


@pytest.mark.gpu_only
def test_kernel_without_ptx(gpudbg):
    arguments = command(gpudbg, "unchecked", "overrun", bug=True)
    arguments[1] = gpudbg.nvcc(FOLDER / "kernels.cu", "-cubin", lineinfo=False)
    done, report = gpudbg.checked(arguments)
    assert (only_alarm(done, report)["kernel"], report["coverage"]["checked"]) == ("opaque_fill", 0)


@pytest.fixture
def torch_like(gpudbg):
    source, shared = FOLDER / "caching_allocator.cpp", ["-shared", "-fPIC", "-w"]
    profiler = gpudbg.cc(source, *shared, "-DPROFILER", driver=False, name="libprofiler.so")
    return {"CACHING_ALLOCATOR": gpudbg.cc(source, *shared, profiler, driver=False, name="liballocator.so")}


@pytest.mark.parametrize(
    ("name", "kind", "mark", "words"),
    [
        ("into_neighbour", "oob", "allocated_at", 'block #3 "weights"'),
        ("into_nothing", "oob", "allocated_at", '"scratch"'),
        ("without_a_pool", "oob", "allocated_at", "block #2"),
        ("nested", "oob", "allocated_at", "block #5"),
        ("retired", "use-after-free", "freed_at", ""),
        ("after_a_reset", "use-after-free", "freed_at", ""),
        ("protected", "oob", "allocated_at", "read-only"),
        ("retired_twice", "double-free", None, "double free by gpudbg_retire_block"),
        ("overlapping", "api", None, "a range that overlaps one in use"),
        ("outside", "api", None, "a range that is not inside one allocation"),
        ("copy_past_block", "api", None, "4 too many for block #3"),
        ("nvtx_overrun", "oob", "allocated_at", '"bias"'),
        ("nvtx_resized", "oob", "allocated_at", ""),
        ("nvtx_unregistered", "use-after-free", "freed_at", ""),
        ("nvtx_read_only", "oob", "allocated_at", "read-only"),
        ("nvtx_write_only", "oob", "allocated_at", "read of 4 bytes of memory that may not be read"),
        ("nvtx_no_access", "oob", "allocated_at", "write of 4 bytes"),
        ("grown_while_queued", "oob", "allocated_at", '"first"'),
        ("revived_while_queued", "use-after-free", "freed_at", '"first"'),
        ("torch_overrun", "oob", "allocated_at", ""),
        ("torch_freed", "use-after-free", "freed_at", ""),
        ("torch_graph", "oob", "allocated_at", ""),
        ("torch_expandable", "oob", "allocated_at", ""),
    ],
)
def test_block_in_a_pool(gpudbg, torch_like, name, kind, mark, words):
    _, finding = judge(gpudbg, "pools", name, kind, words, env=torch_like)
    assert_marked(finding["buffer"][mark] if mark else finding["stack"], "pools", name)


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("argument_grown_while_queued", '"first"'),
        ("gap_filled_while_queued", '"first"'),
        ("handed_over_while_queued", '"later"'),
        ("handed_over_while_running", '"later"'),
    ],
)
def test_a_launch_is_judged_by_the_block_that_it_was_given(gpudbg, name, block):
    done, _ = judge(gpudbg, "pools", name, "oob", block)
    assert "partly checked" not in done.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("forgotten_while_queued", "too many blocks were replaced"),
        ("nvtx_for_some_kernels", "NVTX permissions"),
    ],
)
def test_what_cannot_be_judged_in_a_pool_is_partly_checked(gpudbg, name, words):
    coverage = expect_unchanged(gpudbg, "pools", name)["coverage"]
    assert [gap["launches"] for gap in coverage["gaps"] if gap["partial"] and words in gap["reason"]] == [1]


@pytest.mark.sim_only
def test_replacing_other_blocks_sends_no_access_to_the_host(gpudbg, tmp_path):
    reads = []
    for replaces in (False, True):
        stats = tmp_path / f"stats-{replaces}.json"
        arguments = command(gpudbg, "pools", "many_accesses_while_queued", bug=replaces)
        done, report = gpudbg.checked(arguments, sim_stats=stats, **DEFAULTS)
        assert (done.returncode, report["findings"]) == (0, []), output_of(done)
        reads.append(json.loads(stats.read_text())["host_reads"])
    # Each of the 500 warps would make dozens.
    assert reads[1] < reads[0] + 500, reads


@pytest.mark.parametrize("name", ["reused_while_queued", "nvtx_layout"])
def test_correct_use_of_a_pool(gpudbg, name):
    expect_unchanged(gpudbg, "pools", name)


@pytest.mark.gpu_only
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
@pytest.mark.parametrize("expandable", [False, True])
def test_real_tensors_have_bounds(gpudbg, expandable):
    script = [sys.executable, FOLDER / "tensors.py", kernels(gpudbg)]
    variables = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    done, report = gpudbg.checked(script, env=variables)
    assert (done.returncode, done.stdout, alarms(report)) == (0, "ok\n", []), output_of(done)
    finding = only_alarm(*gpudbg.checked([*script, "bug"], env=variables))
    assert (finding["kind"], finding["kernel"], finding["buffer"]["size"]) == ("oob", "fill", 512)


def test_pools_can_be_ignored(gpudbg, torch_like):
    arguments = command(gpudbg, "pools", "torch_overrun", bug=True)
    done, report = gpudbg.checked(arguments, env=torch_like, pools="off")
    assert (done.returncode, alarms(report)) == (0, []), output_of(done)


PROBE = """#include <gpudbg/gpudbg.h>
int main(void)
{
    return 10 * gpudbg_probe() + gpudbg_retire_block(NULL);
}
"""


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("name", "flags", "preloaded"),
    [
        ("probe.c", ["-std=c99", "-no-pie"], 1),
        ("probe.cpp", ["-std=c++11"], 1),
        ("probe.c", ["-DGPUDBG_DISABLE"], 11),
    ],
)
def test_the_header_needs_no_library(gpudbg, name, flags, preloaded):
    header = gpudbg.prefix / "include/gpudbg/gpudbg.h"
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", str(header.parents[1]), "-include", header]
    program = gpudbg.builds.compile("cc", gpudbg.source(name, PROBE), [*strict, *flags])
    assert (gpudbg.plain(program).returncode, gpudbg.preloaded(program).returncode) == (11, preloaded)


@pytest.mark.parametrize(
    "name",
    [
        "copied",
        "copied_within",
        "copied_in_rows",
        "copied_in_slices",
        "copied_in_a_batch",
        "copied_from_an_array",
        pytest.param("copied_from_a_peer", marks=SIM_ONLY),
        "stream_values",
        "filled_too_late",
        "in_a_graph",
        "in_a_changed_graph",
        "pooled",
        "mapped",
        "by_an_unchecked_kernel",
        "said_to_be_written",
    ],
)
def test_what_the_host_writes_is_initialised(gpudbg, name):
    _, finding = judge(gpudbg, "init", name, "uninit", checks="bounds,init")
    assert finding["kernel"] == "add"


@pytest.mark.parametrize(
    "name", ["through_an_alias", "by_the_host", "beside_reused_blocks", "before_its_pool"]
)
def test_writes_that_cannot_be_seen_raise_no_alarm(gpudbg, name):
    expect_unchanged(gpudbg, "init", name, checks="bounds,init")


@pytest.mark.sim_only
def test_shadows_yield_and_coverage_says_so(gpudbg):
    coverage = expect_unchanged(gpudbg, "init", "no_room", checks="bounds,init")["coverage"]
    assert (coverage["launches"], coverage["partial"]) == (2, 2)
    assert all("no device memory to shadow" in gap["reason"] for gap in coverage["gaps"])
