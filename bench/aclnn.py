"""aclnn calls beside the native API. aclnn.c does the timing."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from daemon import Daemon
from libopkiln import BUILD
from measure import print_table, verdict

SMALL, LARGE = 64, 1 << 20


class Line(NamedTuple):
    name: str
    elements: int
    best_ns: float
    median_ns: float
    native_ns: float


def timed(daemon: Daemon, *sizes: int, programs: Path = BUILD / "bench") -> Iterator[Line]:
    command = [str(word) for word in (programs / "aclnn", *sizes)]
    env = daemon.env | {"OPKILN_THREADS": "1"}
    for line in subprocess.check_output(command, env=env, text=True).splitlines():
        name, elements, best, median, _, native = line.split("\t")
        yield Line(name, int(elements), float(best), float(median), float(native))


def row(line: Line) -> list[str]:
    """A target is judged by the median, which is the harder test on a shared machine."""
    name, elements, best, median, native = line
    if elements == SMALL:
        times = [f"{ns:,.0f} ns" for ns in (best, median, native)]
        target = verdict("1,000 ns", median < 1000)
    else:
        times = [f"{ns / 1000:,.1f} us" for ns in (best, median, native)]
        target = verdict("1.05", median < 1.05 * native)
    return [name, f"{elements:,}", *times, f"{median / native:.2f}", target]


def report() -> None:
    with Daemon() as daemon:
        lines = list(timed(daemon.start(), SMALL, LARGE))
    heading = ["operator", "elements", "best", "median", "opkiln_run", "ratio", "target"]
    print_table("aclnn, both phases, float32", [heading, *map(row, lines)])
