"""The reductions of expressions in PyTorch, whose own have no `where=`."""

import math
from typing import Any

import torch
from torch import Tensor

from opkiln.torch._direct.functions import Value, in_float32, to_tensor, truth

Axes = list[int]


def reduce(
    name: str,
    x: Tensor,
    axis: int | list[int] | None = None,
    keepdims: bool = False,
    where: Value = True,
    **options: Any,
) -> Tensor:
    mask = None
    if where is not True:
        x, mask = torch.broadcast_tensors(x, truth(to_tensor(where, x.device)))
    named = range(x.dim()) if axis is None else axis if isinstance(axis, list) else [axis]
    axes = sorted(int(each) % x.dim() for each in named) if x.dim() else []
    if not axes:  # which PyTorch would take to mean all
        x, mask = x[None], None if mask is None else mask[None]
        axes, keepdims = [0], False
    result = _REDUCERS[name](name, x, axes, mask, **options)
    return result if keepdims else result.squeeze(axes)


# Each of these keeps the axes that it reduces.


def _filled(x: Tensor, mask: Tensor | None, neutral: float) -> Tensor:
    return x if mask is None else x.masked_fill(~mask, neutral)


def _merged(x: Tensor, axes: Axes) -> Tensor:
    """The tensor, with all of the axes' elements in a new last one, in row-major order."""
    kept = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    last = list(range(-len(axes), 0))
    return x.movedim(axes, last).reshape(*kept, math.prod(x.shape[axis] for axis in axes))


def _sum(name: str, x: Tensor, axes: Axes, mask: Tensor | None) -> Tensor:
    return _filled(truth(x) if name == "count" else x, mask, 0).sum(axes, keepdim=True)


def _prod(name: str, x: Tensor, axes: Axes, mask: Tensor | None) -> Tensor:
    product = _merged(_filled(in_float32(x), mask, 1), axes).prod(-1)
    return product.to(x.dtype) if x.is_floating_point() else product


def _logic(name: str, x: Tensor, axes: Axes, mask: Tensor | None) -> Tensor:
    function = torch.all if name == "all" else torch.any
    return function(_filled(truth(x), mask, name == "all"), axes, keepdim=True)


def _extreme(
    name: str, x: Tensor, axes: Axes, mask: Tensor | None, initial: Value = None
) -> Tensor:
    is_min = name == "min"
    if x.dtype == torch.bool or x.is_floating_point():
        worst = is_min if x.dtype == torch.bool else math.inf if is_min else -math.inf
    else:
        worst = torch.iinfo(x.dtype).max if is_min else torch.iinfo(x.dtype).min
    x = _filled(x, mask, worst)
    if any(isinstance(x.shape[axis], int) and not x.shape[axis] for axis in axes):
        result = torch.full_like(x.sum(axes, keepdim=True), worst, dtype=x.dtype)
    else:
        result = (torch.amin if is_min else torch.amax)(x, axes, keepdim=True)
    if initial is None:
        return result
    first = to_tensor(initial, x.device, x.dtype)
    return (torch.minimum if is_min else torch.maximum)(result, first)


def _position(name: str, x: Tensor, axes: Axes, mask: Tensor | None) -> Tensor:
    x = x.detach().to(torch.uint8) if x.dtype == torch.bool else x.detach()
    if mask is None:
        return (torch.argmin if name == "argmin" else torch.argmax)(_merged(x, axes), -1)
    best = _extreme(name.removeprefix("arg"), x, axes, mask)
    hits = _merged(mask & ((x == best) | x.isnan()), axes)
    return hits.to(torch.uint8).argmax(-1).masked_fill(~hits.any(-1), -1)


def _moment(name: str, x: Tensor, axes: Axes, mask: Tensor | None, correction: Value = 0) -> Tensor:
    wide = in_float32(x)
    n: Value = math.prod(x.shape[axis] for axis in axes)
    n = to_tensor(n, x.device) if mask is None else mask.sum(axes, keepdim=True)
    n = n.to(wide.dtype)
    result = _sum("sum", wide, axes, mask) / n
    if name != "mean":
        # The mask comes before the square, whose gradient a NaN that is left out would spoil.
        deviations = _filled(wide - result, mask, 0)
        divisor = (n - correction).clamp(min=0)
        if name == "var":
            result = deviations.square().sum(axes, keepdim=True) / divisor
        else:  # unlike a root, the norm has a gradient at 0
            result = torch.linalg.vector_norm(deviations, 2, axes, keepdim=True) / divisor.sqrt()
    return result.to(x.dtype)


_REDUCERS: dict[str, Any] = {
    **{"sum": _sum, "count": _sum, "prod": _prod, "any": _logic, "all": _logic},
    **{"min": _extreme, "max": _extreme, "argmin": _position, "argmax": _position},
    **{"mean": _moment, "var": _moment, "std": _moment},
}
