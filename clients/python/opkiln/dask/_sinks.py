"""Builds the Dask array of a formula, in a way that depends on its outermost operator."""

import functools
import math
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import List

from opkiln._formula import Call, Formula
from opkiln._spec import Spec
from opkiln.dask._grid import fit, in_row_major_order, in_whole_words, is_known, refuse_unknown
from opkiln.dask._job import Job, Layer, chunks_of, grid_of, indices
from opkiln.dask._scatter import scatter
from opkiln.errors import InvalidArgument

_SYMBOLS = {"LT": "<", "GT": ">", "GE": ">=", "EQ": "==", "NE": "!=", "LE": "<="}


def build(formula: Formula, like: Spec, dtype: str) -> Any:
    """`like` gives the promotion rules, and says whether the runs are served."""
    return _SINKS.get(formula.outermost.op, _store)(formula, like, dtype)


def _store(formula: Formula, like: Spec, dtype: str) -> Any:
    job = Job(formula, like, dtype, grid_of(formula))
    label = formula.outermost.op
    return job.map(label if label.isidentifier() else "map", job.kernel, job.grid)


def _reduce(formula: Formula, like: Spec, dtype: str) -> Any:
    op = formula.outermost.op
    job = Job(formula, like, "int64" if op == "count" else "bool", grid_of(formula))
    function = functools.partial(job.kernel.reduce, len(job.grid))
    partial = job.map(op, function, tuple((1,) * len(cuts) for cuts in job.grid))
    return {"count": da.sum, "any": da.any, "all": da.all}[op](partial).astype(dtype)


def _select(formula: Formula, like: Spec, dtype: str) -> Any:
    job = Job(formula, like, dtype, in_row_major_order(grid_of(formula)))
    layer = Layer("masked_select", job.kernel, job.grid, *job.inputs)
    for place, index in enumerate(indices(job.grid)):
        layer.add_chunk((place,), job.kernel, *job.chunks_at(index))
    return layer.to_array(((math.nan,) * math.prod(map(len, job.grid)),), dtype, job.inputs)


def _nonzero(formula: Formula, like: Spec, dtype: str) -> Any:
    job = Job(formula, like, dtype, in_row_major_order(grid_of(formula)))
    layer = Layer("nonzero", job.kernel, job.grid, *job.inputs)
    rank = len(job.grid)

    def measure(axis: int, i: int) -> Any:
        shape = layer.shape_at(job, tuple(i * (other == axis) for other in range(rank)))
        return layer.add("extent", operator.getitem, shape, axis)

    edges = [
        layer.running_totals(
            "edge", (measure(axis, i) if math.isnan(n) else n for i, n in enumerate(cuts[:-1]))
        )
        for axis, cuts in enumerate(job.grid)
    ]
    for place, index in enumerate(indices(job.grid)):
        origin = List(*(edges[axis][i] for axis, i in enumerate(index)))
        layer.add_chunk((place, 0), job.kernel.locate, origin, *job.chunks_at(index))
    chunks = ((math.nan,) * math.prod(map(len, job.grid)), (rank,))
    return layer.to_array(chunks, dtype, job.inputs)


def _pack(formula: Formula, like: Spec, dtype: str) -> Any:
    grid = grid_of(formula)
    if not grid:
        job = Job(formula, like, dtype, grid)
        layer = Layer("packbits", job.kernel, *job.inputs)
        layer.add_chunk((0,), job.kernel, *job.chunks_at(()))
        return layer.to_array(((1,),), dtype, job.inputs)
    n_bits = 8 * np.dtype(dtype).itemsize
    row = in_whole_words(grid[-1], n_bits)
    job = Job(formula, like, dtype, (*grid[:-1], row))
    return job.map("packbits", job.kernel, (*grid[:-1], tuple(-(-n // n_bits) for n in row)))


def _compare_scalar(formula: Formula, like: Spec, dtype: str) -> Any:
    given = {name: formula.value_of(term) for name, term in formula.outermost.args.items()}
    if "repeat_times" in given:
        raise InvalidArgument("CompareScalar's repeat forms address one buffer, and not chunks")
    flat = _flatten(given["src"])
    if "count" in given:
        if not is_known(flat.shape):
            raise refuse_unknown("so is the chunk in which count ends")
        flat = flat[: given["count"]]
    symbol = _SYMBOLS[given["cmp_mode"]]
    mask = Call(symbol, {"x1": "src", "x2": "scalar"}, symbol=symbol)
    values = {"src": flat, "scalar": given["scalar"]}
    return _pack(Formula(Call("packbits", {"mask": mask}), values), like, dtype)


def _flatten(array: Any) -> Any:
    array = fit(array, in_row_major_order(grid_of(Formula("x", {"x": array}))))
    layer = Layer("flatten", array)
    for place, chunk in enumerate(chunks_of(array)):
        layer.add_chunk((place,), np.ravel, chunk)
    sizes = (
        math.prod(cuts[i] for cuts, i in zip(array.chunks, index, strict=True))
        for index in indices(array.chunks)
    )
    return layer.to_array((tuple(sizes),), array.dtype, [array])


def _trans_data(formula: Formula, like: Spec, dtype: str) -> Any:
    raise TypeError("a device format lays out one buffer, so a Dask array cannot have one")


_SINKS = {
    "count": _reduce,
    "any": _reduce,
    "all": _reduce,
    "masked_select": _select,
    "nonzero": _nonzero,
    "masked_scatter": scatter,
    "packbits": _pack,
    "CompareScalar": _compare_scalar,
    "TransData": _trans_data,
}
