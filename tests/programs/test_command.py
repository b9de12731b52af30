"""The gpudbg command, and the installed tree."""

import json
import re
import shutil

import pytest
from harness import ROOT, output_of

pytestmark = pytest.mark.no_device

SAMPLE = ROOT / "tests/logs/version-1.jsonl"


def variables_under(gpudbg, *flags, **others):
    done = gpudbg.cli("run", *flags, "--", "env", "-0", **others)
    assert done.returncode == 0, output_of(done)
    return dict(entry.split("=", 1) for entry in done.stdout.split("\0") if entry), done.stderr


@pytest.mark.unsanitized
def test_flags_become_variables_and_win(gpudbg):
    found, stderr = variables_under(gpudbg, "--on-error", "trap", "--checks=all,-inf", on_error="bad")
    assert (found["GPUDBG_ON_ERROR"], found["GPUDBG_CHECKS"], stderr) == ("trap", "all,-inf", "")
    assert found["LD_PRELOAD"] == str(gpudbg.preload)
    assert str(gpudbg.simulator) not in found.get("LD_LIBRARY_PATH", "")


@pytest.mark.unsanitized
def test_the_loaders_variables_are_kept(gpudbg):
    found, _ = variables_under(gpudbg, "--sim", env={"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/a:/b"})
    assert found["LD_PRELOAD"] == f"libm.so.6:{gpudbg.preload}:{gpudbg.simulator}/libsimredirect.so"
    assert found["LD_LIBRARY_PATH"] == f"{gpudbg.simulator}:/a:/b"


@pytest.mark.unsanitized
def test_a_run_inside_a_run_preloads_once(gpudbg):
    done = gpudbg.cli("run", gpudbg.command, "run", "printenv", "LD_PRELOAD")
    assert done.stdout == f"{gpudbg.preload}\n"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("CUPY_COMPILE_WITH_PTX", None, "1"),
        ("CUPY_COMPILE_WITH_PTX", "0", "0"),
        ("PYCUDA_DEFAULT_NVCC_FLAGS", None, "-lineinfo"),
        ("PYCUDA_DEFAULT_NVCC_FLAGS", "--generate-line-info", "--generate-line-info"),
        ("XLA_PYTHON_CLIENT_ALLOCATOR", None, "platform"),
        ("XLA_PYTHON_CLIENT_ALLOCATOR", "default", "default"),
        ("XLA_FLAGS", "--a", "--a --xla_gpu_generate_line_info=true"),
        ("XLA_FLAGS", "--xla_gpu_generate_line_info=false", "--xla_gpu_generate_line_info=false"),
    ],
)
def test_framework_switches_yield_to_the_users(gpudbg, name, before, after):
    assert variables_under(gpudbg, env={name: before})[0][name] == after


def test_the_program_gets_its_arguments_and_stdin_and_gives_its_status(gpudbg):
    done = gpudbg.cli("run", "sh", "-c", 'cat; echo "$0"; exit 7', "--sim", stdin="in ")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in --sim\n", "")


@pytest.mark.parametrize(
    ("arguments", "settings", "status", "message"),
    [
        ([], {}, 2, "expected a command"),
        (["\x1b[2J"], {}, 2, r"unknown command '\x1b[2J'"),
        (["run", "--sim"], {}, 2, "run needs a program"),
        (["run", "--chex", "all", "true"], {}, 2, "unknown option --chex"),
        (["run", "--log", "--", "true"], {}, 2, "--log needs a value"),
        (["run", "--level=loud", "true"], {}, 2, "--level loud: expected one of off|"),
        (["run", "true"], {"exit_code": 256}, 2, "GPUDBG_EXIT_CODE=256: expected a number from 0 to 255"),
        (["run", "true"], {"chex": "all"}, 2, "GPUDBG_CHEX=all: unknown variable"),
        (["run", "./absent"], {}, 127, "cannot run ./absent: No such file"),
        (["run", "/"], {}, 126, "cannot run /: Permission denied"),
        (["report"], {}, 2, "report needs a log"),
        (["report", "--format", "yaml", SAMPLE], {}, 2, "expected one of text, json, sarif"),
        (["report", "absent"], {}, 2, "absent: No such file"),
        (["report", "."], {}, 2, ".: no gpudbg log is in this folder"),
        (["report", __file__], {}, 2, "not a gpudbg log"),
    ],
)
def test_a_mistake_gets_one_line(gpudbg, arguments, settings, status, message):
    done = gpudbg.cli(*arguments, **settings)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("name", ["moved", "with a blank"])
