"""A fusion that XLA compiles. Its bug takes the root of negative numbers."""

import jax
import jax.numpy as jnp
import numpy as np
from client import FIXED, INPUT, finish


@jax.jit
def distances(x):
    return jnp.sqrt(jnp.abs(x - 8) if FIXED else x - 8) + 1


assert jax.default_backend() == "gpu", jax.devices()
with np.errstate(invalid="ignore"):
    finish(np.asarray(distances(INPUT)), np.sqrt(abs(INPUT - 8) if FIXED else INPUT - 8) + 1, 1e-5)
