"""On the simulator, NumPy draws the numbers of cupy.random.Generator, whose kernels have no PTX."""

from __future__ import annotations

import functools
from typing import Any

import cupy
import numpy

from gpudbg._glue import simulator


def draw(bits: Any, method: str, /, *positional: Any, **keywords: Any) -> Any:
    from gpudbg._glue import cupy_routines

    cupy_routines.count_on_cpu("CuPy's random numbers")
    if not hasattr(bits, "gpudbg_source"):
        bits.gpudbg_source = numpy.random.default_rng(bits._seed_seq)
    given = [*positional, *keywords.values()]
    hosts = [each.get() if isinstance(each, cupy.ndarray) else each for each in given]
    named = dict(zip(keywords, hosts[len(positional) :]))
    result = getattr(bits.gpudbg_source, method)(*hosts[: len(positional)], **named)
    for out, host in zip(given, hosts):
        if result is host and isinstance(out, cupy.ndarray):
            out[...] = cupy.asarray(result)
            return out
    return cupy.asarray(result)


class Generator:
    """NumPy's other methods take the same arguments as CuPy's."""

    __module__ = "cupy.random._generator_api"

    def __init__(self, bit_generator: Any) -> None:
        self.bit_generator = bit_generator

    def draw(self, method: str, /, *positional: Any, **keywords: Any) -> Any:
        return draw(self.bit_generator, method, *positional, **keywords)

    def beta(self, a: Any, b: Any, size: Any = None, dtype: Any = float) -> Any:
        return self.draw("beta", a, b, size).astype(dtype, copy=False)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None, dtype: Any = float) -> Any:
        return self.draw("uniform", low, high, size).astype(dtype, copy=False)


class Bijection:
    """For RandomState.choice: some of the first numbers, in an order that the keys decide."""

    num_rounds = 4

    def __init__(self, length: int, keys: Any) -> None:
        self.length, self.gpudbg_source = length, numpy.random.default_rng(keys)

    def __call__(self, count: int) -> Any:
        return draw(self, "choice", self.length, count, replace=False)


def random_raw(bits: Any, out: Any) -> None:
    out[...] = draw(bits, "integers", -(1 << 31), 1 << 31, out.shape, "int32")


def attach(module: Any) -> None:
    if not simulator.folder():
        return
    for name in dir(module.Generator):
        if (
            callable(getattr(module.Generator, name))
            and not name.startswith("_")
            and name not in vars(Generator)
        ):
            setattr(Generator, name, functools.partialmethod(Generator.draw, name))
    module.Generator, module.FeistelBijection, module.random_raw = Generator, Bijection, random_raw
    module.init_curand = lambda *_: None
