"""The operators that tracing takes apart, because the expression language can say their steps."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch._prims_common import suggest_memory_format
from torch.utils._pytree import tree_leaves

from opkiln.torch._compile.examples import is_operand

aten = torch.ops.aten

_WITH_BACKWARD = """
    elu gelu hardsigmoid hardswish hardtanh huber_loss leaky_relu logit mish mse_loss
    native_group_norm native_layer_norm silu smooth_l1_loss soft_margin_loss softplus threshold
""".split()
# `binary_cross_entropy` itself stays whole, since its steps lack its check of the data.
_OTHERS = """
    _fused_rms_norm _fused_rms_norm_backward _log_softmax _log_softmax_backward_data
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _safe_softmax _softmax _softmax_backward_data addcdiv
    addcmul binary_cross_entropy_backward binary_cross_entropy_with_logits celu hardshrink lerp
    linalg_vector_norm log_sigmoid_backward log_sigmoid_forward logsumexp nan_to_num nansum
    native_batch_norm_backward native_dropout_backward sigmoid_backward tanh_backward xlogy
""".split()
# Optimizers call these on lists of tensors, as `_foreach_add` and so on.
_FOR_EACH = """
    abs add addcdiv addcmul clamp_max clamp_min div lerp maximum minimum mul neg pow reciprocal
    rsqrt sign sqrt sub
""".split()


def _var_mean(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: Any = None, keepdim: bool = False
) -> Any:
    return (
        aten.var.correction(x, dim, correction=correction, keepdim=keepdim),
        aten.mean.dim(x, dim, keepdim),
    )


def _extreme(value: Any, place: Any, x: Tensor, dim: int, keepdim: bool = False) -> Any:
    if x.dtype == torch.bool:  # which has no argmax
        return NotImplemented
    return value(x, [dim], keepdim), place(x, dim, keepdim)


def _is_one_mask(x: Tensor, indices: Sequence[Tensor | None]) -> bool:
    mask = indices[0] if len(indices) == 1 else None
    return mask is not None and mask.dtype == torch.bool and mask.device == x.device


def _index(x: Tensor, indices: Sequence[Any]) -> Any:
    """`x[mask]`."""
    if not _is_one_mask(x, indices) or not x.dim() or indices[0].shape != x.shape:
        return NotImplemented
    return aten.masked_select(x, indices[0])


def _index_put(x: Tensor, indices: Sequence[Any], value: Tensor, accumulate: bool = False) -> Any:
    """`x[mask] = number`."""
    if not _is_one_mask(x, indices) or accumulate or value.dim() or value.dtype != x.dtype:
        return NotImplemented
    (mask,) = indices
    if mask.shape != x.shape[: mask.dim()] or value.device != x.device:
        return NotImplemented
    for _ in range(x.dim() - mask.dim()):
        mask = mask.unsqueeze(-1)
    return aten.copy(x, torch.where(mask, value, x))


def _for_each(name: str, *args: Any, **keywords: Any) -> Any:
    n_calls = max(len(each) for each in args if isinstance(each, Sequence))
    calls = zip(*(x if isinstance(x, Sequence) else [x] * n_calls for x in args), strict=True)
    if name in ("addcdiv", "addcmul"):
        if isinstance(args[-1], Tensor):  # which holds a value for each call
            return NotImplemented
        return [getattr(torch, name)(*x[:3], value=(*x, 1)[3]) for x in calls]
    function = getattr(torch, {"maximum": "clamp_min", "minimum": "clamp_max"}.get(name, name))
    return [function(*each, **keywords) for each in calls]


# In eager mode their first result is dense, though their steps follow any permutation. It is
# row-major, or channels-last if the argument at this place is.
_LAID_OUT = {
    aten._native_batch_norm_legit: 0,
    aten._native_batch_norm_legit_functional: 0,
    aten.native_batch_norm_backward: 1,
    aten.native_group_norm_backward: 1,
    aten.log_sigmoid_forward: None,
}


def _lay_out(decompose: Callable[..., Any], place: int | None, *args: Any, **keywords: Any) -> Any:
    first, *rest = decompose(*args, **keywords)
    order = torch.contiguous_format if place is None else suggest_memory_format(args[place])
    return None if first is None else first.contiguous(memory_format=order), *rest


def _if_ours(decompose: Callable[..., Any]) -> Callable[..., Any]:
    """An operator whose steps we could not run is better left whole."""

    def decompose_if_ours(*args: Any, **keywords: Any) -> Any:
        tensors = [each for each in tree_leaves((args, keywords)) if isinstance(each, Tensor)]
        return decompose(*args, **keywords) if all(map(is_operand, tensors)) else NotImplemented

    return decompose_if_ours


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    names = [*_WITH_BACKWARD, *(f"{name}_backward" for name in _WITH_BACKWARD), *_OTHERS]
    table = get_decompositions([getattr(aten, name) for name in names]) | {
        aten.var_mean.correction: _var_mean,
        aten.max.dim: functools.partial(_extreme, aten.amax, aten.argmax),
        aten.min.dim: functools.partial(_extreme, aten.amin, aten.argmin),
        aten.index.Tensor: _index,
        aten.index_put.default: _index_put,
    }
    for op, decompose in table.items():
        if op.overloadpacket in _LAID_OUT:
            table[op] = functools.partial(_lay_out, decompose, _LAID_OUT[op.overloadpacket])
    for name in _FOR_EACH:
        packet = getattr(aten, f"_foreach_{name}")
        overloads = (getattr(packet, each) for each in packet.overloads() if "out" not in each)
        table |= dict.fromkeys(overloads, functools.partial(_for_each, name))
    return {op: _if_ours(decompose) for op, decompose in table.items()}
