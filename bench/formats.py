"""Elementwise operators on NC1HWC0, beside the same logical tensors as ND."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from libopkiln import Array, Client, Formatted
from measure import best_us, print_table, verdict

rng = np.random.default_rng(0)


def row(client: Client, expression: str, dtype: DTypeLike, shape: tuple[int, ...]) -> list[str]:
    def to_blocks(array: Array) -> Formatted:
        return Formatted(client.run("TransData", array, dst_format="NC1HWC0"), "NC1HWC0", shape)

    x, y = (rng.integers(0, 100, shape).astype(dtype) for _ in range(2))
    rivals: dict[str, Callable[[], Array]] = {
        "ND": client.bind_expression(expression, x=x, y=y),
        "NC1HWC0": client.bind_expression(expression, x=to_blocks(x), y=to_blocks(y)),
    }
    if not np.array_equal(to_blocks(rivals["ND"]()).memory, rivals["NC1HWC0"]()):
        raise SystemExit(f"{expression}: the formats disagree")
    plain, blocked = best_us(rivals).values()
    name = f"`{expression}`, {x.dtype} {list(shape)}"
    ratio = blocked / plain
    return [name, f"{plain:.1f}", f"{blocked:.1f}", f"{ratio:.2f}", verdict("1.5", ratio <= 1.5)]


def report(client: Client) -> None:
    whole, ragged, few = (8, 64, 56, 56), (8, 72, 56, 56), (8, 3, 224, 224)
    rows = [
        ["case", "ND", "NC1HWC0", "ratio", "target"],
        row(client, "x >= 50", "f2", whole),
        row(client, "x < y", "f4", whole),
        row(client, "x < y", "i1", whole),
        row(client, "where(x < y, x, y)", "f2", whole),
        row(client, "x >= 50", "f2", ragged),
        row(client, "x < y", "f4", ragged),
        row(client, "x >= 50", "f2", few),
    ]
    print_table("Formats, one thread, in microseconds", rows)
