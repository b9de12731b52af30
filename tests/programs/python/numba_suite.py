"""What numba-cuda's users do, in one process. test_cupy_numba.py runs it."""

import gpudbg
import numpy
import pytest
from numba import cuda, int32

pytestmark = pytest.mark.filterwarnings("ignore::numba.cuda.core.errors.NumbaPerformanceWarning")


def overrun(kernel, *arguments):
    with gpudbg.session(allow="oob") as found:
        kernel[1, 1](*arguments)
    (finding,) = found
    return finding, found.text


@cuda.jit(device=True)
def put(array, row):
    array[row, 0] = 1


def test_a_finding_has_a_short_name_a_line_and_an_index():
    @cuda.jit
    def fill(rows, other, out):
        other[0] = 1
        put(out, rows[1])

    arrays = cuda.device_array(3), numpy.zeros((7, 10), "float32")
    with gpudbg.session() as found:
        fill[1, 1]((0, 6), *arrays)
    assert found == []
    finding, text = overrun(fill, (0, 7), *arrays)
    assert "abi:" not in text and "_3c" not in text and "_an_index::fill" in text
    assert (finding.file, finding.line) == (__file__, put.py_func.__code__.co_firstlineno + 2)
    assert "out[7, 0], where out is float32[7, 10]" in text
    assert ".loc" not in fill.inspect_asm(fill.signatures[0]).replace(".local", "")
    assert "!dbg" not in fill.inspect_llvm(fill.signatures[0])


def test_a_choice_of_no_lines_is_kept():
    @cuda.jit(lineinfo=False)
    def fill(out):
        out[3] = 1

    finding, text = overrun(fill, cuda.device_array(3))
    assert finding.file != __file__ and "out[3], where out is float64[3]" in text


def test_a_debug_kernel_can_call_a_function_that_has_lines_by_default():
    @cuda.jit(debug=True, opt=False)
    def fill(out):
        put(out, 1)

    out = numpy.zeros((2, 1))
    fill[1, 1](out)
    assert out.tolist() == [[0], [1]]


@pytest.mark.filterwarnings("error::numba.cuda.core.errors.NumbaDebugInfoWarning")
def test_default_lines_serve_signatures_lambdas_and_linked_code():
    source = cuda.CUSource('extern "C" __device__ int three(int *result) { *result = 3; return 0; }')
    three, same = cuda.declare_device("three", "int32()", link=source), cuda.jit(lambda x: x)

    @cuda.jit((int32[:],), lto=True)
    def fill(out):
        out[same(three())] = 1

    assert ".file" not in fill.inspect_lto_ptx(fill.signatures[0])
    finding, _ = overrun(fill, cuda.device_array(3, "int32"))
    assert (finding.file, finding.line) == (__file__, fill.py_func.__code__.co_firstlineno + 2)


def test_a_kernel_that_numba_cannot_compile_with_lines_still_runs():
    @cuda.jit
    def count(out, tuples):
        out[0] = len(tuples)

    out = numpy.zeros(1)
    count[1, 1](out, ((), (), ()))
    assert out.tolist() == [3]


def test_a_kernel_that_numba_cannot_link_with_lines_still_runs(monkeypatch):
    monkeypatch.setattr(cuda.config, "CUDA_ENABLE_NRT", True)

    @cuda.jit
    def copy(out, values):
        put(out, values.copy()[0])

    out = numpy.zeros((2, 1))
    copy[1, 1](out, numpy.ones(1, "int64"))
    assert out.tolist() == [[0], [1]]
