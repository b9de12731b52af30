"""Breakpoints, watchpoints, and the pause."""

import os
import pty
import random
import select
import signal
import struct
import subprocess
from pathlib import Path

import assembling
import machine_code
import pytest
from harness import ROOT, SECONDS, alarms, line_of, output_of, places

SOURCE = Path(__file__).parent / "breaks/points.cu"
STORE = line_of(SOURCE, "scale's store")
either_checks = pytest.mark.parametrize("checks", [None, "none"])


def build(gpudbg, source=SOURCE, *flags):
    return gpudbg.nvcc(source, f"-I{gpudbg.prefix}/include", *flags)


def at(text):
    return f"points.cu:{line_of(SOURCE, text)}"


def run(gpudbg, *arguments, flags=(), points=None, **settings):
    """(finished process, hits, messages of the other notes) of a run that must stay correct."""
    program = build(gpudbg, SOURCE, *flags)
    done, report = gpudbg.checked([program, *arguments], **settings, **{"break": points})
    assert done.returncode == 0 and "cudaSuccess" in done.stdout, output_of(done)
    assert all(finding["kind"] == "inf" for finding in alarms(report)), output_of(done)
    hits = [finding for finding in report["findings"] if finding["kind"] in ("breakpoint", "watchpoint")]
    assert all(hit["severity"] == "note" for hit in hits)
    return done, hits, [finding["message"] for finding in report["findings"] if finding["kind"] == "api"]


def values(hit):
    return {value["name"]: value["value"] for value in hit.get("values", [])}


def counts(hits, points):
    return [sum(hit["count"] for hit in hits if hit["point"] == point) for point in range(1, points + 1)]


@either_checks
def test_a_hit_has_its_thread_and_registers(gpudbg, checks):
    done, (hit,), notes = run(
        gpudbg, points=f"points.cu:{STORE} if block.x == 7 && thread.x == 101 && launch == 3", checks=checks
    )
    assert done.stdout == "51 2997 cudaSuccess\n" and not notes
    assert (hit["count"], hit["launch"], hit["block"], hit["thread"]) == (1, 3, [7, 0, 0], [101, 0, 0])
    assert ("points.cu", STORE) in places(hit) and hit["host_stack"] and hit["time_ns"] > 0
    assert ("f32", "2991") in {(value["type"], value["value"]) for value in hit["values"]}
    assert "-G" in hit["remark"] and "= 2991 (f32)" in done.stderr


def test_conditions_count_what_they_say(gpudbg):
    expected = {
        "": 2000,
        "if block.x == 7 && thread.x > 100": 6,
        "if block.x < 1 || block.x >= 7 && thread.x != 0": 2 * (128 + 103),
        "if (block.x < 1 || block.x >= 7) && !(thread.x > 0)": 4,
        "if hits > 1990": 10,
        "if launch == 2 || thread.y == 1": 0,
    }
    _, hits, _ = run(gpudbg, points=";".join(f"breaks/points.cu:{STORE} {text}" for text in expected))
    assert counts(hits, len(expected)) == list(expected.values())


def test_ptx_lines_and_registers_are_those_that_a_hit_shows(gpudbg):
    _, (first,), _ = run(gpudbg, points=f"points.cu:{STORE} if thread.x == 7 && block.x == 0")
    (name,) = [name for name, value in values(first).items() if value == "14"]
    line = first["stack"][0]["ptx_line"]
    _, (hit,), notes = run(gpudbg, points=f"ptx:{line} if {name} > 2990.5; ptx:{line} if %r999 == 1")
    assert (hit["count"], hit["launch"]) == (3, 3)
    assert len(notes) == 1 and "`%r999` has no value" in notes[0]


@either_checks
def test_a_variable_without_debug_information_is_blamed_on_that(gpudbg, checks):
    _, hits, notes = run(gpudbg, points=f"points.cu:{STORE} if i == 997", checks=checks)
    assert not hits and len(notes) == 1 and "needs a build with -G" in notes[0]


def test_a_debug_build_has_variables(gpudbg):
    points = f"points.cu:{STORE} if i == 997 && value > 2000; {at('in a loop')}"
    _, (hit,), _ = run(gpudbg, flags=["-G"], points=points)
    assert hit["count"] == 1 and "remark" not in hit
    assert values(hit).items() >= {"i": "997", "value": "2991", "n": "1000", "k": "3"}.items()
    _, (hit,), _ = run(gpudbg, "shapes", flags=["-G"], points=f"{at('in a loop')} if row == 5")
    assert (hit["count"], values(hit)["row"], values(hit)["count"]) == (32, "5", "7")


