"""aclnn calls beside the native API. aclnn.c does the timing."""

import subprocess

from daemon import Daemon
from libopkiln import BUILD
from measure import print_table, verdict

SMALL, LARGE = 64, 1 << 20


def row(line: str) -> list[str]:
    """A target is judged by the median, which is the harder test on a shared machine."""
    name, elements, *figures = line.split("\t")
    best, median, _, native = map(float, figures)
    if int(elements) == SMALL:
        times = [f"{ns:,.0f} ns" for ns in (best, median, native)]
        target = verdict("1,000 ns", median < 1000)
    else:
        times = [f"{ns / 1000:,.1f} us" for ns in (best, median, native)]
        target = verdict("1.05", median < 1.05 * native)
    return [name, f"{int(elements):,}", *times, f"{median / native:.2f}", target]


def report() -> None:
    with Daemon() as daemon:
        env = daemon.start().env | {"OPKILN_THREADS": "1"}
        command = [str(word) for word in (BUILD / "bench/aclnn", SMALL, LARGE)]
        lines = subprocess.check_output(command, env=env, text=True).splitlines()
    heading = ["operator", "elements", "best", "median", "opkiln_run", "ratio", "target"]
    print_table("aclnn, both phases, float32", [heading, *map(row, lines)])
