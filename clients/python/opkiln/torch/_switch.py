"""Putting our kernels in PyTorch's dispatcher, and taking them out.

They are registered under the CPU key. Autograd and the version counters act above that key, so
they stay PyTorch's.
"""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from opkiln.torch._kernels import KERNELS, Kernel
from opkiln.torch._launch import MIN_ELEMENTS, attempt, is_plain
from opkiln.torch._numbers import as_tensors, has_numbers

_lock = threading.Lock()
_library: Any = None
_min_elements = MIN_ELEMENTS


def _gate(name: str, kernel: Kernel) -> Callable[..., Any]:
    """Every call of the operator comes through here, so a small one is sent on at once."""
    original = torch.library.get_kernel(f"aten::{name}", "CPU").call_boxed

    def gate(keys: Any, *args: Any, **keywords: Any) -> Any:
        for arg in args:
            if type(arg) in (Tensor, torch.nn.Parameter) and arg.numel() >= _min_elements:
                if all(map(is_plain, (*args, *keywords.values()))) and not has_numbers(name, args):
                    result = attempt(name, kernel, *args, **keywords)
                    if result is not None:
                        return result
                break
        try:
            return original(keys, *args, **keywords)
        except RuntimeError:
            if not has_numbers(name, args):
                raise
        return original(keys, *as_tensors(name, args), **keywords)

    # Between its graphs, torch.compile would trace this as if it were the program's.
    untraced: Callable[..., Any] = torch.compiler.disable(gate)
    return untraced


def enable(*, min_elements: int = MIN_ELEMENTS) -> None:
    """Runs PyTorch's CPU comparisons, `isin`, `where` and masked operators on our kernels.

    It holds for the whole process. PyTorch keeps each call whose tensors all have fewer than
    `min_elements`, and any other that we do not take. Switch only while no other thread is in
    PyTorch, whose dispatcher cannot be changed under a running call.
    """
    global _library, _min_elements
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(
            f"PyTorch {torch.__version__} cannot lend its own kernels, which opkiln falls back on: "
            "pip install 'torch>=2.14'"
        )
    if min_elements < 0:
        raise ValueError(f"min_elements cannot be {min_elements}")
    with _lock:
        _min_elements = min_elements
        if _library is not None:
            return
        gates = {name: _gate(name, kernel) for name, kernel in KERNELS.items()}
        _library = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name, gate in gates.items():
                _library.impl(name, gate, "CPU", with_keyset=True, allow_override=True)


def disable() -> None:
    """Gives every operator back to PyTorch, which also removes our overhead on small calls."""
    global _library
    with _lock:
        if _library is not None:
            _library._destroy()
        _library = None


def is_enabled() -> bool:
    return _library is not None


@contextlib.contextmanager
def enabled(on: bool = True, *, min_elements: int = MIN_ELEMENTS) -> Iterator[None]:
    """Switches on, or off, for a `with` block. It then restores what held before."""
    was_on, earlier = is_enabled(), _min_elements
    enable(min_elements=min_elements) if on else disable()
    try:
        yield
    finally:
        enable(min_elements=earlier) if was_on else disable()
