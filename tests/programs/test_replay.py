"""GPUDBG_RECORD and `gpudbg replay`."""

import os
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, SECONDS, alarms, line_of, output_of, places
from scenarios import scenario
from test_memory import command as memory_scenario

SOURCE = Path(__file__).parent / "replay/scenarios.cu"
SAMPLE = ROOT / "tests/recordings/version-1.gpurec"
MATCH = "the outputs match the recorded ones"
# The tests of the checks assemble such kernels, and here it would take most of the time.
QUICK = {"sim_ptxas": None}
SAME = ["kind", "severity", "message", "detail", "kernel", "launch", "count", "stack", "host_stack", "buffer"]


def program(gpudbg):
    return gpudbg.nvcc(SOURCE, f"-I{gpudbg.prefix}/include")


def recordings(gpudbg):
    return sorted(path.name for path in gpudbg.folder.glob("*.gpurec*"))


def record(gpudbg, name, launches="error", **settings):
    return gpudbg.checked([program(gpudbg), name], log="run.jsonl", record=launches, **QUICK, **settings)


def replay(gpudbg, *flags, path="run-2.gpurec", **settings):
    log = gpudbg.folder / "again.jsonl"
    log.unlink(missing_ok=True)
    done = gpudbg.cli(
        "replay", *([] if gpudbg.gpu else ["--sim"]), "--log", log, *flags, path, **QUICK, **settings
    )
    assert log.exists(), output_of(done)
    return done, gpudbg.report(log)


def essence(finding):
    """Which thread comes first, and so the offset that is shown, may differ from run to run."""
    kept = {key: finding.get(key) for key in SAME}
    return kept | {"detail": kept["detail"].partition(" of ")[2]}


def test_a_failure_replays_elsewhere_without_its_program(gpudbg):
    job = shutil.copy(program(gpudbg), gpudbg.folder / "job")
    done, report = gpudbg.checked([job, "overrun"], log="run.jsonl", record="error", **QUICK)
    assert recordings(gpudbg) == ["run-2.gpurec"], output_of(done)
    assert f"gpudbg replay {gpudbg.folder}/run-2.gpurec" in done.stderr
    saved = gpudbg.folder / "run-2.gpurec"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    Path(job).unlink()
    gpudbg.folder /= "laptop"
    gpudbg.folder.mkdir()
    saved.rename(gpudbg.folder / "copy.gpurec")

    again, second = replay(gpudbg, path="copy.gpurec")
    assert (again.returncode, again.stdout) == (66, ""), output_of(again)
    assert f"{MATCH} (2 buffers)" in again.stderr
    first = [essence(finding) for finding in report["findings"] if finding["launch"] == 2]
    found = [essence(finding) for finding in second["findings"]]
    # The next launch added to the counts.
    assert [each | {"count": 3} for each in first] == found != []
    assert ("scenarios.cu", line_of(SOURCE, "// the sum")) in places(second["findings"][0])
    assert "scenarios.cu" in str(second["findings"][0]["buffer"]["allocated_at"])


@pytest.mark.parametrize(
    ("name", "kind", "words", "checks"),
    [
        ("list", "oob", "allocation #3", None),
        ("host", "oob", "allocation #5", None),
        ("freed", "use-after-free", "allocation #3", None),
        ("blocks", "oob", "allocation #2", None),
        ("variables", "oob", "allocation #3", None),
        ("nan", "nan", "", None),
        ("uninit", "uninit", "element 99 of allocation #4", "bounds,init"),
    ],
)
def test_the_same_findings_and_outputs(gpudbg, name, kind, words, checks):
    done, report = record(gpudbg, name, checks=checks)
    again, second = replay(gpudbg)
    assert MATCH in again.stderr, output_of(again)
    assert again.returncode == done.returncode
    assert "moved" not in again.stderr or gpudbg.gpu
    assert [essence(each) for each in second["findings"]] == [essence(each) for each in report["findings"]]
    assert any(each["kind"] == kind and words in each["detail"] for each in alarms(second)), output_of(again)
    assert name != "blocks" or 'block #6 "weights"' in again.stderr


@pytest.mark.parametrize("name", ["shared", "cooperative", "cluster"])
def test_a_launch_keeps_its_form(gpudbg, name):
    if name == "cluster" and int(gpudbg.arch[3:].rstrip("af")) < 90:
        pytest.skip("clusters need sm_90")
    done, _ = record(gpudbg, name, "2")
    assert (done.returncode, done.stdout) == (0, gpudbg.plain([program(gpudbg), name], **QUICK).stdout)
    again, report = replay(gpudbg)
    assert (again.returncode, report["findings"], report["coverage"]["checked"]) == (0, [], 1), output_of(
        again
    )
    assert f"{MATCH} (1 buffer)" in again.stderr


