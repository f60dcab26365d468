"""PyTorch's tensors as operands and results."""

import contextlib
import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad, profiler

from opkiln._kinds import MAX_RANK, Kind, Loan, Plain, Strides, wastes_room
from opkiln._native import core
from opkiln._spec import Spec, rules_number
from opkiln._threads import MAX_THREADS
from opkiln.torch._direct import seen
from opkiln.torch._direct.functions import CASTS

_DTYPE_NAMES = {dtype: name for name, dtype in CASTS.items()}
_DEVICES = {None: torch.device("cpu")} | {gpu: torch.device("cuda", gpu) for gpu in range(128)}
# A subclass may change what its operators do, so the extension reads only these.
_PLAIN_CLASSES = (Tensor, torch.nn.Parameter)

# A small call spends most of its time on these, so they are looked up once.
_is_jit_tracing = torch._C._is_tracing
_count_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_transforming = torch._C._are_functorch_transforms_active
_default_dtype, _FLOAT32 = torch.get_default_dtype, torch.float32
_get_num_threads = torch.get_num_threads
_increment_version = torch._C._increment_version
# It skips the dispatcher, and takes a quarter of the time of `torch.empty`. Inductor uses it too.
empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu


def view(tensor: Tensor, gpu: int | None = None) -> core.View:
    """A view of a plain tensor. It avoids DLPack, which refuses a tensor that requires grad."""
    return _view_at(tensor.data_ptr(), tensor, True, gpu)


def _view_at(address: int, tensor: Tensor, is_writable: bool, gpu: int | None) -> core.View:
    name = _DTYPE_NAMES.get(tensor.dtype) or str(tensor.dtype)
    return core.View(tensor, address, name, tensor.shape, tensor.stride(), is_writable, gpu)


def n_threads() -> int:
    return min(int(torch.get_num_threads()), MAX_THREADS)


