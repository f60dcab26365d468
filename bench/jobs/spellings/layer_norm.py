"""Each row scaled to a mean of 0 and a variance of 1, then by learnt weights."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape, normal
from peers import jax, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    return normal(rng, shape), normal(rng, shape[1:]), normal(rng, shape[1:])


job = Job("layer norm", (128, 768), (16_384, 768), inputs)


@job.numpy
def plain(x: Any, gain: Any, bias: Any) -> Any:
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def scale_of(centred: Any) -> Any:
    return 1 / np.sqrt(np.vecdot(centred, centred)[:, None] / centred.shape[1] + 1e-5)


@job.numpy
def in_place(x: Any, gain: Any, bias: Any) -> Any:
    y = x - x.mean(axis=-1, keepdims=True)
    y *= scale_of(y)
    y *= gain
    y += bias
    return y


@job.numexpr
def with_numexpr(x: Any, gain: Any, bias: Any) -> Any:
    y = x - x.mean(axis=-1, keepdims=True)
    names = {"y": y, "scale": scale_of(y), "gain": gain, "bias": bias}
    return ne.evaluate("y * scale * gain + bias", names, out=y)


@job.numba()
def with_numba(x: Any, gain: Any, bias: Any) -> Any:
    out, n = np.empty_like(x), x.shape[1]
    for i in numba.prange(x.shape[0]):
        row, result, total, squares = x[i], out[i], np.float32(0), np.float32(0)
        for j in range(n):
            total += row[j]
        mean = total / np.float32(n)
        for j in range(n):
            squares += (row[j] - mean) * (row[j] - mean)
        scale = np.float32(1 / np.sqrt(squares / n + 1e-5))
        for j in range(n):
            result[j] = (row[j] - mean) * scale * gain[j] + bias[j]
    return out


@job.jax
def with_jax(x: Any, gain: Any, bias: Any) -> Any:
    return jax.nn.standardize(x, epsilon=1e-5) * gain + bias


@job.torch
def with_torch(x: Any, gain: Any, bias: Any) -> Any:
    return torch.nn.functional.layer_norm(x, gain.shape, gain, bias)
