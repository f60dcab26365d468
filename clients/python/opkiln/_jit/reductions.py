"""NumPy's reductions on traced arrays. The parameters are NumPy's, in its order."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opkiln._jit import steps
from opkiln._jit.errors import refusal
from opkiln._jit.steps import apply, reduce
from opkiln._jit.values import HANDLERS, Array, Selection, computed

Handler = Callable[..., Any]


def _give(result: Array, dtype: Any, out: Any) -> Any:
    if out is not None:
        steps.assign(out, result)
        return out
    return result if dtype is None else steps.cast(result.graph, result, dtype)


def _operand(a: Any, dtype: Any, where: Any) -> Array:
    graph = steps.graph_of(a, where)
    return steps.as_array(graph, a) if dtype is None else steps.cast(graph, a, dtype)


def _has_nans(a: Any) -> bool:
    return "float" in a.dtype.name


def _without_nans(a: Array, where: Any) -> Any:
    if not _has_nans(a):
        return where
    return a == a if where is True else (a == a) & where


def _total(name: str, skips_nans: bool) -> Handler:
    def handler(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        mask = _without_nans(_operand(a, None, where), where) if skips_nans else where
        result = reduce(name, _operand(a, dtype, where), axis, keepdims, mask)
        if initial is not None:
            first = steps.cast(result.graph, initial, result.dtype)
            result = first + result if name == "sum" else first * result
        return _give(result, dtype, out)

    return handler


def _mean(skips_nans: bool) -> Handler:
    def handler(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        *,
        where: Any = True,
    ) -> Any:
        a = _operand(a, dtype, where)
        mask = _without_nans(a, where) if skips_nans else where
        return _give(reduce("mean", a, axis, keepdims, mask), dtype, out)

    return handler


def _spread(name: str, skips_nans: bool) -> Handler:
    def handler(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        correction: Any = None,
    ) -> Any:
        a, ddof = _operand(a, dtype, where), steps.known(ddof if correction is None else correction)
        mask = _without_nans(a, where) if skips_nans else where
        result = reduce(name, a, axis, keepdims, mask, correction=ddof)
        if skips_nans and ddof and _has_nans(a):
            result = steps.where(
                reduce("count", a == a, axis, keepdims, where) > ddof, result, math.nan
            )
        return _give(result, dtype, out)

    return handler


def _worst(name: str, dtype: np.dtype[Any]) -> Any:
    """The value that never wins a `min` or a `max`."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if name == "min" else np.iinfo(dtype).min
    return name == "min" if dtype.kind == "b" else math.inf if name == "min" else -math.inf


def _extreme(name: str, skips_nans: bool) -> Handler:
    def handler(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = _operand(a, None, where)
        mask = _without_nans(a, where) if skips_nans else where
        if initial is not None:
            return _give(reduce(name, a, axis, keepdims, mask, initial=initial), None, out)
        if where is not True:
            raise refusal(f"{name}() needs initial= when it has where=", ValueError)
        axes = steps.normal_axes(axis, a.ndim) if a.ndim else []
        is_selected = isinstance(a, Selection) and 0 in axes
        if any(a.extents[each] == 0 for each in axes):
            raise refusal(f"{name}() of no elements has no answer", ValueError)
        if mask is True and not is_selected:
            return _give(reduce(name, a, axis, keepdims), None, out)
        if isinstance(a, Selection) and is_selected:
            found = reduce("any", computed(a.graph, a.mask), None, False)
            a.graph.require(found.node, f"{name}() has no answer, since the mask selects nothing")
        result = reduce(name, a, axis, keepdims, mask, initial=_worst(name, a.dtype))
        if mask is not True:
            result = steps.where(reduce("any", mask, axis, keepdims), result, math.nan)
        return _give(result, None, out)

    return handler


def _position(name: str, skips_nans: bool) -> Handler:
    def handler(a: Array, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        if skips_nans and _has_nans(a):
            found = reduce("all", reduce("any", a == a, axis, False), None, False)
            a.graph.require(found.node, f"nan{name}() met a slice that is all NaN")
            a = steps.where(a == a, a, _worst(name.removeprefix("arg"), a.dtype))
        return _give(reduce(name, a, axis, keepdims), None, out)

    return handler


def _truth(
    name: str,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    return _give(reduce(name, a, axis, keepdims, where), None, out)


def _count(a: Array, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduce("count", a, axis, keepdims)


def _range(a: Array, axis: Any = None, *, keepdims: Any = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    graph = steps.graph_of(a, weights)
    a, weights = steps.as_array(graph, a), steps.as_array(graph, weights)
    if weights.extents != a.extents:
        axes = steps.normal_axes(axis, a.ndim)
        if axis is None or len(axes) != 1 or weights.extents != (a.extents[axes[0]],):
            raise refusal("the weights need the array's shape, or that of its one axis", ValueError)
        weights = weights[tuple(slice(None) if i in axes else None for i in range(a.ndim))]
    dtype = np.result_type(a.dtype, weights.dtype, *([] if _has_nans(a) else [np.float64]))
    a, weights = steps.cast(graph, a, dtype), steps.cast(graph, weights, dtype)
    return apply("{0}/{1}", *(reduce("sum", v, axis, keepdims) for v in (a * weights, weights)))


_MAKERS: dict[str, Callable[[bool], Handler]] = {
    "mean": _mean,
    **{name: functools.partial(_total, name) for name in ("sum", "prod")},
    **{name: functools.partial(_spread, name) for name in ("var", "std")},
    **{name: functools.partial(_extreme, name) for name in ("min", "max")},
    **{name: functools.partial(_position, name) for name in ("argmin", "argmax")},
}

for _name, _make in _MAKERS.items():
    HANDLERS[_name] = HANDLERS[getattr(np, _name)] = _make(False)
    HANDLERS[getattr(np, f"nan{_name}")] = _make(True)
for _name in ("any", "all"):
    HANDLERS[_name] = HANDLERS[getattr(np, _name)] = functools.partial(_truth, _name)
HANDLERS.update({np.amin: HANDLERS["min"], np.amax: HANDLERS["max"]})
HANDLERS.update({np.count_nonzero: _count, np.ptp: _range, np.average: _average})
