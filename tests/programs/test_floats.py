"""What the NaN and Inf checks say, and that they leave the arithmetic as it was."""

import itertools
from pathlib import Path

import pytest
from assembling import ptx_tool
from harness import alarms, line_of, places
from machine_code import compare_clones, expressions
from test_checks import planted_in
from test_clients import FOLDER as CLIENTS
from test_clients import Client, Run

FOLDER = Path(__file__).parent / "checks"
# The library makes some of their infinite results as a mask is made, so only the cheap mode notes those.
LIKE_MASKS = {"erfinv", "lgamma", "lgammaf", "logb", "logbf", "rhypot", "tgamma", "y1"}


def ptx_of(gpudbg, source):
    return gpudbg.nvcc(source, "-arch=sm_90", "-ptx", name=f"{source.stem}.ptx").read_text()


@pytest.mark.no_device
@pytest.mark.parametrize("checks", ["bounds", "bounds,nan,inf"])
def test_machine_code_keeps_its_float_expressions(gpudbg, checks):
    instrumented = ptx_tool(
        gpudbg.command, "instrument", ptx_of(gpudbg, FOLDER / "fused.cu"), "--checks", checks
    )
    by_name = expressions(instrumented)
    assert any("fused" in first and "rounded" in second for _, first, second in by_name["determinant"])
    compared = compare_clones(by_name)
    assert len(compared) == (5 if checks == "bounds" else 10)
    assert {name: found for name, found in compared.items() if found.differing or found.unmatched} == {}


@pytest.mark.no_device
def test_the_comparison_tells_which_product_is_fused(gpudbg):
    ptx = ptx_of(gpudbg, FOLDER / "fused.cu")
    start = ptx.index("mul.f32", ptx.index(".entry determinant"))
    second = ptx.index("mul.f32", start + 1)
    choices = [expressions(f"{ptx[:at]}mul.rn{ptx[at + 3 :]}")["determinant"] for at in (start, second)]
    compared = compare_clones({"k": choices[0], "__gpudbg_cheap0_k": choices[1]})
    assert compared["__gpudbg_cheap0_k"].differing
    assert expressions(ptx)["determinant"] in choices


@pytest.mark.parametrize("origin", ["exact", "store"])
def test_math_functions_warn_just_when_their_result_is_not_finite(gpudbg, origin):
    program = gpudbg.nvcc(FOLDER / "math.cu")
    assert gpudbg.plain([program, "first"], sim_ptxas=None).returncode == 0
    done, report = gpudbg.checked([program, "again"], checks="nan,inf", float_origin=origin, sim_ptxas=None)
    false_alarms, missed = [], set()
    for name, finite_launch, not_finite in map(str.split, done.stdout.splitlines()):
        own = [finding for finding in report["findings"] if finding["kernel"] == name]
        false_alarms += [finding for finding in own if finding["launch"] == int(finite_launch)]
        # Where it got out, -Inf cannot be told from a mask, and is a note.
        warned = [f for f in own if f["severity"] == "warning" or "may be a mask" in f.get("remark", "")]
        if sum(finding["count"] for finding in warned) < int(not_finite):
            missed.add(name.removeprefix("of_"))
    assert len(done.stdout.splitlines()) > 100
    assert not false_alarms
    assert missed <= (LIKE_MASKS if origin == "exact" else set())


EXPONENTIALS = """
#include <cmath>
#include <cstdlib>
#define ALL(X) X(float, expm1f, x) X(float, powf, 3 + threadIdx.x, x) X(float, ldexpf, x, 40 + threadIdx.x) \\
    X(double, cosh, x) X(double, sinh, x) X(double, exp2, x) X(double, exp10, x) X(double, expm1, x)
#define KERNEL(T, f, ...) extern "C" __global__ void of_##f(T *at) { T x = *at; *at = f(__VA_ARGS__); }
#define RUN(T, f, ...) { T x = atof(arguments[1]), *at; cudaMalloc(&at, sizeof x); \\
    cudaMemcpy(at, &x, sizeof x, cudaMemcpyHostToDevice); of_##f<<<1, 1>>>(at); }
ALL(KERNEL)
int main(int, char **arguments) { ALL(RUN) return cudaDeviceSynchronize(); }
"""


@pytest.mark.parametrize("origin", ["exact", "store"])
def test_an_exponential_only_passes_on_an_infinite_argument(gpudbg, origin):
    program = gpudbg.nvcc(gpudbg.source("exponentials.cu", EXPONENTIALS))
    for argument, births in [("inf", 0), ("1e30", 8)]:
        done, report = gpudbg.checked([program, argument], float_origin=origin)
        assert len({each["kernel"] for each in alarms(report)}) == len(report["findings"]) == births, (
            done.stderr
        )


