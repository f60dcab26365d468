"""Small calls, first use and the idle daemon's memory. latency.c does the timing."""

import re
import subprocess
import time
from pathlib import Path
from statistics import median

import numpy as np

from daemon import Daemon
from libopkiln import BUILD
from measure import print_table, verdict

DTYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]
OPS = ["GreaterEqual", "MaskedScatter"]


def timed(daemon: Daemon, *arguments: str) -> dict[str, float]:
    printed = subprocess.check_output(
        [BUILD / "bench/latency", *arguments], env=daemon.env, text=True
    )
    return {name: float(ns) for name, ns in map(str.split, printed.splitlines())}


def first_use_ms(daemon: Daemon) -> list[float]:
    """Of each operator and dtype, in a new process."""
    return [timed(daemon, "first", op, dtype)["first"] / 1e6 for op in OPS for dtype in DTYPES]


def new_expression_ms(daemon: Daemon) -> dict[str, float]:
    """The workloads' expressions, and the longest chain of comparisons that there can be."""
    inputs = {"f": np.ones(99, "f4"), "d": np.ones(99, "f8"), "i": np.ones(99, "i8")}
    expressions = [
        "masked_scatter(f, i == 7, f)",
        "where(isin(i, i), -inf, f)",
        "masked_fill(f, ~unpackbits(i), -inf)",
        "masked_fill(f, isin(i, [3, 8, 9, 10]), 0)",
        "masked_select(d, (730 <= i < 1095) & (0.05 <= d <= 0.07) & (f < 24))",
        " ^ ".join(f"({'fdi'[n % 3]} < {n})" for n in range(24)),
    ]
    times = []
    with daemon.client() as client:
        for text in expressions:
            start = time.perf_counter()
            client.eval(text, **inputs)
            times.append((time.perf_counter() - start) * 1000)
    return {"workloads": max(times[:-1]), "longest": times[-1]}


def from_nothing_ms() -> float:
    with Daemon() as daemon:
        return timed(daemon, "first", "MaskedScatter", "float32")["first"] / 1e6


def resident_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.status()['pid']}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6


def row(name: str, value: float, unit: str, limit: float | None = None) -> list[str]:
    return [name, f"{value:.3g} {unit}", verdict(f"{limit}", value < limit) if limit else ""]


def report() -> None:
    with Daemon() as daemon:
        timed(daemon.start(), "first", "Less", "uint8")  # starts the worker
        compiled, in_memory = first_use_ms(daemon), first_use_ms(daemon)
        calls, megabytes = timed(daemon, "calls"), resident_mb(daemon)
        expressions = new_expression_ms(daemon)
        daemon.restart()
        on_disk = first_use_ms(daemon)
    rows = [
        ["case", "opkiln", "target"],
        row("local call, 64 elements", calls["local"], "ns", 200),
        row("prepared call", calls["prepared"], "ns", 40),
        row("expression of 4 steps, parsed at each call", calls["expression"], "ns"),
        row("served call", calls["served"] / 1000, "us"),
        row("bare socket round trip", calls["bare"] / 1000, "us"),
        row("served call, in round trips", calls["served"] / calls["bare"], "trips", 2.5),
        row("first use, worker up, median", median(compiled), "ms", 25),
        row("first use, worker up, slowest", max(compiled), "ms", 25),
        row("new expression, slowest workload", expressions["workloads"], "ms", 50),
        row("new expression, 47 operations", expressions["longest"], "ms", 50),
        row("first use, nothing running", median(from_nothing_ms() for _ in range(9)), "ms", 200),
        row("first use, cached in the daemon", median(in_memory), "ms", 1),
        row("first use, cached on disk", median(on_disk), "ms", 1),
        row("idle daemon, resident", megabytes, "MB", 15),
    ]
    print_table("Latency and memory", rows)
