"""Timing rivals side by side, and printing the tables."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

Call = Callable[[], object]

# With this in its environment, a process uses freed memory again, so that no side pays for page
# faults. That is as good as giving each a preallocated output, and preallocated temporaries too.
KEEP_FREED_MEMORY = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffffff:"
    "glibc.malloc.arena_max=1",
}


def chosen(variable: str, choices: Sequence[str]) -> list[str]:
    """The choices that this variable of the environment lists, and by default all."""
    words = os.environ.get(variable, "").lower().split()
    if unknown := set(words) - {choice.lower() for choice in choices}:
        raise SystemExit(f"{variable} has no {', '.join(unknown)}; it has {', '.join(choices)}")
    return [choice for choice in choices if not words or choice.lower() in words]


def best_us(rivals: Mapping[str, Call], rounds: int = 15) -> dict[str, float]:
    """Each rival's best time. They take turns, so that a noisy moment falls on all alike."""
    best = dict.fromkeys(rivals, float("inf"))
    give_up = time.monotonic() + 10
    for _ in range(rounds):
        if time.monotonic() > give_up:
            break
        for name, call in rivals.items():
            turn_ends, n_runs = time.perf_counter_ns() + 10_000_000, 0
            while n_runs < 2 or time.perf_counter_ns() < turn_ends:
                start = time.perf_counter_ns()
                call()
                best[name] = min(best[name], (time.perf_counter_ns() - start) / 1000)
                n_runs += 1
    return best


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else 'MISSED'}"


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, with the first row as its heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    stream_table(title, zip(rows[0], widths, strict=True), rows[1:])


def stream_table(
    title: str, columns: Iterable[tuple[str, int]], rows: Iterable[Sequence[str]]
) -> None:
    """Prints each row as soon as it is made. A column is its heading and its least width."""
    heading, widths = zip(*((text, max(len(text), width)) for text, width in columns), strict=True)
    print(f"\n{title}\n")
    for row in itertools.chain([heading, ["-" * width for width in widths]], rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)