def test_lines_count_once_each_time_they_run(gpudbg):
    lines = {"in a loop": 7 * 32, "a vector": 32, "to half": 17, "an atomic": 1}
    _, hits, _ = run(gpudbg, "shapes", points=";".join(map(at, lines)))
    assert counts(hits, len(lines)) == list(lines.values())
    lines = {
        "int i = block": 2048,
        "if (i < n)": 2048,
        "float value = in": 2000,
        "the call": 1,
        "put's store": 1,
    }
    _, hits, _ = run(gpudbg, points=";".join(map(at, lines)))
    assert counts(hits, len(lines)) == list(lines.values())


def test_points_that_match_nothing_say_so(gpudbg):
    line = line_of(SOURCE, "no code here")
    done, hits, notes = run(gpudbg, points=f"points.cu:{line};oints.cu:{STORE};kernel=gemm", watch="#9")
    assert not hits and len(notes) == 4
    assert "matches no code" in notes[0] and f"are {line - 1} and {line + 1}" in notes[0]
    assert "none from that file" in notes[1] and "none of the 3 launches" in notes[2] and "#2" in notes[3]
    assert notes[0] in done.stderr


@either_checks
def test_breakpoints_between_launches(gpudbg, checks):
    points = "KERNEL=sc*; launch=2; kernel=* if hits == 3; slower=1000s"
    _, hits, _ = run(gpudbg, points=points, checks=checks)
    found = [(hit["point"], hit["kernel"].split("(")[0], hit["launch"], hit["count"]) for hit in hits]
    assert found == [(1, "scale", 1, 2), (2, "stray", 2, 1), (3, "scale", 3, 1)]
    _, (hit,), _ = run(gpudbg, "slow", points="slower=1us", checks=checks)
    assert hit["launch"] == 1 and " ms on the device" in hit["detail"]


@either_checks
def test_the_first_value_that_is_not_finite(gpudbg, checks):
    _, (hit,), _ = run(gpudbg, "overflow", points="nonfinite", checks=checks)
    assert (hit["launch"], hit["count"], values(hit)["new"]) == (2, 1, "inf")
    assert hit["block"] == [7, 0, 0] and hit["thread"][0] >= 102
    _, (hit,), _ = run(gpudbg, "shapes", points="nonfinite", checks=checks)
    assert (hit["launch"], hit["thread"], hit["values"][0]["type"]) == (3, [16, 0, 0], "f16")
    assert not run(gpudbg, points="nonfinite", checks=checks)[1]


@either_checks
def test_who_overwrote_this_element(gpudbg, checks):
    _, hits, notes = run(gpudbg, watch="#2+68+4:w", checks=checks)
    (fill,) = [hit for hit in hits if "kernel" not in hit]
    scale, stray = [hit for hit in hits if "kernel" in hit]
    assert not notes and ("points.cu", line_of(SOURCE, "the fill")) in places(fill)
    assert values(fill)["new"] == "0x00000000"
    assert (scale["count"], scale["thread"], values(scale)) == (2, [17, 0, 0], {"old": "0", "new": "34"})
    assert (stray["block"], stray["thread"]) == ([1, 0, 0], [5, 0, 0])
    assert values(stray) == {"old": "34", "new": "-1.5"} and "offset 68 of allocation #2" in stray["detail"]
    assert places(stray) == {("points.cu", line_of(SOURCE, text)) for text in ("put's store", "the call")}


def test_reads_writes_and_conditions(gpudbg):
    expected = {
        "#1:r": 2000,
        "#1:w": 1,
        "#1+0x8+4:RW": 3,
        "#2:r": 1,
        "#2 if new < 0": 1,
        "#2 if old == -1.5": 1,
    }
    _, hits, _ = run(gpudbg, watch=";".join(expected))
    assert counts(hits, len(expected)) == list(expected.values())
    (upload,) = [hit for hit in hits if hit["point"] == 3 and "kernel" not in hit]
    assert values(upload)["new"] == "0x40000000 (1073741824, or 2 as a float)"


def test_vectors_halves_atomics_and_pitched_fills(gpudbg):
    _, hits, _ = run(gpudbg, "shapes", watch="#2+56+4; #2+2002+2; #2+3600+4; #2+2484+4; #2+2488+32")
    last = {hit["point"]: hit for hit in sorted(hits, key=lambda hit: hit.get("launch", 0))}
    assert (last[1]["thread"], values(last[1])) == ([3, 0, 0], {"old": "1", "new": "12"})
    assert values(last[2]) == {"old": "0", "new": "4096"}
    assert values(last[3]) == {"old": "0", "new": "3"} and "atomic" in last[3]["message"]
    assert counts(hits, 5)[3:] == [2, 1]


