"""GPUDBG_TOOLS: the tool API, and the example tools."""

import fcntl
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from builds import tool
from harness import ROOT, alarms, line_of, output_of

FOLDER = Path(__file__).parent / "tools"
SUBJECT = FOLDER / "subject.ptx"
GATHER = FOLDER / "gather.cu"
THREADS = range(4)
UNCHANGED = [20, 1022, 24, 1026]


def witness(gpudbg, *flags, code=None):
    headers = gpudbg.prefix / "include"
    own = [f"-I{headers}", "-arch=compute_75", "-rdc=true", "-ptx"]
    code = code or gpudbg.nvcc(FOLDER / "witness.cu", *own, name="witness.ptx")
    flags = [f"-I{headers}", "-shared", "-fPIC", f'-DCODE="{code}"', *flags]
    return gpudbg.cc(FOLDER / "witness.c", *flags, driver=False, name="witness.so")


class Run:
    def __init__(self, gpudbg, asked, way="once", **settings):
        command = [gpudbg.cc(FOLDER / "subject.c"), SUBJECT, way]
        settings = {"tools": witness(gpudbg)} | settings
        self.done, self.report = gpudbg.checked(command, env={"WITNESS": asked}, **settings)
        assert self.done.stdout, output_of(self.done)
        self.address, *self.values = map(int, self.done.stdout.split()[:-1])
        self.told = re.findall(r"^told: (.*)", self.done.stderr, re.M)
        self.seen = {}
        for tag, thread, value in re.findall(r"^seen: (.*): (\d): (\d+)$", self.done.stderr, re.M):
            self.seen.setdefault(tag, [[] for _ in THREADS])[int(thread)].append(int(value))


@pytest.mark.parametrize("checks", ["none", None, "bounds,init"])
def test_each_kind_of_argument(gpudbg, checks):
    run = Run(gpudbg, "arguments", "with_new_constant", checks=checks)
    expected = {
        "no guard": lambda thread: 1,
        "guard": lambda thread: thread == 0,
        "negated guard": lambda thread: thread % 2 == 0,
        "predicate": lambda thread: thread % 2,
        "predicates": lambda thread: thread % 2 | 2 | (thread == 0) << 2,
        "u32": lambda thread: 0xDEADBEEF,
        "u64": lambda thread: 0xFEDCBA9876543210,
        "16 bits": lambda thread: 0x3344,
        "float": lambda thread: 0x3FC00000,
        "64 bits": lambda thread: run.address,
        "before": lambda thread: thread,
        "after": lambda thread: thread + 10,
        "result": lambda thread: 2 * (thread + 10),
        "in callee": lambda thread: thread + 10,
        "launch u32": lambda thread: 501,
        "launch u64": lambda thread: 0x123456789ABC,
        "constant": lambda thread: 777,
        "parameter": lambda thread: 10,
        "two parameters": lambda thread: 0x33441122,
        "address": lambda thread: run.address + 4 * thread,
        "second address": lambda thread: run.address + 16,
        "shared": lambda thread: UNCHANGED[thread],
        "local": lambda thread: thread,
    }
    assert run.seen == {tag: [[value(thread)] for thread in THREADS] for tag, value in expected.items()}
    assert (run.values, alarms(run.report)) == (UNCHANGED, [])


def test_order_of_calls_and_callbacks(gpudbg):
    run = Run(gpudbg, "order")
    assert run.seen == {"order": [[1, 2, 3, 4]] * 4}
    assert run.told == [
        "start",
        "module, usable",
        "cuMemAlloc_v2 begins 0",
        "cuMemAlloc_v2 gave 0",
        "before subject 1, 4 threads, instrumented",
        "after 1",
        "exit",
    ]


def test_each_replay_of_a_graph_has_its_own_values(gpudbg):
    run = Run(gpudbg, "launch value", "in_graph")
    assert run.seen == {"launch u32": [[501, 502, 503]] * 4}
    assert {"before subject 3, 4 threads, instrumented, in a graph", "after 3"} <= set(run.told)


@pytest.mark.parametrize(("asked", "values"), [("replace", [1007] * 4), ("remove", [20, 22, 24, 26])])
def test_changed_instructions(gpudbg, asked, values):
    assert Run(gpudbg, asked).values == values
    assert Run(gpudbg, "order").values == UNCHANGED, "a tool's rewrite came from the cache"


def test_no_record_is_lost_when_the_ring_fills(gpudbg):
    assert Run(gpudbg, "flood").seen == {"flood": [[99999]] * 4}


def test_what_an_instruction_tells(gpudbg):
    text = Run(gpudbg, "describe").done.stderr

    def told_of(instruction):
        found = re.search(rf"^\d+, PTX line (\d+): {re.escape(instruction)}\n((?:  .*\n)+)", text, re.M)
        assert found, text
        facts = dict(line.strip().split(": ", 1) for line in found[2].splitlines())
        first = instruction.split()[0]
        assert SUBJECT.read_text()[int(facts["offset"]) :].startswith(first)
        assert SUBJECT.read_text().splitlines()[int(found[1]) - 1].strip().startswith(first)
        assert facts["past the last operand"] == "0"
        return facts

    assert (
        "function subject of subject, calling twice\nblock 0: 16 from 0, 2 successors\nblock 1: 1 from 16,"
        in text
    )
    assert "function twice of subject, calling nothing" in text
    store = told_of("st.global.b32 [%address], %result")
    assert store["opcode"] == "st.global.b32 (st), block 2"
    assert store["memory"] == "global, store, extended, 4 bytes"
    assert (store["operand 0"], store["operand 1"]) == ("memory [%address]", "register %result")
    assert told_of("st.shared.b32 [%cell+16], %result")["memory"] == "shared, store, 4 bytes"
    assert told_of("st.local.b32 [own+4], %thread")["memory"] == "local, store, 4 bytes"
    copy = told_of("@%first cp.async.ca.shared.global [cells], [%out+16], 16")
    assert (copy["memory"], copy["guard"]) == ("global-to-shared, load, store, extended, 16 bytes", "%first")
    assert told_of("@%biased add.s32 %sum, %sum, %bias")["guard"] == "%biased, uniform"
    assert told_of("@!%odd bra done")["guard"] == "!%odd"
    assert told_of("mov.u32 %thread, %tid.x")["operand 1"] == "special %tid.x"
    assert "memory" not in told_of("and.b32 %bit, %thread, 1")


