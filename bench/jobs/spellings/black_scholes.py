"""The prices of European calls and puts."""

import math
from typing import Any

import numpy as np
import torch

import opkiln
from grid.cell import Arguments
from jobs.job import Job, Shape
from peers import jax, jnp, ne, numba, special


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    return rng.uniform(10, 50, shape), rng.uniform(10, 50, shape), rng.uniform(0.25, 2, shape)


job = Job("Black-Scholes", (16_384,), (3_000_000,), inputs)

RATE, VOLATILITY, ROOT_HALF = 0.02, 0.3, math.sqrt(0.5)
DRIFT = RATE + VOLATILITY**2 / 2


def prices(xp: Any, erf: Any, spot: Any, strike: Any, years: Any) -> Any:
    spread = VOLATILITY * xp.sqrt(years)
    d = (xp.log(spot / strike) + DRIFT * years) / spread
    discounted = strike * xp.exp(-RATE * years)
    gain = spot * (1 + erf(d * ROOT_HALF))
    call = 0.5 * (gain - discounted * (1 + erf((d - spread) * ROOT_HALF)))
    return call, call - spot + discounted


@job.opkiln
def with_opkiln(spot: Any, strike: Any, years: Any) -> Any:
    """The steps of the plain spelling, without the need for SciPy."""
    return prices(np, opkiln.erf, spot, strike, years)


@job.numpy
def plain(spot: Any, strike: Any, years: Any) -> Any:
    return prices(np, special.erf, spot, strike, years)


@job.numexpr
def with_numexpr(spot: Any, strike: Any, years: Any) -> Any:
    """It has no erf."""
    d = ne.evaluate("(log(spot / strike) + DRIFT * years) / (VOLATILITY * sqrt(2 * years))")
    low = special.erf(ne.evaluate("d - VOLATILITY * sqrt(years / 2)"))
    discounted = ne.evaluate("strike * exp(-RATE * years)")
    names = {"spot": spot, "high": special.erf(d), "low": low, "discounted": discounted}
    call = ne.evaluate("0.5 * (spot * (1 + high) - discounted * (1 + low))", names)
    return call, ne.evaluate("call - spot + discounted")


@job.numba()
def with_numba(spot: Any, strike: Any, years: Any) -> Any:
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in numba.prange(spot.size):
        spread = VOLATILITY * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + DRIFT * years[i]) / spread
        discounted = strike[i] * math.exp(-RATE * years[i])
        gain = spot[i] * (1 + math.erf(d * ROOT_HALF))
        call[i] = 0.5 * (gain - discounted * (1 + math.erf((d - spread) * ROOT_HALF)))
        put[i] = call[i] - spot[i] + discounted
    return call, put


@job.jax
def with_jax(spot: Any, strike: Any, years: Any) -> Any:
    return prices(jnp, jax.lax.erf, spot, strike, years)


@job.torch
def with_torch(spot: Any, strike: Any, years: Any) -> Any:
    return prices(torch, torch.erf, spot, strike, years)
