"""Reductions across chunks: each chunk gives a summary, and a tree of tasks merges those."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from opkiln._formula import TUPLE, Call, Formula, Term
from opkiln._spec import Spec
from opkiln.dask._chunked import Chunked, Layer, describe, grid_of, indices
from opkiln.dask._grid import is_known, refuse_unknown
from opkiln.dask._kernel import Kernel
from opkiln.errors import InvalidShape

# For each element of the result: `n` elements were met, and `value` is what they reduce to. For a
# variance, that is their mean, and `extra` their variance. For `argmin` and
# `argmax`, it is their extreme, and `extra` its place in the whole array.
Summaries = NDArray[Any]

_MERGES: dict[str, np.ufunc] = {
    **dict.fromkeys(("sum", "mean", "count"), np.add),
    **{"prod": np.multiply, "min": np.minimum, "max": np.maximum},
    **{"any": np.logical_or, "all": np.logical_and},
}


def reduced_axes(formula: Formula, call: Call, rank: int) -> tuple[int, ...]:
    axis = formula.option(call, "axis")
    named = range(rank) if axis is None else axis if isinstance(axis, list) else [axis]
    return tuple(sorted(each % rank for each in named if rank))


def reduce(formula: Formula, like: Spec, dtype: str) -> Any:
    call, grid = formula.outermost, grid_of(formula)
    axes = reduced_axes(formula, call, len(grid))
    keepdims = bool(formula.option(call, "keepdims", False))
    chunks = tuple((1,) * len(cuts) if i in axes else cuts for i, cuts in enumerate(grid))
    if all(len(grid[axis]) == 1 for axis in axes):
        whole = _step(call.op, {**call.args, "keepdims": "true"})
        chunked = Chunked(Formula(whole, formula.values), like, dtype, grid)
        result = chunked.map(call.op, chunked.kernel, chunks)
        return result if keepdims or not axes else result.squeeze(axes)

    parts = _summary(formula, like, call, axes)
    term = Call(TUPLE, parts) if len(parts) > 1 else parts["value"]
    fields = np.dtype(
        [
            (name, describe(Formula(part, formula.values), like).dtype)
            for name, part in parts.items()
        ]
    )
    chunked = Chunked(Formula(term, formula.values), like, fields, grid)
    if call.op.startswith("arg"):
        summaries = _summarise_places(chunked, axes, chunks)
    else:
        summaries = chunked.map(call.op, _Summariser(chunked.kernel), chunks)
    merge = functools.partial(_merge, call.op)
    needs_elements = call.op in ("min", "max", "argmin", "argmax") and not (
        {"initial", "where"} & {*call.args}
    )
    correction = formula.option(call, "correction", 0)
    merged = da.reduction(
        summaries, _unchanged, merge, axes, keepdims=True, dtype=fields, name=f"opkiln-{call.op}"
    )
    finish = functools.partial(_finish, call.op, dtype, correction, needs_elements)
    result = merged.map_blocks(finish, meta=np.empty((0,) * len(grid), dtype))
    return result if keepdims else result.squeeze(axes)


def _step(op: str, args: dict[str, Term]) -> Call:
    options = ("axis", "keepdims", "initial", "correction")
    return Call(op, args, {name: "option" for name in args if name in options})


def _summary(formula: Formula, like: Spec, call: Call, axes: tuple[int, ...]) -> dict[str, Term]:
    """The fields of a chunk's summaries. Each has an answer for a chunk with no elements."""
    op, x = call.op, next(iter(call.args.values()))
    dtype = np.dtype(describe(Formula(x, formula.values), like).dtype)
    scope: dict[str, Term] = {"axis": str(list(axes)), "keepdims": "true"}
    everywhere = Call("logical_or", {"x1": x, "x2": "true"})
    masked = scope | ({"where": call.args["where"]} if "where" in call.args else {})

    def over(name: str, operand: Term, **options: Term) -> Call:
        return _step(name, {"x": operand, **masked, **options})

    # Rounding each chunk's sum or mean to a narrower float would lose what the whole has.
    wide = Call("float64", {"x": x})
    is_float = "float" in dtype.name
    if op in ("count", "any", "all", "sum", "prod"):
        return {"value": over(op, wide if is_float and op in ("sum", "prod") else x)}
    n = over("count", everywhere)
    if op == "mean":
        return {"value": over("sum", wide), "n": n}
    if op in ("var", "std"):
        return {"value": over("mean", wide), "n": n, "extra": over("var", wide)}

    extreme = op.removeprefix("arg")
    if dtype.kind in "iu":
        worst = str(np.iinfo(dtype).max if extreme == "min" else np.iinfo(dtype).min)
    else:
        worst = (("false", "true"), ("-inf", "inf"))[is_float][extreme == "min"]
    value = over(extreme, x, initial=call.args.get("initial", worst))
    parts: dict[str, Term] = {"value": Call("float64", {"x": value}) if is_float else value, "n": n}
    if op != extreme:
        parts["extra"] = over(op, x, where=call.args.get("where", everywhere))
    return parts


