"""Drivers that are older or newer than the toolkit, as the simulator acts them."""

import shutil

import pytest
from harness import alarms, output_of
from scenarios import judge, scenario

pytestmark = pytest.mark.sim_only

LATER_CALL = r"""
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
int main(void)
{
    void *found = NULL;
    int version;
    cuDriverGetVersion(&version);
    cuGetProcAddress("cuCtxRecordEvent", &found, version, 0, NULL);
    printf("%d %d %d\n", version, !!found, !!dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxRecordEvent"));
    fflush(stdout);
    cuCtxRecordEvent(NULL, NULL);
}
"""


def test_the_simulator_hides_later_calls_from_every_route(gpudbg):
    program = gpudbg.cc(gpudbg.source("later_call.c", LATER_CALL), "-Wl,-z,lazy")
    old, new = (gpudbg.plain(program, sim_driver=version) for version in (12040, 12050))
    assert (new.returncode, new.stdout) == (0, "12050 1 1\n"), output_of(new)
    assert old.stdout == "12040 0 0\n"
    assert "undefined symbol: cuCtxRecordEvent" in old.stderr


@pytest.mark.parametrize(
    ("version", "program", "name", "kernel", "launch", "launches"),
    [
        (12020, "launches", "library_kernel", "fill", 1, 1),
        (12020, "launches", "functions_module", "fill", 2, 2),
        (12020, "launches", "kernels_that_wait", "fill", 2, 2),
        (12020, "launches", "reset", "fill", 4, 4),
        (12020, "graphs", "captured", "add", 2, 4),
        (12020, "graphs", "beside_a_capture", "fill", 1, 2),
        (12020, "graphs", "hand_built", "add", 2, 2),
        (12020, "graphs", "children", "add", 2, 3),
        (12020, "graphs", "updated", "add", 4, 4),
        (12020, "graphs", "allocating", "add", 2, 6),
        (12040, "launches", "listed_kernel", "fill", 1, 1),
        (12040, "launches", "listed_function", "fill", 1, 1),
    ],
)
def test_launches_are_checked(gpudbg, version, program, name, kernel, launch, launches):
    judge(gpudbg, program, name, kernel, launch, launches, sim_driver=version)


def test_the_oldest_driver_takes_all_of_our_own_ptx(gpudbg):
    command = scenario(gpudbg, "graphs", "captured")
    settings = {"checks": "all,-leak", "inspect": "all", "trace": "1"}
    done, report = gpudbg.checked(command, sim_driver=12020, **settings)
    assert (done.returncode, report["coverage"]["checked"]) == (0, 4), output_of(done)
    assert report["traces"][0]["timed"] == report["traces"][0]["count"] > 0
    assert "CUDA_ERROR" not in done.stderr
    assert "missed" not in done.stderr


@pytest.mark.parametrize("version", [12010, 12020])
def test_a_driver_that_is_too_old_is_named(gpudbg, version):
    done = gpudbg.preloaded(scenario(gpudbg, "launches", "linked"), sim_driver=version)
    assert ("is for CUDA 12.1, but gpudbg needs 12.2" in done.stderr) == (version == 12010), output_of(done)
    shutil.copy(gpudbg.simulator / "libcuda.so.1", gpudbg.folder)
    shown = gpudbg.cli("doctor", env={"LD_LIBRARY_PATH": gpudbg.folder}, sim_driver=version).stdout
    assert "gpudbg needs 12.2" in shown
    assert ("update the driver" in shown) == (version == 12010)


def test_copies_with_attributes_are_followed(gpudbg):
    settings = {"sim_driver": 13020, "checks": "bounds,init"}
    gpudbg.expect_clean(scenario(gpudbg, "mistakes", "copy_with_attributes"), **settings)
    done, report = gpudbg.checked(scenario(gpudbg, "mistakes", "copy_with_attributes", bug=True), **settings)
    assert [finding["kind"] for finding in alarms(report)] == ["api", "api"], output_of(done)