def test_a_storm_is_one_finding_with_a_true_count(gpudbg):
    _, hits, _ = run(gpudbg, "storm", points=at("an atomic"), watch="#2+0+4 if thread.x >= 0", checks="none")
    assert [hit["count"] for hit in hits] == [1 << 20, 1 << 20]
    assert sum(log.stat().st_size for log in gpudbg.folder.glob("*.jsonl")) < 20000


@either_checks
def test_graph_replays_are_seen(gpudbg, checks):
    _, hits, _ = run(
        gpudbg, "graph", points=f"points.cu:{STORE} if launch == 2", watch="#2+2000+4", checks=checks
    )
    assert counts(hits, 2) == [1000, 1 + 3 + 3]


@pytest.mark.parametrize(
    "scenario, checks", [("changes", None), ("changes", "none"), ("graph changes", None)]
)
def test_points_change_while_the_program_runs(gpudbg, scenario, checks):
    done, hits, _ = run(gpudbg, scenario, f"points.cu:{STORE} if thread.x == 0", checks=checks)
    assert done.stdout.splitlines()[:3] == ["added: 1(off)=16 2=6", "swapped: 1=24", "cleared:"]
    assert [(hit["launch"], hit["count"]) for hit in hits] == [(2, 24), (3, 6)]


def test_points_outlive_a_context(gpudbg):
    _, hits, _ = run(gpudbg, "reset", points=f"points.cu:{STORE}", watch="#1+0+4")
    assert counts(hits, 2) == [3000, 2]


def test_a_replay_takes_points(gpudbg):
    run(gpudbg, record="3", log="run.jsonl")
    points = ["--break", f"points.cu:{STORE} if block.x == 7", "--watch", "#2+68+4 if thread.x >= 0"]
    done = gpudbg.cli(
        "replay", *([] if gpudbg.gpu else ["--sim"]), "--log", "again.jsonl", *points, "run-3.gpurec"
    )
    assert done.returncode == 0, output_of(done)
    hits = {hit["point"]: hit for hit in gpudbg.report("again.jsonl")["findings"]}
    assert (hits[1]["count"], values(hits[2])) == (104, {"old": "-1.5", "new": "51"})


def test_a_point_may_come_before_the_first_cuda_call(gpudbg):
    assert counts(run(gpudbg, "early", points="launch=2")[1], 2) == [1, 2]


@either_checks
def test_a_replaced_module_keeps_the_points_that_it_was_loaded_with(gpudbg, checks):
    source = SOURCE.with_name("variable.cu")
    place = f"variable.cu:{line_of(source, 'store')}"
    settings = {"break": place, "watch": "#1+4+4:r", "checks": checks}
    done, report = gpudbg.checked([build(gpudbg, source), place], **settings)
    assert done.stdout == "96\n", output_of(done)
    hits = [finding for finding in report["findings"] if "point" in finding]
    assert counts(hits, 4) == [64, 0, 0, 1]
    assert f"breakpoint 3 ({place}) came after a module that has variables" in done.stderr


def test_the_cache_tells_points_apart(gpudbg):
    for _ in range(2):
        assert not run(gpudbg)[1]
        assert values(run(gpudbg, points=at("put's store"))[1][0])
        assert counts(run(gpudbg, points=at("scale's store"))[1], 1) == [2000]


def test_the_checks_still_work_beside_points(gpudbg):
    source = ROOT / "examples/scale.cu"
    settings = {"break": f"scale.cu:{line_of(source, 'out[i] =')}", "watch": "#2:rw"}
    _, report = gpudbg.checked(gpudbg.nvcc(source), **settings)
    _, plain = gpudbg.checked(gpudbg.nvcc(source))
    assert [(f["kind"], f["count"]) for f in alarms(report)] == [
        (f["kind"], f["count"]) for f in alarms(plain)
    ]
    assert {"oob", "breakpoint", "watchpoint"} <= {finding["kind"] for finding in report["findings"]}


def test_unchecked_launches_are_named(gpudbg):
    _, _, notes = run(gpudbg, watch="#2", kernels="scale")
    assert len(notes) == 1 and "GPUDBG_KERNELS leaves it out" in notes[0]


def test_bad_points_are_refused_with_the_cause(gpudbg):
    shown = gpudbg.cli("run", "--break", "launch=1; a.cu:3 if thread.w > 1", "--", "true")
    assert shown.returncode == 2 and "`thread.w > 1`" in shown.stderr
    done = gpudbg.preloaded([build(gpudbg), "refusals"])
    assert done.stdout == "2 2 2 2\n"
    for cause in ("at its end", "no kind of breakpoint", "the range is empty", "no point has the id 7"):
        assert cause in done.stderr
    assert gpudbg.plain([build(gpudbg), "refusals"]).stdout == "1 1 1 1\n"


