"""Single operators on 1 Mi elements. Outputs are preallocated, or in place, for every rival."""

from collections.abc import Iterator

import ml_dtypes
import numpy as np
import torch
from numpy.typing import DTypeLike

from libopkiln import Array, Client
from race import Race, report_races, to_torch

N = 1 << 20
rng = np.random.default_rng(0)


def values(dtype: DTypeLike) -> Array:
    return rng.integers(0, 100, N).astype(dtype)


def greater_equal(client: Client, dtype: DTypeLike, wanted: float | None = None) -> Race:
    x, out = values(dtype), np.empty(N, bool)
    tx, tout = to_torch(x), to_torch(out)
    return Race(
        f"GreaterEqual, {x.dtype}",
        client.bind("GreaterEqual", x, 50, out=out),
        [lambda: np.greater_equal(x, 50, out=out)],
        [lambda: torch.ge(tx, 50, out=tout)],
        wanted,
    )


def isin(client: Client) -> Race:
    x, out = values("i4"), np.empty(N, bool)
    tx, tout = to_torch(x), to_torch(out)
    return Race(
        "IsIn with a scalar, int32",
        client.bind("IsIn", x, 7, out=out),
        [lambda: np.isin(x, 7), lambda: np.equal(x, 7, out=out)],
        [lambda: torch.isin(tx, 7, out=tout)],
    )


def compare_scalar(client: Client) -> Race:
    x, mask = values("f4"), np.empty(N, bool)
    return Race(
        "CompareScalar, float32",
        client.bind("CompareScalar", x, 50, cmp_mode="GE"),
        [lambda: np.packbits(np.greater_equal(x, 50, out=mask), bitorder="little")],
        [],
    )


def masked_scatter(client: Client, dtype: DTypeLike, wanted: float | None = None) -> Race:
    x, mask = values(dtype), rng.random(N) < 0.5
    source = values(dtype)[: mask.sum()]
    tx, tmask, tsource = to_torch(x), to_torch(mask), to_torch(source)

    def by_mask() -> Array:
        x[mask] = source
        return x

    def by_indices() -> Array:
        x[np.flatnonzero(mask)] = source
        return x

    return Race(
        f"MaskedScatter, {x.dtype}",
        client.bind("MaskedScatter", x, mask, source, out=x),
        [by_mask, by_indices],
        [lambda: tx.masked_scatter_(tmask, tsource)],
        wanted,
    )


def races(client: Client) -> Iterator[Race]:
    yield greater_equal(client, "f4", 1 / 1.1)
    yield greater_equal(client, "f2", 10)
    yield greater_equal(client, ml_dtypes.bfloat16)
    yield greater_equal(client, "i1")
    yield greater_equal(client, "i8")
    yield isin(client)
    yield compare_scalar(client)
    yield masked_scatter(client, "f4", 15)
    yield masked_scatter(client, "i1")
    yield masked_scatter(client, "f2")
    yield masked_scatter(client, "i8")


def report(client: Client) -> None:
    report_races("Operators on 1 Mi elements, one thread, in microseconds", races(client))
