"""gpudbg ptx, and the awkward modules in tests/ptx."""

import re

import pytest
from assembling import archs_for, assemble, expect_assembles, expect_strips_back, ptx_tool, tokens
from builds import tool
from harness import ROOT, alarms, output_of
from loads import SCALE, expect_same, image, loader, numbers

MODULES = sorted((ROOT / "tests/ptx").glob("*.ptx"))
each_module = pytest.mark.parametrize("module", MODULES, ids=lambda module: module.stem)
HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"


def text_of(path):
    return path.read_bytes().decode(errors="surrogateescape")


def expect_sound(gpudbg, original, archs, *flags):
    instrumented = ptx_tool(gpudbg.command, "instrument", original)
    expect_strips_back(gpudbg.command, original, instrumented)
    for arch in archs:
        expect_assembles(original, instrumented, arch, *flags)
    return instrumented


@pytest.mark.no_device
@each_module
def test_a_module_assembles_instrumented_and_strips_back(gpudbg, module):
    instrumented = expect_sound(gpudbg, text_of(module), archs_for(text_of(module)))
    assert ptx_tool(gpudbg.command, "instrument", instrumented) == instrumented
    everything = ptx_tool(gpudbg.command, "instrument", text_of(module), "--checks=all")
    expect_assembles(text_of(module), everything, archs_for(text_of(module))[0], "--Ofast-compile", "max")


