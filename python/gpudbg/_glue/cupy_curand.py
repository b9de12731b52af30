"""On the simulator, NumPy draws the numbers of cupy.random's functions, since cuRAND needs a GPU."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy

from gpudbg._glue import simulator

# What each of cuRAND's functions draws. Its uniform numbers may be 1, and are never 0.
DRAWS: dict[str, Callable[..., Any]] = {
    "generate": lambda source, n: source.integers(0, 1 << 32, n, "uint32"),
    "generateLongLong": lambda source, n: source.integers(0, 1 << 64, n, "uint64"),
    "generateUniform": lambda source, n: 1 - source.random(n, "float32"),
    "generateUniformDouble": lambda source, n: 1 - source.random(n),
    "generateNormal": lambda source, n, *form: source.normal(*form, n).astype("float32"),
    "generateNormalDouble": lambda source, n, *form: source.normal(*form, n),
    "generateLogNormal": lambda source, n, *form: source.lognormal(*form, n).astype("float32"),
    "generateLogNormalDouble": lambda source, n, *form: source.lognormal(*form, n),
    "generatePoisson": lambda source, n, mean: source.poisson(mean, n).astype("uint32"),
}


class Generator:
    def __init__(self) -> None:
        self.restart(0, 0)

    def restart(self, seed: int, offset: int) -> None:
        self.seed, self.offset, self.source = seed, offset, numpy.random.default_rng([seed, offset])


_generators: dict[int, Generator] = {}
_handles = itertools.count(1)


def create(_: int) -> int:
    handle = next(_handles)
    _generators[handle] = Generator()
    return handle


def generate(draw: Callable[..., Any], handle: int, address: int, count: int, *form: float) -> None:
    from gpudbg._glue import cupy_routines

    cupy_routines.count_on_cpu("CuPy's random numbers")
    cupy_routines.store(address, draw(_generators[handle].source, count, *form))


def attach(curand: Any) -> None:
    if not simulator.folder():
        return
    curand.createGenerator, curand.destroyGenerator = create, _generators.pop
    curand.setPseudoRandomGeneratorSeed = lambda at, seed: _generators[at].restart(
        seed, _generators[at].offset
    )
    curand.setGeneratorOffset = lambda at, offset: _generators[at].restart(_generators[at].seed, offset)
    curand.setStream = curand.setGeneratorOrdering = lambda *_: None
    for name, draw in DRAWS.items():
        setattr(curand, name, functools.partial(generate, draw))
