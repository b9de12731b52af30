"""The Python package: how it starts, its sessions, the pytest plug-in and notebooks."""

import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import alarms, output_of

FOLDER = Path(__file__).with_name("python")


def python(gpudbg, *arguments, path=FOLDER, **settings):
    own = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_PLUGINS": None}
    return gpudbg.preloaded([sys.executable, *arguments], env=own, **settings)


def printed(done):
    assert done.stdout, output_of(done)
    return json.loads(done.stdout.splitlines()[-1])


# ---- Starting ----

STATE = (
    "import json, os, sys; print(json.dumps([os.environ.get('PYTHONPATH'), sys.path, sorted(sys.modules)]))"
)


@pytest.mark.no_device
@pytest.mark.parametrize("path", [None, "/one:/two"])
def test_a_python_without_a_framework_gets_only_the_import_hook(gpudbg, path):
    plain = printed(gpudbg.plain([sys.executable, "-c", STATE], env={"PYTHONPATH": path}))
    done = python(gpudbg, "-c", STATE, path=path)
    variable, folders, modules = printed(done)
    assert ([variable, folders], done.stderr) == (plain[:2], "")
    assert set(modules) - {"sitecustomize", *plain[2]} == {"gpudbg", "gpudbg._imports"}


@pytest.mark.no_device
def test_the_users_sitecustomize_still_runs_and_a_child_gets_the_glue(gpudbg):
    (gpudbg.folder / "sitecustomize.py").write_text("WHOSE = 'the user'\n")
    child = "import gpudbg, sitecustomize; print(gpudbg.is_active(), sitecustomize.WHOSE)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    done = python(gpudbg, "-c", parent, path=gpudbg.folder)
    assert (done.stdout, done.stderr) == ("True the user\n", "")


@pytest.mark.no_device
def test_a_framework_that_the_glue_does_not_fit_is_still_imported(gpudbg):
    (gpudbg.folder / "torch.py").write_text("NAME = 'not PyTorch'\n")
    program = "import torch; print(torch.NAME, type(torch.__loader__).__name__)"
    done = python(gpudbg, "-c", program, path=gpudbg.folder)
    assert done.stdout == "not PyTorch SourceFileLoader\n"
    assert "gpudbg: cannot attach to torch" in done.stderr


# ---- Sessions ----

SESSIONS = """
import json, gpudbg
from device import launch
launch(19)
answers = []
for floats, settings in [(20, {}), (32, {}), (21, {"allow": "oob"}), (22, {"kernels": "other"}), (23, {})]:
    with gpudbg.session(**settings) as found:
        launch(floats)
    answers.append([[each.severity, each.count, f"({floats} x 4" in each.detail, each.detail in found.text]
                    for each in found])
print(json.dumps(answers))
"""


def test_each_session_has_its_own_findings(gpudbg):
    done = python(gpudbg, "-c", SESSIONS)
    found = [[["error", 12, True, True]], [], [["note", 11, True, True]], [], [["error", 9, True, True]]]
    assert (printed(done), done.returncode) == (found, 66), output_of(done)


def test_an_allowed_finding_does_not_fail_the_run(gpudbg):
    program = "import gpudbg, device\nwith gpudbg.session(allow='oob'): device.launch(20)"
    done = python(gpudbg, "-c", program, log="run.jsonl")
    report = gpudbg.report("run.jsonl")
    assert (done.returncode, len(report["findings"]), alarms(report)) == (0, 1, []), output_of(done)


@pytest.mark.no_device
def test_without_gpudbg_a_session_finds_nothing(gpudbg):
    program = (
        "import gpudbg\nwith gpudbg.session(allow='oob') as found: pass\nprint(found, gpudbg.is_active())"
    )
    path = gpudbg.prefix / "lib/gpudbg/python"
    done = gpudbg.plain([sys.executable, "-B", "-c", program], env={"PYTHONPATH": path})
    assert (done.stdout, done.stderr) == ("[] False\n", "")


# ---- pytest ----


def outcomes(path):
    """Each test's outcome and the text of its failure, by its name."""
    found = {}
    for case in ElementTree.parse(path).iter("testcase"):
        problem = next((each for each in case if each.tag in ("failure", "error", "skipped")), None)
        outcome = "passed" if problem is None else problem.tag.replace("failure", "failed")
        found[case.get("name")] = outcome, "" if problem is None else problem.text
    return found


def run_suite(gpudbg, *arguments):
    for name in ("suite.py", "device.py"):
        shutil.copy(FOLDER / name, gpudbg.folder)
    # So that the plug-in is not one that this Python has installed.
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": os.environ.get("PYTHONPATH")}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--strict-markers",
        "-Werror",
        "--junit-xml=out.xml",
        "suite.py",
    ]
    checked = [gpudbg.command, "run", "--checks", "bounds,nan,race", "--", *command, *arguments]
    done = gpudbg.plain(checked, env=own)
    assert (gpudbg.folder / "out.xml").exists(), output_of(done)
    return done, outcomes(gpudbg.folder / "out.xml")


@pytest.mark.parametrize("arguments", [(), ("-p", "xdist", "-n2")], ids=["alone", "xdist"])
def test_the_test_whose_launch_had_an_error_fails(gpudbg, arguments):
    done, found = run_suite(gpudbg, *arguments)
    assert (done.returncode, len(found)) == (1, 17), output_of(done)
    assert {name: outcome for name, (outcome, _) in found.items()} == {
        name: name.split("_")[1] for name in found
    }
    for floats in (20, 24):
        assert f"({floats} x 4 bytes" in found[f"test_failed_overrun[{floats}]"][1]
    assert "expected oob, which was not found" in found["test_failed_for_want_of_it"][1]
    assert "'obb' is not a kind of finding" in found["test_failed_by_a_misspelling"][1]
    assert "its own failure" in done.stdout and "(26 x 4 bytes" in done.stdout
    assert "NaN" in done.stdout.partition("gpudbg: suite.py::test_passed_with_a_warning")[2]


def test_expected_findings_leave_the_run_green(gpudbg):
    done, found = run_suite(gpudbg, "-k", "test_passed")
    assert (done.returncode, len(found)) == (0, 5), output_of(done)


# ---- Notebooks ----

# Jupyter forwards stderr from another thread, so the text may come after the cell's end.
NOTEBOOK = """
import json
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
def run(cell):
    client.execute(cell)
    shown = ""
    while "launched from" not in shown or not shown.endswith("\\n"):
        shown += client.get_iopub_msg(timeout=60)["content"].get("text", "")
    return shown
try:
    client.execute("from device import DRIVER, prepare")
    print(json.dumps([run("x = 1\\nDRIVER.cuLaunchKernel(*prepare(20))") for _ in range(2)]))
finally:
    manager.shutdown_kernel(now=True)
"""


def test_a_cell_shows_its_finding_each_time_that_it_is_run(gpudbg):
    pytest.importorskip("ipykernel")
    own = {"PYTHONPATH": FOLDER, "HOME": gpudbg.folder, "TMPDIR": gpudbg.folder, "PYTEST_CURRENT_TEST": None}
    shown = printed(gpudbg.preloaded([sys.executable, "-B", "-c", NOTEBOOK], env=own))
    for launch, text in enumerate(shown, 1):
        assert f"out-of-bounds write of 4 bytes in divide, launch {launch}" in text
        assert ".py:2   DRIVER.cuLaunchKernel(*prepare(20))" in text