MISTAKES = {
    "unknown function": "its device code has no function missing",
    "too few": "see32 takes 3 arguments, and is given 2",
    "too many": "argument 0 of same has 32 bits, and is given 64",
    "wrong size": "argument 2 of see32 has 32 bits, and is given 64",
    "no address": "and.b32 has no address 0",
    "no register": "see32 is given no register of this function",
    "no constant": "no word of table starts at byte 12",
    "no parameter": "no word of the kernel's parameters starts at byte 16",
    "no result": "see32 does not return the 32 bits that %sum takes",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_and_the_original_runs(gpudbg, mistake):
    run = Run(gpudbg, mistake)
    assert re.search(
        rf"the tool witness.so, at PTX line \d+: {re.escape(MISTAKES[mistake])}", run.done.stderr
    )
    assert (run.values, run.report["coverage"]["checked"]) == (UNCHANGED, 0)
    assert "before subject 1, 4 threads, original" in run.told


def test_unusable_tools_are_named_and_left_out(gpudbg):
    stateful = gpudbg.source(
        "stateful.ptx", ".version 8.0\n.target sm_75\n.address_size 64\n.global .b32 total;\n"
    )
    reasons = {
        witness(gpudbg, "-DVERSION=99"): "it is built for version 99 of the tool API",
        witness(gpudbg, code="absent.ptx"): "absent.ptx, cannot be read: No such file",
        witness(gpudbg, code=GATHER): "its device code is not PTX: line \\d+, column",
        witness(gpudbg, code=stateful): "its device code has the variable total",
        "libm.so.6": "it does not define gpudbg_tool_main",
        "absent.so": "cannot open shared object file",
    }
    run = Run(gpudbg, "remove", tools=",".join(map(str, reasons)))
    for name, reason in reasons.items():
        assert re.search(f"the tool {re.escape(str(name))} is not used: .*{reason}", run.done.stderr)
    assert (run.values, run.told, run.report["coverage"]["checked"]) == (UNCHANGED, [], 1)


@pytest.fixture
def examples(gpudbg):
    """Built as a user would, away from the sources."""
    folder = gpudbg.builds.folder / "example-tools"
    folder.mkdir(exist_ok=True)
    own = {
        "PKG_CONFIG_PATH": str(gpudbg.prefix / "lib/pkgconfig"),
        "PATH": f"{tool('nvcc').parent}:{os.environ['PATH']}",
    }
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(
            ["make", "-f", ROOT / "examples/tools/Makefile"], cwd=folder, env=os.environ | own, check=True
        )
    return folder


@pytest.mark.sim_only
@pytest.mark.parametrize(("flags", "checks"), [([], "none"), ([], None), (["-G"], "none")])
def test_count_equals_the_simulators(gpudbg, examples, flags, checks):
    program = gpudbg.nvcc(GATHER, *flags)
    stats = gpudbg.folder / "stats.json"
    assert gpudbg.plain(program, sim_stats=stats).returncode == 0
    done, _ = gpudbg.checked(program, tools=examples / "count.so", checks=checks)
    assert f"count: {json.loads(stats.read_text())['warp_instructions']} warp instructions" in done.stderr


def test_memory_trace_equals_the_hosts_addresses(gpudbg, examples):
    settings = {"tools": examples / "memory_trace.so", "kernels": "gather*", "env": {"MEMORY_TRACE": "1"}}
    done, _ = gpudbg.checked(gpudbg.nvcc(GATHER), **settings)
    source, target = map(int, done.stdout.split()[:2])
    load, store = (
        f"gather.cu:{line_of(GATHER, 'x = in[')} load",
        f"gather.cu:{line_of(GATHER, 'out[i] =')} store",
    )
    expected = [f"{load} 4 at {source + 32 * i:#x}" for i in range(96)]
    expected += [f"{store} 4 at {target + 4 * i:#x}" for i in range(96)]
    assert sorted(re.findall(r"^trace: (.*)", done.stderr, re.M)) == sorted(expected)
    assert re.search(rf"{load}: \d+ requests, 96 sectors, 12% used", done.stderr)
    assert re.search(rf"{store}: \d+ requests, 12 sectors, 100% used", done.stderr)


def test_two_tools_beside_the_checks(gpudbg, examples):
    injected = {"INJECT_LINE": line_of(GATHER, "x * factor"), "INJECT_THREAD": 5}
    tools = f"{examples}/opcodes.so,{examples}/inject.so"
    done, report = gpudbg.checked([gpudbg.nvcc(GATHER), "beyond"], env=injected, tools=tools)
    assert done.stdout.split()[2:] == ["6", "-6"], output_of(done)
    assert re.search(r"opcodes: +128 st.global.f32\n", done.stderr)
    assert [(each["kind"], each["stack"][0]["line"]) for each in alarms(report)] == [
        ("oob", line_of(GATHER, "x = in["))
    ]
