"""The GELU activation, in the form with tanh."""

import math
from typing import Any

import numpy as np
import torch

from jobs.job import Job, normal
from peers import jax, ne, numba

job = Job("GELU", (32, 3072), (4096, 3072), lambda rng, shape: (normal(rng, shape),))

A, B = math.sqrt(2 / math.pi), 0.044715
A32, AB32, HALF = np.float32(A), np.float32(A * B), np.float32(0.5)


@job.numpy
def plain(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(A * (x + B * x * x * x)))


@job.numpy
def in_place(x: Any) -> Any:
    y = x * x
    y *= AB32
    y += A32
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= HALF
    return y


@job.numexpr
def with_numexpr(x: Any) -> Any:
    """Its exp is quicker than its tanh."""
    return ne.evaluate("x / (1 + exp(-2 * x * (A32 + AB32 * x * x)))")


@job.numba()
def with_numba(x: Any) -> Any:
    """So is Numba's."""
    out = np.empty_like(x)
    for i in numba.prange(x.shape[0]):
        for j in range(x.shape[1]):
            v = x[i, j]
            out[i, j] = v / (np.float32(1) + np.exp(np.float32(-2) * v * (A32 + AB32 * v * v)))
    return out


@job.jax
def with_jax(x: Any) -> Any:
    return jax.nn.gelu(x, approximate=True)


@job.torch
def with_torch(x: Any) -> Any:
    return x * torch.sigmoid(2 * A * (x + B * x * x * x))


@job.torch_on_gpu
def with_torch_on_gpu(x: Any) -> Any:
    return torch.nn.functional.gelu(x, approximate="tanh")
