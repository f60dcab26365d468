"""The backend's wait for a program's first result. Run by report.py, it prints a line of JSON."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from time import perf_counter
from typing import Any

from programs.sides import BACKEND, EAGER, build


class Stopwatch:
    """Adds up the time in the functions that it watches."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def watch(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            start = perf_counter()
            result = function(*arguments, **keywords)
            self.seconds += perf_counter() - start
            return result

        return watched

    def lap(self) -> float:
        seconds, self.seconds = self.seconds, 0.0
        return seconds


def measure(program: str) -> dict[str, float]:
    expected, _ = build(program, EAGER).call()
    side = build(program, BACKEND)

    # A user's first call imports the passes, so the time for that belongs to the wait.
    start = perf_counter()
    from opkiln.torch._compile import graph

    import_seconds = perf_counter() - start

    passes, graphs = Stopwatch(), Stopwatch()
    compile_functional = passes.watch(graph.compile_functional)
    graph.compile_functional = lambda *a, **k: graphs.watch(compile_functional(*a, **k))
    first = side.check(expected) + import_seconds
    in_passes, in_first_graphs = passes.lap(), graphs.lap()
    # Kernels are fetched as a graph first runs. What that adds to a later run is the wait for them.
    side.call()
    return {"first": first, "passes": in_passes, "kernels": max(in_first_graphs - graphs.lap(), 0)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
