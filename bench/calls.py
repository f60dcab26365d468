"""Small calls of the Python package. As a program, it prints each one's best nanoseconds."""

import functools
import itertools
import json
from collections.abc import Callable
from typing import Any

import numpy as np

import opkiln
from libopkiln import Array
from measure import best_us

N, REPEATS = 64, 256
Arguments = tuple[Any, ...]
# A function, the arguments that it takes in turn, and the same function in NumPy.
Case = tuple[Callable[..., Array], list[Arguments], Callable[..., Array]]


def scattered(x: Array, mask: Array, source: Array) -> Array:
    result = x.copy()
    result[mask] = source
    return result


def cases() -> dict[str, Case]:
    rng = np.random.default_rng(0)
    x, y = rng.random((2, N), "f4")
    masks = [rng.permutation(N) < n for n in rng.permutation(N)]
    return {
        "with a scalar": (opkiln.greater_equal, [(x, 0.5)], np.greater_equal),
        "with two tensors": (opkiln.greater_equal, [(x, y)], np.greater_equal),
        "an expression": (
            opkiln.compile("(x >= low) & ~isnan(x)"),
            [(x, 0.5)],
            lambda x, low: (x >= low) & ~np.isnan(x),
        ),
        "masked_select": (opkiln.masked_select, [(x, m) for m in masks], lambda x, m: x[m]),
        "masked_scatter, a source whose length varies": (
            opkiln.masked_scatter,
            [(x, mask, y[: mask.sum()]) for mask in masks],
            scattered,
        ),
        "a transposed input": (
            opkiln.greater_equal,
            [(x.reshape(8, 8), y.reshape(8, 8).T)],
            np.greater_equal,
        ),
    }


def repeat(function: Callable[..., Array], calls: list[Arguments]) -> None:
    for arguments in calls:
        function(*arguments)


def best_ns() -> dict[str, float]:
    rivals = {}
    for name, (function, calls, in_numpy) in cases().items():
        if not all(np.array_equal(function(*call), in_numpy(*call)) for call in calls):
            raise SystemExit(f"{name}: opkiln and NumPy disagree")
        repeated = list(itertools.islice(itertools.cycle(calls), REPEATS))
        rivals[name] = functools.partial(repeat, function, repeated)
    return {name: us * 1000 / REPEATS for name, us in best_us(rivals, rounds=4).items()}


if __name__ == "__main__":
    print(json.dumps(best_ns()))
