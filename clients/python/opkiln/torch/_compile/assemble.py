"""Writes the graph that runs: a call for each region, and PyTorch's own for the rest."""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from opkiln.torch._compile.buffers import IN_PLACE, Buffers
from opkiln.torch._compile.launcher import make_launcher
from opkiln.torch._compile.regions import Region, Unit
from opkiln.torch._compile.simplify import RESHAPES

aten = torch.ops.aten

# These take their operator's arguments, and cost a microsecond less than `torch.ops` does. A view
# becomes a reshape, which holds whatever the strides.
_QUICKER: dict[Any, Any] = dict.fromkeys(RESHAPES, torch.reshape) | {
    aten.expand.default: "expand",
    aten.sym_size.int: "size",
    aten.select.int: torch.select,
    aten.transpose.int: torch.transpose,
    aten.split.Tensor: torch._C._VariableFunctions.split,
    **{
        getattr(aten, name).default: getattr(torch, name)
        for name in ("addmm", "bmm", "cat", "embedding", "mm", "permute", "t", "unsqueeze")
    },
}


def assemble(units: list[Unit], min_elements: int) -> Graph:
    graph, buffers = Graph(), Buffers(units)
    copies: dict[Node, Node] = {}
    for unit in units:
        if isinstance(unit, Region):
            launcher, operands = make_launcher(unit, buffers.targets, min_elements)
            call = graph.call_function(launcher, tuple(copies[each] for each in operands))
            for i, output in enumerate(unit.outputs):
                is_only = len(unit.outputs) == 1
                copies[output] = (
                    call if is_only else graph.call_function(operator.getitem, (call, i))
                )
        elif unit in buffers.copies:
            copies[unit] = copies[unit.args[0]]
        else:
            copy = copies[unit] = graph.node_copy(unit, copies.__getitem__)
            if unit in buffers.targets:
                copy.target = IN_PLACE[copy.target]
            elif copy.op == "call_function" and not copy.kwargs and copy.target in _QUICKER:
                copy.target = _QUICKER[copy.target]
                copy.op = "call_method" if isinstance(copy.target, str) else copy.op
    return graph
