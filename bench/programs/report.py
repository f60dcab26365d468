"""Runs each program in fresh processes, and judges the results by the targets."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from daemon import Daemon
from libopkiln import BUILD
from measure import KEEP_FREED_MEMORY, chosen, figure, print_table, stream_table, verdict
from programs import MASK_HEAVY, PROGRAMS
from programs.sides import AGAIN, BACKEND, EAGER, ENABLED, INDUCTOR

Result = dict[str, Any]  # timing.py's line, and first.py's with it after a cold start

TIMED = (EAGER, ENABLED, BACKEND, INDUCTOR)


def in_new_process(module: str, program: str, cache: Path) -> Result:
    """With no daemon yet, so that opkiln has to start one and compile every kernel."""
    cache.mkdir(parents=True, exist_ok=True)
    with Daemon() as daemon:
        env = daemon.env | KEEP_FREED_MEMORY
        env.pop("KMP_BLOCKTIME", None)  # PyTorch's threads spin for as long as they do for users
        env |= {
            "PYTHONPATH": f"{Path(__file__).parents[1]}:{env['PYTHONPATH']}",
            "OPKILN_THREADS": str(len(os.sched_getaffinity(0))),
            "TORCHINDUCTOR_CACHE_DIR": str(cache),
            "TMPDIR": str(cache),  # where Inductor keeps its precompiled headers
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "KINETO_LOG_LEVEL": "6",  # the profiler says nothing
            "TRANSFORMERS_VERBOSITY": "error",
        }
        command = [sys.executable, "-m", f"programs.{module}", program]
        return dict(json.loads(subprocess.check_output(command, env=env)))


def measure(program: str, is_cold: bool) -> Result:
    caches = (BUILD / "bench/programs" / program).absolute()
    result: Result = {}
    if is_cold:
        shutil.rmtree(caches, ignore_errors=True)
        result = in_new_process("first", program, caches / "first")
    return result | in_new_process("timing", program, caches / "timing")


def gain(result: Result, side: str, over: str) -> float:
    return float(result["seconds"][over] / result["seconds"][side])


def own_seconds(result: Result) -> float:
    return float(result["passes"] + result["kernels"])


def sooner(result: Result) -> float:
    return float(result["inductor_first"] / result["first"])


def steady_row(program: str, result: Result) -> list[str]:
    pairs = (ENABLED, EAGER), (BACKEND, EAGER), (BACKEND, INDUCTOR), (AGAIN, EAGER)
    return [
        program,
        f"{result['share']:.0%}",
        *(figure(1000 * result["seconds"][side]) for side in TIMED),
        *(f"{gain(result, *pair):.2f}" for pair in pairs),
        " / ".join(str(result["kernel_runs"][side]) for side in (ENABLED, BACKEND)),
    ]


def print_cold(results: dict[str, Result]) -> None:
    rows = [["program", INDUCTOR, BACKEND, "times sooner", "our passes", "waits for kernels"]]
    for program, r in results.items():
        values = r["inductor_first"], r["first"], sooner(r), r["passes"], r["kernels"]
        rows.append([program, *map(figure, values)])
    print_table("Whole programs: the first result with empty caches, in seconds", rows)


def at_least(what: str, value: float, target: float) -> list[str]:
    return [what, f"{value:.3f}", verdict(f"{target:g}", value >= target)]


def targets(results: dict[str, Result]) -> Iterator[list[str]]:
    over_inductor = {program: gain(r, BACKEND, INDUCTOR) for program, r in results.items()}
    for program, value in over_inductor.items():
        yield at_least(f"backend over Inductor, {program}", value, 1)
    mean = geometric_mean(over_inductor.values())
    yield at_least(f"backend over Inductor, geometric mean of {len(results)}", mean, 1.15)
    for program, result in results.items():
        if program.startswith("distilgpt2") and "first" in result:
            own = own_seconds(result)
            yield [f"our compile seconds, {program}", f"{own:.3f}", verdict("under 1", own < 1)]
            yield at_least(f"first result, times sooner, {program}", sooner(result), 5)
    for program, result in results.items():
        target = 2 if program in MASK_HEAVY else 0.99
        yield at_least(f"enable() over eager, {program}", gain(result, ENABLED, EAGER), target)


def report() -> None:
    programs = chosen("BENCH_PROGRAMS", list(PROGRAMS))
    is_cold = "cold" in chosen("BENCH_START", ("cold", "warm"))
    results: dict[str, Result] = {}

    def rows() -> Iterator[list[str]]:
        for program in programs:
            try:
                results[program] = measure(program, is_cold)
            except subprocess.CalledProcessError:
                continue  # it has said why, and the others are still worth their minutes
            yield steady_row(program, results[program])

    gains = ["enable() over eager", "backend over eager", "over Inductor", "noise"]
    heading = ["outside products", *TIMED, *gains, "kernel runs"]
    stream_table(
        f"Whole programs on {len(os.sched_getaffinity(0))} threads, in milliseconds",
        [("program", max(map(len, programs))), *((text, 5) for text in heading)],
        rows(),
    )
    if results:
        if is_cold:
            print_cold(results)
        print_table("Whole programs: the targets", [["what", "is", "target"], *targets(results)])
    if failed := [program for program in programs if program not in results]:
        raise SystemExit(f"these programs failed: {', '.join(failed)}")