def _compress(operation: core.Operation, operands: tuple[object, ...], result: core.View) -> Tensor:
    """Runs a selection along the first axis into a new tensor.

    Counting first would cost a pass, so the room is guessed from the last result's length. It is at
    most what the largest operand could give, which for `nonzero` is a number for each axis.
    """
    most = max(math.prod(getattr(each, "shape", ())) for each in operands)
    room = min(min(operation.room, most * MAX_RANK) // max(math.prod(result.shape[1:]), 1), most)
    dtype = getattr(torch, result.dtype)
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

    # Whether a tensor is copy-on-write. To ask for its data_ptr() would make the copy.
    is_copy_on_write = staticmethod(torch._C._is_cow_tensor)

    def view_copy_on_write(self, array: Tensor) -> core.View:
        gpu = self.gpu_of(array)
        if gpu is None and not array.is_cpu:
            raise TypeError(f"opkiln cannot read a tensor on {array.device}")
        offset = int(array.storage_offset()) * array.element_size()
        return _view_at(torch._C._data_address(array) + offset, array, False, gpu)

    def read(self, array: Any) -> NDArray[Any]:
        seen.check_class(array)
        return super().read(array)

    def gather(self, items: Any, floats: Callable[[], str]) -> Any:
        return seen.stacked(items, floats)

    def default_float(self) -> str:
        return _DTYPE_NAMES[_default_dtype()]

    def view(self, array: Tensor, *, for_writing: bool) -> Plain:
        gpu = self.gpu_of(array)
        if (gpu is None and not array.is_cpu) or array.layout != torch.strided or array.is_nested:
            raise TypeError(
                "opkiln takes strided tensors on the CPU or an NVIDIA GPU, not "
                f"{array.layout} on {array.device}: pass its .to_dense() or .cpu()"
            )
        if seen.is_hidden(array):
            raise TypeError(
                f"this {type(array).__name__} has no memory to read, as under torch.func or a fake "
                "mode"
            )
        seen.check_class(array)
        if for_writing and array.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError("an inference tensor can be written only in inference mode")
        if for_writing and array.is_neg():
            raise ValueError("it is a negated view: write to its .resolve_neg()")
        array = array.resolve_neg()
        if for_writing or not self.is_copy_on_write(array):
            return view(array, gpu)
        return self.view_copy_on_write(array)

    def adopt(self, inputs: Sequence[Any]) -> Sequence[Any]:
        adopted = [v.item() if isinstance(v, np.generic) else v for v in inputs]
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
        if any(-1 in result.shape for result in results):
            if len(results) > 1 or results[0].shape[0] != -1:
                return super().compute(spec, operands, like)
            return _compress(operation, operands, results[0])
        outs = tuple(self.empty(None, each.dtype, each.shape, each.strides) for each in results)
        operation.fill(operands, tuple(map(view, outs)), n_threads())
        return outs if len(outs) > 1 else outs[0]

    def compute_into(
        self, spec: Spec, operands: tuple[object, ...], target: Plain, out: Any
    ) -> Any:
        operation = spec.operation(self.rules)
        shape = operation.infer(operands, target).shape
        if -1 in shape[1:]:
            return super().compute_into(spec, operands, target, out)
        is_compressed = -1 in shape
        count = operation.fill(operands, target, n_threads())
        if is_compressed and count > len(out):
            return super().compute_into(spec, operands, target, out)  # this raises the error
        return self.written(out, target, count if is_compressed else target)

    def written(self, out: Any, target: Plain, result: Any) -> Any:
        if isinstance(memory := getattr(out, "memory", out), Tensor):
            torch.autograd.graph.increment_version(memory)
        return super().written(out, target, result)

    def check(self, spec: Spec, inputs: Sequence[Any], out: Any) -> None:
        if torch.jit.is_tracing():
            raise RuntimeError(
                f"{spec.text}: torch.jit.trace cannot record a direct call. Use torch.export"
            )

    def take_over(self, spec: Spec, inputs: Sequence[Any], out: Any) -> Any:
        outs = () if out is None else out if type(out) is tuple else (out,)
        reason = seen.why(spec, self, inputs, outs)
        for each in () if reason else outs:
            if type(each) in _PLAIN_CLASSES and not seen.is_hidden(each):
                each.data_ptr()  # one that is copy-on-write moves now, before any input is read
        return reason and seen.call(spec, inputs, outs, reason)

    def can_be_constant(self, array: Any) -> bool:
        is_seen = seen.is_traced() or _is_transforming() or seen.is_hidden(array)
        return not (is_seen or seen.has_derivative(array) or seen.is_overriding(array))

    def describe(self, array: Any) -> Any:
        return seen.describe(array)

    def pin(self, value: Any) -> None:
        for each in value.shape if isinstance(value, Tensor) else (value,):
            seen.settle(each)

    def may_overlap(self, array: Any, other: Any) -> bool:
        if not any(seen.is_hidden(each) or seen.is_overriding(each) for each in (array, other)):
            is_apart = (
                isinstance(array, Tensor)
                and self.is_copy_on_write(array)
                and not seen.share_storage(array, other)
            )
            return not is_apart and super().may_overlap(array, other)
        return seen.share_storage(array, other)

    def require(self, holds: Any, message: str) -> None:
        if seen.is_traced():
            torch._assert_async(holds._is_all_true(), message)
        else:  # under `vmap`, this looks at the whole batch
            super().require(holds._is_all_true() if seen.is_hidden(holds) else holds, message)

    def span(self, name: str) -> contextlib.AbstractContextManager[Any]:
        if not profiler._is_profiler_enabled:
            return super().span(name)
        return torch._C._profiler._RecordFunctionFast(f"opkiln::{name}")  # type: ignore[no-any-return]

    def gpu_of(self, array: Tensor) -> int | None:
        """A build for AMD's GPUs calls them "cuda" too."""
        is_cuda = isinstance(array, Tensor) and array.is_cuda and not torch.version.hip
        return int(array.get_device()) if is_cuda else None

    def stream(self, gpu: int) -> int:
        return core.exchange_stream(Tensor, gpu)

    def empty(self, gpu: Any, dtype: str, shape: tuple[int, ...], strides: Strides) -> Tensor:
        """The exchange API's allocator would give a tensor that cannot be resized, and on which
        `record_stream` does nothing.
        """
        if gpu is None:
            return empty_on_cpu(shape, strides or _row_major(shape), CASTS[dtype])
        if strides:
            return torch.empty_strided(shape, strides, dtype=CASTS[dtype], device=_DEVICES[gpu])
        return torch.empty(shape, dtype=CASTS[dtype], device=_DEVICES[gpu])

    def shorten(self, array: Tensor, count: int) -> Tensor:
        if wastes_room(len(array), count):
            return array[:count].clone()
        array[count:].zero_()  # `torch.save` writes the whole storage
        # A slice would be a view, which autograd would refuse.
        return array.set_(array.untyped_storage(), 0, (count, *array.shape[1:]))

    def admit(self, gpu: int | None, inputs: tuple[Any, ...], outs: tuple[Any, ...]) -> int:
        """Refuses all that the other methods might act on. Every launch pays for this."""
        if (
            _is_jit_tracing()
            or _count_dispatch_modes()
            or _is_transforming()
            or forward_ad._current_level >= 0
            or _default_dtype() is not _FLOAT32
        ):
            return 0
        for tensor in inputs + outs:
            if tensor.is_neg() or (tensor.requires_grad and torch.is_grad_enabled()):
                return 0
        for tensor in outs:
            if tensor.is_inference() and not torch.is_inference_mode_enabled():
                return 0
        threads = _get_num_threads() if gpu is None else 1
        threads = threads if threads < MAX_THREADS else MAX_THREADS
        return -threads if profiler._is_profiler_enabled else threads

    def mark_written(self, outs: tuple[Any, ...]) -> None:
        _increment_version(outs)


@functools.lru_cache(1024)
def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(max(n, 1) for n in shape[i + 1 :]) for i in range(len(shape)))


KIND = TorchKind()

for _cls in _PLAIN_CLASSES:
    core.exchange_add(_cls, KIND, rules_number(KIND.rules))

# PyTorch's threads stay awake after each of its operators, so threads of our own would compete.
_parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
core.borrow_threads(ctypes.c_void_p.from_buffer(_parallel_for).value or 0)
