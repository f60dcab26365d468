"""Tries one of our kernels, for a caller that can fall back on PyTorch's own."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opkiln import errors
from opkiln.torch._switch import eager_runs

# Below this, reaching our kernel from Python costs what it saves.
MIN_ELEMENTS = 32768

# PyTorch has few kernels for the wider unsigned dtypes, and must be the one to say so.
DTYPES = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
DTYPES |= {torch.float16, torch.bfloat16, torch.float32, torch.float64}

MAX_RANK = 16
_REST_SECONDS = 10
_REFUSALS = (errors.InvalidArgument, errors.InvalidDtype, errors.InvalidShape, errors.LimitExceeded)

_runs: Counter[str] = Counter()
_rest_until = 0.0


def kernel_runs() -> Counter[str]:
    """How often this process has run our kernels for PyTorch, by operator or fused expression."""
    return _runs + eager_runs()


def is_plain(value: object) -> bool:
    """Whether our kernels take this operand. A subclass may override operators, so they do not."""
    if isinstance(value, Tensor):
        return (
            type(value) in (Tensor, torch.nn.Parameter)
            and value.dtype in DTYPES
            and value.dim() <= MAX_RANK
            and value.is_cpu
            and not value.is_neg()
        )
    if isinstance(value, float):
        return bool(torch.get_default_dtype() == torch.float32)
    return isinstance(value, int) and -(2**63) <= value < 2**63


def attempt(
    name: str, run: Callable[..., Tensor | None], *args: Any, **keywords: Any
) -> Tensor | None:
    """The result, or None with nothing written if this call is PyTorch's to run or refuse."""
    global _rest_until
    if time.monotonic() < _rest_until:
        return None
    try:
        result = run(*args, **keywords)
    except _REFUSALS:
        return None
    except errors.Error as error:
        # Starting a daemon at every call would be far slower than PyTorch.
        if not _rest_until:
            logging.getLogger("opkiln").warning("opkiln leaves the work to PyTorch: %s", error)
        _rest_until = time.monotonic() + _REST_SECONDS
        return None
    if result is not None:
        _runs[name] += 1
    return result