@pytest.mark.parametrize(
    ("name", "origin"),
    [("floats", "store"), *itertools.product(["quotients", "distances"], ["exact", "store"])],
)
def test_either_clone_finds_each_birth_and_nothing_else(gpudbg, name, origin):
    if int(gpudbg.arch[3:]) < 90:
        pytest.skip("it needs compute capability 9.0")
    source = FOLDER / f"{name}.cu"
    planted, program = planted_in(source), gpudbg.nvcc(source)
    gpudbg.expect_clean([program, "0"], float_origin=origin)
    _, report = gpudbg.checked([program, "1"], float_origin=origin, sim_ptxas=None)
    found = {}
    for finding in alarms(report):
        line = min(line for file, line in places(finding) if file == source.name)
        found[line] = finding
    if name == "floats":
        # The cheap clone keeps one origin for all of a thread's own memory.
        found[line_of(source, "kept[i] = sqrtf")] = found.pop(line_of(source, "dropped[i] ="))
        planted[line_of(source, "kept[i] = sqrtf")] = ("nan", "division by zero")
    assert found.keys() == planted.keys()
    for line, (kind, words) in planted.items():
        assert found[line]["kind"] == kind
        assert words.removeprefix("Inf from ") in f"{found[line]['message']} {found[line]['detail']}"


@pytest.mark.parametrize(
    ("maker", "element", "story", "call"),
    [
        ("host", 5, "a copy or fill from the host put it there", "cudaMemcpy(middle"),
        ("kernel", 0, "launch 1 (take_root(float*, float const*)) stored a NaN", "take_root<<<"),
    ],
)
def test_a_nan_from_memory_is_traced_once(gpudbg, maker, element, story, call):
    source = FOLDER / "passed_on.cu"
    _, report = gpudbg.checked([gpudbg.nvcc(source), maker], checks="nan")
    (note,) = [finding for finding in report["findings"] if finding["severity"] == "note"]
    assert f"from allocation #2, element {element};" in note["detail"]
    assert story in note["remark"]
    assert (source.name, line_of(source, call)) in places(note)
    assert len(alarms(report)) == (1 if maker == "host" else 2)


def test_cheap_mode_tells_passing_on_from_another_birth(gpudbg):
    _, report = gpudbg.checked([gpudbg.nvcc(FOLDER / "passed_on.cu"), "kernel"], float_origin="store")
    severities = {finding["kernel"].partition("(")[0]: finding["severity"] for finding in report["findings"]}
    assert severities == {"take_root": "warning", "scale": "note", "shift": "note", "unrelated": "warning"}


@pytest.mark.parametrize("arguments", [(), ("--fixed",)], ids=["stored", "dropped"])
def test_tritons_padding_counts_only_if_it_is_stored(gpudbg, arguments):
    client = Client("triton_padding.py", ("triton",), "triton_padding.py")
    run = Run(gpudbg, client, *arguments)
    run.require(run.done.stdout.endswith("ok\n"), "the program failed")
    source = CLIENTS / client.program
    births = {(source.name, line_of(source, text)) for text in ("shares = sums", "values * 10")}
    found = alarms(run.report)
    run.require(set().union(*map(places, found)) == (set() if arguments else births), "wrong findings")
    run.require(all(each["kind"] == "nan" and each["launch"] > 16 for each in found), "an early finding")


@pytest.mark.no_device
@pytest.mark.parametrize("access", ["ld.local.f32 %s, [16]", "st.local.f32 [16], %s"])
def test_an_absolute_local_address_is_followed(gpudbg, access):
    ptx = f""".version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out) {{
    .reg .b64 %o; .reg .f32 %s; .reg .pred %p; .reg .b32 %t;
    ld.param.u64 %o, [out]; mov.u32 %t, %tid.x; cvt.rn.f32.u32 %s, %t; add.f32 %s, %s, %s;
    setp.ge.u32 %p, %t, 32; @%p {access};
    st.global.f32 [%o], %s;
    ret;
}}
"""
    assert {"__gpudbg_cheap0_k", "__gpudbg_exact0_k"} <= expressions(
        ptx_tool(gpudbg.command, "instrument", ptx)
    ).keys()


@pytest.mark.parametrize("origin", ["store", "exact"])
def test_a_nan_that_a_tensor_copy_may_drop_is_a_note(gpudbg, origin):
    program = gpudbg.nvcc(FOLDER / "clipped.cu")
    for arguments, printed, severity in [([], "finite\n", "note"), (["whole"], "NaN\n", "warning")]:
        done, report = gpudbg.checked([program, *arguments], float_origin=origin)
        assert (done.stdout, [each["severity"] for each in report["findings"]]) == (printed, [severity])
