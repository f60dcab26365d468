"""Calls bandwidth.c on a cell's own memory."""

import ctypes as c
from collections.abc import Callable, Sequence

from libopkiln import BUILD, Array

STEP_ELEMENTS = 128


def moving(arrays: Sequence[Array], n_elements: int, threads: int) -> Callable[[], float]:
    """Reads each array but the last, and overwrites that. The result gives its own time."""
    move_us = c.CDLL(str(BUILD / "bench/libbandwidth.so")).move_us
    move_us.restype = c.c_double
    n_steps = n_elements // STEP_ELEMENTS
    # A half-true mask moves a little more or less than half of the elements.
    steps = [round(each.nbytes / n_steps / 64) * 64 for each in arrays]
    n_steps = min(each.nbytes // step for each, step in zip(arrays, steps, strict=True))
    fields = [n for each, step in zip(arrays, steps, strict=True) for n in (each.ctypes.data, step)]
    extents = (c.c_int64 * len(fields))(*fields)

    return lambda: float(move_us(extents, len(arrays), c.c_int64(n_steps), threads))
