"""The cache of rewritten kernels, as runs of a program see it."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import line_of, places
from loads import SCALE, image, overrun

pytestmark = pytest.mark.no_device


def run(gpudbg, file, **settings):
    """(whether anything was rewritten, the finding)."""
    settings = {"cache": "cache", "level": "trace", "sim_ptxas": None} | settings
    done, finding = overrun(gpudbg, "data", file, **settings)
    return "rewriting k" in done.stderr, finding


def entries(gpudbg):
    return sorted((gpudbg.folder / "cache").iterdir())


@pytest.mark.parametrize("flags", [[], ["-DVARIABLE"]], ids=["plain", "variable"])
def test_a_second_run_rewrites_nothing(gpudbg, flags):
    cubin = image(gpudbg, "cubin", *flags)
    (rewrote, first), (rewrote_again, second) = run(gpudbg, cubin), run(gpudbg, cubin)
    assert (rewrote, rewrote_again) == (True, False)
    assert (first["stack"], first["message"]) == (second["stack"], second["message"])


def test_options_that_shape_the_code_are_in_the_key(gpudbg):
    cubin = image(gpudbg, "cubin")
    changes = [{}, {"checks": "bounds"}, {"float_origin": "store"}, {"checks": "bounds"}, {"exit_code": 9}]
    assert [run(gpudbg, cubin, **change)[0] for change in changes] == [True, True, True, False, False]


def test_source_lines_are_in_the_key(gpudbg):
    """The PTX in these two cubins is the same, since its .loc lines are left out."""
    moved = gpudbg.source("scale.cu", "\n" + SCALE.read_text())
    run(gpudbg, image(gpudbg, "cubin"))
    _, finding = run(gpudbg, image(gpudbg, "cubin", source=moved))
    assert ("scale.cu", line_of(moved, "// the store")) in places(finding)


def test_the_build_is_in_the_key(gpudbg):
    cubin, other = image(gpudbg, "cubin"), gpudbg.folder / "libgpudbg.so"
    run(gpudbg, cubin)
    shutil.copy(gpudbg.preload, other)
    assert not run(gpudbg, cubin, env={"LD_PRELOAD": other})[0]
    build_id = b"\x14\0\0\0\x03\0\0\0GNU\0"
    content = bytearray(other.read_bytes())
    content[content.index(build_id) + len(build_id)] ^= 1
    other.write_bytes(content)
    assert run(gpudbg, cubin, env={"LD_PRELOAD": other})[0]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"st.", b"ld.")],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_entry_is_rebuilt(gpudbg, damage):
    cubin = image(gpudbg, "cubin")
    run(gpudbg, cubin)
    (entry,) = entries(gpudbg)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(gpudbg, cubin)[0] for _ in range(2)] == [True, False]


def test_processes_can_share_it(gpudbg):
    cubin = image(gpudbg, "cubin")
    run(gpudbg, cubin, checks="bounds")
    size = 3 * entries(gpudbg)[0].stat().st_size
    checks = ["bounds", "bounds,nan", "bounds,inf", "bounds,nan,inf"] * 3
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda names: run(gpudbg, cubin, checks=names, cache_size=size), checks))
    assert len({str(finding["stack"]) for _, finding in results}) == 1
    assert sum(entry.stat().st_size for entry in entries(gpudbg)) <= size
    assert {entry.suffix for entry in entries(gpudbg)} <= {".gpudbg"}


@pytest.mark.parametrize(("variable", "below"), [("HOME", ".cache/gpudbg"), ("XDG_CACHE_HOME", "gpudbg")])
def test_the_default_place_is_private(gpudbg, variable, below):
    base = gpudbg.folder / "base"
    run(gpudbg, image(gpudbg, "cubin"), cache=None, env={"XDG_CACHE_HOME": None, variable: base})
    (entry,) = (base / below).iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry.parent, entry)] == [0o700, 0o600]


@pytest.mark.parametrize("settings", [{"cache": "none"}, {"cache_size": 0}, {"cache_size": "1K"}])
def test_it_can_be_turned_off(gpudbg, settings):
    assert run(gpudbg, image(gpudbg, "cubin"), **settings)[0]
    assert [path.suffix for path in gpudbg.folder.rglob("*")] == [".jsonl"]


def test_a_folder_that_cannot_be_used_is_named_and_stops_nothing(gpudbg):
    (gpudbg.folder / "file").touch()
    done, _ = overrun(gpudbg, "data", image(gpudbg, "cubin"), cache="file/cache")
    assert f"cannot write to the cache in {gpudbg.folder}/file/cache: Not a directory" in done.stderr
