"""The limits of docs/limits.md. What is past one is refused by name."""

import struct

import pytest
from harness import ROOT, output_of
from loads import expect_unchecked, image

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"
MIB = 2**20


def kernel(body, before=""):
    start = ".visible .entry k(.param .u64 p)\n{\n.reg .b64 %a;\nld.param.u64 %a, [p];\n"
    return f"{HEADER}{before}{start}{body}\nret;\n}}\n"


def expect_refusal(done, words):
    assert (done.returncode, done.stdout) == (2, ""), output_of(done)
    assert words in done.stderr


def fatbin_that_unpacks_to(size):
    """Of PTX for sm_75 in a zstd frame, which says its size at its start."""
    frame = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", size) + bytes(11)
    entry = struct.pack("<HHIQIIHHI8xQ8xQ", 1, 0x101, 64, len(frame), len(frame), 0, 0, 8, 75, 0x8000, size)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry + frame)) + entry + frame


@pytest.mark.no_device
class TestRefusals:
    @pytest.mark.parametrize("command", [["ptx", "extract"], ["doctor", "--sim"]])
    def test_a_file(self, gpudbg, command):
        with open(gpudbg.folder / "hole", "wb") as file:
            file.truncate(4096 * MIB + 1)
        done = gpudbg.cli(*command, "./hole")
        assert done.returncode == 2
        assert "hole: it is larger than gpudbg's limit of 4096 MiB" in done.stderr

    def test_unpacked_code(self, gpudbg):
        (gpudbg.folder / "bomb").write_bytes(fatbin_that_unpacks_to(1024 * MIB + 1))
        expect_refusal(gpudbg.cli("ptx", "extract", "bomb"), "takes 1025 MiB, and gpudbg's limit is 1024 MiB")

    @pytest.mark.parametrize(
        ("body", "words"),
        [
            ("{" * 100_000, "nested more than 256 deep"),
            ("mov.b64 %a, " + "{" * 100_000, "nested more than 256 deep"),
            ("mov.b64 %a, " + "(" * 100_000, "nested more than 256 deep"),
            ("mov.b64 %a, " + "-~" * 100_000, "nested more than 256 deep"),
            ("mov.b64 %a, " + "1?" * 100_000, "nested more than 256 deep"),
            (".local .b8 a" + "[1]" * 100_000, "more than 16 dimensions"),
            ("ld" + ".global" * 100_000, "may not exceed 512 bytes"),
            ("t: .branchtargets L<4000000000>;", "4096"),
        ],
        ids=["blocks", "vectors", "brackets", "signs", "choices", "dimensions", "modifiers", "labels"],
    )
    def test_ptx(self, gpudbg, body, words):
        expect_refusal(gpudbg.cli("ptx", "instrument", "-", stdin=kernel(body)), words)

    def test_loops(self, gpudbg):
        def nest(depth):
            labels = [f"L{i}" for i in range(depth)]
            jumps = "".join(f"@%p bra {label};\n" for label in reversed(labels))
            return kernel(
                ".reg .pred %p;\nsetp.eq.u64 %p, %a, 0;\n"
                + "".join(f"{label}: not.pred %p, %p;\n" for label in labels)
                + jumps
            )

        assert gpudbg.cli("ptx", "lint", "-", stdin=nest(1000)).returncode == 0
        expect_refusal(
            gpudbg.cli("ptx", "lint", "-", stdin=nest(50_000)), "loops are nested more than 1000 deep"
        )

    def test_a_line_of_a_log(self, gpudbg):
        with open(gpudbg.folder / "log", "wb") as file:
            file.write((ROOT / "tests/logs/version-1.jsonl").read_bytes())
            file.truncate(65 * MIB)
        assert "a line is longer than 64 MiB" in gpudbg.cli("report", "log").stderr

    def test_a_condition(self, gpudbg):
        done = gpudbg.cli("run", "--break", "ptx:1 if " + "(" * 50_000, "true")
        expect_refusal(done, "nested too deeply")

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (kernel("st.global.u32 [%a];"), "the st.global.u32 at line 8 of its PTX has too few operands"),
            (f"{HEADER}.visible .entry k(.reg .u64 p) {{ ret; }}", "its parameter p is a register"),
        ],
    )
    def test_a_kernel_that_ptxas_would_refuse(self, gpudbg, text, words):
        assert f"k is left unchecked: {words}" in gpudbg.cli("ptx", "instrument", "-", stdin=text).stderr


@pytest.mark.sim_only
def test_a_module_with_too_much_ptx_runs_unchecked(gpudbg):
    large = gpudbg.folder / "large.ptx"
    large.write_bytes(image(gpudbg, "ptx").read_bytes().rstrip(b"\0") + b"//" + b"x" * 256 * MIB)
    words = "takes 257 MiB, and gpudbg's limit is 256 MiB"
    expect_unchecked(gpudbg, "file", large, words, sim_ptxas=None)
    for tool in ("instrument", "lint"):
        expect_refusal(gpudbg.cli("ptx", tool, large), words)
    large.unlink()


@pytest.mark.no_device
def test_calls_through_pointers_share_their_dispatch(gpudbg):
    def rewritten_size(count):
        functions = "".join(f".func f{i}() {{ ret; }}\n.global .u64 to{i} = f{i};\n" for i in range(count))
        calls = "{ any: .callprototype _ (); call %a, any; }\n" * count
        return len(gpudbg.cli("ptx", "instrument", "-", stdin=kernel(calls, functions)).stdout)

    assert 0 < rewritten_size(300) < 11 * rewritten_size(30)
