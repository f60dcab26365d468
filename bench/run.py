"""`make bench`: opkiln beside NumPy and PyTorch. With arguments, only the sections so named."""

import importlib
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
import torch

import aclnn
import formats
import latency
import operators
import parallel
import plugin
import registry
import rows
import serving
import shapes
import workloads
from columns.report import report as report_columns
from daemon import Daemon
from grid.report import report_beside, report_grid
from inductor import allow_vector_code
from jobs.report import report as report_jobs
from libopkiln import Client
from programs.report import report as report_programs

SECTIONS: dict[str, Callable[[Client], None]] = {
    "grid": lambda _: report_grid(),
    "beside": lambda _: report_beside(),
    "parallel": lambda _: parallel.report(),
    "shapes": lambda _: shapes.report(),
    "pytorch": lambda _: plugin.report(),
    "operators": operators.report,
    "workloads": workloads.report,
    "jobs": lambda _: report_jobs(),
    "columns": lambda _: report_columns(),
    "formats": formats.report,
    "rows": lambda _: rows.report(),
    "registry": lambda _: registry.report(),
    "latency": lambda _: latency.report(),
    "serving": lambda _: serving.report(),
    "aclnn": lambda _: aclnn.report(),
    "programs": lambda _: report_programs(),
}
# Only when they are asked for: a part of the grid, in half a minute, and what needs Dask.
EXTRA_SECTIONS: dict[str, Callable[[Client], None]] = {
    "quick": lambda _: report_grid(quick=True),
    "dask": lambda _: importlib.import_module("chunks").report(),
}


def describe_machine(client: Client) -> str:
    cpuinfo, status = Path("/proc/cpuinfo").read_text(), client.call("GetStatus")
    name, family, model = (
        re.findall(rf"{key}\s*: (.*)", cpuinfo)[0] for key in ("model name", "cpu family", "model")
    )
    return (
        f"{name} (family {family}, model {model}), {status['isa']}; "
        f"PyTorch on {torch.backends.cpu.get_cpu_capability()}; opkiln {status['version']}, "
        f"{status['generator'].split(', ')[1]}; Python {platform.python_version()}, "
        f"NumPy {np.__version__}, PyTorch {torch.__version__}, Numba {numba.__version__}"
    )


def main(chosen: list[str]) -> None:
    sections = SECTIONS | EXTRA_SECTIONS
    if unknown := set(chosen) - set(sections):
        raise SystemExit(f"no section {', '.join(unknown)}; they are {', '.join(sections)}")
    allow_vector_code()
    with Daemon() as daemon, daemon.start().client(threads=1) as client:
        os.environ |= daemon.env  # for the Python package
        print(describe_machine(client))
        for name in chosen or SECTIONS:
            torch.set_num_threads(1)
            sections[name](client)


if __name__ == "__main__":
    main(sys.argv[1:])
