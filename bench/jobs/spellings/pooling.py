"""The mean of each sentence's token vectors, without its padding."""

from typing import Any

import numpy as np

from grid.cell import Arguments
from jobs.job import Job, Shape, normal
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    n_sentences, n_tokens, _ = shape
    lengths = rng.integers(n_tokens // 4, n_tokens + 1, (n_sentences, 1))
    return normal(rng, shape), np.arange(n_tokens) < lengths


job = Job("masked mean pooling", (8, 64, 384), (128, 256, 768), inputs)


@job.numpy
def plain(hidden: Any, mask: Any) -> Any:
    return hidden.mean(axis=1, where=mask[:, :, None])


@job.numpy
def by_matmul(hidden: Any, mask: Any) -> Any:
    weights = mask.astype(np.float32)
    return (weights[:, None] @ hidden)[:, 0] / weights.sum(1, keepdims=True)


@job.numexpr
def with_numexpr(hidden: Any, mask: Any) -> Any:
    weights = mask.astype(np.float32)[:, :, None]
    return ne.evaluate("hidden * weights").sum(1) / weights.sum(1)


@job.numba()
def with_numba(hidden: Any, mask: Any) -> Any:
    n_sentences, n_tokens, width = hidden.shape
    out = np.zeros((n_sentences, width), np.float32)
    for i in numba.prange(n_sentences):
        total, count = out[i], 0
        for token in range(n_tokens):
            if mask[i, token]:
                vector = hidden[i, token]
                count += 1
                for j in range(width):
                    total[j] += vector[j]
        for j in range(width):
            total[j] /= np.float32(count)
    return out


@job.jax
def with_jax(hidden: Any, mask: Any) -> Any:
    return jnp.mean(hidden, axis=1, where=mask[:, :, None])


@job.jax
def with_jax_einsum(hidden: Any, mask: Any) -> Any:
    weights = mask.astype(jnp.float32)
    return jnp.einsum("st,std->sd", weights, hidden) / weights.sum(1, keepdims=True)


@job.torch
def with_torch(hidden: Any, mask: Any) -> Any:
    weights = mask.float()[:, :, None]
    return (hidden * weights).sum(1) / weights.sum(1)
