"""The level and the noise of a sky, after three rounds of leaving out what lies beyond 3 sigma."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape, normal
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    stars = (rng.random(shape, np.float32) < 0.02) * rng.random(shape, np.float32) * 200
    return (10 + normal(rng, shape) + stars,)


job = Job("sigma clipping", (256, 512), (4096, 4096), inputs)

ROUNDS = 3


@job.numpy
def plain(image: Any) -> Any:
    kept = image
    for _ in range(ROUNDS):
        kept = image[abs(image - kept.mean()) <= 3 * kept.std()]
    return kept.mean(), kept.std()


def by_sums(image: Any, deviations: Any) -> Any:
    """`deviations` gives each pixel's from the mean, or 0 past the limit, and how many are kept."""
    mean = image.mean()
    sigma = ((image - mean) ** 2).mean() ** 0.5
    for _ in range(ROUNDS):
        d, n = deviations(image, mean, 3 * sigma)
        shift = d.sum() / n
        mean, sigma = mean + shift, ((d * d).sum() / n - shift * shift) ** 0.5
    return mean, sigma


@job.numpy
def without_gathering(image: Any) -> Any:
    def deviations(x: Any, mean: Any, limit: Any) -> Any:
        d = x - mean
        kept = abs(d) <= limit
        d *= kept
        return d, int(np.count_nonzero(kept))

    return by_sums(image, deviations)


@job.numexpr
def with_numexpr(image: Any) -> Any:
    def deviations(x: Any, mean: Any, limit: Any) -> Any:
        kept = ne.evaluate("abs(x - mean) <= limit")
        return ne.evaluate("(x - mean) * kept"), int(np.count_nonzero(kept))

    return by_sums(image, deviations)


@job.numba()
def with_numba(image: Any) -> Any:
    """A row is summed in float32, which is twice as fast, and the rows in float64."""
    mean, sigma = 0.0, 1e30
    for _ in range(ROUNDS + 1):
        centre, limit = np.float32(mean), np.float32(3 * sigma)
        n = total = squares = 0.0
        for i in numba.prange(image.shape[0]):
            row_n = row_total = row_squares = np.float32(0)
            for j in range(image.shape[1]):
                d = image[i, j] - centre
                weight = np.float32(abs(d) <= limit)
                row_n += weight
                row_total += weight * d
                row_squares += weight * d * d
            n += float(row_n)
            total += float(row_total)
            squares += float(row_squares)
        mean, sigma = float(centre) + total / n, np.sqrt(squares / n - (total / n) ** 2)
    return mean, sigma


@job.jax
def with_jax(image: Any) -> Any:
    def deviations(x: Any, mean: Any, limit: Any) -> Any:
        kept = abs(x - mean) <= limit
        return jnp.where(kept, x - mean, 0), kept.sum(dtype=jnp.float32)

    return by_sums(image, deviations)


@job.torch
def with_torch(image: Any) -> Any:
    def deviations(x: Any, mean: Any, limit: Any) -> Any:
        weight = torch.where(abs(x - mean) <= limit, 1.0, 0.0)
        return (x - mean) * weight, weight.sum()

    return by_sums(image, deviations)
