"""What opkiln.torch adds to a small call, and what it gains in real programs. One thread."""

import contextlib
import timeit
from collections.abc import Callable
from typing import Any

import torch

import opkiln.torch
from measure import best_us, print_table, verdict

SMALL_CALLS = [
    "x >= 0.5",
    "x >= x",
    "torch.isin(x, few)",
    "torch.where(mask, x, x)",
    "x.masked_fill(mask, 0)",
    "x.masked_scatter(mask, x)",
    "x.masked_select(mask)",
]
NAMES = ["eq", "ne", "gt", "ge", "lt", "le", "isin", "where", "masked_select"]
NAMES += [f"masked_{verb}{end}" for verb in ("fill", "scatter") for end in ("", "_")]
OPERATORS = {f"aten::{name}" for name in NAMES}


def off_and_on(measure: Callable[[], float], rounds: int) -> tuple[float, float]:
    """The best of each, in turns."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for on in [False, True] * rounds:
        with opkiln.torch.enabled(on):
            times[on].append(measure())
    return min(times[False]), min(times[True])


def small_call(text: str) -> list[str]:
    x = torch.rand(64)
    names = {"torch": torch, "x": x, "mask": x > 0.5, "few": x[:4]}
    off, on = off_and_on(lambda: min(timeit.repeat(text, globals=names, number=200)) / 200e-6, 15)
    return [f"`{text}`", f"{off:.1f}", f"{on:.1f}", f"{on - off:.1f}", verdict("6", on - off < 6)]


def operators_us(program: Callable[[], Any]) -> float:
    """By PyTorch's profiler, leaving out those that others of them call."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        program()

    def is_outermost(event: Any) -> bool:
        parent = event.cpu_parent
        return parent is None or (parent.name not in OPERATORS and is_outermost(parent))

    return float(
        sum(e.cpu_time_total for e in profile.events() if e.name in OPERATORS and is_outermost(e))
    )


def row(name: str, off_us: float, on_us: float) -> list[str]:
    return [name, f"{off_us / 1000:,.2f}", f"{on_us / 1000:,.2f}", f"{off_us / on_us:.2f}"]


def whole(name: str, program: Callable[[], Any], rounds: int = 7) -> list[str]:
    expected = program()
    with opkiln.torch.enabled():
        if not all(map(torch.equal, program(), expected)):
            raise SystemExit(f"{name}: the outputs differ")
    return row(name, *off_and_on(lambda: timeit.timeit(program, number=1) * 1e6, rounds))


def report() -> None:
    torch.set_num_threads(1)
    heading = ["call", "PyTorch", "enabled", "added", "target"]
    print_table("PyTorch on 64 elements, in microseconds", [heading, *map(small_call, SMALL_CALLS)])

    scores, low = torch.randn(8, 51865), -torch.inf

    def example(x: Any = scores) -> Any:
        return x.masked_fill(x < 0, low)

    compiled = torch.compile(example, backend=opkiln.torch.backend)
    times = best_us({"eager": example, "fused": compiled})
    rows = [
        ["program", "PyTorch", "opkiln", "times faster"],
        whole("the README's example", example, 200),
        row("the same, by the `torch.compile` backend", times["eager"], times["fused"]),
    ]
    with contextlib.suppress(ModuleNotFoundError):
        import models

        for name, build in {"distilgpt2": models.generation, "LLaVA": models.image_merge}.items():
            program = build()
            rows.append(whole(f"{name}, the whole run", program))
            times_us = off_and_on(lambda program=program: operators_us(program), 3)  # type: ignore[misc]
            rows.append(row(f"{name}, its mask operators", *times_us))
    print_table("PyTorch programs, one thread, in milliseconds", rows)
    if len(rows) == 3:
        print("\nThe transformers programs need `make test-frameworks` to have run.")
