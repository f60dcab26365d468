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


def by_bits(expression: str, numpy: Callable[..., Any], in_place: bool) -> Cell:
    x, source, kernel = values("f4", N), values("f4", N), opkiln.compile(expression)
    masks = [half_true(N), half_true(N)]
    calls = [(x, np.packbits(m, bitorder="little"), source[: m.sum()]) for m in masks]
    cell, n_inputs = Cell("", calls, x), len(kernel.names)
    cell.add(OURS, lambda *call: kernel(*call[:n_inputs], out=x if in_place else call[2]))
    cell.add("NumPy", lambda x, bits, source: numpy(x, unpack(bits).nonzero()[0], source))
    return cell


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


def _spread(call: Arguments) -> Arguments:
    return call[0], np.broadcast_to(call[1], call[0].shape), call[2]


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
        cell.add_loops(loops.compare_2d[:1], lambda call: order(_spread(call)))
        return cell
    masks = [second(half_true(n).reshape(-1, n_cols)) for _ in range(2)]
    for mask in masks:
        mask[0, :3] = [True, False, True][: mask.shape[1]]
    if operator == "fill":
        cell = ops.add_fills(Cell("", [(x, mask, 0) for mask in masks], x))
        cell.add_loops(loops.fill_2d[:1], lambda call: order(as_integers(_spread(call))))
        return cell
    source = values(dtype, n)
    calls = [(x, mask, source[: np.broadcast_to(mask, x.shape).sum()]) for mask in masks]
    cell = ops.add_scatters(Cell("", calls, x))
    cell.add_loops(loops.scatter_2d[:1], lambda call: as_integers(_spread(call)))
    return cell


def _clip(x: Any, y: Any, xp: Any) -> Any:
    return xp.where((x < 25) | (x > 75), 0, x)


def _band(x: Any, y: Any, xp: Any) -> Any:
    return (x > 25) & (x < y) & (y < 90)


def _count(x: Any, y: Any, xp: Any) -> Any:
    return xp.count_nonzero((x > 25) & (x < y))


FUSED = {
    "where((x < 25) | (x > 75), 0, x)": _clip,
    "(x > 25) & (x < y) & (y < 90)": _band,
    "count((x > 25) & (x < y))": _count,
}


def fused(expression: str, dtype: str) -> Cell:
    x, y, steps, kernel = (
        values(dtype, N),
        values(dtype, N),
        FUSED[expression],
        opkiln.compile(expression),
    )
    out = np.array(steps(x, y, np))
    cell, inputs = Cell("", [(x, y, out)], out), (x, y)[: len(kernel.names)]
    cell.add(OURS, lambda *_: kernel(*inputs, out=out))
    cell.add("NumPy", lambda x, y, _: steps(x, y, np))
    cell.add("PyTorch", lambda x, y, _: steps(x, y, torch))
    torch.compiler.reset()
    cell.add("torch.compile", torch.compile(lambda x, y, out: out.copy_(steps(x, y, torch))))
    return cell


def cells() -> Iterator[tuple[str, Maker]]:
    """Each has 1 Mi elements."""
    make = functools.partial
    for name in OTHER_DTYPES:
        dtype = ml_dtypes.bfloat16 if name == "bfloat16" else name
        yield f"compare with a scalar, {name}", make(ops.compare_scalar, dtype, N)
        yield f"scatter, {name}", make(ops.scatter, dtype, N)

    yield "compare to bits, float32", to_bits
    put = lambda x, places, source: x.put(places, source)  # noqa: E731
    yield (
        "scatter by bits, float32",
        make(by_bits, "masked_scatter(x, unpackbits(b), s)", put, True),
    )
    yield (
        "fill by bits, float32",
        make(
            by_bits, "masked_fill(x, unpackbits(b), 0)", lambda x, places, _: x.put(places, 0), True
        ),
    )
    yield (
        "select by bits, float32",
        make(
            by_bits, "masked_select(x, unpackbits(b))", lambda x, places, _: x.take(places), False
        ),
    )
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
