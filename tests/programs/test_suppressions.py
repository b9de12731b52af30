"""Suppressions, in the process and in gpudbg report."""

import pytest
from harness import ROOT, alarms, line_of, output_of
from jobs import SOURCE, job, log_of_bugs
from scenarios import only_alarm, scenario

BLUR = f"kind=oob kernel=blur file=job.cu line={line_of(SOURCE, 'none below it')}"


def rules(gpudbg, *lines):
    (gpudbg.folder / "known").write_text("".join(f"{line}\n" for line in lines))
    return "known"


def test_written_rules_make_the_report_and_the_next_run_clean(gpudbg):
    log = log_of_bugs(gpudbg, checks="bounds,nan,leak")
    assert gpudbg.cli("report", log, "--write-suppressions", "known").returncode == 0
    written = (gpudbg.folder / "known").read_text()
    assert written.startswith("gpudbg-suppressions 1\n") and f"\n{BLUR} argument=1 message=" in written
    shown = gpudbg.cli("report", log, "--fail-on=warning", suppressions="known")
    assert (shown.returncode, "0 errors, 0 warnings" in shown.stdout) == (0, True), shown.stdout

    settings = {"checks": "bounds,nan,leak", "suppressions": "known", "on_error": "abort"}
    done = gpudbg.preloaded(job(gpudbg, "bugs"), **settings)
    assert done.returncode == 0, output_of(done)
    assert "0 errors, 0 warnings" in done.stderr and "rules used, 0 unused in known\n" in done.stderr
    assert not list(gpudbg.folder.glob("gpudbg-*"))


NEIGHBOURS = ROOT / "tests/programs/neighbours.cu"
BUGS = [
    "read",
    "other_buffer",
    "write",
    "caller",
    "other_caller",
    "inlined",
    "other_inlined",
    "copy",
    "other_copy",
]


def neighbours(gpudbg, *flags):
    return gpudbg.nvcc(NEIGHBOURS, "-g", f"-I{gpudbg.prefix}/include", *flags)


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
def test_a_written_rule_hides_no_neighbouring_bug(gpudbg, flags):
    """Each bug shares a line with another. With all of them at once, the rule for one leaves the rest."""
    program = neighbours(gpudbg, *flags)
    # The .loc lines of a debug build do not say where a function was inlined.
    bugs = [bug for bug in BUGS if not (flags and bug == "other_inlined")]
    done, report = gpudbg.checked([program, *bugs], log="all")
    assert sorted(each["count"] for each in alarms(report)) == [1, 1, *range(1, len(bugs) - 1)], output_of(
        done
    )
    written = gpudbg.cli("report", "all", "--write-suppressions=-").stdout.splitlines()
    each = [line for line in written if line.startswith("kind=")]
    for rule in each:
        shown = gpudbg.cli("report", "all", "--suppressions", rules(gpudbg, rule))
        assert "suppressed 1 finding;" in shown.stdout, rule
    assert gpudbg.preloaded([program, *bugs], suppressions=rules(gpudbg, *each)).returncode == 0


def test_a_rule_for_one_call_leaves_a_later_call_of_the_same_function(gpudbg):
    known = rules(gpudbg, f"file=neighbours.cu line={line_of(NEIGHBOURS, 'first call')}")
    done, report = gpudbg.checked([neighbours(gpudbg), "caller", "other_caller"], suppressions=known)
    assert [frame["line"] for frame in only_alarm(done, report)["stack"]][1:] == [
        line_of(NEIGHBOURS, "second call")
    ]


def test_each_caller_of_an_assertion_has_its_own_finding(gpudbg):
    _, report = gpudbg.checked([neighbours(gpudbg), "assertions"])
    assert [(each["kind"], each["count"]) for each in alarms(report)] == [("assert", 1)] * 2


def test_a_recursion_is_one_finding_at_any_depth(gpudbg):
    done, report = gpudbg.checked([neighbours(gpudbg), "recursion"])
    assert only_alarm(done, report)["count"] == 15


def test_writing_keeps_what_the_file_has_and_repeats_nothing(gpudbg):
    log = log_of_bugs(gpudbg)
    (gpudbg.folder / "known").write_text("kernel=blur # ours")
    for added in ("1 rule", "0 rules"):
        assert f"added {added} to known" in gpudbg.cli("report", log, "--write-suppressions=known").stderr
    written = (gpudbg.folder / "known").read_text()
    assert written.startswith("kernel=blur # ours\n") and written.count("kind=") == 1
    before = log.read_text()
    assert gpudbg.cli("report", log, "--write-suppressions", log).returncode == 2
    assert log.read_text() == before


def test_what_no_rule_matches_still_fails_the_run(gpudbg):
    known = rules(gpudbg, "kind=nan", "kind=oob file=job.cu line=1")
    done, report = gpudbg.checked(job(gpudbg, "bugs"), suppressions=known)
    assert (done.returncode, [each["kind"] for each in alarms(report)]) == (66, ["oob"])
    assert "1 rule used, 1 unused in known\n  unused: known:2: kind=oob file=job.cu line=1\n" in done.stderr
    assert [rule["findings"] > 0 for rule in report["suppressions"]["rules"]] == [True, False]


def test_a_rule_that_the_process_used_is_not_called_unused_later(gpudbg):
    log = log_of_bugs(gpudbg, suppressions=rules(gpudbg, "kind=nan"))
    shown = gpudbg.cli("report", log, "--suppressions", rules(gpudbg, BLUR, "kind=nan"))
    assert (shown.returncode, "2 rules used, 0 unused" in shown.stdout) == (0, True), shown.stdout
    assert gpudbg.cli("report", log, "--suppressions=none", suppressions="known").returncode == 1


def test_run_finds_the_file_from_any_folder(gpudbg):
    command = ["env", "--chdir=/", *scenario(gpudbg, "process", "two_launches", True)]
    done = gpudbg.plain([gpudbg.command, "run", "--suppressions", rules(gpudbg, "kernel=fill"), *command])
    assert (done.returncode, "suppressed 1 finding;" in done.stderr) == (0, True), output_of(done)


@pytest.mark.parametrize(
    ("name", "message"), [("known", "known:2: kind=obo: expected"), ("absent", "absent: No such file")]
)
def test_a_bad_file_stops_the_commands_and_suppresses_nothing(gpudbg, name, message):
    rules(gpudbg, "kernel=fill", "kind=obo")
    command = scenario(gpudbg, "process", "two_launches", True)
    done = gpudbg.preloaded(command, suppressions=name, log="log.jsonl")
    assert (done.returncode, message in done.stderr) == (66, True), output_of(done)
    for arguments in (["run", "true"], ["report", "log.jsonl"]):
        refused = gpudbg.cli(*arguments, suppressions=name)
        assert (refused.returncode, refused.stdout, message in refused.stderr) == (2, "", True)
