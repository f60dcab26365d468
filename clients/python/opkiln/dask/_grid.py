"""How the operands of a call are cut into chunks that line up."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import dask.array as da

from opkiln.errors import InvalidShape

# The chunks' extents along one axis. Those that depend on data are NaN.
Cuts = tuple[Any, ...]
Grid = tuple[Cuts, ...]


def is_known(cuts: Cuts) -> bool:
    return not math.isnan(sum(cuts))


def refuse_unknown(reason: str) -> InvalidShape:
    return InvalidShape(f"the chunks' sizes are unknown, and {reason}; call compute_chunk_sizes()")


def _between(edges: Iterable[int]) -> Cuts:
    return tuple(b - a for a, b in itertools.pairwise(sorted({0, *edges}))) or (0,)


def cuts_of(array: Any, axis: int) -> Cuts:
    return array.chunks[axis] if isinstance(array, da.Array) else (array.shape[axis],)


def spans(array: Any, axis: int) -> bool:
    """Whether an array has this axis, and is not broadcast along it. `axis` is negative."""
    return bool(array.ndim >= -axis and array.shape[axis] != 1)


def common_grid(arrays: Sequence[Any]) -> Grid:
    """The chunks of the shape that the arrays broadcast to, cut wherever any array is cut."""
    grid = []
    for axis in range(-max((array.ndim for array in arrays), default=0), 0):
        each = [cuts_of(array, axis) for array in arrays if spans(array, axis)] or [(1,)]
        if all(map(is_known, each)):
            grid.append(_between(edge for cuts in each for edge in itertools.accumulate(cuts)))
        elif len(set(map(len, each))) == 1:
            grid.append((math.nan,) * len(each[0]))
        else:
            raise refuse_unknown(f"the arrays differ in their numbers of chunks along axis {axis}")
    return tuple(grid)


def fit(array: Any, grid: Grid) -> Any:
    """Cuts a Dask or NumPy array into a grid's chunks, except along axes where it is broadcast."""
    chunks = tuple(
        (1,) if not spans(array, axis) else grid[axis] if is_known(grid[axis]) else own
        for axis in range(-array.ndim, 0)
        for own in [cuts_of(array, axis)]
    )
    if not isinstance(array, da.Array):
        return da.from_array(array, chunks)
    return rechunk(array, chunks)


def rechunk(array: Any, chunks: Grid) -> Any:
    if all(old == new or not is_known(old) for old, new in zip(array.chunks, chunks, strict=True)):
        return array
    # Dask leaves an empty array's chunks as they are.
    if array.size == 0:
        return da.empty(array.shape, dtype=array.dtype, chunks=chunks)
    # The shuffle of `distributed` takes buffers of the chunks, which bfloat16 cannot give.
    return array.rechunk(chunks, method="tasks" if array.dtype.name == "bfloat16" else None)


def in_row_major_order(grid: Grid) -> Grid:
    """A grid each of whose chunks continues where the one before it ended, in row-major order.

    Such a grid has one axis that is cut freely. Those before it are cut at every index, and those
    after it not at all. Where sizes are known, no chunk is larger than the largest was.
    """
    cut = [axis for axis, cuts in enumerate(grid) if len(cuts) > 1]
    if not cut or all(extent == 1 for cuts in grid[: cut[-1]] for extent in cuts):
        return grid
    shape = [sum(cuts) for cuts in grid]
    if 0 in shape and all(map(is_known, grid)):
        return tuple((extent,) for extent in shape)

    unknown = [axis for axis, cuts in enumerate(grid) if not is_known(cuts)]
    if unknown:
        free = unknown[0]
        if set(unknown[1:]) & set(cut):
            raise refuse_unknown("along two axes, so that they cannot be put in row-major order")
        cuts = grid[free]
    else:
        limit = math.prod(map(max, grid))
        free = next(axis for axis in range(len(grid)) if math.prod(shape[axis + 1 :]) <= limit)
        step = limit // math.prod(shape[free + 1 :])
        edges = [0, *itertools.accumulate(grid[free])]
        starts = (start for a, b in itertools.pairwise(edges) for start in range(a, b, step))
        cuts = _between([*starts, shape[free]])
    before = ((1,) * extent or (0,) for extent in shape[:free])
    return (*before, cuts, *((extent,) for extent in shape[free + 1 :]))


def in_whole_words(cuts: Cuts, n_bits: int) -> Cuts:
    """Moves each cut back to a multiple of `n_bits`."""
    if len(cuts) == 1:
        return cuts
    if not is_known(cuts):
        raise refuse_unknown("packed bits must be cut between words")
    edges = list(itertools.accumulate(cuts))
    return _between([*(edge - edge % n_bits for edge in edges if edge < edges[-1]), edges[-1]])
