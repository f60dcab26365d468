"""Rewrites that let more of a graph fuse. None changes a value."""

from typing import Any

import torch
from torch.fx import Graph, Node

from opkiln.torch._compile.examples import example, is_tensor, shape_of, symbol, symbols
from opkiln.torch._compile.forms import ELEMENTWISE, arguments

aten = torch.ops.aten

RESHAPES = {aten.view.default, aten._unsafe_view.default}
_SAME_ELEMENTS = RESHAPES | {aten.expand.default, aten.alias.default, aten.detach.default}

# The value of each element, or the argument that has it.
_FILLS: dict[Any, Any] = {aten.scalar_tensor.default: "s"} | {
    getattr(aten, form.format(name)).default: value
    for name, value in [("zeros", 0), ("ones", 1), ("full", "fill_value")]
    for form in ("{}", "{}_like", "new_{}")
}


def _take_extents_early(graph: Graph) -> None:
    """Asking a fused value for its extent would force it into memory."""
    sources: dict[Any, Node | tuple[Node, int]] = {}
    after_inputs = next(node for node in graph.nodes if node.op != "placeholder")
    for node in list(graph.nodes):
        value = example(node)
        if node.target is aten.sym_size.int and (source := sources.get(symbol(value))):
            if isinstance(source, tuple):
                place = after_inputs if source[0].op == "placeholder" else source[0].next
                with graph.inserting_before(place):
                    source = graph.call_function(aten.sym_size.int, source)
                source.meta["val"], sources[symbol(value)] = value, source
            node.replace_all_uses_with(source)
        elif isinstance(value, torch.SymInt):
            sources.setdefault(symbol(value), node)
        elif is_tensor(node):
            for axis, extent in enumerate(shape_of(node)):
                sources.setdefault(extent, (node, axis))


def _skip_idle_views(graph: Graph) -> None:
    for node in graph.nodes:
        if node.target in RESHAPES and node.args[0].target in RESHAPES:
            node.update_arg(0, node.args[0].args[0])
        if node.target in _SAME_ELEMENTS and is_tensor(source := node.args[0]):
            is_same = shape_of(source) == shape_of(node)
            if is_same and symbols(example(source).stride()) == symbols(example(node).stride()):
                node.replace_all_uses_with(source, lambda user: user.op != "output")


def _can_narrow(node: Node, operand: Node) -> bool:
    """Whether other operands give the result its shape, and promote as this one does."""
    given = arguments(node)
    others = [each for each in node.all_input_nodes if each is not operand and is_tensor(each)]
    peers = [each for each in others if each is not given.get("condition", given.get("mask"))]
    has_peer = any(
        example(each).dtype == example(operand).dtype for each in peers if shape_of(each)
    )
    is_shaped = any(shape_of(each) == shape_of(node) for each in others)
    return has_peer and is_shaped and node.target is not aten.copy.default and "mask" not in given


def _narrow_operands(graph: Graph) -> None:
    """A step broadcasts by itself. And each use of a constant gets its own, to fuse with."""
    for node in list(graph.nodes):
        if node.target not in ELEMENTWISE:
            continue
        for operand in node.all_input_nodes:
            if operand.target is aten.expand.default and _can_narrow(node, operand):
                node.replace_input_with(operand, operand.args[0])
            elif operand.target in _FILLS and (not shape_of(operand) or _can_narrow(node, operand)):
                fill, like = _FILLS[operand.target], example(operand)
                value = arguments(operand)[fill] if isinstance(fill, str) else fill
                with graph.inserting_before(node):
                    settings = {"dtype": like.dtype, "device": like.device}
                    constant = graph.call_function(aten.scalar_tensor.default, (value,), settings)
                with like.fake_mode:
                    constant.meta["val"] = like.new_empty(())
                node.replace_input_with(operand, constant)


def simplify(graph: Graph) -> None:
    _take_extents_early(graph)
    _skip_idle_views(graph)
    _narrow_operands(graph)
    graph.eliminate_dead_code()
