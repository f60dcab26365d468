"""The cells beside the grid: other dtypes, bits, sets, masks, layouts and fused expressions."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
import torch

import opkiln
from grid import loops
from grid import operators as ops
from grid.cell import OURS, Arguments, Cell
from grid.operators import as_integers, half_true, rng, values
from libopkiln import Array

N = 1 << 20
Maker = Callable[[], Cell]

OTHER_DTYPES = [
    "bool",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "uint64",
    "bfloat16",
    "float64",
]
MASKS = {f"{share:.0%} true": ops.true_in(share) for share in (0, 0.01, 0.99, 1)}
MASKS["in long runs"] = ops.long_runs


def unpack(bits: Array) -> Array:
    return np.unpackbits(bits, bitorder="little").view(bool)


def to_bits() -> Cell:
    x, mask, out = values("f4", N), np.empty(N, bool), np.empty(N // 8, "u1")
    cell, kernel = Cell("", [(x, out)], out), opkiln.compile("packbits(x >= 50)")
    cell.add(OURS, lambda x, out: kernel(x, out=out))
    cell.add("NumPy", lambda x, _: np.packbits(np.greater_equal(x, 50, mask), bitorder="little"))
    return cell


def by_bits(expression: str, numpy: Callable[..., Any], loop: loops.Loop) -> Cell:
    x, source, kernel = values("f4", N), values("f4", N), opkiln.compile(expression)
    masks, selects = [half_true(N), half_true(N)], "select" in expression
    calls = [(x, np.packbits(m, bitorder="little"), source[: m.sum()]) for m in masks]
    cell, n_inputs = Cell("", calls, source if selects else x), len(kernel.names)
    cell.add(OURS, lambda *call: kernel(*call[:n_inputs], out=call[2] if selects else x))
    cell.add("NumPy", lambda x, bits, source: numpy(x, unpack(bits), source))
    cell.add_loops([lambda x, bits, source: loop(x, unpack(bits), source)], as_integers)
    return cell


def _clear(x: Array, mask: Array, _: Array) -> None:
    bits = x.view("i4")
    np.multiply(bits, ~mask, out=bits)


# Each with NumPy's spelling and Numba's, which get the mask from np.unpackbits.
BY_BITS: dict[str, tuple[str, Callable[..., Any], loops.Loop]] = {
    "scatter": (
        "masked_scatter(x, unpackbits(b), s)",
        ops.assign_by_indices,
        loops.scatter_serial,
    ),
    "fill": (
        "masked_fill(x, unpackbits(b), 0)",
        _clear,
        lambda x, mask, _: loops.fill[0](x, mask, np.uint32(0), ~np.uint32(0)),
    ),
    "select": (
        "masked_select(x, unpackbits(b))",
        lambda x, mask, out: x.take(mask.nonzero()[0], out=out, mode="wrap"),
        loops.select_serial,
    ),
}


def large_set(n_members: int) -> Cell:
    """Every rival builds its table in each call."""
    pool, out = rng.integers(0, 1 << 60, 2 * n_members), np.empty(N, bool)
    cell = Cell("", [(rng.choice(pool, N), pool[:n_members], out) for _ in range(2)], out)
    cell.add(OURS, lambda x, members, out: opkiln.isin(x, members, out=out))
    cell.add("NumPy", lambda x, members, _: np.isin(x, members))
    cell.add("PyTorch", lambda x, members, out: torch.isin(x, members, out=out))
    cell.add_loops(loops.isin_hashed[:1])
    return cell


def unaligned(array: Array) -> Array:
    copy: Array = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), 1)
    copy[...] = array
    return copy


def stepped(array: Array) -> Array:
    return array.repeat(2, axis=1)[:, ::2]


def same(array: Array) -> Array:
    return array


# The extent of the rows, and what becomes of the first operand and of the second.
LAYOUTS: dict[str, tuple[int, Callable[[Array], Array], Callable[[Array], Array]]] = {
    "all transposed": (1024, np.transpose, np.transpose),
    "one transposed": (1024, same, np.transpose),
    "step 2": (1024, stepped, stepped),
    "a row broadcast": (1024, same, lambda a: a[:1].copy()),
    "a column broadcast": (1024, same, lambda a: a[:, :1].copy()),
    "unaligned": (1024, unaligned, unaligned),
    "rows of 3, a row broadcast": (3, same, lambda a: np.roll(a[:1], 1)),
    "rows of 3, a column broadcast": (3, same, lambda a: a[:, :1].copy()),
    "rows of 7, a row broadcast": (7, same, lambda a: np.roll(a[:1], 1)),
    "rows of 7, a column broadcast": (7, same, lambda a: a[:, :1].copy()),
}


def _reversed(call: Arguments) -> Arguments:
    """A careful loop goes in the order of memory."""
    return tuple(a.T if isinstance(a, np.ndarray) else a for a in call)


def laid_out(operator: str, dtype: str, layout: str) -> Cell:
    n_cols, first, second = LAYOUTS[layout]
    n = N // n_cols * n_cols
    x = first(values(dtype, n).reshape(-1, n_cols))
    order = _reversed if x.flags.f_contiguous else tuple
    if operator == "compare":
        y, out = second(values(dtype, n).reshape(-1, n_cols)), np.empty_like(x, bool)
        cell = ops.add_comparisons(Cell("", [(x, y, out)], out))
        cell.add_loops([loops.compare_2d(*y.shape)], order)
        return cell
    masks = [second(half_true(n).reshape(-1, n_cols)) for _ in range(2)]
    for mask in masks:
        mask[0, :3] = [True, False, True][: mask.shape[1]]
    if operator == "fill":
        cell = ops.add_fills(Cell("", [(x, mask, 0) for mask in masks], x))
        cell.add_loops([loops.fill_2d(*masks[0].shape)], lambda call: order(as_integers(call)))
        return cell
    source = values(dtype, n)
    calls = [(x, mask, source[: np.broadcast_to(mask, x.shape).sum()]) for mask in masks]
    cell = ops.add_scatters(Cell("", calls, x))
    cell.add_loops([loops.scatter_2d(*masks[0].shape)], as_integers)
    return cell


def _clip(xp: Any, x: Any, y: Any, out: Any, a: Any, b: Any) -> Any:
    """The values are finite, so a product will do."""
    xp.logical_and(xp.greater_equal(x, 25, out=a), xp.less_equal(x, 75, out=b), out=a)
    return xp.multiply(x, a, out=out)


def _between(xp: Any, x: Any, y: Any, a: Any, b: Any) -> Any:
    return xp.logical_and(xp.greater(x, 25, out=a), xp.less(x, y, out=b), out=a)


def _band(xp: Any, x: Any, y: Any, out: Any, a: Any, b: Any) -> Any:
    return xp.logical_and(_between(xp, x, y, a, b), xp.less(y, 90, out=b), out=out)


def _count(xp: Any, x: Any, y: Any, out: Any, a: Any, b: Any) -> Any:
    return xp.count_nonzero(_between(xp, x, y, a, b))


# Each in steps that allocate nothing, whole for torch.compile, and as a loop.
FUSED: dict[str, tuple[Callable[..., Any], Callable[..., Any], loops.Loop]] = {
    "where((x < 25) | (x > 75), 0, x)": (
        _clip,
        lambda x, y: x * ((x >= 25) & (x <= 75)),
        loops.clip,
    ),
    "(x > 25) & (x < y) & (y < 90)": (
        _band,
        lambda x, y: (x > 25) & (x < y) & (y < 90),
        loops.band,
    ),
    "count((x > 25) & (x < y))": (_count, lambda x, y: ((x > 25) & (x < y)).sum(), loops.count),
}


def fused(expression: str, dtype: str) -> Cell:
    x, y, kernel = values(dtype, N), values(dtype, N), opkiln.compile(expression)
    steps, whole, loop = FUSED[expression]
    out = np.zeros_like(whole(x, y))
    cell = Cell("", [(x, y, out, np.empty(N, bool), np.empty(N, bool))], out)
    inputs = (x, y)[: len(kernel.names)]
    cell.add(OURS, lambda *_: kernel(*inputs, out=out))
    cell.add("NumPy", functools.partial(steps, np))
    cell.add("PyTorch", functools.partial(steps, torch))
    torch.compiler.reset()
    cell.add("torch.compile", torch.compile(lambda x, y, out, *_: out.copy_(whole(x, y))))
    if ops.has_numba_type(x):
        cell.add_loops([loop], lambda call: call[:3])
    return cell


def cells() -> Iterator[tuple[str, Maker]]:
    """Each has 1 Mi elements."""
    make = functools.partial
    for name in OTHER_DTYPES:
        dtype = ml_dtypes.bfloat16 if name == "bfloat16" else name
        yield f"compare with a scalar, {name}", make(ops.compare_scalar, dtype, N)
        yield f"scatter, {name}", make(ops.scatter, dtype, N)

    yield "compare to bits, float32", to_bits
    for name, spellings in BY_BITS.items():
        yield f"{name} by bits, float32", make(by_bits, *spellings)
    for n_members in (1000, 1_000_000):
        yield f"isin of {n_members:,} values, int64", make(large_set, n_members)

    for operator in (ops.scatter, ops.fill, ops.select):
        for name, masks in MASKS.items():
            yield f"{operator.__name__}, float32, {name}", make(operator, "f4", N, masks)

    for name, dtype in [
        ("compare", "int8"),
        *((each, "float32") for each in ("compare", "fill", "scatter")),
    ]:
        for layout in LAYOUTS:
            yield f"{name}, {dtype}, {layout}", make(laid_out, name, str(dtype), layout)

    for expression in FUSED:
        for name in ("float16", "float32"):
            yield f"`{expression}`, {name}".replace("|", r"\|"), make(fused, expression, name)
