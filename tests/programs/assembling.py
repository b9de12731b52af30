"""Judges what gpudbg makes of a PTX module: it must parse, assemble when instrumented, and strip back."""

import re
import subprocess
import tempfile
from pathlib import Path

from builds import tool

ARCHS = (75, 90, 120)


def archs_for(ptx):
    """The module's own target, and those of ARCHS that it allows."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", ptx, flags=re.DOTALL)
    number, suffix = re.search(r"\.target\s+(?:sm|compute)_(\d+)([af]?)", code).groups()
    if suffix:
        return [f"sm_{number}{suffix}"]
    return [f"sm_{arch}" for arch in sorted({*ARCHS, max(int(number), ARCHS[0])}) if arch >= int(number)]


def assemble(ptx, arch, *flags):
    """ptxas's finished process."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "module.ptx"
        source.write_bytes(ptx.encode(errors="surrogateescape"))
        command = [tool("ptxas"), f"-arch={arch}", *flags, source, "-o", source.with_suffix(".cubin")]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")


def lost_optimisations(done):
    """ptxas reports a serialised wgmma, a dropped setmaxnreg and the like as C75xx."""
    return set(re.findall(r"C75\d\d", done.stderr))


def ptx_tool(command, name, ptx, *flags):
    done = subprocess.run(
        [command, "ptx", name, *flags, "-"], input=ptx.encode(errors="surrogateescape"), capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b""), f"ptx {name}: {done.stderr.decode(errors='replace')}"
    return done.stdout.decode(errors="surrogateescape")


def tokens(command, ptx):
    return [line.split("\t", 1)[1] for line in ptx_tool(command, "tokens", ptx).splitlines()]


def expect_assembles(original, instrumented, arch, *flags):
    done = assemble(instrumented, arch, *flags)
    assert done.returncode == 0, f"for {arch}: {done.stderr[:1500]}"
    if lost := lost_optimisations(done):
        new = lost - lost_optimisations(assemble(original, arch, *flags))
        assert not new, f"for {arch}: {done.stderr[:1500]}"


def expect_strips_back(command, original, instrumented):
    assert tokens(command, instrumented) != tokens(command, original), "nothing was added"
    assert tokens(command, ptx_tool(command, "strip", instrumented)) == tokens(command, original)
