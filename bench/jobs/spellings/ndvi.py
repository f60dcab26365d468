"""The vegetation index of a Sentinel-2 scene, with NaN for clouds and their shadows."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import KEEPS_NAN, Job, Shape
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    red, nir = rng.integers(1, 10_000, (2, *shape), np.uint16)
    return red, nir, rng.integers(0, 12, shape, np.uint8)


job = Job("cloud-masked NDVI", (256, 256), (4096, 4096), inputs)


def is_cloudy(scl: Any) -> Any:
    return (scl == 3) | ((scl >= 8) & (scl <= 10))


@job.numpy
def plain(red: Any, nir: Any, scl: Any) -> Any:
    r, n = red.astype(np.float32), nir.astype(np.float32)
    return np.where(np.isin(scl, [3, 8, 9, 10]), np.nan, (n - r) / (n + r))


@job.numpy
def without_branches(red: Any, nir: Any, scl: Any) -> Any:
    """A cloudy pixel becomes 0 / 0."""
    clear = ~is_cloudy(scl)
    r, n = red * clear, nir * clear
    index = np.subtract(n, r, dtype=np.float32)
    index /= np.add(n, r, dtype=np.float32)
    return index


@job.numexpr
def with_numexpr(red: Any, nir: Any, scl: Any) -> Any:
    names = {"r": red.astype("f4"), "n": nir.astype("f4"), "scl": scl, "nan": np.float32("nan")}
    return ne.evaluate(
        "where((scl == 3) | (scl >= 8) & (scl <= 10), nan, (n - r) / (n + r))", names
    )


@job.numba(KEEPS_NAN)
def with_numba(red: Any, nir: Any, scl: Any) -> Any:
    out = np.empty(red.shape, np.float32)
    for i in numba.prange(red.shape[0]):
        for j in range(red.shape[1]):
            r, n, kind = np.float32(red[i, j]), np.float32(nir[i, j]), scl[i, j]
            index = (n - r) / (n + r)
            out[i, j] = np.float32(np.nan) if (kind == 3) | (kind >= 8) & (kind <= 10) else index
    return out


@job.jax
def with_jax(red: Any, nir: Any, scl: Any) -> Any:
    r, n = red.astype(jnp.float32), nir.astype(jnp.float32)
    return jnp.where(is_cloudy(scl), jnp.nan, (n - r) / (n + r))


# Eagerly, since torch.compile converts 16-bit integers one by one.
to_floats = torch.compiler.disable(
    lambda *bands: [band.view(torch.int16).float() for band in bands]
)


@job.torch
def with_torch(red: Any, nir: Any, scl: Any) -> Any:
    r, n = to_floats(red, nir)
    return torch.where(is_cloudy(scl.float()), torch.nan, (n - r) / (n + r))


@job.torch_on_gpu
def with_torch_on_gpu(red: Any, nir: Any, scl: Any) -> Any:
    r, n = red.view(torch.int16).float(), nir.view(torch.int16).float()
    return torch.where(is_cloudy(scl), torch.nan, (n - r) / (n + r))
