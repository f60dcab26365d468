"""Each pixel's mean over the dates on which it was clear."""

from typing import Any

import numpy as np

from grid.cell import Arguments
from jobs.job import Job, Shape
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    clear = rng.random(shape, np.float32) < 0.6
    clear[0] = True
    return rng.random(shape, np.float32), clear


job = Job("masked mean over time", (24, 64, 128), (24, 1024, 1024), inputs)


@job.numpy
def plain(stack: Any, clear: Any) -> Any:
    return stack.mean(axis=0, where=clear)


@job.numpy
def by_einsum(stack: Any, clear: Any) -> Any:
    return np.einsum("tyx,tyx->yx", stack, clear) / clear.view(np.uint8).sum(0, np.uint8)


@job.numexpr
def with_numexpr(stack: Any, clear: Any) -> Any:
    return ne.evaluate("stack * clear").sum(0) / clear.view(np.uint8).sum(0, np.uint8)


@job.numba()
def with_numba(stack: Any, clear: Any) -> Any:
    n_dates, height, width = stack.shape
    out = np.zeros((height, width), np.float32)
    for y in numba.prange(height):
        total, count = out[y], np.zeros(width, np.float32)
        for date in range(n_dates):
            row, weights = stack[date, y], clear[date, y]
            for x in range(width):
                total[x] += row[x] * np.float32(weights[x])
                count[x] += np.float32(weights[x])
        for x in range(width):
            total[x] /= count[x]
    return out


@job.jax
def with_jax(stack: Any, clear: Any) -> Any:
    return jnp.mean(stack, axis=0, where=clear)


@job.jax
def with_jax_unrolled(stack: Any, clear: Any) -> Any:
    """As one element-wise loop, which XLA fuses where it does not fuse the reduction."""
    total = sum(jnp.where(mask, image, 0) for image, mask in zip(stack, clear, strict=True))
    return total / sum(mask.astype(jnp.float32) for mask in clear)


@job.torch
def with_torch(stack: Any, clear: Any) -> Any:
    return (stack * clear.float()).sum(0) / clear.float().sum(0)


@job.torch_on_gpu
def with_torch_on_gpu(stack: Any, clear: Any) -> Any:
    return (stack * clear).sum(0) / clear.sum(0, dtype=stack.dtype)
