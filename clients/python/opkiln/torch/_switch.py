"""Switches our kernels, of clients/python/torch_ext, on and off in PyTorch's dispatcher."""

import contextlib
import ctypes
import functools
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch

import opkiln.torch._arrays  # noqa: F401 (it lends PyTorch's threads to the library)
from opkiln._native import core

# Below this a call gains too little to be worth the compile of a kernel.
MIN_ELEMENTS = 4096

# The versions whose C++ types torch_ext/abi.h describes. Another could crash the process.
_OLDEST, _NEWEST = (2, 10), (2, 14)

_OFF = -1
_Listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_bool)

_logger = logging.getLogger("opkiln")
_lock = threading.Lock()
_library: ctypes.PyDLL | None = None
_min_elements = _OFF
_explained: set[tuple[bytes, bytes]] = set()


def _log(name: bytes, reason: bytes, is_failure: bool) -> None:
    text = reason.decode(errors="replace")
    if is_failure:
        _logger.warning("opkiln leaves the work to PyTorch: %s", text)
    elif (name, reason) not in _explained:
        _explained.add((name, reason))
        _logger.debug("%s is left to PyTorch: %s", name.decode(), text)


_listener = _Listener(_log)


@functools.cache
def _install() -> ctypes.PyDLL | None:
    """None, after a warning, for a PyTorch that we do not know. The program then runs as it did."""
    version = torch.__version__
    if not _OLDEST <= tuple(map(int, version.split(".")[:2])) <= _NEWEST:
        message = "opkiln.torch.enable() does nothing with PyTorch %s. It knows %d.%d to %d.%d"
        _logger.warning(message, version, *_OLDEST, *_NEWEST)
        return None
    # A PyDLL keeps the GIL, so no Python thread registers or forks while the gates go in.
    library = ctypes.PyDLL(str(Path(core.__file__).with_name("libopkiln_torch.so")))
    library.opkiln_torch_install.argtypes = [ctypes.c_void_p, _Listener]
    library.opkiln_torch_install.restype = ctypes.c_char_p
    library.opkiln_torch_switch.argtypes = [ctypes.c_int64, ctypes.c_bool]
    library.opkiln_torch_switch.restype = None
    library.opkiln_torch_operator.argtypes = [ctypes.c_size_t, ctypes.POINTER(ctypes.c_int64)]
    library.opkiln_torch_operator.restype = ctypes.c_char_p
    if failure := library.opkiln_torch_install(ctypes.CDLL(torch._C.__file__)._handle, _listener):
        cause = failure.decode(errors="replace")
        _logger.warning("opkiln.torch.enable() does nothing with PyTorch %s: %s", version, cause)
        return None
    return library


def _switch(min_elements: int) -> None:
    global _library, _min_elements
    with _lock:
        if _library is None and min_elements != _OFF:
            _library = _install()
        if _library is not None:
            _explained.clear()
            _library.opkiln_torch_switch(min_elements, _logger.isEnabledFor(logging.DEBUG))
        _min_elements = min_elements


def eager_runs() -> Counter[str]:
    """How often our kernels have run each operator that `enable()` takes."""
    runs: Counter[str] = Counter()
    count = ctypes.c_int64()
    while _library and (name := _library.opkiln_torch_operator(len(runs), count)):
        runs[name.decode()] = count.value
    return runs


def enable(*, min_elements: int = MIN_ELEMENTS) -> None:
    """Runs PyTorch's CPU operators that make, combine, count or apply masks on our kernels.

    It holds for the whole process, and any thread may call it at any time. PyTorch keeps each call
    whose tensors all have fewer than `min_elements`, and any other that we do not take. If the
    logger "opkiln" is at the level DEBUG now, it is told why.
    """
    if min_elements < 0:
        raise ValueError(f"min_elements cannot be {min_elements}")
    _switch(int(min(min_elements, 2**63 - 1)))


def disable() -> None:
    """Gives every call back to PyTorch."""
    _switch(_OFF)


def is_enabled() -> bool:
    return _min_elements != _OFF


@contextlib.contextmanager
def enabled(on: bool = True, *, min_elements: int = MIN_ELEMENTS) -> Iterator[None]:
    """Switches on, or off, for a `with` block. It then restores what held before."""
    earlier = _min_elements
    enable(min_elements=min_elements) if on else disable()
    try:
        yield
    finally:
        _switch(earlier)
