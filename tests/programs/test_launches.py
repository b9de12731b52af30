"""Every way to launch a kernel is checked, and its findings name the right launch."""

import pytest
from harness import line_of, output_of
from scenarios import KERNELS, judge, only_alarm, scenario

# The scenario, the kernel and launch that have its bug, and how many launches it makes.
LAUNCHES = [
    ("linked", "fill", 1, 1),
    ("by_handle", "fill", 1, 1),
    ("by_default_handle", "fill", 1, 1),
    ("by_version", "fill", 1, 1),
    ("by_old_look_up", "fill", 1, 1),
    ("per_thread", "fill", 1, 1),
    ("library_kernel", "fill", 1, 1),
    ("kernels_function", "fill", 1, 1),
    ("librarys_module", "fill", 1, 1),
    ("functions_module", "fill", 2, 2),
    ("listed_function", "fill", 1, 1),
    ("listed_kernel", "fill", 1, 1),
    ("extra_buffer", "fill", 1, 1),
    ("long_extra_buffer", "fill", 1, 1),
    ("attributes", "fill", 1, 1),
    ("cooperative", "await", 1, 1),
    ("large_shared_memory", "fill", 2, 2),
    ("kernels_that_wait", "fill", 2, 2),
    ("two_contexts", "fill", 2, 3),
    pytest.param("two_devices", "fill", 2, 3, marks=pytest.mark.sim_only),
    ("reset", "fill", 4, 4),
    ("release", "fill", 3, 3),
    ("detach", "fill", 3, 3),
    ("unload", "fill", 2, 3),
    ("host_threads", "fill", None, 401),
]

# Those for the simulator only need a node inside another to be set, which the manual does not promise.
GRAPHS = [
    ("captured", "add", 2, 4),
    ("beside_a_capture", "fill", 1, 2),
    ("exit_in_a_capture", "fill", 1, 1),
    ("hand_built", "add", 2, 2),
    ("children", "add", 2, 3),
    pytest.param("conditional", "fill", 1, 2, marks=pytest.mark.sim_only),
    ("updated", "add", 4, 4),
    ("failed_update", "add", 2, 2),
    ("kernel_set", "fill", 3, 3),
    ("other_node_set", "add", 1, 2),
    ("child_set", "add", 4, 4),
    pytest.param("nested_kernel_set", "fill", 3, 4, marks=pytest.mark.sim_only),
    ("disabled", "add", 2, 2),
    ("node_destroyed", "add", 1, 2),
    ("allocating", "add", 2, 6),
    ("allocation_outlives_replay", "add", 4, 4),
    ("queued_replays", "fill", 25, 41),
    ("two_contexts", "add", 2, 2),
]


@pytest.mark.parametrize(("name", "kernel", "launch", "launches"), LAUNCHES)
def test_launch(gpudbg, name, kernel, launch, launches):
    refused = name in ("long_extra_buffer", "attributes", "large_shared_memory")
    judge(gpudbg, "launches", name, kernel, launch, launches, refused=refused, sim_devices=2)


@pytest.mark.parametrize(("name", "kernel", "launch", "launches"), GRAPHS)
def test_graph(gpudbg, name, kernel, launch, launches):
    judge(gpudbg, "graphs", name, kernel, launch, launches)


def test_loading_a_clone_is_no_deadlock(gpudbg):
    done, report = gpudbg.checked(scenario(gpudbg, "launches", "waits_for_a_new_kernel", bug=True))
    assert (done.stdout, only_alarm(done, report)["launch"]) == ("ok\n", 3), output_of(done)
    (gap,) = report["coverage"]["gaps"]
    assert (gap["launches"], report["coverage"]["checked"]) == (1, 3)
    assert "may be waiting for this one" in gap["reason"]


def test_running_short_of_memory_leaves_a_capture_alone(gpudbg):
    done = gpudbg.preloaded(scenario(gpudbg, "graphs", "short_of_memory_in_a_capture"), checks="bounds,init")
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)


@pytest.mark.parametrize(
    "settings", [{"checks": "all"}, {"inspect": "all"}, {"trace": "1"}, {"record": "1-"}], ids=str
)
def test_no_feature_spoils_another_threads_capture(gpudbg, settings):
    done = gpudbg.preloaded(scenario(gpudbg, "graphs", "beside_a_capture"), **settings)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    assert "2 of 2 launches checked" in done.stderr