def test_launches_by_number(gpudbg):
    done, _ = record(gpudbg, "clean", "1, 3-,error")
    assert (done.returncode, done.stdout) == (0, "cudaSuccess 2 200\n"), output_of(done)
    assert recordings(gpudbg) == ["run-1.gpurec", "run-3.gpurec"]
    again, _ = replay(gpudbg, "--checks=none", path="run-3.gpurec")
    assert (again.returncode, MATCH in again.stderr) == (0, True), output_of(again)
    record(gpudbg, "clean", "3")
    assert "run-3.2.gpurec" in recordings(gpudbg)


def test_a_clean_run_leaves_nothing_and_a_missed_number_is_named(gpudbg):
    done, _ = record(gpudbg, "clean")
    assert (done.returncode, "record" in done.stderr) == (0, False), output_of(done)
    done, _ = record(gpudbg, "clean", "9")
    assert "GPUDBG_RECORD=9: none of the 3 launches was recorded" in done.stderr
    assert recordings(gpudbg) == []


def test_a_kernel_node_is_recorded_between_its_neighbours(gpudbg):
    unrecorded, before = gpudbg.checked([program(gpudbg), "graph"], **QUICK)
    done, report = record(gpudbg, "graph", "error,5")
    assert done.stdout == unrecorded.stdout
    told = [
        [(each["detail"], each["launch"], each["count"]) for each in run["findings"]]
        for run in (report, before)
    ]
    assert told[0] == told[1]
    assert recordings(gpudbg) == ["run-2.gpurec", "run-5.gpurec"], output_of(done)
    for path, status in [("run-2.gpurec", 66), ("run-5.gpurec", 0)]:
        again, _ = replay(gpudbg, path=path)
        assert (again.returncode, MATCH in again.stderr) == (status, True), output_of(again)


def test_outputs_that_differ_are_named(gpudbg):
    """With no check, the writes to read-only memory are made, which the recorded launch skipped."""
    record(gpudbg, "protected")
    again, _ = replay(gpudbg, "--checks", "none")
    assert again.returncode == 1, output_of(again)
    assert 'allocation #3 "frozen" differs in 100 of 400 bytes; byte 0 is 0x01, and was 0x00' in again.stderr
    assert "the outputs differ from the recorded ones, in 1 of 2 buffers" in again.stderr


@pytest.mark.parametrize("checks", [None, "none"])
def test_a_dead_context_leaves_its_recording(gpudbg, checks):
    done, _ = record(gpudbg, "trap", checks=checks)
    assert not done.stdout.startswith("cudaSuccess")
    again, report = replay(gpudbg)
    assert "as the recorded one did" in again.stderr, output_of(again)
    assert [(each["kind"], each["launch"]) for each in alarms(report)] == [("api", 2)]


def test_an_unchecked_fault_gets_its_line_on_replay(gpudbg):
    record(gpudbg, "wild", checks="none")
    again, report = replay(gpudbg)
    assert "and the recorded one with CUDA_ERROR_ILLEGAL_ADDRESS" in again.stderr, output_of(again)
    assert ("scenarios.cu", line_of(SOURCE, "// the sum")) in places(alarms(report)[0])


def test_an_abort_leaves_its_recording(gpudbg):
    done, _ = record(gpudbg, "overrun", on_error="abort")
    assert done.returncode == -signal.SIGABRT
    again, report = replay(gpudbg)
    assert "no outputs to compare" in again.stderr, output_of(again)
    assert alarms(report)[0]["kind"] == "oob"


def test_a_hung_kernel_is_recorded_while_it_hangs(gpudbg):
    environment = gpudbg.environment(True, log="run.jsonl", record="error", **QUICK)
    with subprocess.Popen([program(gpudbg), "hung"], env=environment, cwd=gpudbg.folder) as process:
        deadline = time.monotonic() + SECONDS
        while recordings(gpudbg) != ["run-2.gpurec"] and time.monotonic() < deadline:
            time.sleep(0.05)
        process.kill()
    assert recordings(gpudbg) == ["run-2.gpurec"]


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("overrun", {"record_size": "500"}, "at least 800 bytes: raise GPUDBG_RECORD_SIZE"),
        ("host-node", {}, "its graph has nodes other than kernels, copies and fills"),
        ("waiting", {"record_wait": 1}, "raise GPUDBG_RECORD_WAIT"),
    ],
)
def test_what_cannot_be_recorded_is_named_and_still_runs(gpudbg, name, settings, words):
    done, _ = record(gpudbg, name, **settings)
    assert done.stdout.startswith("cudaSuccess"), output_of(done)
    assert (done.stderr.count(words), recordings(gpudbg)) == (1, []), output_of(done)


def test_buffers_move_when_their_addresses_are_taken(gpudbg):
    squatter = gpudbg.source(
        "squatter.c",
        "#include <sys/mman.h>\n__attribute__((constructor)) static void take(void)"
        "{ mmap((void *)0x200000000000, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }\n",
    )
    record(gpudbg, "fixed", "2")
    again, report = replay(gpudbg, env={"LD_PRELOAD": gpudbg.cc(squatter, "-shared", "-fPIC", driver=False)})
    assert "the addresses 0x200000000000 to" in again.stderr, output_of(again)
    assert (again.returncode, report["findings"], f"{MATCH} (4 buffers)" in again.stderr) == (0, [], True)


