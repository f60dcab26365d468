"""The distances from one place, in kilometres, of those points that lie within a radius."""

import math
from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    return rng.uniform(35, 60, shape), rng.uniform(-10, 30, shape)


job = Job("haversine in a radius", (32_768,), (4_000_000,), inputs, selects=True)

RADIAN, DIAMETER, RADIUS = math.pi / 180, 12_742.0, 500.0
LAT, LON = 48.86, 2.35
COS_LAT = math.cos(LAT * RADIAN)


def distances(xp: Any, lat: Any, lon: Any) -> Any:
    north, east = xp.sin((lat - LAT) * (RADIAN / 2)), xp.sin((lon - LON) * (RADIAN / 2))
    return DIAMETER * xp.asin(xp.sqrt(north**2 + COS_LAT * xp.cos(lat * RADIAN) * east**2))


@job.numpy
def plain(lat: Any, lon: Any) -> Any:
    km = distances(np, lat, lon)
    return km[km < RADIUS]


@job.numexpr
def with_numexpr(lat: Any, lon: Any) -> Any:
    km = ne.evaluate(
        "DIAMETER * arcsin(sqrt(sin((lat - LAT) * (RADIAN / 2)) ** 2"
        " + COS_LAT * cos(lat * RADIAN) * sin((lon - LON) * (RADIAN / 2)) ** 2))"
    )
    return km[km < RADIUS]


@job.numba()
def with_numba(lat: Any, lon: Any) -> Any:
    km = np.empty_like(lat)
    for i in numba.prange(lat.size):
        north, east = np.sin((lat[i] - LAT) * (RADIAN / 2)), np.sin((lon[i] - LON) * (RADIAN / 2))
        km[i] = DIAMETER * np.arcsin(
            np.sqrt(north**2 + COS_LAT * np.cos(lat[i] * RADIAN) * east**2)
        )
    n = 0
    for i in range(km.size):
        value = km[n] = km[i]
        n += value < RADIUS
    return km[:n]


@job.jax
def with_jax(lat: Any, lon: Any) -> Any:
    km = distances(jnp, lat, lon)
    return km, km < RADIUS


@job.torch
def with_torch(lat: Any, lon: Any) -> Any:
    km = distances(torch, lat, lon)
    return km, km < RADIUS
