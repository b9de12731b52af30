"""Programs find gpudbg's hooks wherever they would find the driver's functions, and nowhere else."""

import re
import subprocess

import pytest
from builds import toolkit
from harness import ROOT, output_of
from scenarios import FOLDER

HOOK = re.compile(r"^HOOK\((\w+), (\w*), \w+, \w+, (\w+),\s+(\([^)]*\))", re.MULTILINE)
TYPEDEF = re.compile(r"PFN_(cu\w+?)_v(\d+)(_pt..)?\)")
LATER_THAN_HEADER = re.compile("WithAttributesAsync|CaptureToCig|cuLaunchHostFunc_v2")
LEGACY, PER_THREAD = 1, 2


def runtime_look_ups():
    """What NVIDIA's CUDA 13.0 runtime asks the driver for when it starts."""
    rows = [line.split("\t") for line in (FOLDER / "cudart13-lookups.tsv").read_text().splitlines()[1:]]
    return [(name, int(version), int(flags)) for name, version, flags in rows]


def look_up(gpudbg, rows, preloaded):
    """The (result, file, symbol) of each."""
    program = gpudbg.cc(FOLDER / "look_ups.c", driver=False)
    stdin = "".join(f"{name}\t{version}\t{flags}\n" for name, version, flags in rows)
    done = gpudbg.run(program, gpudbg.environment(preloaded), stdin=stdin)
    assert (done.returncode, done.stderr) == (0, ""), output_of(done)
    return [tuple(line.split()) for line in done.stdout.splitlines()]


def hooks():
    """Each hook's base name and parameters, by its symbol."""
    found = {}
    tables = "".join(path.read_text() for path in (ROOT / "preload").rglob("*.def"))
    for base, suffix, twin, parameters in HOOK.findall(tables):
        for ending in ("",) if twin == "NO_TWIN" else ("", twin):
            found[base + suffix + ending] = base, parameters
    return found


def typedefs():
    """The (version, twin) of each ABI that NVIDIA's header gives a function."""
    found = {}
    for name, version, twin in TYPEDEF.findall((toolkit() / "include/cudaTypedefs.h").read_text()):
        found.setdefault(name, []).append((int(version), twin))
    return found


def exports(gpudbg):
    listing = subprocess.check_output(["nm", "-Dg", "--defined-only", gpudbg.preload], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_runtime_gets_a_hook_or_the_drivers_own(gpudbg):
    rows = runtime_look_ups()
    hooked = set()
    answers = zip(rows, look_up(gpudbg, rows, False), look_up(gpudbg, rows, True), strict=True)
    for row, plain, checked in answers:
        if checked[1] == gpudbg.preload.name:
            assert (checked[0], plain[0]) == ("0", "0"), row
            # A real driver's functions need not be the ones that it exports.
            assert plain[2] in (checked[2], "-"), row
            hooked.add(checked[2])
        else:
            assert checked == plain, row
    assert {"cuGetProcAddress_v2", "cuLaunchKernel", "cuLaunchKernel_ptsz", "cuMemAlloc_v2"} <= hooked


@pytest.mark.no_device
def test_each_version_gets_the_hook_that_has_its_abi(gpudbg):
    """NVIDIA's header is the judge: the compiler compares its type for each version with the hook's."""
    theirs = typedefs()
    ours = {symbol: hook for symbol, hook in hooks().items() if not LATER_THAN_HEADER.search(symbol)}
    rows = runtime_look_ups() + [
        (base, version, flags)
        for base in sorted({base for base, _ in ours.values()})
        for version in {13000, *(first + step for first, _ in theirs[base] for step in (-1, 0))}
        for flags in (0, LEGACY, PER_THREAD)
    ]
    claims, reached = set(), set()
    answers = zip(rows, look_up(gpudbg, rows, False), look_up(gpudbg, rows, True), strict=True)
    for (name, version, flags), (_, _, drivers), (_, file, symbol) in answers:
        assert symbol == drivers, (name, version, flags)
        assert (file == gpudbg.preload.name) == (drivers in ours), (name, version, flags)
        if symbol not in ours:
            continue
        known = [abi for abi in theirs[name] if abi[0] <= version and (flags == PER_THREAD or not abi[1])]
        typedef = "PFN_{}_v{}{}".format(name, *max(known))
        claims.add(
            f"_Static_assert(__builtin_types_compatible_p({typedef}, CUresult (*){ours[symbol][1]}), "
            f'"{symbol} is no {typedef}");\n'
        )
        reached.add(symbol)
    # The simulator has no per-thread twins of the calls that it refuses.
    for symbol in set(ours) - reached:
        assert symbol[:-5] in reached, symbol
        assert symbol[-5:] in {twin for _, twin in theirs[ours[symbol][0]]}, symbol
    header = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <cudaTypedefs.h>\n"
    gpudbg.cc(gpudbg.source("abi.c", header + "".join(sorted(claims))), "-c", driver=False)


@pytest.mark.no_device
def test_only_the_hooks_are_exported(gpudbg):
    others = re.compile(
        r"gpudbg|GPUDBG_|libnv|(nvrtcCompileProgram|__nvJitLinkCreate_13_0)@lib"
        r"|InitializeInjectionNvtx|_ZN3c10|_ZN2at6native"
    )
    assert {name for name in exports(gpudbg) if not others.match(name)} == {
        *hooks(),
        "dlsym",
        *("_exit", "_Exit", "quick_exit", "abort", "raise", "kill", "sigaction", "signal", "__sysv_signal"),
        *("execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve", "execveat"),
    }


@pytest.mark.no_device
@pytest.mark.unsanitized
def test_only_glibc_is_needed(gpudbg):
    headers = subprocess.check_output(["readelf", "-d", gpudbg.preload], text=True)
    needed = {name.split(".")[0] for name in re.findall(r"NEEDED.*\[(.*)\]", headers)}
    assert {"libc"} <= needed <= {"libc", "libdl", "libm", "libpthread", "ld-linux-x86-64"}


def test_dlsym_and_dlerror_answer_as_without_gpudbg(gpudbg):
    program = gpudbg.cc(FOLDER / "symbols.c", driver=False)
    plain, checked = gpudbg.plain(program), gpudbg.preloaded(program)
    assert "no driver cuLaunchKernel: missing, an error" in plain.stdout
    assert plain.stdout.endswith("cuInit: 0\nno error\n")
    assert (checked.returncode, checked.stdout) == (0, plain.stdout)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_other_preloads_find_what_comes_next(gpudbg, place):
    program = gpudbg.cc(FOLDER / "symbols.c", driver=False)
    layers = [gpudbg.cc(FOLDER / "layer.c", "-shared", "-fPIC", driver=False, name=f"{n}.so") for n in "ab"]
    plain = gpudbg.plain(program, env={"LD_PRELOAD": ":".join(map(str, layers))})
    layers.insert(place, gpudbg.preload)
    checked = gpudbg.plain(program, env={"LD_PRELOAD": ":".join(map(str, layers))})
    assert "2 layers" in plain.stdout
    assert "through a layer\nthrough a layer\ncuInit: 0" in plain.stdout
    assert (checked.returncode, checked.stdout) == (0, plain.stdout)
    assert "0 of 0 launches checked" in checked.stderr
