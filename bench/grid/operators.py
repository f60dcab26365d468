"""The grid's operators: each one's data, and every spelling that might be a peer's best."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

import opkiln
from grid.cell import OURS, Arguments, Cell
from libopkiln import Array

DTYPES = ("int8", "float16", "float32", "int64")

rng = np.random.default_rng(0)
Masks = Callable[[int], Array]


def reseed() -> None:
    """The next cell then has the same data in any process."""
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def n_repeats(n: int) -> int:
    return max(2, min(1024, (1 << 19) // n))


def values(dtype: DTypeLike, n: int) -> Array:
    return rng.integers(0, 100, n, np.uint8).astype(dtype)


def half_true(n: int) -> Array:
    return rng.integers(0, 2, n, np.uint8).view(bool)


def as_integers(call: Arguments) -> Arguments:
    """For Numba, which has no 16-bit floats but can move their bits."""
    return tuple(a.view(f"u{a.itemsize}") if isinstance(a, np.ndarray) else a for a in call)


def has_numba_type(x: Array) -> bool:
    return x.dtype.kind in "biu" or x.itemsize > 2


def has_torch_kernels(x: Array) -> bool:
    return x.dtype.kind != "u" or x.itemsize == 1


def compare_scalar(dtype: DTypeLike, n: int) -> Cell:
    x, out = values(dtype, n), np.empty(n, bool)
    y = True if x.dtype == bool else 50
    cell = Cell("compare with a scalar", [(x, y, out)] * n_repeats(n), out, [x, out])
    cell.add(OURS, lambda x, y, out: opkiln.greater_equal(x, y, out=out))
    cell.add("NumPy", lambda x, y, out: np.greater_equal(x, y, out))
    if has_torch_kernels(x):
        cell.add("PyTorch", lambda x, y, out: torch.ge(x, y, out=out))
    if has_numba_type(x):
        cell.add_loops_named("compare_scalar", lambda _: (x, x.dtype.type(y), out))
    return cell


def add_comparisons(cell: Cell) -> Cell:
    cell.add(OURS, lambda x, y, out: opkiln.greater_equal(x, y, out=out))
    cell.add("NumPy", lambda x, y, out: np.greater_equal(x, y, out))
    cell.add("PyTorch", lambda x, y, out: torch.ge(x, y, out=out))
    return cell


def compare(dtype: DTypeLike, n: int) -> Cell:
    x, y, out = values(dtype, n), values(dtype, n), np.empty(n, bool)
    cell = add_comparisons(
        Cell("compare two tensors", [(x, y, out)] * n_repeats(n), out, [x, y, out])
    )
    if has_numba_type(x):
        cell.add_loops_named("compare")
    return cell


def _isin_by_equals(x: Array, members: Array, out: Array) -> Array:
    np.equal(x, members[0], out)
    for member in members[1:]:
        out |= x == member
    return out


def _isin_by_table(x: Array, members: Array, out: Array) -> Array:
    bits, member_bits = as_integers((x, members))
    table = np.zeros(1 << 8 * x.itemsize, bool)
    table[member_bits] = True
    return table.take(bits, out=out, mode="wrap")


def isin(dtype: DTypeLike, n: int) -> Cell:
    """The elements take 34 values, and half of those are members."""
    pool, out = rng.permutation(100)[:34].astype(dtype), np.empty(n, bool)
    members = pool[:17].copy()
    calls = [(pool[rng.integers(0, 34, n, np.uint8)], members, out) for _ in range(n_repeats(n))]
    cell = Cell("isin of 17 values", calls, out, [calls[0][0], out])
    cell.add(OURS, lambda x, members, out: opkiln.isin(x, members, out=out))
    cell.add("NumPy", lambda x, members, _: np.isin(x, members))
    cell.add("PyTorch", lambda x, members, out: torch.isin(x, members, out=out))
    if has_numba_type(members):
        cell.add("NumPy", _isin_by_equals)
        cell.add_loops_named("isin_17")
    if members.itemsize <= 2:
        cell.add("NumPy", _isin_by_table)
        cell.add_loops_named("isin_table", as_integers)
    return cell


def _assign(x: Array, mask: Array, source: Any) -> None:
    x[np.broadcast_to(mask, x.shape) if mask.shape != x.shape else mask] = source


def assign_by_indices(x: Array, mask: Array, source: Any) -> None:
    x[mask.nonzero()] = source


def add_scatters(cell: Cell) -> Cell:
    cell.add(OURS, lambda x, mask, source: opkiln.masked_scatter_(x, mask, source))
    cell.add("NumPy", _assign)
    if has_torch_kernels(cell.written):
        cell.add("PyTorch", lambda x, mask, source: x.masked_scatter_(mask, source))
    return cell


def scatter(dtype: DTypeLike, n: int, masks: Masks = half_true) -> Cell:
    """In place, from a source that is just long enough."""
    x, source = values(dtype, n), values(dtype, n)
    calls = [(x, mask, source[: mask.sum()]) for mask in map(masks, [n] * n_repeats(n))]
    cell = add_scatters(Cell("scatter", calls, x, [*calls[0], x]))
    cell.add("NumPy", assign_by_indices)
    cell.add_loops_named("scatter", as_integers)
    return cell


def _choose_by_bits(xp: Any, mask: Any, a: Any, b: Any, spare: Any, out: Any) -> None:
    """Neither framework's own choice is free of branches, but arithmetic on the bits is."""
    xp.bitwise_xor(a, b, out=spare)
    xp.multiply(spare, mask, out=spare)
    xp.bitwise_xor(spare, b, out=out)


