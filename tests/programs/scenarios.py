"""Runs the C programs in launching/, whose rig.h says how they work."""

from pathlib import Path

from harness import alarms, output_of

FOLDER = Path(__file__).parent / "launching"
KERNELS = FOLDER / "kernels.ptx"


def scenario(gpudbg, program, name, bug=False):
    return [gpudbg.cc(FOLDER / f"{program}.c"), KERNELS, name, *(["bug"] if bug else [])]


def only_alarm(done, report):
    assert len(alarms(report)) == 1, output_of(done)
    return alarms(report)[0]


def judge(gpudbg, program, name, kernel, launch, launches, kind="oob", refused=False, **settings):
    """With its bug, one finding in that kernel and launch (if not None); without, none. All is checked.

    With `refused`, it also makes a launch that the driver refuses, which is a finding of its own.
    """
    for bug in (True, False):
        done, report = gpudbg.checked(scenario(gpudbg, program, name, bug), **settings)
        assert (done.returncode, done.stdout) == (66 if bug or refused else 0, "ok\n"), output_of(done)
        if refused:
            assert "it did not run" in report["findings"].pop(0)["detail"], output_of(done)
        coverage = report["coverage"]
        assert (coverage["launches"], coverage["checked"]) == (launches, launches), output_of(done)
        if bug:
            finding = only_alarm(done, report)
            assert (finding["kind"], finding["kernel"]) == (kind, kernel), output_of(done)
            assert launch in (None, finding["launch"]), output_of(done)
        else:
            assert not report["findings"], output_of(done)
    return finding