# What each module's "Run:" line promises for in[i] = i, and the launch if it is not 32 threads and floats.
RUNS = {
    "comments": (lambda i: i + 3, {}),
    "crlf_and_tabs": (lambda i: i / 2, {}),
    "hopper": (lambda i: 2 * i + (i ^ 32), {"blocks": 2, "inputs": 64, "outputs": 64}),
    "indirect_control": (lambda i: (i + 2, 4 * i, i)[i % 3], {}),
    "initialisers": (lambda i: 2 * i + 24.5, {}),
    "inner_variables": (lambda i: i + 7 + 20 + 300 + 4000 + 32, {}),
    "mixed_address_spaces": (lambda i: 31, {}),
    "name_collisions": (lambda i: 3 * i + 5, {}),
    "old_target": (lambda i: i + (i ^ 1), {}),
    "one_line_and_split": (lambda i: 2 * i + 1, {}),
    "register_pressure": (lambda i: 56 * 56 * i + 1540, {"threads": 1024, "inputs": 57344, "outputs": 1024}),
    "rare_syntax": (lambda i: (i + 7, 2 * (i + 7))[i % 2], {}),
    "self_overwrite": (lambda i: i * i + 1, {"outputs": 128}),
    "voted_bits": (lambda i: i + 16, {}),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_module_gives_the_same_checked(gpudbg, name):
    expected, launch = RUNS[name]
    module = ROOT / f"tests/ptx/{name}.ptx"
    if int(archs_for(text_of(module))[0][3:]) > int(gpudbg.arch[3:]):
        pytest.skip("needs a newer GPU")
    command = loader(gpudbg, "path", module, **launch)
    threads = launch.get("blocks", 1) * launch.get("threads", 32)
    runs = [gpudbg.plain(command, sim_ptxas=None)]
    for origin in ("exact", "store"):
        done, report = gpudbg.checked(command, float_origin=origin, sim_ptxas=None)
        assert not alarms(report), output_of(done)
        assert report["coverage"]["checked"] + report["coverage"]["partial"] == 1, output_of(done)
        runs.append(done)
    for done in runs:
        assert done.returncode == 0, output_of(done)
        assert numbers(done)[:threads] == [expected(i) for i in range(threads)]


@pytest.mark.no_device
@pytest.mark.parametrize(("algorithm", "flag"), [("scan", "-lineinfo"), ("adjacent_difference", "-G")])
def test_a_sample_of_the_corpus(gpudbg, algorithm, flag):
    flags = ["-arch=compute_90", "-ptx", f"-DALGORITHM_{algorithm}", flag]
    ptx = gpudbg.builds.compile(
        tool("nvcc"), ROOT / "tests/corpus/cub_algorithms.cu", flags, f"{algorithm}.ptx"
    )
    expect_sound(gpudbg, text_of(ptx), ["sm_90"], "-O0")


@pytest.mark.no_device
@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").glob("*.cu")), ids=lambda case: case.stem)
def test_a_case_assembles_for_the_oldest_target(gpudbg, case):
    """The cases are built for sm_90. Most use nothing that sm_75 lacks, and then the checks must not."""
    ptx = gpudbg.cli("ptx", "extract", gpudbg.nvcc(case, "-DFIXED")).stdout
    original = re.sub(r"\.target sm_\w+", ".target sm_75", ptx)
    done = assemble(ptx_tool(gpudbg.command, "instrument", original), "sm_75", "-O0")
    if done.returncode != 0 and assemble(original, "sm_75", "-O0").returncode != 0:
        pytest.skip("it needs a newer GPU")
    assert done.returncode == 0, done.stderr


@pytest.mark.no_device
class TestCommand:
    def test_tokens_have_their_place_and_kind(self, gpudbg):
        done = gpudbg.cli("ptx", "tokens", "-", stdin="\ufeffL: // é\r\n  @%p ld.u32 x, 0x1f;")
        assert done.stdout.replace("\t", " ").splitlines() == [
            "1:1 label L",
            "1:2 punctuation :",
            "2:3 punctuation @",
            "2:4 register %p",
            "2:7 instruction ld.u32",
            "2:14 identifier x",
            "2:15 punctuation ,",
            "2:17 integer 0x1f",
            "2:21 punctuation ;",
        ]

    @pytest.mark.parametrize("kind", ["ptx", "cubin", "fatbin", "c"])
    def test_extract_finds_the_same_code_in_each_format(self, gpudbg, kind):
        def instructions(ptx):
            return [token for token in tokens(gpudbg.command, ptx) if token.startswith("instruction")]

        done = gpudbg.cli("ptx", "extract", image(gpudbg, kind))
        assert instructions(done.stdout) == instructions(text_of(image(gpudbg, "ptx"))) != []

    def test_one_of_several_modules_can_be_chosen(self, gpudbg):
        fatbin = image(gpudbg, "fatbin", *[f"-gencode=arch=compute_{n},code=compute_{n}" for n in (75, 90)])
        assert gpudbg.cli("ptx", "extract", fatbin).stdout.count("// Module ") == 2
        assert "choose one with --module" in gpudbg.cli("ptx", "instrument", fatbin).stderr
        chosen = [gpudbg.cli("ptx", "instrument", "--module", n, fatbin).stdout for n in "12"]
        assert {archs_for(ptx)[0] for ptx in chosen} == {"sm_75", "sm_90"}

    def test_instrumenting_again_starts_from_the_original(self, gpudbg):
        original = text_of(image(gpudbg, "ptx"))
        bounds = ptx_tool(gpudbg.command, "instrument", original, "--checks", "bounds")
        everything = ptx_tool(gpudbg.command, "instrument", original)
        assert bounds != everything == ptx_tool(gpudbg.command, "instrument", bounds)

    def test_an_instrumented_module_still_runs_and_is_checked(self, gpudbg):
        file = gpudbg.folder / "naïve ∑.ptx"
        file.write_text(gpudbg.cli("ptx", "instrument", image(gpudbg, "ptx", "-DVARIABLE")).stdout)
        assert numbers(expect_same(gpudbg, loader(gpudbg, "path", file)))[-1] == 93

    @pytest.mark.parametrize(
        ("arguments", "stdin", "message"),
        [
            (["strip", "-"], "", "<stdin>:1:1: expected '.version', but the text ends"),
            (["instrument", "-"], HEADER + ".entry k()\n{ add.u32 %r, 1 2; }", "<stdin>:5:17: expected ';'"),
            (["tokens", "-"], "mov\n 0x;", "<stdin>:2:2: this number has no digits"),
            (["extract", SCALE], "", "scale.cu:4:1: expected '.version', found '__device__'"),
            (["strip", "-"], ".version\0 8.0", "a NUL byte, at offset 8"),
            (["extract", "/bin/sh"], "", "holds no CUDA code"),
            (["extract", "missing"], "", "missing: No such file"),
            (["extract", "."], "", ".: Is a directory"),
            (["extract", "a", "b"], "", "takes one file"),
            (["extract", "--module", "2", "-"], HEADER, "there is no module 2"),
            (["strip", "--checks", "nan", "-"], HEADER, "unknown option --checks"),
            (["instrument", "--checks", "nope", "-"], HEADER, "--checks nope: expected"),
            (["mangle", "-"], "", "unknown tool 'mangle'"),
            ([], "", "expected gpudbg ptx"),
        ],
    )
    def test_bad_input_is_named(self, gpudbg, arguments, stdin, message):
        done = gpudbg.cli("ptx", *arguments, stdin=stdin)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr

    @pytest.mark.parametrize("kind", ["cubin", "fatbin"])
    def test_a_cut_image_is_called_damaged(self, gpudbg, kind):
        (gpudbg.folder / "cut").write_bytes(image(gpudbg, kind).read_bytes()[:700])
        done = gpudbg.cli("ptx", "extract", "cut")
        assert (done.returncode, f"damaged {kind}" in done.stderr) == (2, True), done.stderr

    def test_machine_code_alone_gets_the_remedy(self, gpudbg):
        done = gpudbg.cli("ptx", "extract", image(gpudbg, "cubin", lineinfo=False))
        assert (done.returncode, "no PTX: add -lineinfo" in done.stderr) == (2, True)


@pytest.mark.no_device
def test_an_input_that_is_linked_twice_is_read_once(gpudbg):
    caller, twice = (
        gpudbg.builds.compile(
            tool("ptxas"),
            gpudbg.source("part.ptx", HEADER + text),
            ["-arch=sm_90", "-c", "-lineinfo"],
            "part.cubin",
        )
        for text in (".extern .func f();\n.entry k() { call f; ret; }\n", ".weak .func f() { ret; }\n")
    )
    linked = gpudbg.builds.compile(tool("nvlink"), caller, [twice, twice, "-arch=sm_90"], "all.cubin")
    done = gpudbg.cli("ptx", "extract", linked)
    assert done.stdout.count(".version") == 2, output_of(done)
