"""What a call costs the host: a launch, and a first call.

Run as a program, it prints the milliseconds of its first calls.
"""

import json
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch

import opkiln
from daemon import Daemon
from gpu.findings import FIRST_CALL, LAUNCH, SECOND_PROCESS, Findings
from gpu_device import DEVICE, IS_REHEARSAL
from jobs.overheads import X, Y, twenty_steps
from libopkiln import BUILD
from measure import figure, print_table, stream_table

# opkiln's statement and PyTorch's.
LAUNCHES = {
    "opkiln.greater_equal(x, 0.5, out=mask)": "torch.ge(x, 0.5, out=mask)",
    "opkiln.greater_equal(x, 0.5)": "torch.ge(x, 0.5)",
    "opkiln.masked_fill_(x, mask, 0)": "x.masked_fill_(mask, 0)",
    "compiled(x, y)": "x * y + x",
    "traced(x, y)": "x * y + x",
}
N_LAUNCHES = 200  # so few that the device's queue never fills
N_PROCESSES = 1 if IS_REHEARSAL else 3


def finish() -> None:
    if not IS_REHEARSAL:
        torch.cuda.synchronize()


def operands() -> list[Any]:
    return [torch.tensor(each, device=DEVICE) for each in (X, Y, X > Y)]


def launch_rows(findings: Findings) -> Iterator[list[str]]:
    x, y, mask = operands()
    names = {"opkiln": opkiln, "torch": torch, "x": x, "y": y, "mask": mask}
    names |= {"compiled": opkiln.compile("x * y + x"), "traced": opkiln.jit(lambda x, y: x * y + x)}
    for ours, theirs in LAUNCHES.items():
        if not torch.equal(eval(ours, names).clone(), eval(theirs, names)):
            findings.faults.append([ours, "opkiln", "it disagrees with PyTorch"])
        timers = [timeit.Timer(text, finish, globals=names) for text in (ours, theirs)]
        us = [median(each.repeat(25, N_LAUNCHES)) * 1e6 / N_LAUNCHES for each in timers]
        yield [ours, findings.judge(LAUNCH, ours, us[0]), figure(us[1])]


def report_launches(findings: Findings) -> None:
    columns = [("call", max(map(len, LAUNCHES))), ("opkiln", 11), ("PyTorch", 0)]
    title = f"Launches on {X.size} elements, in microseconds of the host"
    stream_table(title, columns, launch_rows(findings))


def first_calls_ms() -> dict[str, float]:
    """Until the answer is there. PyTorch has made its context, and the first one also connects."""
    x, y, mask = operands()
    scattered = X.copy()
    np.place(scattered, X > Y, Y)
    cases = {
        "the process's first, a comparison": (partial(opkiln.less, x, y), X < Y),
        "then a scatter": (partial(opkiln.masked_scatter, x, mask, y), scattered),
        "then 20 traced steps": (partial(opkiln.jit(twenty_steps), x, y), twenty_steps(X, Y)),
    }
    times = {}
    for name, (call, expected) in cases.items():
        finish()
        start = time.perf_counter()
        result = call()
        finish()
        times[name] = (time.perf_counter() - start) * 1000
        if not np.allclose(result.cpu().numpy(), expected, rtol=1e-5):
            raise SystemExit(f"{name}: opkiln and NumPy disagree")
    return times


def in_new_process(daemon: Daemon) -> dict[str, float]:
    """The driver keeps what it assembles, so its cache is as new as the daemon's."""
    env = daemon.env | {"OPKILN_BUILD": str(BUILD), "CUDA_CACHE_PATH": str(daemon.folder / "jit")}
    return dict(json.loads(subprocess.check_output([sys.executable, "-m", __name__], env=env)))


def report_first_calls(findings: Findings) -> None:
    firsts, seconds = [], []
    for _ in range(N_PROCESSES):
        with Daemon() as daemon:
            firsts.append(in_new_process(daemon.start()))
            seconds.append(in_new_process(daemon))
    rows = [["call", "with nothing cached", "in a second process"]]
    for name in firsts[0]:
        first, second = (median(each[name] for each in runs) for runs in (firsts, seconds))
        judged = (
            findings.judge(FIRST_CALL, name, first),
            findings.judge(SECOND_PROCESS, name, second),
        )
        rows.append([name, *judged])
    print_table("First calls, in milliseconds", rows)


if __name__ == "__main__":
    print(json.dumps(first_calls_ms()))
