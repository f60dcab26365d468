"""Runs the jobs on one thread and on all, and judges them by the targets."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from grid.cell import OURS
from jobs import overheads
from jobs.choice import chosen_jobs, chosen_peers, chosen_threads, wants_overheads
from libopkiln import BUILD
from measure import KEEP_FREED_MEMORY, figure, print_table, verdict

Result = dict[str, Any]  # a line of timing.py's

SETTINGS = KEEP_FREED_MEMORY | {
    "TORCHINDUCTOR_CACHE_DIR": str(BUILD / "bench/inductor"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # no pool of compilers beside the timed calls
    "JAX_PLATFORMS": "cpu",
}


def measure_on(processors: list[int]) -> list[Result]:
    path = f"{Path(__file__).parents[1]}:{os.environ['PYTHONPATH']}"
    env = os.environ | SETTINGS | {"PYTHONPATH": path, "OPKILN_THREADS": str(len(processors))}
    command = ["taskset", "-c", ",".join(map(str, processors)), sys.executable, "-m", "jobs.timing"]
    return [json.loads(line) for line in subprocess.check_output(command, env=env).splitlines()]


def gains(result: Result) -> tuple[float, float]:
    """Over NumPy, and over the fastest peer."""
    us = result["us"]
    return us["NumPy"] / us[OURS], min(us[peer] for peer in chosen_peers()) / us[OURS]


def shape_text(result: Result) -> str:
    return " x ".join(f"{extent:,}" for extent in result["shape"])


def print_times(threads: str, results: list[Result]) -> None:
    sides = [OURS, *chosen_peers()]
    rows = [["job", "shape", *sides, "over NumPy", "over the fastest"]]
    for result in results:
        times = [figure(result["us"][side]) for side in sides]
        rows.append([result["title"], shape_text(result), *times, *map(figure, gains(result))])
    print_table(f"Whole jobs on {threads}, in microseconds", rows)


def summary(name: str, results: list[Result]) -> list[str]:
    over_numpy, over_fastest = map(geometric_mean, zip(*map(gains, results), strict=True))
    worst = min(results, key=lambda result: gains(result)[1])
    least = gains(worst)[1]
    return [
        name,
        f"{over_numpy:.2f} ({verdict('8', over_numpy >= 8)})",
        f"{over_fastest:.2f} ({verdict('1.5', over_fastest >= 1.5)})",
        f"{least:.2f}, {worst['title']} ({verdict('0.9', least >= 0.9)})",
    ]


def print_summary(runs: dict[str, list[Result]]) -> None:
    rows = [["cases", "over NumPy", "over the fastest peer", "least over the fastest peer"]]
    for threads, results in runs.items():
        for size in dict.fromkeys(result["size"] for result in results):
            rows.append(summary(f"{size}, {threads}", [r for r in results if r["size"] == size]))
    rows.append(summary("all", [result for results in runs.values() for result in results]))
    print_table("Whole jobs: geometric means of opkiln's gain", rows)


def print_memory(results: list[Result]) -> None:
    rows = [["job", "shape", "inputs", OURS, "the same function in NumPy"]]
    for result in results:
        sizes = [result["input_bytes"], *result["temporary_bytes"].values()]
        rows.append([result["title"], shape_text(result), *(f"{n / 1e6:.1f}" for n in sizes)])
    print_table("Peak temporary memory, in MB", rows)


def report_jobs() -> None:
    usable = sorted(os.sched_getaffinity(0))
    runs: dict[str, list[Result]] = {}
    for threads in chosen_threads():
        name = "one thread" if threads == "one" else f"all {len(usable)} threads"
        runs[name] = measure_on(usable[-1:] if threads == "one" else usable)
        # A peer that is slower on several threads may stay on one.
        for result, alone in zip(runs[name], next(iter(runs.values())), strict=True):
            result["us"] |= {p: min(result["us"][p], alone["us"][p]) for p in chosen_peers()}
        print_times(name, runs[name])
    print_summary(runs)
    if large := [result for result in next(iter(runs.values())) if result["size"] == "large"]:
        print_memory(large)


def report() -> None:
    if chosen_jobs():
        report_jobs()
    if wants_overheads():
        overheads.report()
