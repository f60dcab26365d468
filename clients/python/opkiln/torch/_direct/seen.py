"""Finds the direct calls that PyTorch must see, checks them as any others, and runs them."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from opkiln._arrays import Formatted
from opkiln._door import to_operands
from opkiln._formula import TUPLE, Call, Formula, formula_of
from opkiln._kinds import NUMPY, Kind, in_native_order
from opkiln._lists import PYTHON_NUMBERS, is_list
from opkiln._native import core
from opkiln._spec import Spec
from opkiln._uses import is_too_long
from opkiln.errors import InvalidDtype, InvalidShape
from opkiln.torch._direct import program
from opkiln.torch._direct.functions import CASTS, to_tensor

_LOG = logging.getLogger("opkiln")

_KEYS = torch._C._TorchDispatchModeKey
_SYMBOLS = (torch.SymInt, torch.SymFloat)
_PLAIN = "pass its .as_subclass(torch.Tensor) if its plain elements are what you mean"


def is_traced() -> bool:
    modes = map(torch._C._get_dispatch_mode, (_KEYS.PROXY, _KEYS.FAKE, _KEYS.FUNCTIONAL))
    return any(mode is not None for mode in modes)


def is_hidden(value: Any) -> bool:
    """Whether it is a symbolic number, or a tensor with no memory that holds its elements."""
    if not isinstance(value, Tensor):
        return isinstance(value, _SYMBOLS)
    return not (
        type(value).__torch_dispatch__ is Tensor.__torch_dispatch__
        and not value.is_meta
        and torch._C._has_storage(value)
        and (torch._C._is_cow_tensor(value) or value.data_ptr() or not value.numel())
    )


def share_storage(a: Any, b: Any) -> bool:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        return False
    return bool(torch._C._is_alias_of(_innermost(a), _innermost(b)))


def _innermost(tensor: Tensor) -> Tensor:
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def settle(value: Any) -> Any:
    """A symbolic number's value. The graph then holds for that value alone."""
    if isinstance(value, _SYMBOLS):
        return int(value) if isinstance(value, torch.SymInt) else float(value)
    return value


def _example(value: Any) -> Any:
    """A value that a symbolic number may have. For a length that depends on data, 1 fits most."""
    if not isinstance(value, _SYMBOLS):
        return value
    hint = value.node.hint
    return (int if isinstance(value, torch.SymInt) else float)(1 if hint is None else hint)


def describe(value: Any) -> Any:
    """A number, or a view with no data, as the library takes it to check a call."""
    if not isinstance(value, Tensor):
        return _example(value)
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"opkiln takes strided tensors, not {value.layout}")
    dtype = str(value.dtype).removeprefix("torch.")
    return core.View(None, 0, dtype, tuple(map(_example, value.shape)), None, False)


def has_derivative(value: Any) -> bool:
    return isinstance(value, Tensor) and (
        (value.requires_grad and torch.is_grad_enabled())
        or forward_ad.unpack_dual(value).tangent is not None
    )


def is_overriding(value: Any) -> bool:
    """Whether it is of a subclass that takes part in PyTorch's functions, as all do by default."""
    return (
        type(value) is not Tensor
        and isinstance(value, Tensor)
        and type(value).__torch_function__ is not torch._C._disabled_torch_function_impl
    )


def check_class(value: Any) -> None:
    if is_overriding(value):
        raise TypeError(
            f"a {type(value).__name__} has its own rules, which opkiln would ignore: {_PLAIN}"
        )


def _leaves(items: Any) -> list[Any]:
    """Those that are not Python's numbers."""
    if {*map(type, items)} <= PYTHON_NUMBERS:
        return []
    return [leaf for each in items for leaf in (_leaves(each) if is_list(each) else [each])]


def stacked(items: Any, floats: Callable[[], str]) -> Tensor | None:
    """A list that holds tensors or symbols as one tensor, which keeps their gradients."""
    own = [each for each in _leaves(items) if isinstance(each, (Tensor, *_SYMBOLS))]
    if not own:
        return None
    tensors = [each for each in own if isinstance(each, Tensor)]
    device = tensors[0].device if tensors else torch.device("cpu")
    has_double = any(each.dtype == torch.float64 for each in tensors)
    real = torch.float64 if has_double else CASTS[floats()]

    def stack(value: Any) -> Tensor:
        if is_list(value):
            return torch.stack([stack(each) for each in value])
        value = _to_value(value, device)
        return to_tensor(value, device, real if isinstance(value, float | torch.SymFloat) else None)

    return stack(items)


