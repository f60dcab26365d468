"""Runs the sections that the arguments name, or all. It fails if an answer was wrong.

BENCH_CELLS picks among the operators and reductions, and BENCH_JOBS among the jobs.
"""

import os
import sys
from collections.abc import Callable

import numpy as np

from daemon import Daemon
from gpu import overheads, throughput
from gpu.findings import Findings
from gpu_device import IS_REHEARSAL

SECTIONS: dict[str, Callable[[Findings], None]] = {
    "launch": overheads.report_launches,
    "first": overheads.report_first_calls,
    "grid": throughput.report_grid,
    "rows": throughput.report_rows,
    "reductions": throughput.report_reductions,
    "jobs": throughput.report_jobs,
}


def main(chosen: list[str]) -> None:
    if unknown := set(chosen) - set(SECTIONS):
        raise SystemExit(f"no section {', '.join(unknown)}; they are {', '.join(SECTIONS)}")
    np.seterr(all="ignore")
    findings = Findings()
    with Daemon() as daemon:
        os.environ |= daemon.start().env  # for the Python package
        try:
            for name in chosen or SECTIONS:
                SECTIONS[name](findings)
        except KeyboardInterrupt:
            findings.faults.append([name, "all", "the run was stopped before this section's end"])
    findings.print()
    if IS_REHEARSAL:
        print("\nThis was a rehearsal on the CPU. Its figures say nothing about a GPU.")
    if findings.faults:
        raise SystemExit(1)


main(sys.argv[1:])
