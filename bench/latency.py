"""Small calls, first use and the idle daemon's memory. latency.c does the timing."""

import re
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import numpy as np

from daemon import Daemon
from libopkiln import BUILD
from measure import figure, print_table, verdict

DTYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]
OPS = ["GreaterEqual", "MaskedScatter"]


def timed(daemon: Daemon, *arguments: str, programs: Path = BUILD / "bench") -> dict[str, float]:
    printed = subprocess.check_output([programs / "latency", *arguments], env=daemon.env, text=True)
    return {name: float(ns) for name, ns in map(str.split, printed.splitlines())}


def first_use_ms(daemon: Daemon) -> list[float]:
    """Of each operator and dtype, in a new process."""
    return [timed(daemon, "first", op, dtype)["first"] / 1e6 for op in OPS for dtype in DTYPES]


def new_expression_ms(daemon: Daemon) -> list[float]:
    """The workloads' expressions, one with two tables, and the longest chain of comparisons."""
    inputs = {"f": np.ones(99, "f4"), "d": np.ones(99, "f8"), "i": np.ones(99, "i8")}
    expressions = [
        "masked_scatter(f, i == 7, f)",
        "where(isin(i, i), -inf, f)",
        "masked_fill(f, ~unpackbits(i), -inf)",
        "masked_fill(f, isin(i, [3, 8, 9, 10]), 0)",
        "masked_select(d, (730 <= i < 1095) & (0.05 <= d <= 0.07) & (f < 24))",
        "masked_select(d, isin(i, i) & isin(d, d))",
        " ^ ".join(f"({'fdi'[n % 3]} < {n})" for n in range(24)),
    ]
    times = []
    with daemon.client() as client:
        for text in expressions:
            start = time.perf_counter()
            client.eval(text, **inputs)
            times.append((time.perf_counter() - start) * 1000)
    return times


def from_nothing_ms() -> float:
    with Daemon() as daemon:
        return timed(daemon, "first", "MaskedScatter", "float32")["first"] / 1e6


def resident_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.status()['pid']}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6


def row(name: str, best: float, typical: float, unit: str, limit: float | None = None) -> list[str]:
    """A target is judged by the median, which is the harder test on a shared machine."""
    figures = [f"{figure(value)} {unit}" for value in (best, typical)]
    return [name, *figures, verdict(f"{limit}", typical < limit) if limit else ""]


def spread(name: str, values: Iterable[float], unit: str, limit: float) -> list[str]:
    taken = list(values)
    return row(name, min(taken), median(taken), unit, limit)


def report() -> None:
    with Daemon() as daemon:
        timed(daemon.start(), "first", "Less", "uint8")  # starts the worker
        compiled, in_memory = first_use_ms(daemon), first_use_ms(daemon)
        calls, megabytes = timed(daemon, "calls"), resident_mb(daemon)
        expressions = new_expression_ms(daemon)
        daemon.restart()
        on_disk = first_use_ms(daemon)

    def call(name: str, key: str, scale: float, unit: str, limit: float | None = None) -> list[str]:
        return row(name, calls[key] / scale, calls[f"{key}_median"] / scale, unit, limit)

    trips = [calls[f"served{kind}"] / calls[f"bare{kind}"] for kind in ("", "_median")]
    rows = [
        ["case", "best", "median", "target"],
        call("local call, 64 elements", "local", 1, "ns", 200),
        call("prepared call", "prepared", 1, "ns", 40),
        call("expression of 4 steps, parsed at each call", "expression", 1, "ns"),
        call("CompareScalar's repeats, contiguous mask", "repeats", 1, "ns"),
        call("CompareScalar's repeats, bitwise mask", "bitwise_repeats", 1, "ns"),
        call("served call", "served", 1000, "us"),
        call("bare socket round trip", "bare", 1000, "us"),
        row("served call, in round trips", trips[0], trips[1], "trips", 2.5),
        spread("first comparison, worker up", compiled[: len(DTYPES)], "ms", 25),
        spread("first scatter, worker up", compiled[len(DTYPES) :], "ms", 25),
        spread("new expression, those of the workloads", expressions[:-2], "ms", 50),
        spread("new expression, a selection by two tables", expressions[-2:-1], "ms", 50),
        spread("new expression, 47 operations", expressions[-1:], "ms", 50),
        spread("first use, nothing running", (from_nothing_ms() for _ in range(9)), "ms", 200),
        spread("first use, cached in the daemon", in_memory, "ms", 1),
        spread("first use, cached on disk", on_disk, "ms", 1),
        spread("idle daemon, resident", [megabytes], "MB", 15),
    ]
    print_table("Latency and memory", rows)