@pytest.mark.no_device
@pytest.mark.parametrize("module", sorted((ROOT / "tests/ptx").glob("*.ptx")), ids=lambda path: path.stem)
def test_points_anywhere_assemble(gpudbg, module):
    ptx = module.read_text(errors="surrogateescape")
    lines = [number for number, line in enumerate(ptx.split("\n"), 1) if ";" in line]
    stops = [f"ptx:{line}" for line in random.Random(1).sample(lines, min(len(lines), 31))]
    points = ["--break", ";".join([*stops, "nonfinite"]), "--watch", "#1:rw"]
    instrumented = assembling.ptx_tool(gpudbg.command, "instrument", ptx, *points)
    assert "visit_probes" in instrumented
    done = assembling.assemble(instrumented, list(assembling.archs_for(ptx))[-1])
    assert done.returncode == 0, done.stderr[:1500]


@pytest.mark.no_device
def test_watched_code_fuses_as_the_original_does(gpudbg):
    ptx = gpudbg.nvcc(
        SOURCE.parents[1] / "checks/fused.cu", "-arch=sm_90", "-ptx", name="fused.ptx"
    ).read_text()
    instrumented = assembling.ptx_tool(
        gpudbg.command, "instrument", ptx, "--checks", "none", "--watch", "#1:rw"
    )
    compared = machine_code.compare_clones(machine_code.expressions(instrumented))
    assert len(compared) == 5 and not any(found.differing or found.unmatched for found in compared.values())


@pytest.fixture
def start(gpudbg):
    """Starts the program, to pause at its hits."""
    started = []

    def start(stream, **settings):
        environment = gpudbg.environment(True, **{"on_break": "pause"} | settings)
        streams = {"stdin": stream, "stdout": subprocess.PIPE, "stderr": stream}
        started.append(
            subprocess.Popen([build(gpudbg)], env=environment, cwd=gpudbg.folder, text=True, **streams)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def terminal():
    """(the program's end, a function that types a line and gives all up to the next prompt)"""
    ours, theirs = pty.openpty()

    def ask(line=None, prompts=True):
        if line is not None:
            os.write(ours, line.encode() + b"\n")
        answer = b""
        while prompts and not answer.endswith(b"(gpudbg) "):
            assert select.select([ours], [], [], SECONDS)[0], f"no prompt after {answer!r}"
            answer += os.read(ours, 4096)
        return answer.decode()

    yield theirs, ask
    os.close(ours)
    os.close(theirs)


@either_checks
def test_the_prompt(gpudbg, start, terminal, checks):
    theirs, ask = terminal
    process = start(theirs, checks=checks, **{"break": f"points.cu:{STORE} if block.x == 1 && thread.x == 2"})
    assert ask().count("launch 1") == 1
    assert "thread (2,0,0)" in ask("hit") and "main at " in ask("stack")
    assert "allocation #2 (4000 bytes)" in ask("allocations")
    assert "[998] 1996 1998\r\n" in ask("print #2 f32 998")
    assert "1998" in ask("summary #2 f32") and "saved 1000" in ask("save #2 f32 my out.npy")
    assert struct.unpack("1000f", (gpudbg.folder / "my out.npy").read_bytes()[-4000:])[17] == 34
    assert "no live allocation" in ask("print #9") and "only 1000" in ask("p #1 f32 1000")
    assert "no such command" in ask("frobnicate") and "No such file" in ask("save #1 f32 /missing/a.npy")
    assert "added watchpoint 2" in ask("watch #2+68+4 if new < 0")
    assert "old = 34, new = -1.5" in ask("continue")
    assert "disabled watchpoint 2" in ask("disable 2") and "disabled, hits: 1" in ask("points")
    assert "launch 3" in ask("c")
    ask("c", prompts=False)
    assert (process.communicate(timeout=SECONDS)[0], process.returncode) == ("51 2997 cudaSuccess\n", 0)


def test_quitting_at_a_fill_leaves_a_whole_log(gpudbg, start, terminal):
    theirs, ask = terminal
    process = start(theirs, watch="#2", log="quit.jsonl")
    assert "by cuMemset" in ask()
    ask("quit", prompts=False)
    assert (process.communicate(timeout=SECONDS)[0], process.returncode) == ("", 1)
    report = gpudbg.report("quit.jsonl")
    assert report["complete"] and [finding["kind"] for finding in report["findings"]] == ["watchpoint"]


def test_without_a_terminal_the_process_stops(start):
    process = start(subprocess.PIPE, on_break=None, on_error="pause", **{"break": "launch=2"})
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(signal.SIGCONT)
    stdout, stderr = process.communicate(timeout=SECONDS)
    assert f"gdb -p {process.pid}" in stderr and f"kill -CONT {process.pid}" in stderr
    assert stdout == "51 2997 cudaSuccess\n"
