"""What a shape costs: compiles for a series of new ones, and time with or without baking one in."""

import subprocess

import numpy as np

from daemon import Daemon
from libopkiln import BUILD
from measure import print_table, verdict


def compiles_for_lengths(daemon: Daemon) -> list[str]:
    """A padding mask over [batch, heads, length], as sequences grow."""
    before = daemon.status()["compiles"]
    with daemon.client() as client:
        for length in range(1, 1001):
            x, mask = np.ones((2, 4, length), "f4"), np.ones((2, 1, length), bool)
            if client.run("MaskedFill", x, mask, 0).any():
                raise SystemExit(f"MaskedFill is wrong at length {length}")
    n = daemon.status()["compiles"] - before
    return [
        "`MaskedFill` of [2, 4, L] by [2, 1, L], L from 1 to 1,000",
        str(n),
        verdict("4", n <= 4),
    ]


def report() -> None:
    with Daemon() as daemon:
        compiles = compiles_for_lengths(daemon.start())
        lines = subprocess.check_output([BUILD / "bench/shapes"], env=daemon.env, text=True)
    print_table("A series of new shapes", [["case", "compiles", "target"], compiles])
    rows = [["shape", "dynamic", "static", "ratio", "target"]]
    for shape, *times in map(str.split, lines.splitlines()):
        dynamic, static = map(float, times)
        ratio = static / dynamic
        rows.append(
            [
                shape,
                f"{dynamic:,.1f}",
                f"{static:,.1f}",
                f"{ratio:.2f}",
                verdict("1.05", ratio <= 1.05),
            ]
        )
    print_table("Prepared comparisons of float32 rows with one row, in nanoseconds", rows)
