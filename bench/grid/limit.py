"""Calls stream.c on a cell's own memory."""

import ctypes as c
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from libopkiln import BUILD, Array

STEP_ELEMENTS = 128

_library = c.CDLL(str(BUILD / "bench/libstream.so"))
_helper = ThreadPoolExecutor(1)


def streaming(arrays: Sequence[Array], n_elements: int, threads: int) -> Callable[[], object]:
    """Reads each array but the last, and overwrites that."""
    n_steps = n_elements // STEP_ELEMENTS
    # A half-true mask moves a little more or less than half of the elements.
    steps = [round(each.nbytes / n_steps / 64) * 64 for each in arrays]
    n_steps = min(each.nbytes // step for each, step in zip(arrays, steps, strict=True))
    fields = [n for each, step in zip(arrays, steps, strict=True) for n in (each.ctypes.data, step)]
    streams = (c.c_int64 * len(fields))(*fields)

    def run(begin: int, end: int) -> None:
        _library.stream_steps(streams, len(arrays), c.c_int64(begin), c.c_int64(end))

    def run_halves() -> None:
        other = _helper.submit(run, n_steps // 2, n_steps)
        run(0, n_steps // 2)
        other.result()

    return run_halves if threads > 1 else lambda: run(0, n_steps)