def add_choices_by_bits(cell: Cell, operands: Callable[..., Arguments]) -> None:
    """`operands` turns a call into a mask, what it chooses between, and spare and output arrays."""
    calls = [tuple(a.view(f"i{a.itemsize}") for a in operands(*call)) for call in cell.calls]
    cell.add("NumPy", functools.partial(_choose_by_bits, np), calls=calls)
    cell.add("PyTorch", functools.partial(_choose_by_bits, torch), calls=calls)


def add_fills(cell: Cell) -> Cell:
    zero = torch.zeros((), dtype=getattr(torch, cell.written.dtype.name))
    cell.add(OURS, lambda x, mask, value: opkiln.masked_fill_(x, mask, value))
    cell.add("NumPy", lambda x, mask, value: np.copyto(x, value, where=mask))
    cell.add("PyTorch", lambda x, mask, value: x.masked_fill_(mask, value))
    cell.add("PyTorch", lambda x, mask, _: torch.where(mask, zero, x, out=x))
    spare, filling = np.empty_like(cell.written), np.zeros((), cell.written.dtype)
    add_choices_by_bits(cell, lambda x, mask, _: (mask, filling, x, spare, x))
    return cell


def fill(dtype: DTypeLike, n: int, masks: Masks = half_true) -> Cell:
    """In place."""
    x = values(dtype, n)
    calls = [(x, masks(n), 0) for _ in range(n_repeats(n))]
    cell = add_fills(Cell("fill", calls, x, [x, calls[0][1], x]))
    cell.add("NumPy", lambda x, mask, value: np.putmask(x, mask, value), assign_by_indices)
    zero = np.dtype(f"u{x.itemsize}").type(0)
    cell.add_loops_named("fill", lambda call: (*as_integers(call[:2]), zero, ~zero))
    return cell


def select(dtype: DTypeLike, n: int, masks: Masks = half_true) -> Cell:
    """Into an output that is just long enough."""
    x, out = values(dtype, n), np.empty(n, dtype)
    calls = [(x, mask, out[: mask.sum()]) for mask in map(masks, [n] * n_repeats(n))]
    cell = Cell("select", calls, out, calls[0])
    cell.add(OURS, lambda x, mask, out: opkiln.masked_select(x, mask, out=out))
    cell.add("NumPy", lambda x, mask, _: x[mask])
    cell.add("NumPy", lambda x, mask, out: x.take(mask.nonzero()[0], out=out, mode="wrap"))
    cell.add("PyTorch", lambda x, mask, out: torch.masked_select(x, mask, out=out))
    cell.add_loops_named("select", as_integers)
    return cell


def where(dtype: DTypeLike, n: int) -> Cell:
    x, y, out = (values(dtype, n) for _ in range(3))
    calls = [(half_true(n), x, y, out) for _ in range(n_repeats(n))]
    cell = Cell("where", calls, out, calls[0])
    cell.add(OURS, lambda mask, x, y, out: opkiln.where(mask, x, y, out=out))
    cell.add("NumPy", lambda mask, x, y, _: np.where(mask, x, y))
    cell.add("PyTorch", lambda mask, x, y, out: torch.where(mask, x, y, out=out))
    add_choices_by_bits(cell, lambda mask, x, y, out: (mask, x, y, out, out))
    cell.add_loops_named("where", as_integers)
    return cell


OPERATORS: list[Callable[[DTypeLike, int], Cell]] = [
    compare_scalar,
    compare,
    isin,
    scatter,
    fill,
    select,
    where,
]


@functools.cache
def true_in(share: float) -> Masks:
    return lambda n: rng.random(n) < share


def long_runs(n: int) -> Array:
    """Of 1,000 elements on average."""
    runs: Array = np.cumsum(rng.random(n) < 0.001) % 2 == 1
    return runs
