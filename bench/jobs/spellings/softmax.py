"""The softmax of attention scores, under a mask that all heads share."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape, normal
from peers import jax, jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    allowed = rng.random(shape[1:]) < 0.5
    np.fill_diagonal(allowed, True)
    return normal(rng, shape), allowed


job = Job("masked softmax", (4, 128, 128), (48, 512, 512), inputs)


@job.numpy
def plain(scores: Any, allowed: Any) -> Any:
    x = np.where(allowed, scores, -np.inf)
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def biased(scores: Any, allowed: Any) -> Any:
    return scores + np.where(allowed, np.float32(0), np.float32(-np.inf))


@job.numpy
def in_place(scores: Any, allowed: Any) -> Any:
    x = biased(scores, allowed)
    x -= x.max(axis=-1, keepdims=True)
    np.exp(x, out=x)
    x /= x.sum(axis=-1, keepdims=True)
    return x


@job.numexpr
def with_numexpr(scores: Any, allowed: Any) -> Any:
    x = biased(scores, allowed)
    ne.evaluate("exp(x - top)", {"x": x, "top": x.max(axis=-1, keepdims=True)}, out=x)
    return ne.evaluate("x / total", {"x": x, "total": x.sum(axis=-1, keepdims=True)}, out=x)


@job.numba()
def with_numba(scores: Any, allowed: Any) -> Any:
    """Its exp is a call for each element, so it is made only for those that are allowed."""
    n_heads, n_rows, n = scores.shape
    out = np.zeros_like(scores)
    for i in numba.prange(n_rows):
        places = np.flatnonzero(allowed[i])
        for head in range(n_heads):
            row, result = scores[head, i], out[head, i]
            top, total = row[places[0]], np.float32(0)
            for j in places:
                top = max(top, row[j])
            for j in places:
                result[j] = np.exp(row[j] - top)
                total += result[j]
            for k in range(n):
                result[k] /= total
    return out


@job.jax
def with_jax(scores: Any, allowed: Any) -> Any:
    return jax.nn.softmax(jnp.where(allowed, scores, -jnp.inf))


@job.torch
def with_torch(scores: Any, allowed: Any) -> Any:
    return torch.where(allowed.float() > 0, scores, -torch.inf).softmax(-1)


@job.torch_on_gpu
def with_torch_on_gpu(scores: Any, allowed: Any) -> Any:
    return torch.where(allowed, scores, -torch.inf).softmax(-1)
