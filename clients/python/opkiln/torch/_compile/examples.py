"""What tracing knew of a graph's values. Nothing here adds a guard on a dynamic shape."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from opkiln.torch._launch import DTYPES, MAX_RANK, is_plain


def example(arg: Any) -> Any:
    """The fake tensor or the number that an argument had in tracing."""
    return arg.meta.get("val") if isinstance(arg, Node) else arg


def symbol(extent: Any) -> Any:
    """An int, or the expression for one that varies. Either can be compared and hashed."""
    if not isinstance(extent, torch.SymInt):
        return extent
    expression = extent.node.expr
    return int(expression) if expression.is_number else expression


def symbols(extents: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(map(symbol, extents))


def shape_of(node: Node) -> tuple[Any, ...]:
    return symbols(example(node).shape)


def is_tensor(arg: Any) -> bool:
    return isinstance(example(arg), Tensor)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_operand(value: Any) -> bool:
    """Whether our kernels take a value like this one."""
    if not isinstance(value, Tensor):
        return isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) or is_plain(value)
    return bool(
        (value.is_cpu or (value.is_cuda and not torch.version.hip))
        and value.layout == torch.strided
        and value.dtype in DTYPES
        and value.dim() <= MAX_RANK
        and not value.is_neg()
    )
