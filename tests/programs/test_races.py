"""The race check, on the kernels in races/."""

import re
from pathlib import Path

import pytest
from harness import ROOT, alarms, output_of

PAIRS = ROOT / "tests/programs/races/pairs.cu"
# The least architecture on which these do what their names say.
NEEDS = {"copy": 80, "mbarrier": 80, "cluster": 90}
# ptxas would take minutes over so many kernels. One test gives it a few.
QUICKLY = {"GPUDBG_SIM_PTXAS": None}


def marked_lines():
    """From each pair's name to the lines of its race."""
    lines, name = {}, None
    for number, line in enumerate(PAIRS.read_text().splitlines(), 1):
        if start := re.match(r"PAIR\((\w+)", line):
            name = start[1]
        if name and (mark := re.search(r"// RACE ?(\w*)$", line)):
            lines.setdefault(mark[1] or name, set()).add(number)
    return lines


def pair_names(gpudbg):
    arch = int(re.search(r"\d+", gpudbg.arch)[0])
    return [name for name in marked_lines() if NEEDS.get(name.split("_")[0], 0) <= arch]


def name_of(finding):
    return re.search(r"(\w+)[<(]", finding["kernel"])[1]


def lines_of(stack, source=PAIRS):
    return {frame["line"] for frame in stack if Path(frame.get("file", "")).name == source.name}


def judge_pairs(gpudbg, program, names, env, checks="race", partly_checked=0):
    done, report = gpudbg.checked([program, "fixed", *names], env=env, checks=checks)
    assert (done.returncode, alarms(report)) == (0, []), output_of(done)
    assert "race" not in {finding["kind"] for finding in report["findings"]}, output_of(done)
    assert report["coverage"]["checked"] == len(names) - partly_checked, output_of(done)

    done, report = gpudbg.checked([program, "racy", *names], env=env, checks=checks)
    assert done.returncode == 66, output_of(done)
    marked, named = marked_lines(), {name: set() for name in names}
    for finding in (each for each in alarms(report) if each["kind"] == "race"):
        name = name_of(finding)
        for side in ("stack", "other_stack"):
            named[name] |= lines_of(finding[side]) & marked[name]
            assert lines_of(finding[side]) & marked[name], f"{name} has a false alarm: {finding}"
    assert [name for name in names if named[name] != marked[name]] == []


def test_pairs(gpudbg):
    assert len(pair_names(gpudbg)) >= 40
    judge_pairs(gpudbg, gpudbg.nvcc(PAIRS), pair_names(gpudbg), QUICKLY)


@pytest.mark.sim_only
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_pairs_on_shuffled_schedules(gpudbg, seed):
    judge_pairs(gpudbg, gpudbg.nvcc(PAIRS), pair_names(gpudbg), QUICKLY | {"GPUDBG_SIM_SEED": seed})


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
def test_pairs_beside_the_other_checks(gpudbg, flags):
    # Unoptimised, libcu++'s copy asks whether its barrier is another block's.
    partly_checked = int("-G" in flags and gpudbg.arch == "sm_90")
    # Nor can it be seen there that a volatile or atomic value is not a flag's.
    names = [
        name
        for name in pair_names(gpudbg)
        if not flags or name not in ("warps_volatile", "atomic_and_volatile_write", "atomic_and_reset")
    ]
    judge_pairs(gpudbg, gpudbg.nvcc(PAIRS, *flags), names, QUICKLY, "all,-init", partly_checked)


@pytest.mark.sim_only
@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").glob("race_*.cu")), ids=lambda case: case.stem)
def test_case_passes_under_twenty_seeds(gpudbg, case):
    for seed in range(1, 21):
        settings = {"checks": "race", "sim_seed": seed, "race_memory": "16M", "sim_ptxas": None}
        gpudbg.expect_bug(case, **settings)
        gpudbg.expect_clean(gpudbg.nvcc(case, "-DFIXED"), **settings)


@pytest.mark.parametrize(
    "case", sorted((ROOT / "tests/cases").glob("clean_*.cu")), ids=lambda case: case.stem
)
def test_clean_case_is_clean_under_all_checks(gpudbg, case):
    gpudbg.expect_clean(gpudbg.nvcc(case, "-DFIXED"), checks="all", sim_ptxas=None)


def test_a_finding_names_both_threads_the_place_and_the_remedy(gpudbg):
    done, _ = gpudbg.checked([gpudbg.nvcc(PAIRS), "racy", "warps_write_read"], checks="race")
    assert re.search(r"element \d+ of shared variable storage \(1024 x 4 bytes\)", done.stderr), output_of(
        done
    )
    assert re.search(r"the other is by block \(0,0,0\) thread \(\d+,0,0\); .* __syncthreads\(\)", done.stderr)
    assert "conflicts with pairs.cu:" in done.stderr


def test_loose_but_sound_idioms_raise_no_alarm(gpudbg):
    program = gpudbg.nvcc(PAIRS.with_name("idioms.cu"))
    for seed in range(1 if gpudbg.gpu else 3):
        gpudbg.expect_clean(program, checks="race", on_error="trap", sim_seed=seed, sim_ptxas=None)


def test_default_suppressions_leave_the_users_code_in_a_librarys_kernel(gpudbg):
    source = PAIRS.with_name("idioms.cu")
    done, report = gpudbg.checked([gpudbg.nvcc(source), "racy"], checks="race", sim_ptxas=None)
    assert alarms(report), output_of(done)
    assert all(lines_of(finding["stack"], source) for finding in alarms(report)), output_of(done)


