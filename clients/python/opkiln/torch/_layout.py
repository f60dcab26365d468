"""The shape and strides that PyTorch gives the result of an elementwise operator.

The strides must match, because programs depend on them: `view` fails on some strides, and later
operators follow the strides of their inputs.
"""

import functools
import math
from collections.abc import Sequence

Extents = tuple[int, ...]
Layout = tuple[Extents, Extents]  # a shape and its strides


def strides_in_order(shape: Extents, inner_first: Sequence[int]) -> Extents:
    strides, step = [0] * len(shape), 1
    for axis in inner_first:
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)


def _lies_in_order(layout: Layout, inner_first: Sequence[int]) -> bool:
    shape, strides = layout
    dense = strides_in_order(shape, inner_first)
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True))


def is_dense(layout: Layout) -> bool:
    """Whether a tensor's elements fill their memory, each once."""
    return _lies_in_order(layout, sorted(range(len(layout[0])), key=layout[1].__getitem__))


def _broadcast_strides(layout: Layout, shape: Extents) -> Extents:
    own_shape, strides = layout
    added = len(shape) - len(own_shape)
    kept = (s if n == m else 0 for n, m, s in zip(own_shape, shape[added:], strides, strict=True))
    return (0,) * added + tuple(kept)


def _belongs_outside(a: int, b: int, shape: Extents, operands: list[Extents]) -> bool | None:
    """Whether axis `a` belongs outside axis `b`. The first operand that orders them decides."""
    for strides in operands:
        if strides[a] and strides[b] and (strides[a] != strides[b] or shape[a] > shape[b]):
            return strides[a] >= strides[b]
    return None


def _sort_axes(shape: Extents, operands: list[Extents]) -> list[int]:
    """This must be an insertion sort that skips undecided pairs, to give PyTorch's order."""
    order = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        moving = start
        for place in reversed(range(start)):
            verdict = _belongs_outside(order[place], order[moving], shape, operands)
            if verdict:
                order[place], order[moving], moving = order[moving], order[place], place
            elif verdict is not None:
                break
    return order


@functools.lru_cache(256)
def result_layout(*operands: Layout) -> Layout | None:
    """None if the result is empty or the shapes do not broadcast. A scalar is `((), ())`."""
    rank = max(len(shape) for shape, _ in operands)
    columns = list(zip(*((1,) * (rank - len(s)) + tuple(s) for s, _ in operands), strict=True))
    shape = tuple(map(max, columns))
    if any(math.prod(column) == 0 or len({1, *column}) > 2 for column in columns):
        return None
    if all(own == shape for own, _ in operands):
        row_major, channels_last = list(reversed(range(rank))), [1, 3, 2, 0]
        for order in (row_major, channels_last) if rank == 4 else (row_major,):
            if all(_lies_in_order(operand, order) for operand in operands):
                return shape, strides_in_order(shape, order)
        if len(set(operands)) == 1 and is_dense(operands[0]):
            return shape, operands[0][1]
    order = _sort_axes(shape, [_broadcast_strides(operand, shape) for operand in operands])
    return shape, strides_in_order(shape, order)
