"""Device printf and assertions. prints/prints.cu has the kernels."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import machine_code
import pytest
from harness import SECONDS, alarms, line_of, output_of

FOLDER = Path(__file__).parent / "prints"
SOURCE = FOLDER / "prints.cu"
COMMENTS = FOLDER / "comments.ptx"
BUILDS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])


def program(gpudbg, *arguments, flags=(), lineinfo=True):
    built = gpudbg.nvcc(SOURCE, f"-I{gpudbg.prefix / 'include'}", *flags, lineinfo=lineinfo)
    return [built, *map(str, arguments)]


def prints(report):
    return [finding for finding in report["findings"] if finding["kind"] == "printf"]


def messages(report):
    return [finding["message"] for finding in prints(report)]


def shown(stderr):
    """The texts of the prints that gpudbg has put on a terminal."""
    return [line.split("): ", 1)[1] for line in stderr.splitlines() if line.startswith("gpudbg: printf: ")]


def logs(gpudbg):
    return list(gpudbg.folder.glob("gpudbg-*.jsonl"))


# ---- printf ----


@BUILDS
def test_copy_is_what_the_program_prints(gpudbg, flags):
    done, report = gpudbg.expect_clean(program(gpudbg, "conversions", flags=flags))
    copy = "".join(each["message"] + ("" if each.get("unterminated") else "\n") for each in prints(report))
    assert copy == done.stdout
    assert "literal shared loc        r|l       |cu|abcd|\n" in copy
    assert "printf" not in done.stderr
    inner = next(each for each in prints(report) if each["message"] == "007")
    lines = [line_of(SOURCE, "/* in a function */"), line_of(SOURCE, 'from_a_function("')]
    assert [frame["line"] for frame in inner["stack"]] == lines
    times = [each["time_ns"] for each in prints(report)]
    assert times == sorted(times) and times[0] > 0


@pytest.mark.sim_only  # CUDA's manual has neither `.*` nor `z`
def test_odd_prints_stay_bounded_text(gpudbg):
    _, report = gpudbg.expect_clean(program(gpudbg, "oddities"), log="odd.jsonl")
    assert messages(report) == [
        "x" * 1024 + "...",
        "\x1b[2J\\x00\ngpudbg: error: forged",
        "(null) abc 8 end",
        "1" * 10 + "2" * 10 + "3" * 10 + "45%d",
    ]
    text = gpudbg.cli("report", "odd.jsonl")
    assert text.returncode == 0
    assert shown(text.stdout)[1:3] == ["\\x1b[2J\\x00", "gpudbg: error: forged"]


@pytest.mark.parametrize(("limit", "kept"), [(None, 32), (3, 3), (0, 0)])
def test_each_thread_has_a_limit_in_each_launch(gpudbg, limit, kept):
    done, report = gpudbg.checked(program(gpudbg, "each", 40), print_per_thread=limit)
    threads = 2 * 6 * 8
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 40 * threads), output_of(done)
    for each in prints(report):
        (x, y, _), (tx, ty, tz) = each["block"], each["thread"]
        assert each["message"].startswith(f"{x} {y} {tx + 100 * ty + 10000 * tz} ")
    assert len({(each["launch"], each["message"]) for each in prints(report)}) == kept * threads
    assert all(int(message.split()[3]) < kept for message in messages(report))
    coverage = report["coverage"]
    assert coverage["dropped_prints"] == coverage["dropped_per_thread"] == (40 - kept) * threads


def test_flood_is_cut_at_the_buffer_and_counted(gpudbg):
    done, report = gpudbg.checked(program(gpudbg, "flood", 64), print_buffer="8K")
    assert 8192 - 80 < sum(64 + len(message) for message in messages(report)) <= 8192
    dropped = report["coverage"]["dropped_prints"]
    assert len(prints(report)) + dropped == 64 * 256
    assert f"0 beyond GPUDBG_PRINT_PER_THREAD, {dropped} beyond GPUDBG_PRINT_BUFFER" in done.stderr


def test_printing_alone_leaves_no_log_even_if_the_host_dawdles(gpudbg):
    done = gpudbg.preloaded(program(gpudbg, "dawdle", 3))
    assert (done.returncode, done.stdout, shown(done.stderr), logs(gpudbg)) == (0, "0 0 0 0\n", [], [])


def test_log_of_a_kernel_that_was_only_slow_is_taken_away(gpudbg):
    done = gpudbg.preloaded(program(gpudbg, "hang", 1))
    assert (done.returncode, done.stdout, logs(gpudbg)) == (0, "about to hang: 42\n", []), output_of(done)


def test_trap_shows_the_last_prints(gpudbg):
    done = gpudbg.preloaded(program(gpudbg, "trap", 150), print_per_thread=200)
    lines = [f"line {i}" for i in range(150)]
    assert shown(done.stderr) == lines[50:], output_of(done)
    assert "the last 100 of 150 prints" in done.stderr
    report = gpudbg.report(*logs(gpudbg))
    assert messages(report) == lines
    assert [finding["kind"] for finding in alarms(report)] == ["api"]


def test_bad_string_ends_the_program_as_it_would_unchecked(gpudbg):
    command = program(gpudbg, "bad-string")
    done, report = gpudbg.checked(command)
    assert done.returncode == gpudbg.plain(command).returncode
    assert messages(report) == ["before"]


def test_abort_shows_what_was_printed(gpudbg):
    done = gpudbg.preloaded(program(gpudbg, "fault-and-hang", 0), on_error="abort")
    assert (done.returncode, shown(done.stderr)) == (-signal.SIGABRT, ["about to hang: 42"]), output_of(done)


@contextmanager
def running(gpudbg, command):
    errors = gpudbg.folder / "stderr"
    with errors.open("w") as stream:
        process = subprocess.Popen(command, env=gpudbg.environment(True), cwd=gpudbg.folder, stderr=stream)
    try:
        yield errors
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("name", "kinds"), [("hang", ["printf"]), ("fault-and-hang", ["oob", "printf"])])
def test_print_outlives_a_hang_and_a_kill(gpudbg, name, kinds):
    command = program(gpudbg, name, 0)
    deadline = time.monotonic() + SECONDS
    with running(gpudbg, command) as errors:
        while not shown(errors.read_text()) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert shown(errors.read_text()) == ["about to hang: 42"]
    report = gpudbg.report(*logs(gpudbg))
    assert sorted(finding["kind"] for finding in report["findings"]) == kinds
    assert (messages(report), report["complete"]) == (["about to hang: 42"], False)
    assert report["coverage"]["launches"] == 1


# ---- PRINTF comments ----

BAD_COMMENTS = {
    '"%d", %r9': "%r9 is not a register that is declared there",
    '"%d %d", %r1': "the format has more conversions than there are values",
    '"%d", %r1, %r2': "there are more values than the format has conversions",
    '"%d", %f1': "%d does not fit value 1, which is .f32",
    '"%q", %r1': "%q is not a conversion",
    '"%d" %r1': "expected a comma before each value",
    '"%d", %tid': "value 1 is not a scalar, or one component of a vector",
    '"open': "the format has no closing quote",
    "PRINTF x": "expected a format in double quotes",
}


def complaints(stderr):
    return [line.split("kernel: ")[1] for line in stderr.splitlines() if "is ignored" in line]


def test_comments_become_prints(gpudbg):
    done, report = gpudbg.expect_clean([gpudbg.cc(FOLDER / "launch.c"), COMMENTS])
    bare = COMMENTS.read_text().splitlines().index("    // PRINTF") + 1
    expected = [
        f"reached PTX line {bare}",
        "x=1.500000",
        "then -2.0, whose bits are c0000000",
        '1e+300 0.5 -7 4294967289 4294967295 4294967296 word 0 "  A" 100% 1',
        "twice gives 42",
        "inner 21",
        "done: 42",
    ]
    assert (done.stdout, shown(done.stderr)) == ("own\n", expected)
    assert messages(report) == [*expected[:-1], "own", expected[-1]]
    assert prints(report)[0]["stack"][0]["ptx_line"] == bare

    said = [
        f"the PRINTF at PTX line {line_of(COMMENTS, text)} is ignored: {why}"
        for text, why in BAD_COMMENTS.items()
    ]
    assert complaints(done.stderr) == said
    assert complaints(gpudbg.cli("ptx", "instrument", COMMENTS).stderr) == said


# ---- assert ----


@pytest.mark.parametrize(
    ("flags", "lineinfo"), [((), True), (("-G",), True), ((), False)], ids=["optimised", "debug", "bare"]
)
def test_failed_assert_is_one_finding(gpudbg, flags, lineinfo):
    command = program(gpudbg, "assert", 4095, flags=flags, lineinfo=lineinfo)
    done, report = gpudbg.checked(command, checks="nan")
    (finding,) = report["findings"]
    assert (finding["kind"], finding["severity"], done.returncode) == ("assert", "error", 1), output_of(done)
    assert finding["message"] == "assertion `value < limit` failed"
    assert (finding["block"], finding["thread"], finding["launch"]) == ([15, 0, 0], [255, 0, 0], 1)
    place, caller = finding["stack"]
    assert (Path(place["file"]).name, place["line"]) == (SOURCE.name, line_of(SOURCE, "/* the assert */"))
    assert caller.get("line") == (line_of(SOURCE, "/* its caller */") if lineinfo else None)


def test_assert_that_holds_is_clean(gpudbg):
    gpudbg.expect_clean(program(gpudbg, "assert", 4096))


def test_assert_that_every_thread_fails_is_one_finding(gpudbg):
    _, report = gpudbg.checked(program(gpudbg, "assert", 0), print_buffer=0, print_per_thread=0)
    assert [finding["message"] for finding in report["findings"]] == ["assertion `value < limit` failed"]


@pytest.mark.parametrize("settings", [{"checks": "none"}, {"launches": "2"}], ids=json.dumps)
def test_assert_in_an_unchecked_kernel_names_the_launch(gpudbg, settings):
    done, report = gpudbg.checked(program(gpudbg, "assert", 4095), **settings)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["kernel"], finding["launch"]) == ("assert", "asserts(int)", 1), (
        output_of(done)
    )
    assert finding["host_stack"]


# ---- gpudbg/device.h ----

FAILED_CHECKS = {
    "GPUDBG_ASSERT_INDEX(threadIdx.x, 64 - 3 * bad)": (6, "and the length is 61"),
    "GPUDBG_ASSERT_INDEX(once++ - bad, (size_t)1 << 40)": (
        128,
        "index is -1 and the length is 1099511627776",
    ),
    "GPUDBG_ASSERT_NOT_NAN(spoiled / spoiled)": (2, "the value is NaN"),
    "GPUDBG_ASSERT_FINITE(-1. / spoiled)": (2, "the value is -inf"),
    "GPUDBG_ASSERT_POSITIVE(spoiled - 0.25f)": (2, "the value is -0.25"),
    "GPUDBG_ASSERT_POSITIVE(__float2half(spoiled))": (2, "the value is 0"),
    "GPUDBG_ASSERT_POSITIVE(1 - 20000002 * bad)": (128, "the value is -20000001"),
}


@BUILDS
def test_checks_record_values_and_go_on(gpudbg, flags):
    command = program(gpudbg, "checks", 1, flags=flags)
    done, report = gpudbg.checked(command)
    assert (done.returncode, done.stdout) == (66, "128 finished\n"), output_of(done)
    assert gpudbg.plain(command).stdout == done.stdout
    found = {finding["message"].removesuffix(" failed"): finding for finding in report["findings"]}
    assert found.keys() == FAILED_CHECKS.keys()
    for text, (count, values) in FAILED_CHECKS.items():
        finding = found[text]
        assert (finding["kind"], finding["count"]) == ("assert", count), text
        assert finding["detail"].endswith(values)
        assert finding["stack"][0]["line"] == line_of(SOURCE, text)
        assert count != 2 or finding["thread"] == [5, 0, 0]
    gpudbg.expect_clean(program(gpudbg, "checks", 0, flags=flags))


def test_check_can_trap(gpudbg):
    done, report = gpudbg.checked(program(gpudbg, "checks", 1), on_error="trap")
    assert (done.returncode, done.stdout) == (1, "0 finished\n"), output_of(done)
    assert {finding["kind"] for finding in report["findings"]} == {"assert"}


def cost_ptx(gpudbg, *flags):
    include = f"-I{gpudbg.prefix / 'include'}"
    return gpudbg.nvcc(FOLDER / "cost.cu", "-arch=sm_90", "-ptx", include, *flags, name="cost.ptx")


@pytest.mark.no_device
def test_checks_add_no_machine_instruction_without_gpudbg(gpudbg):
    def opcodes(*flags):
        listing = machine_code.disassemble(cost_ptx(gpudbg, *flags).read_text(), "sm_90")
        return [opcode for _, _, opcode, _ in machine_code.INSTRUCTION.findall(listing)]

    assert "FFMA" in opcodes()
    assert opcodes() == opcodes("-DGPUDBG_DISABLE")


@pytest.mark.no_device
def test_checked_product_stays_fused(gpudbg):
    instrumented = gpudbg.cli("ptx", "instrument", cost_ptx(gpudbg)).stdout
    sums = machine_code.expressions(instrumented)
    assert len(sums) == 3
    for name, found in sums.items():
        assert found and all("fused" in str(each) for each in found), name
