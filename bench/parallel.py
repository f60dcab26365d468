"""What threads cost when they must first be woken, and the memory that sequences take on them."""

import ctypes
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import opkiln
from measure import print_table, verdict

rng = np.random.default_rng(0)


def after_a_pause(n: int) -> list[str]:
    """The grid's calls come back to back, and so find the threads awake."""
    x, out = rng.random(n, "f4"), np.empty(n, bool)
    times: dict[int, list[float]] = {1: [], 2: []}
    for threads in [1, 2] * 10:
        opkiln.set_num_threads(threads)
        for _ in range(20):
            ends = time.perf_counter() + 0.001
            while (start := time.perf_counter()) < ends:
                continue
            opkiln.greater_equal(x, 0.5, out=out)
            times[threads].append((time.perf_counter() - start) * 1e6)
    one, two = map(statistics.median, times.values())
    ratio = two / one
    return [f"{n:,}", f"{one:,.1f}", f"{two:,.1f}", f"{ratio:.2f}", verdict("1.05", ratio <= 1.05)]


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def extra_memory(name: str, call: Callable[[], object], n: int) -> list[str]:
    call()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = peak_bytes()
    call()
    bits = round(8 * (peak_bytes() - before) / n, 1)
    return [name, f"{bits:.1f}", verdict("1", bits <= 1)]


def report() -> None:
    heading = ["elements", "one thread", "two", "ratio", "target"]
    rows = [after_a_pause(1 << shift) for shift in range(16, 24)]
    print_table("A float32 comparison after a pause, median microseconds", [heading, *rows])

    opkiln.set_num_threads(2)
    n = 1 << 24
    x, sequence, mask = rng.random(n, "f4"), rng.random(2 * n, "f4"), rng.random(n) < 0.5
    by_value = opkiln.compile("masked_select(x, x < 0.5)")
    calls: dict[str, Callable[[], object]] = {
        "scatter": lambda: opkiln.masked_scatter_(x, mask, sequence),
        "select": lambda: opkiln.masked_select(x, mask, out=sequence),
        "select by a computed mask": lambda: by_value(x, out=sequence),
        "scatter from a strided source": lambda: opkiln.masked_scatter_(x, mask, sequence[::2]),
        "select into a strided output": lambda: opkiln.masked_select(x, mask, out=sequence[::2]),
        "select in place": lambda: opkiln.masked_select(x, mask, out=x),
    }
    rows = [extra_memory(name, call, n) for name, call in calls.items()]
    title = "Extra memory for 16 Mi float32 on two threads"
    print_table(title, [["case", "bits for each element", "target"], *rows])