@pytest.mark.no_device
def test_a_commit_of_tensor_cores_is_an_arrival(gpudbg):
    source = gpudbg.source(
        "commit.ptx",
        """.version 8.7 .target sm_100a .address_size 64
        .shared .b64 done;
        .entry commit() {
            st.shared.b64 [done], 0;
            fence.acq_rel.cta;
            tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];
            ret;
        }""",
    )
    done = gpudbg.cli("ptx", "instrument", "--checks", "race", source)
    assert re.search(r"call[^;]*race_arrive", done.stdout), output_of(done)


LIMITS = ROOT / "tests/programs/races/limits.cu"


def test_a_table_that_is_too_small_is_said_in_coverage(gpudbg):
    command = [gpudbg.nvcc(LIMITS), "crowd"]
    done, report = gpudbg.checked(command, checks="race", race_memory="4M")
    assert (done.returncode, report["findings"], report["coverage"]["checked"]) == (0, [], 0), output_of(done)
    assert "raise GPUDBG_RACE_MEMORY" in done.stderr
    gpudbg.expect_clean(command, checks="race", race_memory="64M")


def test_a_table_that_is_large_enough_never_overflows(gpudbg):
    """Each launch puts its records at another place in the table."""
    gpudbg.expect_clean([gpudbg.nvcc(LIMITS), "often"], checks="race", race_memory="4M")


def test_a_launch_whose_clock_runs_out_is_partly_checked(gpudbg):
    done, report = gpudbg.checked([gpudbg.nvcc(LIMITS), "clock"], checks="race")
    assert (done.returncode, report["findings"], report["coverage"]["checked"]) == (0, [], 2), output_of(done)
    assert "more often than its clock can count" in done.stderr


@pytest.mark.parametrize(
    ("launch", "rule"), [("total", "kind=race"), ("stray", "kind=oob")], ids=["race", "bounds"]
)
def test_trap_ends_a_kernel_only_for_an_error_that_is_not_suppressed(gpudbg, launch, rule):
    """The program exits with 1 if its kernel has failed."""
    for kernel, status in (("*", 0), ("another", 1)):
        known = gpudbg.source("known", f"{rule} kernel={kernel}\n")
        settings = {"checks": "race,bounds", "on_error": "trap", "suppressions": known}
        done, _ = gpudbg.checked([gpudbg.nvcc(LIMITS), launch], **settings)
        assert done.returncode == status, output_of(done)


def test_a_kernel_may_use_all_of_its_shared_memory(gpudbg):
    gpudbg.expect_clean([gpudbg.nvcc(LIMITS), "shared"], checks="race,sync,bounds")


@pytest.mark.parametrize("launch", ["flat", "in_place", "rows", "layers", "shifted"])
def test_elements_are_a_threads_own_only_in_a_flat_launch_on_separate_buffers(gpudbg, launch):
    done, report = gpudbg.checked([gpudbg.nvcc(LIMITS), launch], checks="race")
    assert bool(alarms(report)) == (launch not in ("flat", "in_place")), output_of(done)


def test_writes_of_the_same_value_are_a_note(gpudbg):
    _, report = gpudbg.expect_clean([gpudbg.nvcc(LIMITS), "same"], checks="race")
    assert [(each["kind"], each["severity"]) for each in report["findings"]] == [("race", "note")]


@pytest.mark.parametrize(("launch", "kind"), [("stray", "oob"), ("freed", "use-after-free")])
@pytest.mark.parametrize("on_error", ["continue", "trap"])
def test_accesses_that_are_skipped_are_no_second_error(gpudbg, launch, kind, on_error):
    settings = {"checks": "race,bounds", "host_stack": "off", "on_error": on_error}
    done, report = gpudbg.checked([gpudbg.nvcc(LIMITS), launch], **settings)
    assert {each["kind"] for each in report["findings"]} == {kind}, output_of(done)


@pytest.mark.parametrize(
    ("launch", "advice"),
    [
        ("lanes", "__syncwarp()"),
        ("warps", "warps of a block need a __syncthreads()"),
        ("total", "use an atomic"),
    ],
)
def test_the_advice_mends_every_occurrence(gpudbg, launch, advice):
    done, report = gpudbg.checked([gpudbg.nvcc(LIMITS), launch], checks="race")
    (finding,) = alarms(report)
    assert advice in finding["remark"] and advice in done.stderr, output_of(done)
    assert ("__syncwarp" in done.stderr) == (launch == "lanes"), output_of(done)


def test_a_grids_sync_in_a_debug_build_has_no_finding(gpudbg):
    _, report = gpudbg.expect_clean([gpudbg.nvcc(LIMITS, "-G"), "grid"], checks="all,-leak", sim_ptxas=None)
    assert report["findings"] == []


def test_runs_of_a_graphs_loop_do_not_race_with_each_other(gpudbg):
    _, report = gpudbg.expect_clean([gpudbg.nvcc(LIMITS), "loop"], checks="race")
    assert report["findings"] == []


@pytest.mark.sim_only
def test_the_table_gives_way_to_the_programs_allocation(gpudbg):
    done, report = gpudbg.checked([gpudbg.nvcc(LIMITS), "fill"], checks="race", race_memory="256M")
    assert (done.returncode, report["coverage"]["launches"], report["coverage"]["checked"]) == (0, 2, 1)
    assert "no room for their table" in done.stderr, output_of(done)
