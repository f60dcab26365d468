"""One step of the Adam optimiser, which updates the weights and two averages in place."""

import math
from typing import Any

import numpy as np

from grid.cell import Arguments
from jobs.job import Job, Shape, normal
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    return normal(rng, shape), normal(rng, shape), normal(rng, shape) ** 2, normal(rng, shape)


job = Job("Adam step", (65_536,), (8_000_000,), inputs, n_written=3)

B1, B2, EPSILON, STEP = 0.9, 0.999, 1e-8, 100
RATE = 0.1 * math.sqrt(1 - B2**STEP) / (1 - B1**STEP)
FLOAT32S = tuple(map(np.float32, (B1, 1 - B1, B2, 1 - B2, RATE, EPSILON)))


@job.torch
@job.numpy
def plain(w: Any, m: Any, v: Any, g: Any) -> Any:
    m *= B1
    m += (1 - B1) * g
    v *= B2
    v += (1 - B2) * g * g
    w -= RATE * m / (v**0.5 + EPSILON)
    return w, m, v


@job.numexpr
def with_numexpr(w: Any, m: Any, v: Any, g: Any) -> Any:
    names = dict(zip(("b1", "c1", "b2", "c2", "rate", "epsilon"), FLOAT32S, strict=True))
    names |= {"w": w, "m": m, "v": v, "g": g}
    ne.evaluate("b1 * m + c1 * g", names, out=m)
    ne.evaluate("b2 * v + c2 * g * g", names, out=v)
    ne.evaluate("w - rate * m / (sqrt(v) + epsilon)", names, out=w)
    return w, m, v


@job.numba()
def with_numba(w: Any, m: Any, v: Any, g: Any) -> Any:
    b1, c1, b2, c2, rate, epsilon = FLOAT32S
    for i in numba.prange(w.size):
        mean, square = b1 * m[i] + c1 * g[i], b2 * v[i] + c2 * g[i] * g[i]
        m[i], v[i] = mean, square
        w[i] -= rate * mean / (np.sqrt(square) + epsilon)
    return w, m, v


@job.jax
def with_jax(w: Any, m: Any, v: Any, g: Any) -> Any:
    m, v = B1 * m + (1 - B1) * g, B2 * v + (1 - B2) * g * g
    return w - RATE * m / (jnp.sqrt(v) + EPSILON), m, v
