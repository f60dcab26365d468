"""Results on a GPU, for a library that lends no allocator.

Such a library may drop an array while its own kernels, on streams that we do not know, still read
it. It may do so on any thread. So dropped memory is only listed. The next allocation on that GPU
waits for all its streams, and then frees what the list held.
"""

import contextlib
import math
from collections import defaultdict

import numpy as np

from opkiln._native import core

_dropped: defaultdict[int, list[int]] = defaultdict(list)


class _Memory:
    def __init__(self, address: int, dropped: list[int]) -> None:
        self._address, self._dropped = address, dropped

    def __del__(self) -> None:
        self._dropped.append(self._address)


def n_bytes(dtype: str, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def empty(gpu: int, dtype: str, shape: tuple[int, ...]) -> core.View:
    """New memory, ready for the default stream. It is row-major, which any library takes."""
    free_dropped(gpu)
    address = core.device_alloc(gpu, max(n_bytes(dtype, shape), 1))
    return core.View(_Memory(address, _dropped[gpu]), address, dtype, shape, None, True, gpu)


def free_dropped(gpu: int) -> None:
    dropped, addresses = _dropped[gpu], []
    # Other threads may take from the list too, or add to it.
    with contextlib.suppress(IndexError):
        while True:
            addresses.append(dropped.pop())
    try:
        if addresses:
            core.device_finish(gpu)
        while addresses:
            core.device_free(gpu, addresses.pop())
    finally:
        dropped += addresses
