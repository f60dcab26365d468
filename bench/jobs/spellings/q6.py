"""TPC-H's query 6: the revenue of the rows that pass five comparisons."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    day, discount = rng.integers(0, 2526, shape, np.int32), rng.integers(0, 11, shape) / 100
    return day, discount, rng.integers(1, 51, shape).astype("f8"), rng.uniform(900, 105_000, shape)


job = Job("TPC-H Q6", (32_768,), (6_000_000,), inputs)


def wanted(day: Any, discount: Any, quantity: Any) -> Any:
    return (day >= 730) & (day < 1095) & (discount >= 0.05) & (discount <= 0.07) & (quantity < 24)


@job.numpy
def plain(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    return np.sum(price * discount, where=wanted(day, discount, quantity))


@job.numpy
def gathered(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    rows = np.flatnonzero(wanted(day, discount, quantity))
    return price[rows] @ discount[rows]


@job.numexpr
def with_numexpr(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    """Its own sum() runs on one thread, and is slower than NumPy's."""
    return ne.evaluate(
        "where((day >= 730) & (day < 1095) & (discount >= 0.05) & (discount <= 0.07)"
        " & (quantity < 24), price * discount, 0)"
    ).sum()


@job.numba()
def with_numba(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    total = 0.0
    for i in numba.prange(day.size):
        in_year = (day[i] >= 730) & (day[i] < 1095)
        is_wanted = in_year & (discount[i] >= 0.05) & (discount[i] <= 0.07) & (quantity[i] < 24)
        total += price[i] * discount[i] * is_wanted
    return total


@job.jax
def with_jax(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    return jnp.sum(price * discount, where=wanted(day, discount, quantity))


@job.torch
def with_torch(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
    return torch.where(wanted(day, discount, quantity), price * discount, 0).sum()