def test_replay_after_a_free(gpudbg):
    judge(gpudbg, "graphs", "freed_between_replays", "fill", 2, 2, kind="use-after-free")


@pytest.mark.parametrize("name", ["conditional", "updated_in_another_order"])
def test_graphs_that_may_run_unchecked_stay_right(gpudbg, name):
    done, report = gpudbg.checked(scenario(gpudbg, "graphs", name))
    assert (done.returncode, done.stdout, report["coverage"]["launches"]) == (0, "ok\n", 2), output_of(done)


def test_hand_written_ptx_is_reported_by_its_line(gpudbg):
    done, report = gpudbg.checked(scenario(gpudbg, "launches", "linked", bug=True))
    finding, line = only_alarm(done, report), line_of(KERNELS, "the store of fill")
    assert finding["stack"][0]["ptx_line"] == line
    assert (finding["thread"], finding["count"], finding["buffer"]["size"]) == ([32, 0, 0], 1, 128)
    assert f"PTX line {line}" in done.stderr
    assert "st.global.u32" in done.stderr


def test_one_bad_launch_among_thousands(gpudbg):
    finding = judge(gpudbg, "launches", "many", "add", 3456, 5000)
    assert finding["count"] == 1
    assert "risky_launch" in [frame.get("function") for frame in finding["host_stack"]]


@pytest.mark.parametrize("name", ["beside_a_capture", "captured"])
def test_reporting_each_launch_leaves_captures_alone(gpudbg, name):
    done = gpudbg.preloaded(scenario(gpudbg, "graphs", name), report="kernel")
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    assert "launch 2 of add: checked" in done.stderr


# A bad access that is not checked is made, so these need a device on which a small overrun does no harm.
@pytest.mark.parametrize(
    ("program", "name", "settings", "found", "checked", "reason"),
    [
        ("launches", "many", {"launches": "3456"}, [3456], 1, "GPUDBG_LAUNCHES"),
        ("launches", "many", {"launches": "1-3455,3457-"}, [], 4999, "GPUDBG_LAUNCHES"),
        ("graphs", "captured", {"launches": "1,4"}, [4], 2, "GPUDBG_LAUNCHES"),
        ("graphs", "child_set", {"launches": "1-3"}, [], 3, "GPUDBG_LAUNCHES"),
        ("graphs", "queued_replays", {"launches": "1-24,26-"}, [], 40, "GPUDBG_LAUNCHES"),
        ("graphs", "captured", {"kernels": "a*"}, [2], 2, "GPUDBG_KERNELS"),
        ("launches", "unload", {"kernels": "!fill"}, [], 2, "GPUDBG_KERNELS"),
    ],
)
def test_selection(gpudbg, program, name, settings, found, checked, reason):
    done, report = gpudbg.checked(scenario(gpudbg, program, name, bug=True), **settings)
    assert done.stdout == "ok\n", output_of(done)
    assert [finding["launch"] for finding in report["findings"]] == found
    coverage = report["coverage"]
    assert coverage["checked"] == checked
    assert sum(gap["launches"] for gap in coverage["gaps"]) == coverage["launches"] - checked
    assert all(reason in gap["reason"] for gap in coverage["gaps"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tall_grid", "gridDim.y is over the device's limit of 65535"),
        ("empty_grid", "gridDim.y must be at least 1"),
        ("large_block", "2048 threads in a block are over the device's limit of 1024"),
        ("unasked_shared_memory", "limit is 49152 bytes; raise cudaFuncAttributeMaxDynamicSharedMemorySize"),
        ("excessive_shared_memory", "that is over the device's limit of"),
        ("large_cooperative_grid", "blocks that fit on the device at once"),
        # A GPU may be able to reach any of the host's memory.
        *(
            pytest.param(name, words, marks=[pytest.mark.sim_only, pytest.mark.unsanitized])
            for name, words in [
                ("on_stack", "is in the host's stack (argument 0)"),
                ("in_global", "is in a global or static variable of the host"),
                ("on_heap", "is in the host's heap, from malloc or new"),
                ("on_heap_and_large", "is in the host's memory, from malloc, new or mmap"),
            ]
        ),
    ],
)
def test_a_mistaken_launch_is_explained(gpudbg, name, words):
    done, report = gpudbg.checked(scenario(gpudbg, "mistakes", name))
    assert words in only_alarm(done, report)["detail"], output_of(done)
