"""Our kernels for ATen's operators. Each returns None for a call that it leaves to PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opkiln._native import core
from opkiln._spec import Spec
from opkiln.torch._arrays import compress, n_threads, view
from opkiln.torch._launch import is_plain
from opkiln.torch._layout import is_dense, result_layout

Kernel = Callable[..., Tensor | None]

_COMPARISONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
    "lt": "Less",
    "le": "LessEqual",
}


@functools.cache
def _operation(op: str, **attrs: bool) -> core.Operation:
    return Spec(op, attrs=tuple(attrs.items())).operation("torch")


def _operands(inputs: tuple[Any, ...]) -> tuple[object, ...]:
    return tuple([view(each) if isinstance(each, Tensor) else each for each in inputs])


def _fill(operation: core.Operation, inputs: tuple[Any, ...], out: Tensor) -> Tensor:
    operation.fill(_operands(inputs), view(out), n_threads())
    return out


def _fill_given(
    operation: core.Operation, inputs: tuple[Any, ...], out: Tensor, may_be: Tensor | None = None
) -> Tensor | None:
    """Runs into `out`, unless it shares storage with an input other than `may_be`.

    Such calls are left to PyTorch, which refuses some and runs the rest in an order of its own.
    """
    memory = out.untyped_storage().data_ptr()
    for each in inputs:
        if (
            each is not may_be
            and isinstance(each, Tensor)
            and each.untyped_storage().data_ptr() == memory
        ):
            return None
    return _fill(operation, inputs, out) if out.numel() else None


def _fill_new(operation: core.Operation, inputs: tuple[Any, ...], dtype: Any) -> Tensor | None:
    """Runs into a new tensor with the strides that PyTorch would give it.

    The last two inputs are promoted. PyTorch converts one by copying it, and then follows the
    copy's strides. Those differ if the input has gaps, so such a call is left to PyTorch.
    """
    layouts = [(v.shape, v.stride()) if isinstance(v, Tensor) else ((), ()) for v in inputs]
    common = torch.result_type(*inputs[-2:])
    for value, layout in zip(inputs[-2:], layouts[-2:], strict=True):
        if isinstance(value, Tensor) and value.dtype != common and not is_dense(layout):
            return None
    if (result := result_layout(*layouts)) is None:
        return None
    return _fill(
        operation, inputs, torch.empty_strided(*result, dtype=dtype or common, device="cpu")
    )


def _compare(op: str, x: Tensor, y: Any, *, out: Tensor | None = None) -> Tensor | None:
    if out is None:
        return _fill_new(_operation(op), (x, y), torch.bool)
    return _fill_given(_operation(op), (x, y), out, out)


def _compare_in_place(op: str, x: Tensor, y: Any) -> Tensor | None:
    return _compare(op, x, y, out=x)


def _where(mask: Tensor, a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Tensor | None:
    if mask.dtype != torch.bool:
        return None
    if out is None:
        return _fill_new(_operation("Select"), (mask, a, b), None)
    return _fill_given(_operation("Select"), (mask, a, b), out, out)


def _isin(
    x: Tensor,
    members: Any,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Tensor | None = None,
) -> Tensor | None:
    """With `assume_unique` or mixed dtypes, PyTorch's answer can depend on the method it picks."""
    if isinstance(members, Tensor):
        is_mixed = members.dtype != x.dtype
        are_integers = not (x.is_floating_point() or members.is_floating_point())
        promotes_exactly = are_integers and x.dim() and members.dim()
        is_refused = members.dtype == torch.bool or not members.is_contiguous()
        if assume_unique or is_refused or (is_mixed and not promotes_exactly):
            return None
    if x.dtype == torch.bool or isinstance(members, bool) or not x.numel():
        return None
    operation = _operation("IsIn", invert=invert)
    if out is None:
        return _fill(operation, (x, members), torch.empty(x.shape, dtype=torch.bool, device="cpu"))
    return _fill_given(operation, (x, members), out) if out.dtype == torch.bool else None


def _masked_fill_(x: Tensor, mask: Tensor, value: Any) -> Tensor | None:
    if isinstance(value, Tensor):
        value = None if value.dim() else value.item()
    if mask.dtype != torch.bool or not is_plain(value):
        return None
    return _fill_given(_operation("MaskedFill"), (x, mask, value), x, x)


def _masked_scatter_(x: Tensor, mask: Tensor, source: Tensor) -> Tensor | None:
    if mask.dtype != torch.bool or source is x:
        return None
    return _fill_given(_operation("MaskedScatter"), (x, mask, source), x, x)


def _masked_select(x: Tensor, mask: Tensor) -> Tensor | None:
    if mask.dtype != torch.bool:
        return None
    operation, operands = _operation("MaskedSelect"), (view(x), view(mask))
    # With no room, the run counts first. The storage then fits exactly, as serializers expect.
    return compress(operation, operands, operation.infer(operands), room=0)


# `masked_fill` and `masked_scatter` are a clone and then the in-place form, so they are covered,
# and a small call of them passes through Python only once. `isin.Tensor_Tensor_out` is left out:
# `isin(2, x)` calls it with a wrapped number, and promotes that by the method that it picks.
KERNELS: dict[str, Kernel] = {
    "where.self": _where,
    "where.self_out": _where,
    "isin.Tensor_Tensor": _isin,
    "isin.Tensor_Scalar": _isin,
    "isin.Tensor_Scalar_out": _isin,
    "masked_fill_.Scalar": _masked_fill_,
    "masked_fill_.Tensor": _masked_fill_,
    "masked_scatter_": _masked_scatter_,
    "masked_select": _masked_select,
}
for _name, _op in _COMPARISONS.items():
    for _other in ("Scalar", "Tensor"):
        KERNELS[f"{_name}.{_other}"] = functools.partial(_compare, _op)
        KERNELS[f"{_name}.{_other}_out"] = functools.partial(_compare, _op)
        KERNELS[f"{_name}_.{_other}"] = functools.partial(_compare_in_place, _op)
