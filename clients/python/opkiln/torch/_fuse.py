"""Finds the chains of mask operators in a functional ATen graph, and spells their expressions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from opkiln import errors
from opkiln._native import core
from opkiln._spec import Spec
from opkiln.torch._launch import DTYPES, is_plain

aten = torch.ops.aten

_SYMBOLS = {"eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}

_STEPS: dict[Any, str] = {
    getattr(getattr(aten, name), other): f"({{}} {symbol} {{}})"
    for name, symbol in _SYMBOLS.items()
    for other in ("Scalar", "Tensor")
} | {
    aten.logical_and.default: "logical_and({}, {})",
    aten.logical_or.default: "logical_or({}, {})",
    aten.logical_xor.default: "logical_xor({}, {})",
    aten.logical_not.default: "logical_not({})",
    aten.bitwise_and.Tensor: "({} & {})",
    aten.bitwise_or.Tensor: "({} | {})",
    aten.bitwise_xor.Tensor: "({} ^ {})",
    aten.bitwise_not.default: "(~{})",
    aten.isnan.default: "isnan({})",
    aten.isinf.default: "isinf({})",
    aten.isin.Tensor_Tensor: "isin({}, {}, invert={invert})",
    aten.isin.Tensor_Scalar: "isin({}, {}, invert={invert})",
    aten.where.self: "where({}, {}, {})",
    aten.masked_fill.Scalar: "masked_fill({}, {}, {})",
    aten.masked_fill.Tensor: "masked_fill({}, {}, {})",
}
# These can only end a chain.
_SINKS: dict[Any, str] = {
    aten.masked_scatter.default: "masked_scatter({}, {}, {})",
    aten.masked_select.default: "masked_select({}, {})",
    aten.any.default: "any({})",
    aten.all.default: "all({})",
    aten.count_nonzero.default: "count({})",
}
_FORMS = _STEPS | _SINKS


def example(arg: Any) -> Any:
    """The fake tensor or the number that an argument had in tracing."""
    return arg.meta.get("val") if isinstance(arg, Node) else arg


def _is_operand(value: Any) -> bool:
    if isinstance(value, Tensor):
        is_cpu = value.device.type == "cpu" and value.layout == torch.strided
        return bool(is_cpu and value.dtype in DTYPES)
    return isinstance(value, torch.SymInt | torch.SymFloat) or is_plain(value)


def _is_fusible(node: Node) -> bool:
    if node.op != "call_function" or node.target not in _FORMS or node.kwargs.get("assume_unique"):
        return False
    values = [example(arg) for arg in node.args]
    if len(values) != _FORMS[node.target].count("{}") or not all(map(_is_operand, values)):
        return False
    # Mixed dtypes are left to PyTorch. Its fill reads the value as a number and checks that for
    # overflow, and its isin has its own ways to compare them.
    if node.target in (aten.masked_fill.Tensor, aten.isin.Tensor_Tensor):
        return bool(values[0].dtype == values[-1].dtype)
    return True


@dataclass
class Chain:
    """Nodes that run as one kernel. Only the first, which runs last, is used outside the chain."""

    nodes: list[Node]
    inputs: list[Node] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        text = self._spell(self.nodes[0])
        self.spec = Spec(text, tuple(f"x{i}" for i in range(len(self.inputs))))

    def _spell(self, arg: Any) -> str:
        if not isinstance(arg, Node):
            return repr(arg)
        if arg in self.nodes:
            invert = bool(arg.kwargs.get("invert"))
            return _FORMS[arg.target].format(*map(self._spell, arg.args), invert=invert)
        if arg not in self.inputs:
            self.inputs.append(arg)
        return f"x{self.inputs.index(arg)}"

    def is_runnable(self) -> bool:
        """Asks the library's planner, which knows the limits and dtypes. That needs no daemon."""
        stand_ins = tuple(_stand_in(example(node)) for node in self.inputs)
        try:
            result = self.spec.operation("torch").infer(stand_ins)
        except (errors.Error, ValueError):
            return False
        return bool(getattr(torch, result.dtype) == example(self.nodes[0]).dtype)


def _stand_in(value: Any) -> object:
    if isinstance(value, Tensor):
        name = str(value.dtype).removeprefix("torch.")
        return core.View(None, 0, name, (1,) * value.dim(), None, False)
    return 1.0 if isinstance(value, float | torch.SymFloat) else 1


def _grow(chain: Chain) -> Chain:
    """Takes in each input that only the chain uses, while the whole stays one kernel."""
    for node in chain.inputs:
        if node.target in _STEPS and _is_fusible(node) and set(node.users) <= set(chain.nodes):
            longer = Chain([*chain.nodes, node])
            if longer.is_runnable():
                return _grow(longer)
    return chain


def find_chains(graph: torch.fx.Graph) -> Iterator[Chain]:
    """Yields chains from the end of the graph. The caller may replace each before the next."""
    taken: set[Node] = set()
    for node in list(reversed(graph.nodes)):
        if node not in taken and _is_fusible(node) and (chain := Chain([node])).is_runnable():
            chain = _grow(chain)
            taken.update(chain.nodes)
            yield chain