def test_version_1_still_replays(gpudbg):
    again, report = replay(gpudbg, path=SAMPLE)
    assert (again.returncode, MATCH in again.stderr) == (66, True), output_of(again)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["kernel"], finding["launch"]) == ("oob", "fill", 1)


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-9], "it is cut short, by 9 bytes"),
        (lambda data: data[:20], "it is cut short"),
        (lambda data: data + b"\n", "there are bytes after its end"),
        (lambda data: data[:99] + bytes([data[99] ^ 4]) + data[100:], "its checksum is wrong"),
        (lambda data: data[:8] + b"\2" + data[9:], "format version 2, and this gpudbg reads up to 1"),
        (lambda _: b'{"gpudbg": 1}\n', "not a gpudbg recording"),
        (lambda _: b'{"type":"session"}\n', "but a log"),
        (lambda data: data.replace(b"\n", b"\r\n"), "its line ends were converted"),
        (lambda data: b"\x1f\x8b" + data, "compressed with gzip"),
        (lambda _: b"", "not a gpudbg recording"),
    ],
)
def test_a_damaged_recording_is_refused(gpudbg, damage, words):
    (gpudbg.folder / "bad.gpurec").write_bytes(damage(SAMPLE.read_bytes()))
    done = gpudbg.cli("replay", "--sim", "bad.gpurec")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), output_of(done)
    assert done.stderr.startswith("gpudbg: bad.gpurec: ")
    assert words in done.stderr


@pytest.mark.no_device
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "replay needs one recording"),
        (["a.gpurec", "b.gpurec"], "replay needs one recording"),
        (["missing.gpurec"], "missing.gpurec: No such file"),
        ([os.curdir], "Is a directory"),
        (["--checks", "speed", SAMPLE], "--checks speed: expected"),
        (["--record", "soon", SAMPLE], "expected none, or a list of error"),
        (["--sim-devices", "0", SAMPLE], "there is no GPU to use"),
    ],
)
def test_bad_arguments_are_named(gpudbg, arguments, words):
    done = gpudbg.cli("replay", "--sim", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), output_of(done)


@pytest.mark.no_device
def test_the_command_does_not_link_the_driver(gpudbg):
    assert "libcuda" not in subprocess.check_output(["readelf", "-d", gpudbg.command], text=True)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("launches", name)
        for name in ["extra_buffer", "library_kernel", "per_thread", "attributes", "two_contexts"]
    ]
    + [("graphs", name) for name in ["hand_built", "updated", "disabled"]]
    + [
        ("lifetime", "unmapped"),
        ("allocators", "mapped_read_only"),
        ("pools", "nested"),
        ("pools", "retired"),
    ],
)
def test_other_ways_to_launch_and_allocate(gpudbg, source, name):
    build = scenario if source in ("launches", "graphs") else memory_scenario
    done, report = gpudbg.checked(
        build(gpudbg, source, name, bug=True), log="run.jsonl", record="error", **QUICK
    )
    (path,) = recordings(gpudbg)
    again, second = replay(gpudbg, path=path)
    assert MATCH in again.stderr, output_of(done) + output_of(again)
    assert essence(alarms(second)[0]) | {"count": 0} == essence(alarms(report)[-1]) | {"count": 0}


def test_breakpoints_and_watchpoints_on_replay(gpudbg):
    record(gpudbg, "clean", "3")
    stop = f"scenarios.cu:{line_of(SOURCE, '// the sum')} if thread.x == 7 && launch == 3"
    again, report = replay(gpudbg, "--break", stop, "--watch", "#2+20+4:w", path="run-3.gpurec")
    assert (again.returncode, MATCH in again.stderr) == (0, True), output_of(again)
    hits = {(each["kind"], each["launch"], each["thread"][0]) for each in report["findings"]}
    assert hits == {("breakpoint", 3, 7), ("watchpoint", 3, 5)}, output_of(again)


def test_what_a_recording_lacks_is_said_both_times(gpudbg):
    source = """
        __global__ void take(int **slot) { *slot = (int *)malloc(4); }
        __global__ void use(int **slot) { **slot = 1; }
        int main() {
            int **slot;
            cudaMalloc(&slot, 8);
            take<<<1, 1>>>(slot);
            use<<<1, 1>>>(slot);
            return cudaDeviceSynchronize();
        }"""
    done, _ = gpudbg.checked(gpudbg.nvcc(gpudbg.source("heap.cu", source)), log="run.jsonl", record="1,2")
    again = gpudbg.cli("replay", *([] if gpudbg.gpu else ["--sim"]), "run-2.gpurec")
    for run in (done, again):
        assert run.stderr.count("lacks blocks from an earlier kernel's malloc") == 1, output_of(run)
    assert "it is a recording" in gpudbg.cli("report", "run-1.gpurec").stderr
