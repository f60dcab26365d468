"""A view of a computed value, as the same steps on views of the inputs.

The language has no views, but its inputs may have any strides. So `(a + b)[1:]` becomes
`a[1:] + b[1:]`, and `x.sum(axis=1)[:, None]` becomes `sum(x, axis=1, keepdims=true)`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from opkiln._formula import in_order
from opkiln._jit.errors import refusal
from opkiln._jit.graph import Graph, Node, Reduction, Source, stand_in
from opkiln._jit.views import Reshape, View

Wanted = tuple[Node, View | Reshape]


class _Rewrite(NamedTuple):
    needs: list[Wanted]
    make: Callable[..., Node]  # from the nodes of `needs`


def take(graph: Graph, node: Node, view: View | Reshape) -> Node:
    rewrites: dict[Wanted, _Rewrite] = {}

    def needs(wanted: Wanted) -> list[Wanted]:
        if wanted in graph.views:
            return []
        rewrites[wanted] = _rewrite(graph, *wanted)
        return rewrites[wanted].needs

    for wanted in in_order([(node, view)], needs):
        if rewrite := rewrites.get(wanted):
            graph.views[wanted] = rewrite.make(*(graph.views[need] for need in rewrite.needs))
    return graph.views[node, view]


def _rewrite(graph: Graph, node: Node, view: View | Reshape) -> _Rewrite:
    if view.is_whole if isinstance(view, View) else view.to == node.shape:
        return _Rewrite([], lambda: node)
    if node.source is not None:
        return _Rewrite([], lambda: _of_input(graph, node, view))
    if node.reduction and isinstance(view, View):
        return _of_reduction(graph, node, node.reduction, view)

    mapped = node.args[: node.n_mapped]
    if not mapped or (
        isinstance(view, Reshape) and any(arg.shape not in ((), node.shape) for arg in mapped)
    ):
        raise refusal(
            "this view or reshape cannot be moved onto the function's arguments, because of the "
            f"step at {node.place}; take it of the arguments, or of the function's result"
        )
    if all(arg.is_weak for arg in mapped):
        return _Rewrite([], lambda: _widen(graph, node, view))

    def for_arg(arg: Node) -> Wanted:
        if arg.is_weak or (node.shape and not arg.shape):
            return arg, View.whole(0)
        return arg, view.for_operand(arg.shape, node.shape) if isinstance(view, View) else view

    def make(*args: Node) -> Node:
        rest = node.args[node.n_mapped :]
        return graph.step(node.form, *args, *rest, n_mapped=node.n_mapped, place=node.place)

    return _Rewrite([for_arg(arg) for arg in mapped], make)


def _widen(graph: Graph, scalar: Node, view: View | Reshape) -> Node:
    """Gives axes of extent 1 to a value that has no array among its arguments."""
    return graph.step("where({0},{1},{1})", graph.constant(np.ones(view.shape(()), bool)), scalar)


def _of_input(graph: Graph, node: Node, view: View | Reshape) -> Node:
    if not isinstance(node.source, Source):
        array = np.asarray(node.source)
        for taker in view.takers():
            array = taker(array)
        return graph.constant(array)
    leaf, views = node.source
    example = stand_in(node.example.dtype, view.shape(node.shape))
    if views and isinstance(last := views[-1], View) and isinstance(view, View):
        views, view = views[:-1], last.then(view)
    is_whole = isinstance(view, View) and view.is_whole
    return graph.input(Source(leaf, views if is_whole else (*views, view)), example)


def _of_reduction(graph: Graph, node: Node, reduction: Reduction, view: View) -> _Rewrite:
    shape = np.broadcast_shapes(*(arg.shape for arg in node.args))
    rank = len(shape)
    named = range(rank) if reduction.axes is None else reduction.axes
    reduced = sorted(axis % rank for axis in named if rank)

    # The view, as one of the operand that has dropped the reduced axes.
    kept = [None if axis in reduced else axis for axis in range(rank)]
    result = kept if reduction.keepdims else [axis for axis in kept if axis is not None]
    keys, axes = View((None,) * rank, tuple(result)).then(view)

    # The reduced axes go back in. If the view has new axes for them all, they take those places.
    free = [place for place, axis in enumerate(axes) if axis is None]
    keepdims = len(free) >= len(reduced)
    if keepdims:
        in_place = set(reduced) <= set(free)
        places = reduced if in_place else free[len(free) - len(reduced) :]
        filled = dict(zip(places, reduced, strict=True))
        order = [filled.get(place, axis) for place, axis in enumerate(axes)]
    else:
        order = list(axes)
        for axis in reduced:
            earlier = (i + 1 for i, a in enumerate(order) if a is not None and a < axis)
            order.insert(max(earlier, default=0), axis)
    operand = View(keys, tuple(order))

    reduces_all = reduction.axes is None and (keepdims or not free)
    if not (operand.is_whole or reduces_all):
        reduction = reduction._replace(axes=tuple(order.index(axis) for axis in reduced))
    reduction = reduction._replace(keepdims=keepdims)
    return _Rewrite(
        [(arg, operand.for_operand(arg.shape, shape)) for arg in node.args],
        lambda *args: graph.reduce(reduction, *args, place=node.place),
    )
