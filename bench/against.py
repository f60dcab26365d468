"""`make bench-against`: whether this build is level with another.

Usage: against.py CHECKOUT [small] [grid]

Three sides take turns: the other build, this one, and this one again, whose ratio to the second is
the noise. Each side has its own daemon and processes. Where a process happens to lie in memory can
change its speed for its whole life, so a figure is the best time of several processes.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeVar

import aclnn
import latency
from daemon import Daemon
from libopkiln import BUILD
from measure import figure, print_table

HERE = Path(__file__).parent
SMALL_PASSES, GRID_PASSES, GRID_TURNS = 9, 3, 3
C_CALLS = {
    "local": "opkiln_run",
    "prepared": "a prepared plan",
    "expression": "an expression",
    "repeats": "CompareScalar's repeats, contiguous mask",
    "bitwise_repeats": "CompareScalar's repeats, bitwise mask",
    "served": "a served call",
}

T = TypeVar("T")
Case = tuple[str, str]  # its group and its name


@dataclass
class Side:
    daemon: Daemon
    programs: Path  # this tree's benchmarks in C, built on the side's headers and libraries
    best_us: dict[Case, float] = field(default_factory=dict)

    def note(self, case: Case, us: float) -> None:
        self.best_us[case] = min(us, self.best_us.get(case, us))

    @property
    def env(self) -> dict[str, str]:
        """libopkiln.py loads the library of OPKILN_BUILD, and the package then shares that one."""
        return self.daemon.env | {
            "OPKILN_BUILD": str(self.daemon.build),
            "PYTHONPATH": f"{HERE}:{HERE.parent}/harness:{self.daemon.build}/python",
            "PYTHONDONTWRITEBYTECODE": "1",  # the other checkout is only read
        }


def in_turn(sides: list[T], number: int) -> list[T]:
    """No side always goes first."""
    first = number % len(sides)
    return sides[first:] + sides[:first]


def small_calls_ns(side: Side) -> Iterator[tuple[Case, float]]:
    figures = latency.timed(side.daemon, "calls", "11", programs=side.programs)
    for key, name in C_CALLS.items():
        yield ("small calls from C", name), figures[key]
    for line in aclnn.timed(side.daemon, aclnn.SMALL, programs=side.programs):
        yield ("small calls of aclnn, both phases", line.name), line.best_ns
    printed = subprocess.check_output([sys.executable, HERE / "calls.py"], env=side.env)
    for name, ns in json.loads(printed).items():
        yield ("small calls from Python", name), ns


def time_small_calls(sides: list[Side]) -> None:
    for number in range(SMALL_PASSES):
        for side in in_turn(sides, number):
            for case, ns in small_calls_ns(side):
                side.note(case, ns / 1000)


class Timer:
    """A process of grid/turns.py on one side's package."""

    def __init__(self, side: Side, stack: contextlib.ExitStack) -> None:
        command, pipe = [sys.executable, "-P", "-m", "grid.turns"], subprocess.PIPE
        process = subprocess.Popen(command, env=side.env, stdin=pipe, stdout=pipe, text=True)
        self.side, self.process = side, stack.enter_context(process)

    def read(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"the cells failed on {self.side.daemon.build}")
        return json.loads(line)

    def take_turn(self, name: str, threads: int) -> Any:
        print(json.dumps([name, threads]), file=self.process.stdin, flush=True)
        return self.read()


def time_cell(timers: list[Timer], group: str, name: str, threads: int) -> None:
    case, checksums = (f"{group}, {threads} thread{'s' * (threads > 1)}", name), set()
    for number in range(GRID_TURNS):
        for timer in in_turn(timers, number):
            us, checksum = timer.take_turn(name, threads)
            timer.side.note(case, us)
            checksums.add(checksum)
    if len(checksums) > 1:
        raise SystemExit(f"{name}: the two builds disagree")


def time_grid(sides: list[Side]) -> None:
    for number in range(GRID_PASSES):
        with contextlib.ExitStack() as stack:
            timers = [Timer(side, stack) for side in in_turn(sides, number)]
            cells, *_ = [timer.read() for timer in timers]
            for name, group, thread_counts in cells:
                for threads in thread_counts:
                    time_cell(timers, group, name, threads)


def mean_and_range(ratios: list[float]) -> list[str]:
    return [f"{geometric_mean(ratios):.3f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]


def report(sides: list[Side]) -> None:
    means = [["cases", "number", "ratio", "range", "noise", "range"]]
    for group in dict.fromkeys(group for group, _ in sides[0].best_us):
        rows, ratios, noises = [["case", "other", "this", "ratio", "noise"]], [], []
        for case in (case for case in sides[0].best_us if case[0] == group):
            other, this, again = (side.best_us[case] for side in sides)
            ratios.append(this / other)
            noises.append(again / this)
            figures = [figure(other), figure(this), f"{ratios[-1]:.2f}", f"{noises[-1]:.2f}"]
            rows.append([case[1], *figures])
        print_table(f"{group[0].upper()}{group[1:]}, in microseconds", rows)
        means.append([group, str(len(ratios)), *mean_and_range(ratios), *mean_and_range(noises)])
    print_table("Geometric means", means)
    print("\nratio: this build's time over the other's. noise: this build's time over its own.")


SECTIONS = {"small": time_small_calls, "grid": time_grid}


def main(checkout: str, *chosen: str) -> None:
    if unknown := set(chosen) - set(SECTIONS):
        raise SystemExit(f"no section {', '.join(unknown)}; they are {', '.join(SECTIONS)}")
    other = Path(checkout).resolve() / "build"
    print(f"This build, {BUILD}, against {other}")
    with contextlib.ExitStack() as stack:
        sides = []
        for build, programs in ((other, "other"), (BUILD, "this"), (BUILD, "this")):
            daemon = stack.enter_context(Daemon())
            daemon.build = build
            daemon.env["OPKILN_CPU"] = os.environ.get("OPKILN_CPU", "host")
            sides.append(Side(daemon.start(), BUILD / "bench/against" / programs))
        for name in chosen or SECTIONS:
            SECTIONS[name](sides)
    if not sides[0].best_us:
        raise SystemExit("no cell has the words of BENCH_CELLS")
    report(sides)


if __name__ == "__main__":
    main(*sys.argv[1:])
