"""cuBLAS and cuBLASLt on the simulator."""

from pathlib import Path

import pytest
from harness import alarms, line_of, output_of

pytestmark = pytest.mark.sim_only

SOURCE = Path(__file__).with_name("simulator") / "blas.cu"


@pytest.fixture
def program(gpudbg):
    return gpudbg.nvcc(SOURCE, "-lcublas", "-lcublasLt")


@pytest.mark.parametrize("scenario", ["gemm", "level2", "level1", "epilogues", "lt_forms", "reset"])
def test_results_match_plain_loops(gpudbg, program, scenario):
    done = gpudbg.plain([program, scenario])
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", ""), output_of(done)


def test_its_work_is_unchecked_and_its_results_count_as_written(gpudbg, program):
    done, report = gpudbg.checked([program, "order"], checks="memory,init")
    assert (done.returncode, done.stdout, alarms(report)) == (0, "ok\n", []), output_of(done)
    assert (report["coverage"]["launches"], report["coverage"]["checked"]) == (7, 3)
    assert "cublas_gemm" in done.stderr


def test_an_overrun_is_blamed_on_the_programs_call(gpudbg, program):
    done, _ = gpudbg.checked([program, "overrun"])
    assert done.returncode == 66, output_of(done)
    assert f"launched from overrun blas.cu:{line_of(SOURCE, 'cublasSscal(handle, 5,')}" in done.stderr


def test_a_missing_routine_fails_a_run_that_ignores_it(gpudbg):
    source = gpudbg.source("ignores.c", "int cublasStrsm_v2(void); int main(void) { cublasStrsm_v2(); }")
    done = gpudbg.cli("run", "--sim", gpudbg.cc(source, "-l:libcublas.so.13"))
    assert (done.returncode, "cublasStrsm_v2 is not simulated" in done.stderr) == (2, True), output_of(done)


def test_bad_arguments_and_missing_routines_are_named(gpudbg, program):
    done = gpudbg.plain([program, "bad_arguments"])
    assert (done.returncode, done.stdout) == (0, "ok\n"), output_of(done)
    for message in [
        "cublasSgemm_v2 needs lda >= ",
        "cublasSsyrk_v2 is not simulated",
        "cublasSscal_v2 reads its first operand at the illegal address",
    ]:
        assert message in done.stderr
