"""Wrapped numbers: tensors that PyTorch makes of scalars, and that promote as scalars do.

The dispatcher hands one to a Python kernel as a plain number, and will not take that back as a
tensor. Python cannot wrap it again, so it becomes a tensor that is already promoted.
"""

import functools
from typing import Any

import torch
from torch import Tensor

_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


@functools.cache
def _tensor_places(name: str) -> tuple[int, ...]:
    op, _, overload = name.partition(".")
    arguments = getattr(getattr(torch.ops.aten, op), overload or "default")._schema.arguments
    return tuple(
        place
        for place, argument in enumerate(arguments)
        if isinstance(argument.type, torch.TensorType) and not argument.kwarg_only
    )


def has_numbers(name: str, args: tuple[Any, ...]) -> bool:
    """Whether a number stands where this operator of ATen takes a tensor."""
    return any(type(args[place]) in _DTYPES for place in _tensor_places(name))


def as_tensors(name: str, args: tuple[Any, ...]) -> list[Any]:
    """The arguments, with each number that stands for a tensor made into one.

    The last two arguments are promoted together, except in the masked operators.
    """
    tensors = list(args)
    for place in _tensor_places(name):
        if not isinstance(number := args[place], Tensor):
            tensors[place] = torch.tensor(number, dtype=_DTYPES[type(number)], device="cpu")
            if place >= len(args) - 2 and not name.startswith("masked_"):
                tensors[place] = tensors[place].to(torch.result_type(*args[-2:]))
    return tensors
