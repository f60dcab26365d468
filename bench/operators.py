"""Single operators on 1 Mi elements. Outputs are preallocated, or in place, for every rival."""

from collections.abc import Iterator

import ml_dtypes
import numpy as np
import torch
from numpy.typing import DTypeLike

from libopkiln import Array, Client
from race import Race, report_races, restorer, to_torch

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


def masked_scatter(
    client: Client, dtype: DTypeLike, wanted: float | None = None, by_indices: bool = False
) -> Race:
    """NumPy is quicker when the mask is first turned into indices, so that has a row of its own."""
    x, mask = values(dtype), rng.random(N) < 0.5
    source = values(dtype)[: mask.sum()]
    tx, tmask, tsource = to_torch(x), to_torch(mask), to_torch(source)

    def assign() -> Array:
        x[np.flatnonzero(mask) if by_indices else mask] = source
        return x

    return Race(
        f"MaskedScatter, {x.dtype}{', NumPy by flatnonzero' if by_indices else ''}",
        client.bind("MaskedScatter", x, mask, source, out=x),
        [assign],
        [lambda: tx.masked_scatter_(tmask, tsource)],
        wanted,
        restorer(x),
    )


def less(client: Client, first: DTypeLike, second: DTypeLike) -> Race:
    x, y, out = values(first), values(second), np.empty(N, bool)
    tx, ty, tout = to_torch(x), to_torch(y), to_torch(out)
    return Race(
        f"Less, {x.dtype} and {y.dtype}",
        client.bind("Less", x, y, out=out),
        [lambda: np.less(x, y, out=out)],
        [lambda: torch.lt(tx, ty, out=tout)],
    )


def isin_set(client: Client, dtype: DTypeLike, n_members: int, span: int) -> Race:
    """A tenth of the elements are members."""
    members = rng.integers(0, span, n_members).astype(dtype)
    x = np.where(
        rng.random(N) < 0.1, rng.choice(members, N), rng.integers(0, span, N).astype(dtype)
    )
    tx, tmembers = to_torch(x), to_torch(members)
    return Race(
        f"IsIn, {x.dtype}, {n_members:,} members below 2^{span.bit_length() - 1}",
        client.bind("IsIn", x, members),
        [lambda: np.isin(x, members)],
        [lambda: torch.isin(tx, tmembers)] if n_members < 100 else [],
    )


def consumers(client: Client) -> Iterator[Race]:
    x, y, out, mask = values("f4"), values("f4"), values("f4"), rng.random(N) < 0.5
    tx, ty, tout, tmask = map(to_torch, (x, y, out, mask))

    def put() -> Array:
        np.putmask(out, mask, 0)
        return out

    yield Race(
        "MaskedFill, float32",
        client.bind("MaskedFill", out, mask, 0, out=out),
        [put],
        [lambda: tout.masked_fill_(tmask, 0)],
        reset=restorer(out),
    )
    yield Race(
        "Select, float32",
        client.bind("Select", mask, x, y, out=out),
        [lambda: np.where(mask, x, y)],
        [lambda: torch.where(tmask, tx, ty, out=tout)],
    )
    yield Race(
        "MaskedSelect, float32",
        client.bind("MaskedSelect", x, mask),
        [lambda: x[mask], lambda: np.compress(mask, x)],
        [lambda: torch.masked_select(tx, tmask)],
    )
    yield Race(
        "NonZero, bool",
        client.bind("NonZero", mask),
        [lambda: np.flatnonzero(mask)],
        [lambda: torch.nonzero(tmask)],
    )
    yield Race(
        "Count, bool",
        client.bind("Count", mask),
        [lambda: np.count_nonzero(mask)],
        [lambda: torch.count_nonzero(tmask)],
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
    yield masked_scatter(client, "f4", 15, by_indices=True)
    yield masked_scatter(client, "i1")
    yield masked_scatter(client, "f2")
    yield masked_scatter(client, "i8")
    yield less(client, "f4", "f4")
    yield less(client, "f2", "f4")
    yield isin_set(client, "u1", 17, 1 << 8)
    yield isin_set(client, "i2", 17, 1 << 15)
    yield isin_set(client, "i4", 8, 1 << 16)
    yield isin_set(client, "i4", 17, 1 << 16)
    yield isin_set(client, "i8", 1000, 1 << 60)
    yield isin_set(client, "i8", 1_000_000, 1 << 60)
    yield from consumers(client)


def report(client: Client) -> None:
    report_races("Operators on 1 Mi elements, one thread, in microseconds", races(client))
