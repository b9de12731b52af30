"""Under heavy loads, and when things run out, the program goes on and gpudbg says what it could not do."""

import pytest
from harness import output_of
from scenarios import FOLDER, KERNELS, only_alarm, scenario

FINDING = "gpudbg: error: out-of-bounds write"


def strain(gpudbg, name, bug=True):
    return scenario(gpudbg, "strain", name, bug)


def expect_one_bug(gpudbg, name, launches, **settings):
    """(finished process, the finding) of a run in which every launch is checked."""
    done, report = gpudbg.checked(strain(gpudbg, name), **settings)
    assert (done.returncode, done.stdout.split()[-1:]) == (66, ["ok"]), output_of(done)
    assert report["coverage"]["launches"] == report["coverage"]["checked"] == launches
    return done, only_alarm(done, report)


def test_a_million_faulting_threads_are_one_finding(gpudbg):
    _, finding = expect_one_bug(gpudbg, "faulting_threads", 1, log="log.jsonl")
    assert finding["count"] == 2**20
    assert (gpudbg.folder / "log.jsonl").stat().st_size < 100_000


@pytest.mark.unsanitized
def test_memory_stays_flat_over_many_launches(gpudbg):
    """The smallest block that malloc() gives, kept for each launch, would come to 8 MB."""
    launches = 300_000
    done, finding = expect_one_bug(gpudbg, "many_launches", launches, env={"LAUNCHES": launches})
    assert finding["launch"] == launches
    assert int(done.stdout.split()[0]) < 3_000_000


def test_200000_live_allocations(gpudbg):
    _, finding = expect_one_bug(gpudbg, "many_allocations", 100)
    assert (finding["launch"], finding["buffer"]["number"], finding["count"]) == (51, 100_001, 1)


@pytest.mark.parametrize(
    "settings",
    [{}, {"checks": "bounds,init", "trace": 1, "inspect": "all", "report": "kernel", "quarantine": "4K"}],
    ids=["defaults", "everything"],
)
def test_eight_host_threads(gpudbg, settings):
    _, finding = expect_one_bug(gpudbg, "host_threads", 800, sim_ptxas=None, **settings)
    assert finding["count"] == 800
    gpudbg.expect_clean(strain(gpudbg, "host_threads", bug=False), sim_ptxas=None, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "complaints"),
    [
        ("one_launch", {"log": "/dev/full"}, ["cannot write the log /dev/full: No space left on device"]),
        pytest.param(
            "full_disk",
            {"record": 1, "sim_ptxas": None},
            ["cannot write the log", "cannot write to the cache", "launch 1 was not recorded: cannot write"],
            marks=pytest.mark.sim_only,  # a real driver has a cache of its own to write
        ),
        ("folder_that_is_gone", {"record": 1}, ["cannot write the log", "launch 1 was not recorded"]),
    ],
)
def test_what_cannot_be_written_is_named_once(gpudbg, name, settings, complaints):
    done = gpudbg.preloaded(strain(gpudbg, name), **settings)
    assert (done.returncode, done.stdout) == (66, "ok\n"), output_of(done)
    assert [done.stderr.count(words) for words in [FINDING, *complaints]] == [1] * (1 + len(complaints))
    assert "log in" not in done.stderr
    assert not list(gpudbg.folder.glob("*.gpurec*"))


def test_a_file_that_takes_the_place_of_a_closed_stderr_is_left_alone(gpudbg):
    command = ["sh", "-c", 'exec "$@" 2>&-', "-", *strain(gpudbg, "file_in_place_of_stderr")]
    done, report = gpudbg.checked(command, level="debug")
    assert (done.returncode, done.stdout, only_alarm(done, report)["kind"]) == (66, "ok\n", "oob")
    assert (gpudbg.folder / "data").read_text() == "data\n"


def test_a_stderr_that_nobody_reads(gpudbg):
    expect_one_bug(gpudbg, "stderr_that_nobody_reads", 1, level="debug")


@pytest.mark.sim_only  # on a GPU it would starve the other tests
@pytest.mark.parametrize(
    "settings", [{}, {"checks": "bounds,init", "trace": 1, "inspect": "all", "record": 1}]
)
def test_with_no_device_memory_left_the_original_runs(gpudbg, settings):
    done, report = gpudbg.checked(strain(gpudbg, "no_device_memory", bug=False), **settings)
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    [gap] = report["coverage"]["gaps"]
    assert (gap["kernel"], gap["launches"]) == ("fill", 2)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in gap["reason"]
    assert "nothing was checked" in done.stderr


@pytest.mark.sim_only  # a real driver needs sanitizer options of its own
@pytest.mark.unsanitized
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_that_has_a_sanitizer_of_its_own(gpudbg, sanitizer):
    program = gpudbg.cc(FOLDER / "strain.c", f"-fsanitize={sanitizer}")
    # Where addresses are too random for it, a sanitizer fails to start.
    command = ["setarch", "-R", program, KERNELS, "one_launch", "bug"]
    done = gpudbg.cli("run", "--sim", "--", *command, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (done.returncode, done.stdout) == (66, "ok\n"), output_of(done)
    assert FINDING in done.stderr
    assert "Sanitizer" not in done.stderr
