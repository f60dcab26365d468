"""Checks and times one program on every side. Run by report.py, it prints a line of JSON."""

import json
import os
import random
import sys
from statistics import median
from time import monotonic
from typing import Any

import torch

import opkiln.torch
from inductor import allow_vector_code
from programs.sides import AGAIN, BACKEND, EAGER, ENABLED, INDUCTOR, Side, build

# The first call compiles, and a later one may again, once an optimizer has its state.
N_CHECKED_CALLS = 2
MIN_ROUNDS, MAX_ROUNDS = 7, 100
PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"}
ATTENTION = "aten::_scaled_dot_product_"


def share_outside_products(side: Side) -> float:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        _, seconds = side.call()
    inside_us: float = sum(
        event.cpu_time_total
        for event in profile.events()
        if event.name in PRODUCTS or event.name.startswith(ATTENTION)
    )
    return 1 - inside_us / 1e6 / seconds


def best_seconds(sides: list[Side]) -> dict[str, float]:
    """The sides take turns in a new order each round, since a call leaves its mark on the next."""
    times: dict[str, list[float]] = {side.name: [] for side in sides}
    order, end = random.Random(0), monotonic() + float(os.environ.get("BENCH_SECONDS", 15))
    for n_done in range(MAX_ROUNDS):
        if n_done >= MIN_ROUNDS and monotonic() > end:
            break
        for side in order.sample(sides, len(sides)):
            times[side.name].append(side.call()[1])
    return {name: min(each) for name, each in times.items()}


def measure(program: str) -> dict[str, Any]:
    allow_vector_code()
    plain = build(program, EAGER)
    expected = [plain.call()[0] for _ in range(N_CHECKED_CALLS)]
    sides, first, kernel_runs = [plain, build(program, AGAIN)], {}, {}
    # Inductor comes first, so that its wait is a fresh process's.
    for name in (INDUCTOR, BACKEND, ENABLED):
        sides.append(side := build(program, name))
        first[name] = side.check(expected[0])
        for answer in expected[1:]:
            before = opkiln.torch.kernel_runs()
            side.check(answer)
            kernel_runs[name] = (opkiln.torch.kernel_runs() - before).total()
        # Dynamo would otherwise give the next compiler the dynamic shapes that it learnt here.
        torch._dynamo.pgo.reset_code_state()
    if not kernel_runs[BACKEND]:
        raise SystemExit(f"{program}: the backend ran none of opkiln's kernels")
    with torch.compiler.set_stance("fail_on_recompile"):
        seconds = best_seconds(sides)
    return {
        "seconds": seconds,
        "inductor_first": first[INDUCTOR],
        "kernel_runs": kernel_runs,
        "share": median(share_outside_products(plain) for _ in range(3)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
