"""The `Kind` for CuPy's arrays."""

import operator
from typing import Any

import cupy
import numpy as np

from opkiln._gpu_memory import n_bytes
from opkiln._kinds import UNORDERED, DLPackKind, Strides, wastes_room
from opkiln._native import core
from opkiln._spec import rules_number


class CuPyKind(DLPackKind):
    reader = UNORDERED

    def stream(self, gpu: int) -> int:
        return int(cupy.cuda.get_current_stream(gpu).ptr)

    def empty(self, gpu: Any, dtype: str, shape: tuple[int, ...], strides: Strides) -> Any:
        with cupy.cuda.Device(gpu):
            if not strides:
                return cupy.ndarray(shape, dtype)
            in_bytes = tuple(each * np.dtype(dtype).itemsize for each in strides)
            return cupy.ndarray(shape, dtype, cupy.cuda.alloc(n_bytes(dtype, shape)), in_bytes)

    def shorten(self, array: Any, count: int) -> Any:
        with array.device:
            return array[:count].copy() if wastes_room(len(array), count) else array[:count]

    def admit(self, gpu: int | None, inputs: tuple[Any, ...], outs: tuple[Any, ...]) -> int:
        """CuPy has no read-only arrays."""
        return 1


KIND = CuPyKind("CuPy")

_lend = operator.methodcaller("__dlpack__", stream=UNORDERED)
core.exchange_add(cupy.ndarray, KIND, rules_number(KIND.rules), _lend)