@dataclass(frozen=True)
class _Summariser:
    kernel: Kernel

    def __call__(self, *chunks: Any) -> Summaries:
        results = self.kernel.run(*chunks)
        summaries = np.empty(results[0].shape, self.kernel.dtype)
        for name, result in zip(summaries.dtype.names or (), results, strict=True):
            summaries[name] = result
        return summaries

    def at(self, axes: Any, origin: Any, whole: Any, *chunks: Any) -> Summaries:
        """With places in the whole array. The first three arguments are of the reduced axes."""
        summaries, shape = self(*chunks), self.kernel.shape(*chunks)
        found = summaries["n"] > 0
        if found.any():
            inside = np.unravel_index(summaries["extra"][found], [shape[axis] for axis in axes])
            moved = tuple(i + start for i, start in zip(inside, origin, strict=True))
            summaries["extra"][found] = np.ravel_multi_index(moved, whole)
        return summaries


def _summarise_places(chunked: Chunked, axes: tuple[int, ...], chunks: Any) -> Any:
    if not all(is_known(chunked.grid[axis]) for axis in axes):
        raise refuse_unknown("so is the place of an element in the whole array")
    edges = {axis: [0, *itertools.accumulate(chunked.grid[axis])] for axis in axes}
    whole = [edges[axis][-1] for axis in axes]
    layer = Layer("places", chunked.kernel, chunked.grid, *chunked.inputs)
    for index in indices(chunked.grid):
        origin = [edges[axis][index[axis]] for axis in axes]
        task = functools.partial(_Summariser(chunked.kernel).at, axes, origin, whole)
        layer.add_chunk(index, task, *chunked.chunks_at(index))
    return layer.to_array(chunks, chunked.kernel.dtype, chunked.inputs)


def _unchanged(summaries: Summaries, axis: Any, keepdims: bool) -> Summaries:
    return summaries


def _merge(op: str, summaries: Summaries, axis: tuple[int, ...], keepdims: bool) -> Summaries:
    def along(ufunc: np.ufunc, values: Any, **options: Any) -> Any:
        return ufunc.reduce(values, axis, keepdims=True, **options)

    shape = [1 if i in axis else extent for i, extent in enumerate(summaries.shape)]
    merged = np.empty(shape, summaries.dtype)
    if "n" in (summaries.dtype.names or ()):
        merged["n"] = along(np.add, summaries["n"])
    with np.errstate(all="ignore"):
        if op in _MERGES:
            merged["value"] = along(_MERGES[op], summaries["value"])
        elif op in ("var", "std"):
            _merge_moments(along, summaries, merged)
        else:
            _merge_places(along, _MERGES[op.removeprefix("arg")], summaries, merged)
    return merged


def _merge_moments(along: Callable[..., Any], parts: Summaries, merged: Summaries) -> None:
    """A group's variance is the mean of its parts' variances, plus the variance of their means."""
    share, found = parts["n"] / merged["n"], parts["n"] > 0
    merged["value"] = along(np.add, share * parts["value"], where=found)
    spread = parts["extra"] + (parts["value"] - merged["value"]) ** 2
    merged["extra"] = along(np.add, share * spread, where=found)


def _merge_places(
    along: Callable[..., Any], extreme: np.ufunc, parts: Summaries, merged: Summaries
) -> None:
    """The first place wins a tie, and NaN wins over all numbers."""
    values = parts["value"]
    merged["value"] = along(extreme, values)
    wins = ((values == merged["value"]) | (values != values)) & (parts["n"] > 0)
    first = along(np.minimum, parts["extra"], where=wins, initial=np.iinfo(np.int64).max)
    merged["extra"] = np.where(merged["n"] > 0, first, -1)


def _finish(
    op: str, dtype: str, correction: float, needs_elements: bool, merged: Summaries
) -> NDArray[Any]:
    if needs_elements and not merged["n"].all():
        raise InvalidShape(f"{op}: there are no elements, and so no answer")
    result = merged["extra" if op.startswith("arg") else "value"]
    with np.errstate(all="ignore"):
        if op == "mean":
            result = result / merged["n"]
        elif op in ("var", "std"):
            result = merged["extra"] * merged["n"] / np.maximum(merged["n"] - correction, 0)
            result = np.where(merged["n"] > 0, np.sqrt(result) if op == "std" else result, math.nan)
        return result.astype(dtype)
