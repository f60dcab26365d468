"""What a traced function costs beside its work: its first call, a small call, and its compile.

Run as a program, it prints the milliseconds of one first call.
"""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import opkiln
from daemon import Daemon
from latency import spread
from measure import figure, print_table

X, Y = np.random.default_rng(0).random((2, 64), np.float32)
LENGTHS = (125, 250, 500, 1000)


def twenty_steps(x: Any, y: Any) -> Any:
    centred = (x - 0.5) * 2
    length = np.sqrt(centred * centred + y * y + 1e-6)
    weight = np.exp(-length) / (1 + abs(centred))
    inside = (length < 0.9) & (y > 0.1)
    return np.where(inside, np.maximum(weight * y, 0.05), centred - y)


def chain(n_operations: int) -> Callable[..., Any]:
    """Its steps are drawn at random, so that no two of its kernels are alike."""
    steps: list[Callable[..., Any]] = [np.add, np.subtract, np.multiply, np.minimum, np.maximum]
    picks = np.random.default_rng(n_operations).integers(len(steps), size=n_operations).tolist()

    def function(x: Any, y: Any) -> Any:
        value = x
        for i, pick in enumerate(picks):
            value = steps[pick](value, y if i % 2 else x)
        return value

    return function


def first_call_ms(function: Callable[..., Any]) -> float:
    """In a process that has its connection, with a daemon that has its worker."""
    opkiln.less(X, 0)
    traced = opkiln.jit(function)
    start = time.perf_counter()
    result = traced(X, Y)
    elapsed = time.perf_counter() - start
    if not np.allclose(result, function(X, Y), rtol=1e-5):
        raise SystemExit(f"opkiln and NumPy disagree about {function.__name__}")
    return elapsed * 1000


def in_new_process(daemon: Daemon, *arguments: object) -> float:
    path = f"{Path(__file__).parents[1]}:{daemon.env['PYTHONPATH']}"
    command = [sys.executable, "-m", "jobs.overheads", *map(str, arguments)]
    return float(subprocess.check_output(command, env=daemon.env | {"PYTHONPATH": path}))


def small_calls_us(function: Callable[..., Any]) -> list[float]:
    timer = timeit.Timer("f(x, y)", globals={"f": function, "x": X, "y": Y})
    return [1000 * seconds for seconds in timer.repeat(50, 1000)]


def report() -> None:
    compiled, cached = [], []
    for _ in range(5):
        with Daemon() as daemon:
            compiled.append(in_new_process(daemon.start()))
            cached.append(in_new_process(daemon))
    rows = [
        ["case", "best", "median", "target"],
        spread("first call of 20 steps, with its trace and compile", compiled, "ms", 50),
        spread("the same in a second process", cached, "ms", 2),
        spread("a repeated call on 64 elements", small_calls_us(opkiln.jit(twenty_steps)), "us", 2),
    ]
    print_table("The overheads of opkiln.jit", rows)

    rows = [["operations", "first call", "for each operation", "in a second process"]]
    with Daemon() as daemon:
        daemon.start()
        for n in LENGTHS:
            first, second = in_new_process(daemon, n), in_new_process(daemon, n)
            rows.append([f"{n:,}", *map(figure, (first, first / n, second))])
    print_table("Long programs, in milliseconds", rows)


if __name__ == "__main__":
    print(first_call_ms(chain(int(sys.argv[1])) if sys.argv[1:] else twenty_steps))