def why(spec: Spec, kind: Kind, inputs: Sequence[Any], outs: Sequence[Any]) -> str | None:
    """Why PyTorch must see a call, or None if it need not."""
    values = [v.memory if isinstance(v, Formatted) else v for v in (*inputs, *outs)]
    if is_traced():
        return "PyTorch is tracing it"
    if torch._C._are_functorch_transforms_active():
        return "it is under vmap or another transform of torch.func"
    if any(map(is_hidden, values)):
        return "a tensor has no memory of its own to read"
    if (tensor := next(filter(is_overriding, values), None)) is not None:
        return f"a {type(tensor).__name__} has its own rules ({_PLAIN})"
    if any(map(has_derivative, values)) and _gives_floats(spec, kind, inputs, outs):
        return "a tensor requires grad or has a tangent"
    return None


def _gives_floats(spec: Spec, kind: Kind, inputs: Sequence[Any], outs: Sequence[Any]) -> bool:
    """Only floats have derivatives."""
    results = spec.operation(kind.rules).infer_all(to_operands(spec, kind, inputs))
    given = (getattr(out, "memory", out) for out in outs)
    return any("float" in str(getattr(each, "dtype", "")) for each in (*results, *given))


def call(spec: Spec, inputs: Sequence[Any], outs: Sequence[Any], reason: str) -> Any:
    """Runs a call in PyTorch's own functions. `outs` is empty, or has an item for each output."""
    _LOG.debug("%s is left to PyTorch, because %s", spec.text, reason)
    try:
        return _call(spec, inputs, outs)
    except NotImplementedError as error:
        message = f"{spec.text} must run in PyTorch's own functions, because {reason}. But {error}"
        raise NotImplementedError(message) from None


def _call(spec: Spec, inputs: Sequence[Any], outs: Sequence[Any]) -> Any:
    if spec.rules == "numpy":
        raise NotImplementedError("those do not follow NumPy's rules")
    if any(isinstance(out, Formatted | np.ndarray) for out in outs):
        raise NotImplementedError("those can write only to tensors")
    devices = list(dict.fromkeys(v.device for v in (*inputs, *outs) if isinstance(v, Tensor)))
    if len(devices) > 1:
        raise ValueError(f"one call cannot mix arrays on {devices[0]} and on {devices[1]}")
    device = devices[0] if devices else torch.device("cpu")
    values = [_to_value(value, device) for value in inputs]
    operands = tuple(map(describe, values))
    results = spec.operation("torch").infer_all(operands)
    if any(result.format not in ("ND", "NCHW") for result in results):
        raise NotImplementedError("those have no device formats")
    if outs and len(outs) != len(results):
        raise ValueError(f"the call has {len(results)} outputs, but out has {len(outs)}")

    # The backward pass needs the inputs as they were.
    values = [v.clone() if any(share_storage(v, out) for out in outs) else v for v in values]
    formula = formula_of(spec, values, operands)
    for i, out in enumerate(outs):
        if out is not None:
            _check_out(formula, i, results[i], describe(out))
    # Under a transform or an export, a gradient may be asked for later.
    has_gradient = torch.is_grad_enabled() and (
        torch._C._are_functorch_transforms_active()
        or torch.compiler.is_exporting()
        or any(map(has_derivative, values))
    )
    outputs = list(program.run(formula, device, has_gradient))
    for i, out in enumerate(outs):
        if out is not None:
            outputs[i] = program.write(out, outputs[i], results[i].shape)
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _check_out(formula: Formula, place: int, result: core.View, out: Any) -> None:
    if not isinstance(out, core.View):
        raise TypeError(f"an output must be an array, not {type(out).__name__}")
    step = formula.outermost.args[str(place)] if formula.outermost.op == TUPLE else formula.term
    shape = out.shape
    if isinstance(step, Call) and step.op in ("packbits", "CompareScalar"):
        takes_dtype = "int" in out.dtype
        n_bytes = shape[-1] * CASTS[out.dtype].itemsize if shape else -1
        fits = shape[:-1] == result.shape[:-1] and n_bytes >= result.shape[-1]
    else:
        takes_dtype = result.dtype in (out.dtype, "bool")
        pairs = zip(result.shape, shape, strict=False)
        fits = len(shape) == len(result.shape) and all(wanted in (n, -1) for wanted, n in pairs)
    if not takes_dtype:
        raise InvalidDtype(f"the result is {result.dtype}, but the output is {out.dtype}")
    if not fits:
        raise InvalidShape(f"the result has shape {list(result.shape)}, not {list(shape)}")


def _to_value(value: Any, device: torch.device) -> Any:
    """An input as a tensor or a number."""
    if isinstance(value, core.Set):
        raise NotImplementedError("those cannot read a Set: pass its members")
    if isinstance(value, Formatted):
        raise NotImplementedError("those have no device formats")
    if is_too_long(value):
        raise OverflowError(f"{value} does not fit 64 bits")
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, (Tensor, int, float, *_SYMBOLS)) or value is ...:
        return value
    array = np.array(in_native_order(NUMPY.view(value, for_writing=False)))
    if array.dtype.name == "bfloat16":  # which PyTorch cannot take from NumPy
        return torch.from_numpy(array.astype(np.float32)).to(device, torch.bfloat16)
    return torch.from_numpy(array).to(device)
