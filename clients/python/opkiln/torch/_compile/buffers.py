"""Chooses the results that are written over a tensor which exists already."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from opkiln.torch._compile.examples import example, is_tensor, shape_of, symbol, symbols
from opkiln.torch._compile.forms import ELEMENTWISE, MEMBERSHIPS, SELECTIONS
from opkiln.torch._compile.regions import Region, Unit, inputs_of

aten = torch.ops.aten

# Their results are always new memory, which they do not keep.
_FRESH = {
    getattr(aten, name).default
    for name in ("addmm", "baddbmm", "bmm", "cat", "convolution", "embedding", "mm")
}
# They change a few elements, as in a cache of keys, so copying the rest would be most of the cost.
IN_PLACE = {
    getattr(aten, name).default: getattr(aten, f"{name}_").default
    for name in ("index_add", "index_copy", "index_put")
}


def _memories(node: Node) -> set[int]:
    """A view's is its base's."""
    values = tree_leaves(example(node))
    strided = [each for each in values if isinstance(each, Tensor) and each.layout == torch.strided]
    return {each.untyped_storage()._cdata for each in strided}


def _layout(node: Node) -> tuple[Any, ...]:
    value = example(node)
    return value.dtype, value.device, shape_of(node), symbols(value.stride())


def _may_keep_inputs(unit: Unit) -> bool:
    if isinstance(unit, Region):
        return False
    module = getattr(unit.target, "namespace", getattr(unit.target, "__module__", None))
    return unit.op == "output" or module not in ("aten", "prims", "_operator")


class Buffers:
    """`targets` has the tensor that each such result is written to. That does the work of each
    node in `copies`."""

    def __init__(self, units: list[Unit]) -> None:
        self.targets: dict[Node, Node] = {}
        self.copies: set[Node] = set()
        self._uses: dict[int, list[tuple[float, Unit]]] = {}
        self._owned: set[int] = set()
        for place, unit in enumerate(units):
            for memory in {each for node in inputs_of(unit) for each in _memories(node)}:
                use = math.inf if _may_keep_inputs(unit) else place
                self._uses.setdefault(memory, []).append((use, unit))
            if isinstance(unit, Region):
                self._owned.update(*map(_memories, unit.outputs))
            elif unit.target in _FRESH:
                self._owned |= _memories(unit)
        for place, unit in enumerate(units):
            if isinstance(unit, Region):
                self._place_outputs(unit, place)
            elif unit.target in IN_PLACE:
                self._place_update(unit, place)

    def _last_use(self, node: Node, apart_from: Node | None = None) -> float:
        uses = (use for memory in _memories(node) for use in self._uses.get(memory, []))
        return max((place for place, unit in uses if unit is not apart_from), default=0)

    def _find_copy(self, output: Node, place: int) -> Node | None:
        """Tracing turns a change to an input into a new value, and a copy at the graph's end."""
        for user in output.users:
            if user.target is aten.copy_.default and user.args[1] is output:
                target = user.args[0]
                is_free = target.op == "placeholder" and self._last_use(target, user) <= place
                is_kept = self._last_use(output) == math.inf
                if is_free and not is_kept and _layout(target) == _layout(output):
                    return user
        return None

    def _place_update(self, node: Node, place: int) -> None:
        copy, (target, *others) = self._find_copy(node, place), tree_leaves(node.args)
        is_apart = not any(_memories(each) & _memories(target) for each in others)
        if copy and copy.args[0] is target and is_apart:
            self.targets[node] = target
            self.copies.add(copy)

    def _is_spent(self, region: Region, node: Node, place: int) -> bool:
        """Whether the region is the last to use this input, which is all of some memory of ours."""
        if not is_tensor(node):
            return False
        value, memories = example(node), _memories(node)
        return (
            memories <= self._owned
            and self._last_use(node) == place
            and sum(_memories(each) == memories for each in region.inputs) == 1
            and symbol(value.untyped_storage().nbytes()) == symbol(value.numel() * value.itemsize)
        )

    def _place_outputs(self, region: Region, place: int) -> None:
        # Else a later kernel of the region might still need the input, and have it copied.
        may_reuse = len(region.outputs) == 1 or all(x.target in ELEMENTWISE for x in region.steps)
        spent = [x for x in region.inputs if may_reuse and self._is_spent(region, x, place)]
        for output in region.outputs:
            if output.target in SELECTIONS or output.target in MEMBERSHIPS:
                continue
            if copy := self._find_copy(output, place):
                self.targets[output] = copy.args[0]
                self.copies.add(copy)
            elif alike := [each for each in spent if _layout(each) == _layout(output)]:
                self.targets[output] = alike[0]
                spent.remove(alike[0])
