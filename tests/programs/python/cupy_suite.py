"""What CuPy's users do, in one process. test_cupy_numba.py runs it."""

import _thread
import pickle
import queue

import cupy
import gpudbg
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

on_cpu_only = pytest.mark.skipif(
    not cupy.cuda.runtime.getDeviceProperties(0)["name"].startswith(b"gpudbg"),
    reason="on a GPU, CuPy's own kernels run",
)

SOURCE = """
extern "C" __global__ void fill(int n, /* rows, columns */ short *__restrict__ out) { out[n] = 1; }
extern "C" __global__ void total(int *out, const int *in) { if (*in > 0) *out = 1; }
"""
fill, total = cupy.RawKernel(SOURCE, "fill"), cupy.RawKernel(SOURCE, "total")
HOST = numpy.random.default_rng(1).integers(0, 9, (4, 50)).astype(float)


def in_bare_thread(work):
    results = queue.Queue()
    _thread.start_new_thread(lambda: results.put(work()), ())
    return results.get(timeout=200)


MAKERS = {
    "default pool": lambda: cupy.empty((7, 10), "int16"),
    "other thread": lambda: in_bare_thread(lambda: cupy.empty((7, 10), "int16")),
    "own pool": lambda pool=cupy.cuda.MemoryPool(): cupy.ndarray((7, 10), "int16", pool.malloc(140)),  # noqa: B008
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("kernel", [fill, cupy.RawModule(code=SOURCE).get_function("fill")])
def test_an_overrun_inside_the_rounding_is_named_by_its_index(kernel, make):
    with gpudbg.session() as found:
        kernel((1,), (1,), (69, make()))
    assert found == []
    with gpudbg.session(allow="oob") as found:
        kernel((1,), (1,), (70, make()))
    assert "out[7, 0], where out is int16[7, 10]" in found.text and found[0].line == 2


def test_a_kernel_that_nvcc_compiles_is_checked():
    with gpudbg.session(allow="oob") as found:
        cupy.RawKernel(SOURCE, "fill", backend="nvcc")((1,), (1,), (3, cupy.empty(3, "int16")))
    assert "out[3]" in found.text


def test_a_recycled_block_is_unwritten_again():
    out, first = cupy.zeros(1, "int32"), cupy.zeros(1, "int32")
    with gpudbg.session() as found:
        total((1,), (1,), (out, first))
    assert found == []
    address = first.data.ptr
    del first
    second = cupy.empty(1, "int32")
    assert second.data.ptr == address
    with gpudbg.session(allow="uninit") as found:
        total((1,), (1,), (out, second))
    assert [each.kind for each in found] == ["uninit"]


def test_a_block_that_went_back_to_the_pool_is_freed():
    address = cupy.empty(10, "int16").data.ptr
    with gpudbg.session(allow="use-after-free") as found:
        fill((1,), (1,), (0, numpy.uint64(address)))
    assert [each.kind for each in found] == ["use-after-free"]


def test_the_programs_own_hooks_and_classes_work():
    sizes = []

    class Hook(cupy.cuda.MemoryHook):
        def malloc_postprocess(self, size, **_):
            sizes.append(size)

    with Hook():
        cupy.empty(3, "int8")
    cupy.empty(4, "int8")
    assert sizes == [3]
    assert pickle.loads(pickle.dumps(fill)).name == "fill"
    assert isinstance(cupy._core.RawKernel(SOURCE, "fill"), cupy.RawKernel)


@pytest.mark.parametrize(
    "compute",
    [
        lambda xp, x: x.sum(),
        lambda xp, x: x.argmax(axis=1),
        lambda xp, x: x.cumsum(),
        lambda xp, x: x @ x.T,
        lambda xp, x: xp.sort(x),
        lambda xp, x: xp.lexsort(x),
    ],
)
def test_results_are_numpys(compute):
    assert_allclose(compute(cupy, cupy.asarray(HOST)).get(), compute(numpy, HOST))


def test_sorts_are_stable_and_put_nans_last():
    x = cupy.asarray([2, numpy.nan, 1, 2, 3, numpy.nan])
    assert x.argsort().tolist() == [2, 0, 3, 4, 1, 5]
    if "descending" in cupy.argsort.__doc__:  # from CuPy 14.3
        assert x.argsort(descending=True).tolist() == [4, 0, 3, 2, 1, 5]


@pytest.mark.parametrize("make", [cupy.random.RandomState, cupy.random.default_rng])
def test_random_numbers_follow_their_seed(make):
    source = make(1)
    first, second = source.standard_normal(4000).get(), source.standard_normal(4000).get()
    assert abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1 and (first != second).all()
    assert_array_equal(make(1).standard_normal(4000).get(), first)
    assert (make(2).standard_normal(4000).get() != first).all()


def test_random_numbers_go_where_they_are_asked_for():
    out = cupy.zeros(100, "float32")
    assert cupy.random.default_rng(1).random(None, "float32", out) is out
    assert 0.3 < out.get().mean() < 0.7
    assert sorted(cupy.random.choice(20, 20, replace=False).tolist()) == list(range(20))


@on_cpu_only
def test_what_cannot_run_is_refused_by_name():
    x = cupy.asarray(HOST[0])
    with pytest.raises(NotImplementedError, match=r"cupy\.cuda\.cub"):
        cupy.cuda.cub.device_reduce(x, cupy.cuda.cub.CUPY_CUB_SUM, ())
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(NotImplementedError, match="CuPy's sorts"):
            x.sort()
        stream.end_capture()
