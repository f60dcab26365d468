"""Numba's side: the loops that a careful person would write, branchless where that is quicker.

Those of the grid come for one thread and for several. Those of two axes take any strides, and are
compiled for the shape of their second operand, which may broadcast.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import prange

Loop = Callable[..., Any]


def compiled(function: Loop) -> tuple[Loop, Loop]:
    return numba.njit(function), numba.njit(function, parallel=True)


@compiled
def compare_scalar(x: Any, y: Any, out: Any) -> Any:
    for i in prange(x.size):
        out[i] = x[i] >= y
    return out


@compiled
def compare(x: Any, y: Any, out: Any) -> Any:
    for i in prange(x.size):
        out[i] = x[i] >= y[i]
    return out


@compiled
def isin_17(x: Any, members: Any, out: Any) -> Any:
    """With the count known, the inner loop is unrolled and the outer one vectorised."""
    for i in prange(x.size):
        found = False
        for k in range(17):
            found |= x[i] == members[k]
        out[i] = found
    return out


@compiled
def isin_table(bits: Any, members: Any, out: Any) -> Any:
    table = np.zeros(1 << 8 * bits.itemsize, np.bool_)
    for k in range(members.size):
        table[members[k]] = True
    for i in prange(bits.size):
        out[i] = table[bits[i]]
    return out


@compiled
def isin_hashed(x: Any, members: Any, out: Any) -> Any:
    table = set(members)
    for i in range(x.size):
        out[i] = x[i] in table
    return out


@compiled
def where(mask: Any, x: Any, y: Any, out: Any) -> Any:
    for i in prange(x.size):
        a, b = x[i], y[i]
        out[i] = a if mask[i] else b
    return out


@compiled
def fill(x: Any, mask: Any, value: Any, ones: Any) -> Any:
    """By bits, since a choice becomes a masked store, which is slow on AMD's CPUs."""
    for i in prange(x.size):
        chosen = ones * mask[i]
        x[i] = x[i] & ~chosen | value & chosen
    return x


def _scatter(x: Any, mask: Any, source: Any) -> Any:
    """By bits too: LLVM turns a choice into a branch."""
    at, last = 0, source.size - 1
    if last < 0 and np.count_nonzero(mask) == 0:
        return x
    for i in range(x.size):
        new, kept = source[np.uint64(min(at, last))], x[i]
        x[i] = kept ^ (new ^ kept) & -np.int64(mask[i])
        at += mask[i]
    return x


def _select(x: Any, mask: Any, out: Any) -> Any:
    at, end = np.uint64(0), x.size
    while end > 0 and not mask[end - 1]:
        end -= 1
    for i in range(end):
        out[at] = x[i]
        at += np.uint64(mask[i])
    return out


scatter_serial, select_serial = numba.njit(_scatter), numba.njit(_select)


def _scatter_halves(x: Any, mask: Any, source: Any) -> Any:
    cuts, starts = (0, x.size // 2, x.size), (0, np.count_nonzero(mask[: x.size // 2]), source.size)
    for k in prange(2):
        a, b = cuts[np.int64(k)], cuts[np.int64(k) + 1]
        scatter_serial(x[a:b], mask[a:b], source[starts[np.int64(k)] : starts[np.int64(k) + 1]])
    return x


def _select_halves(x: Any, mask: Any, out: Any) -> Any:
    cuts, starts = (0, x.size // 2, x.size), (0, np.count_nonzero(mask[: x.size // 2]), out.size)
    for k in prange(2):
        a, b = cuts[np.int64(k)], cuts[np.int64(k) + 1]
        select_serial(x[a:b], mask[a:b], out[starts[np.int64(k)] : starts[np.int64(k) + 1]])
    return out


scatter = scatter_serial, compiled(_scatter_halves)[1]
select = select_serial, compiled(_select_halves)[1]


def compare_2d(n_rows: int, n_cols: int) -> Loop:
    down, across = int(n_rows > 1), int(n_cols > 1)

    def loop(x: Any, y: Any, out: Any) -> None:
        for i in range(x.shape[0]):
            first = y[i * down, 0]
            for k in range(x.shape[1]):
                out[i, k] = x[i, k] >= (y[i * down, k] if across else first)

    return cast(Loop, numba.njit(loop))


def fill_2d(n_rows: int, n_cols: int) -> Loop:
    down, across = int(n_rows > 1), int(n_cols > 1)

    def loop(x: Any, mask: Any, value: Any) -> None:
        for i in range(x.shape[0]):
            if across:
                for k in range(x.shape[1]):
                    x[i, k] ^= (x[i, k] ^ value) & -np.int32(mask[i * down, k])
            elif mask[i, 0]:
                x[i, :] = value

    return cast(Loop, numba.njit(loop))


def scatter_2d(n_rows: int, n_cols: int) -> Loop:
    down, across = int(n_rows > 1), int(n_cols > 1)

    def loop(x: Any, mask: Any, source: Any) -> None:
        at, last = np.uint64(0), np.uint64(source.size - 1)
        for i in range(x.shape[0]):
            if across:
                for k in range(x.shape[1]):
                    x[i, k] ^= (x[i, k] ^ source[min(at, last)]) & -np.int64(mask[i * down, k])
                    at += np.uint64(mask[i * down, k])
            elif mask[i, 0]:
                for k in range(x.shape[1]):
                    x[i, k] = source[at + np.uint64(k)]
                at += np.uint64(x.shape[1])

    return cast(Loop, numba.njit(loop))


def _clip(x: Any, y: Any, out: Any) -> Any:
    for i in range(x.size):
        out[i] = np.float32(0) if (x[i] < np.float32(25)) | (x[i] > np.float32(75)) else x[i]
    return out


def _band(x: Any, y: Any, out: Any) -> Any:
    for i in range(x.size):
        out[i] = (x[i] > np.float32(25)) & (x[i] < y[i]) & (y[i] < np.float32(90))
    return out


def _count(x: Any, y: Any, out: Any) -> Any:
    n = np.int32(0)
    for i in range(x.size):
        n = np.int32(n + ((x[i] > np.float32(25)) & (x[i] < y[i])))
    return np.int64(n)


clip, band, count = map(numba.njit, (_clip, _band, _count))
