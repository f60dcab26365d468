"""What opkiln.torch costs and gains in single calls. One thread. `programs` has whole programs."""

import multiprocessing
import timeit
from typing import Any

import torch

import opkiln.torch
from measure import best_us, print_table, verdict
from opkiln.torch._switch import MIN_ELEMENTS

CALLS = [
    "x >= 0.5",
    "x >= x",
    "torch.isin(x, few)",
    "torch.where(mask, x, x)",
    "x.masked_fill(mask, 0)",
    "x.masked_scatter(mask, x)",
    "x.masked_select(mask)",
    "x[mask]",
    "rows[mask]",
    "y[mask] = picked",
    "mask.nonzero()",
    "mask & mask",
    "mask.view(-1, 64) & mask[:64]",
    "mask.view(64, -1).T & mask.view(-1, 64)",
    "mask.any()",
    "mask.sum()",
    "mask.view(-1, 64).sum(1)",
    "mask.view(-1, 64).all(0)",
    "x.count_nonzero()",
]
DIRECT_CALLS = ["opkiln.greater(x, 0.5)", "opkiln.masked_fill(x, mask, 0)", "traced(x, y)"]
SIZES = [MIN_ELEMENTS, 8 * MIN_ELEMENTS, 1 << 20]
SMALL = 64


def operands(n: int) -> dict[str, Any]:
    x, y = torch.rand(n), torch.rand(n)
    mask = x > 0.5
    tensors = {"x": x, "y": y, "mask": mask, "few": x[:4], "picked": x[mask]}
    return tensors | {"rows": torch.rand(n, 4), "torch": torch, "opkiln": opkiln}


def call_us(text: str, names: dict[str, Any]) -> float:
    n_calls = min(max((1 << 19) // len(names["x"]), 1), 300)
    return min(timeit.repeat(text, globals=names, number=n_calls)) / n_calls * 1e6


def small_us(text: str) -> float:
    torch.set_num_threads(1)
    return call_us(text, operands(SMALL))


def gain(text: str, n: int) -> float:
    """From the best of each, in turns."""
    names = operands(n)
    times: dict[bool, list[float]] = {False: [], True: []}
    for on in [False, True] * 5:
        with opkiln.torch.enabled(on):
            times[on].append(call_us(text, names))
    return min(times[False]) / min(times[True])


def report_enable() -> None:
    rows = [["call", "PyTorch", "added", "target", *(f"gain at {n:,}" for n in SIZES)]]
    # The gates stay in the dispatcher once they are in, so PyTorch alone needs a process apart.
    with multiprocessing.get_context("spawn").Pool(1) as plain:
        for text in CALLS:
            with opkiln.torch.enabled():
                turns = [(plain.apply(small_us, (text,)), small_us(text)) for _ in range(25)]
            alone, enabled = map(min, zip(*turns, strict=True))
            times = f"{alone:.2f}", f"{enabled - alone:.2f}"
            target = verdict("under 0.3", enabled - alone < 0.3)
            rows.append([f"`{text}`", *times, target, *(f"{gain(text, n):.2f}" for n in SIZES)])
    print_table(f"enable(): microseconds on {SMALL} elements, and times faster on more", rows)


def report_direct() -> None:
    names = operands(SMALL) | {"traced": opkiln.jit(lambda x, y: (x * y)[x > 0.5].sum())}
    rows = [["call", "takes", "target"]]
    for text in DIRECT_CALLS:
        us = min(call_us(text, names) for _ in range(100))
        rows.append([f"`{text}`", f"{us:.2f}", verdict("under 3", us < 3)])
    print_table(f"Direct calls on {SMALL} elements, in microseconds", rows)


def report_example() -> None:
    scores = torch.randn(8, 51865)

    def example(x: Any = scores) -> Any:
        return x.masked_fill(x < 0, -torch.inf)

    times = best_us(
        {"PyTorch": example, "backend": torch.compile(example, backend=opkiln.torch.backend)}
    )
    with opkiln.torch.enabled():
        times |= best_us({"enable()": example})
    print_table(
        "The README's example, in microseconds", [[*times], [f"{us:,.0f}" for us in times.values()]]
    )


def report() -> None:
    torch.set_num_threads(1)
    report_enable()
    report_direct()
    report_example()
