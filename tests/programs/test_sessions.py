"""Sessions, checks on the host, and the features together, through gpudbg.h."""

import re
from pathlib import Path

from harness import line_of, output_of

SOURCE = Path(__file__).parent / "sessions/sessions.cu"


def command(gpudbg, scenario):
    return [gpudbg.nvcc(SOURCE, f"-I{gpudbg.prefix / 'include'}"), scenario]


def run(gpudbg, scenario, status=0, **settings):
    """(the texts that it printed, the run's report)"""
    done, report = gpudbg.checked(command(gpudbg, scenario), **settings)
    assert done.returncode == status, output_of(done)
    return done.stdout.split("----\n")[:-1], report


def text_without_cuda(gpudbg, scenario):
    done = gpudbg.preloaded(command(gpudbg, scenario))
    assert (done.returncode, done.stderr, list(gpudbg.folder.iterdir())) == (0, "", []), output_of(done)
    return done.stdout


def test_added_events_stay_in_their_session(gpudbg):
    text = text_without_cuda(gpudbg, "own_events")
    assert text.count("error: too far") == 2 and "scale.cu:12" in text and "hello" in text
    assert "by kind: 2 oob, 1 nan, 1 printf\n" in text
    assert "session on scale: 4 events: 2 errors, 1 warning, 1 note\n" in text


def test_a_session_gathers_its_kernels_findings(gpudbg):
    (text,), report = run(gpudbg, "kernel_events", status=66)
    assert f"line {line_of(SOURCE, 'the overrun')}\n" in text
    assert "by kind: 1 oob (3 times)\n" in text
    assert report["findings"][0]["count"] == 5


def test_assertions_in_a_session(gpudbg):
    text = text_without_cuda(gpudbg, "assertions")
    assert f"sessions.cu:{line_of(SOURCE, 'the host')}" in text and "gpudbg.h" not in text
    for words in ["host: row", "index -1 is outside a length of 4", "is NaN", "-inf, which is not finite"]:
        assert words in text


def test_assertions_with_no_session_fail_the_run(gpudbg):
    _, report = run(gpudbg, "assertions_of_the_run", status=66)
    assert [(each["kind"], each["count"]) for each in report["findings"]] == [("assert", 2)] + [
        ("assert", 1)
    ] * 4
    assert report["coverage"]["checked"] == 1


def test_accesses_are_checked_against_the_map(gpudbg):
    (text,), report = run(gpudbg, "accesses")
    assert re.findall(r"gpudbg: error: (.*)", text) == [
        "out-of-bounds read of 5 bytes",
        f"out-of-bounds read of {2**64 - 1} bytes",
        "out-of-bounds write of 1 byte",
        "write of 4 bytes to read-only memory",
        "use-after-free read of 4 bytes",
        "out-of-bounds read of 8 bytes",
        "out-of-bounds read of 4 bytes",
    ]
    assert "at offset 124 of allocation #1 (128 bytes)" in text and "0x0 is in no allocation" in text
    assert not report["findings"]


def test_each_refusal_says_why(gpudbg):
    _, report = run(gpudbg, "refusals")
    found = [(each["severity"], each["message"], each["detail"]) for each in report["findings"]]
    assert len(found) == 16 and {each[0] for each in found} == {"warning"}
    assert found[0][1] == "gpudbg_open_session was refused" and "the kernel name is empty" in found[0][2]
    assert "oob use-after-free" in found[5][2] and found[9][2] == "the session is not open"


def test_a_trace_has_parts_and_metadata(gpudbg):
    (text,), report = run(gpudbg, "trace")
    assert "trace: 4 operations" in text and "  model = tiny\n" in text
    (trace,) = report["traces"]
    assert (trace["count"], trace["timed"], trace["metadata"]) == (5, 5, {"model": "tiny"})
    assert [(part["name"], part["count"]) for part in trace["parts"]] == [("setup", 1), ("step", 2)]


def test_features_singly_and_together(gpudbg):
    texts, _ = run(gpudbg, "together")

    def each(pattern):
        return [int(found[1]) if (found := re.search(pattern, text)) else None for text in texts]

    assert each(r"trace: (\d+) operations") == [0, 3, 6, 0, 3, 6]
    assert each(r"went bad at launch (\d+)") == [None, 6, None, None, 12, None]
    assert each(r"(\d+) hits? of breakpoints") == [0, 2, 2, 0, 0, 1]
    assert "if thread.x < 2" in texts[1] and "thread.x" not in texts[5]
    assert ["no problem buffers" in text for text in texts] == [True, False, True, True, False, True]


def test_threads_share_a_session_and_the_trace(gpudbg):
    _, report = run(gpudbg, "threads")
    assert report["traces"][0]["timed"] == 200


def test_the_calls_do_nothing_without_gpudbg(gpudbg):
    done = gpudbg.plain(command(gpudbg, "absent"))
    assert done.returncode == 0, output_of(done)


def test_a_forgotten_finding_in_a_function_is_found_again(gpudbg):
    _, report = run(gpudbg, "repeats_in_a_function", status=66)
    assert [(finding["launch"], finding["count"]) for finding in report["findings"]] == [(1, 1), (2, 1)]
