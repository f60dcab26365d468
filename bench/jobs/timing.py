"""Times the jobs on the processors that this process may use, and prints a line of JSON for each.

JAX fixes its number of threads when it starts, so report.py runs this once for each number.
"""

import ctypes
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from grid.cell import OURS, Cell, Rival
from inductor import allow_vector_code
from jobs.choice import chosen_jobs, chosen_peers, chosen_sizes
from jobs.job import THREADS, TOLERANCES, Job, Shape, job_named
from peers import jax, ne


def results_of(rival: Rival) -> list[Any]:
    results = rival.function(*rival.calls[0])
    return [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]


def is_close(got: Any, expected: Any) -> bool:
    tolerance = TOLERANCES.get(expected.dtype.name, 0)
    return got.shape == expected.shape and np.allclose(
        got, expected, tolerance, tolerance / 10, equal_nan=True
    )


class JobCell(Cell):
    def _check(self, rivals: list[Rival]) -> None:
        ours, plain, *others = rivals
        expected = results_of(plain)
        for rival in (ours, *others):
            if not all(is_close(*pair) for pair in zip(results_of(rival), expected, strict=True)):
                raise SystemExit(f"{self.name}: {rival.name} and NumPy disagree")


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def temporary_bytes(job: Job, rival: Rival) -> int:
    """How far a call raises the resident memory, beyond its results."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    before = status_bytes("VmRSS")
    kept = sum(each.nbytes for each in results_of(rival)[job.n_written :])
    return max(status_bytes("VmHWM") - before - kept, 0)


def measure(job: Job, shape: Shape) -> dict[str, Any]:
    inputs = job.inputs(np.random.default_rng(0), shape)
    spellings = [
        (each.peer, each.compiled())
        for each in job.spellings
        if each.peer in (OURS, *chosen_peers())
    ]
    # At the first call, so that memory which opkiln keeps for later ones is counted.
    temporaries = {
        peer: temporary_bytes(job, job.rival(peer, function, inputs))
        for peer, function in spellings[:2]
    }
    rivals = [job.rival(peer, function, inputs) for peer, function in spellings]
    return {
        "title": job.title,
        "shape": shape,
        "input_bytes": sum(each.nbytes for each in inputs),
        "temporary_bytes": temporaries,
        "us": JobCell(job.title, [], np.empty(0), rivals=rivals).measure(THREADS, rounds=7),
    }


def main() -> None:
    allow_vector_code()
    jax.config.update("jax_enable_x64", True)
    # Handing each call to another thread only adds to the time of one that is waited for.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    ne.set_num_threads(THREADS)
    np.seterr(all="ignore")
    for name in chosen_jobs():
        job = job_named(name)
        for size in chosen_sizes():
            print(json.dumps({"size": size} | measure(job, getattr(job, size))), flush=True)


if __name__ == "__main__":
    main()
