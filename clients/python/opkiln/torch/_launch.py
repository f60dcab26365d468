"""Tries one of our kernels, for a caller that can fall back on PyTorch's own."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from opkiln import errors
from opkiln.torch._switch import eager_runs

_REST_SECONDS = 10
_REFUSALS = (errors.InvalidArgument, errors.InvalidDtype, errors.InvalidShape, errors.LimitExceeded)

_runs: Counter[str] = Counter()
_rest_until = 0.0


def kernel_runs() -> Counter[str]:
    """How often this process has run our kernels for PyTorch, by operator or fused expression."""
    return _runs + eager_runs()


def attempt(name: str, run: Callable[..., Any], *args: Any) -> Any:
    """The result, or None with nothing written if this call is PyTorch's to run or refuse."""
    global _rest_until
    if time.monotonic() < _rest_until:
        return None
    try:
        result = run(*args)
    except _REFUSALS:
        return None
    except errors.Error as error:
        # Starting a daemon at every call would be far slower than PyTorch.
        if not _rest_until:
            logging.getLogger("opkiln").warning("opkiln leaves the work to PyTorch: %s", error)
        _rest_until = time.monotonic() + _REST_SECONDS
        return None
    _runs[name] += 1
    return result