def test_the_tree_can_be_moved(gpudbg, name):
    moved = shutil.copytree(gpudbg.prefix, gpudbg.folder / name, symlinks=True)
    (gpudbg.folder / "link").symlink_to(moved / "bin/gpudbg")
    done = gpudbg.plain(["./link", "run", "--sim", "cat", "/proc/self/maps"])
    assert f"{moved}/lib/libgpudbg.so" in done.stdout, output_of(done)


def test_a_missing_library_is_named(gpudbg):
    done = gpudbg.plain([shutil.copy(gpudbg.command, gpudbg.folder), "run", "true"])
    assert done.returncode == 2
    assert "cannot find libgpudbg.so" in done.stderr


def test_pkg_config_follows_a_moved_tree(gpudbg):
    moved = shutil.copytree(gpudbg.prefix, gpudbg.folder / "moved", symlinks=True)
    places = {"gpudbg": "bin/gpudbg", "preload": "lib/libgpudbg.so", "simdir": "lib/gpudbg/sim"}
    for variable, place in places.items():
        command = ["pkg-config", f"--variable={variable}", "gpudbg"]
        done = gpudbg.plain(command, env={"PKG_CONFIG_PATH": moved / "lib/pkgconfig"})
        assert (moved / place).samefile(done.stdout.strip())


def test_the_manual_has_every_flag_in_the_help(gpudbg):
    flags = re.findall(r"^  (--[a-z-]+)", gpudbg.cli("--help").stdout, re.MULTILINE)
    manual = (gpudbg.prefix / "share/man/man1/gpudbg.1").read_text().replace("\\-", "-")
    assert "--on-error" in flags
    assert [flag for flag in flags if flag not in manual] == []


def test_version(gpudbg):
    assert re.fullmatch(r"gpudbg \d+\.\d+\.\d+\n", gpudbg.cli("--version").stdout)


def test_a_version_1_log_reads_as_text(gpudbg):
    done = gpudbg.cli("report", SAMPLE)
    assert (done.returncode, done.stdout) == (1, SAMPLE.with_suffix(".txt").read_text())


def test_a_version_1_log_reads_as_json(gpudbg):
    report = gpudbg.report(SAMPLE)
    oob, nan = report["findings"]
    assert (oob["kind"], oob["severity"], oob["count"], oob["launch"]) == ("oob", "error", 24, 3)
    assert (oob["block"], oob["thread"], oob["stack"][0]["line"]) == ([7, 0, 0], [104, 0, 0], 12)
    assert (nan["kind"], nan["severity"], nan["stack"][0]["ptx_line"]) == ("nan", "warning", 31)
    assert (report["coverage"]["launches"], report["coverage"]["checked"], report["complete"]) == (5, 4, True)


def test_warnings_alone_exit_0(gpudbg):
    log = "".join(line for line in SAMPLE.read_text().splitlines(keepends=True) if '"oob"' not in line)
    done = gpudbg.cli("report", "-", "--format=JSON", stdin=log)
    assert (done.returncode, len(json.loads(done.stdout)["findings"])) == (0, 1)


def test_one_unreadable_log_does_not_hide_the_others(gpudbg):
    done = gpudbg.cli("report", "absent", SAMPLE)
    assert done.returncode == 2
    assert "out-of-bounds write" in done.stdout
