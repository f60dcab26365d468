"""PyTorch's tensors as operands and results."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from opkiln._kinds import Kind, Loan, Plain, Strides, wastes_room
from opkiln._native import core
from opkiln._service import MAX_THREADS
from opkiln._spec import Spec, rules_number

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NAMES = ["bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64"]
_DTYPES = {name: getattr(torch, name) for name in _NAMES}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_DEVICES = {None: torch.device("cpu")} | {gpu: torch.device("cuda", gpu) for gpu in range(128)}
_PROXY_MODE = torch._C._TorchDispatchModeKey.PROXY


def view(tensor: Tensor, gpu: int | None = None) -> core.View:
    """A view of a plain tensor. It avoids DLPack, which refuses a tensor that requires grad."""
    name = _DTYPE_NAMES.get(tensor.dtype) or str(tensor.dtype)
    return core.View(tensor, tensor.data_ptr(), name, tensor.shape, tensor.stride(), True, gpu)


def n_threads() -> int:
    return min(int(torch.get_num_threads()), MAX_THREADS)


def compress(
    operation: core.Operation,
    operands: tuple[object, ...],
    result: core.View,
    room: int | None = None,
) -> Tensor:
    """Runs `masked_select` or `nonzero` into a new tensor.

    Counting first would cost a pass, so by default `room` is guessed from the last result's length.
    """
    room, dtype = operation.room if room is None else room, getattr(torch, result.dtype)
    while True:
        out = torch.empty((room, *result.shape[1:]), dtype=dtype, device="cpu")
        count = operation.fill(operands, view(out), n_threads())
        if count <= room:
            break
        room = count
    return out if count == room else KIND.shorten(out, count)


class TorchKind(Kind):
    name = "PyTorch"
    rules = "torch"

    def view(self, array: Tensor, *, for_writing: bool) -> Plain:
        gpu = self.gpu_of(array)
        if (gpu is None and not array.is_cpu) or array.layout != torch.strided or array.is_nested:
            raise TypeError(
                "opkiln takes strided tensors on the CPU or an NVIDIA GPU, not "
                f"{array.layout} on {array.device}"
            )
        if not _has_own_memory(array):
            raise TypeError(
                f"this {type(array).__name__} has no memory to read, as under torch.func or a fake "
                "mode: call PyTorch's own function under opkiln.torch.enable()"
            )
        if for_writing and array.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError("an inference tensor can be written only in inference mode")
        if for_writing and array.is_neg():
            raise ValueError("the output is a negated view")
        return view(array.resolve_neg(), gpu)

    def adopt(self, inputs: Sequence[Any]) -> Sequence[Any]:
        adopted = [_adopt(value) for value in inputs]
        default = torch.get_default_dtype()
        has_floats = any(isinstance(v, Tensor) and v.is_floating_point() for v in adopted)
        if default == torch.float32 or has_floats:
            return adopted
        # Beside integers, a float takes the default dtype. The library assumes float32.
        return [torch.tensor(v, device="cpu") if isinstance(v, float) else v for v in adopted]

    def wrap(self, result: NDArray[Any] | np.generic, like: Any) -> Tensor:
        return torch.from_dlpack(Loan(np.asarray(result)))

    def compute(self, spec: Spec, operands: tuple[object, ...], like: Any) -> Any:
        if spec.served:
            return super().compute(spec, operands, like)
        operation = spec.operation(self.rules)
        results = operation.infer_all(operands)
        if any(result.shape[:1] == (-1,) for result in results):
            if len(results) > 1:
                return super().compute(spec, operands, like)
            return compress(operation, operands, results[0])
        outs = tuple(self.empty(None, each.dtype, each.shape, each.strides) for each in results)
        operation.fill(operands, tuple(map(view, outs)), n_threads())
        return outs if len(outs) > 1 else outs[0]

    def compute_into(
        self, spec: Spec, operands: tuple[object, ...], target: Plain, out: Any
    ) -> Any:
        operation = spec.operation(self.rules)
        is_compressed = operation.infer(operands, target).shape[:1] == (-1,)
        count = operation.fill(operands, target, n_threads())
        if is_compressed and count > len(out):
            return super().compute_into(spec, operands, target, out)  # this raises the error
        return self.written(out, target, count if is_compressed else target)

    def written(self, out: Any, target: Plain, result: Any) -> Any:
        if isinstance(memory := getattr(out, "memory", out), Tensor):
            torch.autograd.graph.increment_version(memory)
        return super().written(out, target, result)

    def check(self, spec: Spec, inputs: Sequence[Any], out: Any) -> None:
        if torch.jit.is_tracing() or torch._C._get_dispatch_mode(_PROXY_MODE) is not None:
            raise RuntimeError(
                f"{spec.text}: a trace cannot record a direct call, and would replay garbage. "
                "Call PyTorch's own function under opkiln.torch.enable()"
            )
        is_differentiable = isinstance(out, Tensor) and out.is_floating_point()
        if is_differentiable and any(map(_has_derivative, (*inputs, out))):
            raise RuntimeError(
                f"{spec.text}: a tensor requires grad or has a tangent, and a direct call has no "
                "derivative. Detach it, or call PyTorch's own function under opkiln.torch.enable()"
            )

    def gpu_of(self, array: Tensor) -> int | None:
        """A build for AMD's GPUs calls them "cuda" too."""
        return int(array.get_device()) if array.is_cuda and not torch.version.hip else None

    def stream(self, gpu: int) -> int:
        return core.exchange_stream(Tensor, gpu)

    def empty(self, gpu: Any, dtype: str, shape: tuple[int, ...], strides: Strides) -> Tensor:
        """The exchange API's allocator would give a tensor that cannot be resized, and on which
        `record_stream` does nothing.
        """
        if strides:
            return torch.empty_strided(shape, strides, dtype=_DTYPES[dtype], device=_DEVICES[gpu])
        return torch.empty(shape, dtype=_DTYPES[dtype], device=_DEVICES[gpu])

    def shorten(self, array: Tensor, count: int) -> Tensor:
        if wastes_room(len(array), count):
            return array[:count].clone()
        array[count:].zero_()  # `torch.save` writes the whole storage
        # A slice would be a view, which autograd would refuse.
        return array.set_(array.untyped_storage(), 0, (count, *array.shape[1:]))

    def admit(self, gpu: int | None, inputs: tuple[Any, ...], outs: tuple[Any, ...]) -> int:
        """Refuses all that `view`, `adopt` or `check` might act on. Every launch pays for this."""
        if (
            torch._C._is_tracing()
            or torch._C._len_torch_dispatch_stack()
            or forward_ad._current_level >= 0
            or torch.get_default_dtype() is not torch.float32
        ):
            return 0
        for tensor in inputs + outs:
            if tensor.is_neg() or (tensor.requires_grad and torch.is_grad_enabled()):
                return 0
        for tensor in outs:
            if tensor.is_inference() and not torch.is_inference_mode_enabled():
                return 0
        return n_threads() if gpu is None else 1

    def mark_written(self, outs: tuple[Any, ...]) -> None:
        torch.autograd.graph.increment_version(outs)


def _has_derivative(value: Any) -> bool:
    return isinstance(value, Tensor) and (
        (value.requires_grad and torch.is_grad_enabled())
        or forward_ad.unpack_dual(value).tangent is not None
    )


def _has_own_memory(tensor: Tensor) -> bool:
    return bool(
        type(tensor).__torch_dispatch__ is Tensor.__torch_dispatch__
        and torch._C._has_storage(tensor)
        and (tensor.data_ptr() or not tensor.numel())
    )


def _adopt(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | range | set | frozenset):
        return torch.tensor(list(value), device="cpu")
    return value


KIND = TorchKind()

# A subclass may change what its operators do, so the extension reads only these.
for _cls in (Tensor, torch.nn.Parameter):
    core.exchange_add(_cls, KIND, rules_number(KIND.rules))

# PyTorch's threads stay awake after each of its operators, so threads of our own would compete.
_parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
core.borrow_threads(ctypes.c_void_p.from_buffer(_parallel_for).value or 0)
