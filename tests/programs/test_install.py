"""What gets gpudbg to its users: the binary archive, completion, the manual and the CMake example.

scripts/test-install has the tests that need another build.
"""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from builds import tool
from harness import ROOT, output_of

pytestmark = [pytest.mark.no_device, pytest.mark.sim_only]

GLIBC = {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}
SECONDS = 60
# What is typed before a tab, and the line after it.
COMPLETIONS = [
    ("do", "doctor"),
    ("--vers", "--version"),
    ("ptx li", "ptx lint"),
    ("ptx lint --form", "ptx lint --format"),
    ("ptx lint --format sa", "ptx lint --format sarif"),
    ("ptx instrument --checks bo", "ptx instrument --checks bounds"),
    ("ptx strip on", "ptx strip only-file"),
    ("report --format ju", "report --format junit"),
    ("report --follow --fail-on w", "report --follow --fail-on warning"),
    ("report --follow on", "report --follow only-file"),
    ("report --on-e", "report --on-e"),
    ("run --float", "run --float-origin"),
    ("run --on-error t", "run --on-error trap"),
    ("run --on-error=t", "run --on-error=trap"),
    ("run --sim --checks all,-le", "run --sim --checks all,-leak"),
    ("run --break a.cu:4 --level=warn --on-e", "run --break a.cu:4 --level=warn --on-error"),
    ("run --log on", "run --log only-file"),
    ("run --log=on", "run --log=only-file"),
    ("run --exit-code on", "run --exit-code on"),
    ("run --sim -- only-p", "run --sim -- only-program"),
    ("run only-program --on-e", "run only-program --on-e"),
    ("run only-program only-f", "run only-program only-file"),
]
# Each loads the completion, and makes Ctrl-T show the line and clear it.
SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        "source $SHARE/bash-completion/completions/gpudbg\n"
        """bind -x '"\\C-t": echo "[[$READLINE_LINE]]"; READLINE_LINE='\n""",
    ),
    "zsh": (
        ["-f"],
        "fpath+=($SHARE/zsh/site-functions); autoload compinit; compinit -u -D\n"
        'show() { print "[[$BUFFER]]"; BUFFER=; }; zle -N show; bindkey -e; bindkey "^T" show\n',
    ),
}


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text)):
        assert select.select([terminal], [], [], SECONDS)[0], f"the shell stopped after {text!r}"
        text += os.read(terminal, 4096).decode()
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_the_line(gpudbg, shell):
    flags, setup = SHELLS[shell]
    (gpudbg.folder / "only-file").touch()
    (gpudbg.folder / "bin").mkdir()
    (gpudbg.folder / "bin/only-program").symlink_to("/bin/true")
    environment = {
        "PATH": f"{gpudbg.command.parent}:{gpudbg.folder}/bin:/usr/bin:/bin",
        "SHARE": str(gpudbg.prefix / "share"),
        "HOME": str(gpudbg.folder / "bin"),
        "TERM": "xterm",
    }
    terminal, other_end = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
    command = ["setsid", "--ctty", installed(shell), *flags, "-i"]
    with subprocess.Popen(command, env=environment, cwd=gpudbg.folder, **ends) as process:
        try:
            os.write(terminal, f"{setup}PS1=$((6 * 7))ready\n".encode())
            read_until(terminal, "42ready")
            lines = []
            for typed, _ in COMPLETIONS:
                os.write(terminal, f"gpudbg {typed}\t\x14".encode())
                lines.append((typed, read_until(terminal, r"\[\[gpudbg (.*?) ?\]\]")[1]))
        finally:
            process.kill()
            os.close(terminal)
            os.close(other_end)
    assert lines == COMPLETIONS


def test_every_option_in_the_help_is_offered_with_its_meaning(gpudbg):
    flags = re.findall(r"^  (--[a-z-]+)", gpudbg.cli("--help").stdout, re.MULTILINE)
    offered = dict(
        line.split("\t") for line in gpudbg.cli("complete-words", "run", "--").stdout.splitlines()[1:]
    )
    assert set(offered) == {*flags, "--sim", "--help"}
    assert offered["--level"] == "How much goes to stderr"


@pytest.mark.unsanitized
def test_the_manual_formats_without_a_warning(gpudbg):
    done = gpudbg.plain(
        [installed("groff"), "-man", "-ww", "-Tascii", gpudbg.prefix / "share/man/man1/gpudbg.1"]
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "NaN" in done.stdout


def test_the_page_for_sanitizer_users_names_only_flags_that_exist(gpudbg):
    rows = [line.split(" | ") for line in (ROOT / "docs/compute-sanitizer.md").read_text().splitlines()]
    named = set(re.findall(r"--[a-z][a-z-]+", " ".join(row[1] for row in rows if len(row) == 2)))
    assert "--checks" in named
    assert named <= set(re.findall(r"--[a-z-]+", gpudbg.cli("--help").stdout))


@pytest.mark.unsanitized
def test_the_archive_works_where_it_is_unpacked_and_needs_only_glibc(gpudbg):
    done = gpudbg.plain([ROOT / "scripts/make-archive", gpudbg.prefix, "."])
    assert done.returncode == 0, output_of(done)
    subprocess.run(["tar", "-xf", done.stdout.strip()], cwd=gpudbg.folder, check=True)
    tree = next(gpudbg.folder.glob("gpudbg-*/bin")).parent.rename(gpudbg.folder / "else where")
    assert {path.relative_to(gpudbg.prefix) for path in gpudbg.prefix.rglob("*")} <= {
        path.relative_to(tree) for path in tree.rglob("*")
    }
    programs = [tree / "bin/gpudbg", *tree.rglob("*.so*")]
    headers = subprocess.check_output(["readelf", "-d", *programs], text=True)
    needed = {name.split(".")[0] for name in re.findall(r"(?:NEEDED|PATH).*\[(.*)\]", headers)}
    assert needed <= GLIBC | {"libcuda"}  # the simulator's cuBLAS needs the simulator's driver

    command = [tree / "bin/gpudbg", "run", "--sim", gpudbg.nvcc(ROOT / "examples/scale.cu")]
    done = gpudbg.run(command, {})
    assert done.returncode == 66 and "scale.cu:13" in done.stderr, output_of(done)


def test_the_archive_names_a_prefix_that_is_wrong(gpudbg):
    done = gpudbg.plain([ROOT / "scripts/make-archive", "."])
    assert done.returncode == 2 and "lacks bin/gpudbg" in done.stderr


@pytest.mark.unsanitized
def test_the_cmake_example_fails_only_its_buggy_test(gpudbg):
    cmake, environment = installed("cmake"), {"PATH": os.environ["PATH"], "CUDACXX": str(tool("nvcc"))}
    configure = ["-S", ROOT / "examples/cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={gpudbg.prefix}"]
    for arguments in (configure, ["--build", "build"]):
        done = gpudbg.run([cmake, *arguments], environment, 5 * SECONDS)
        assert done.returncode == 0, output_of(done)
    done = gpudbg.run(["ctest", "--test-dir", "build", "--output-on-failure"], environment)
    assert re.findall(r"Test +#\d: (\w+) \W+(\w+)", done.stdout) == [
        ("scale_fixed", "Passed"),
        ("scale_buggy", "Failed"),
    ], output_of(done)
    assert "out-of-bounds write" in done.stdout and "scale.cu:13" in done.stdout
