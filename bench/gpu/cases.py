"""The grid's cells, reductions and the whole jobs, each with a spelling for every side."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

import opkiln
from gpu_device import IS_REHEARSAL
from grid import operators
from grid.cell import OURS, Arguments, is_wanted
from jobs.choice import chosen_jobs
from jobs.job import TOLERANCES, Function, job_named

N_ELEMS = 1 << 18 if IS_REHEARSAL else 64 << 20
ROW = 4096

# Each is an expression, and also a function for NumPy's or PyTorch's module.
REDUCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "sum(x)": lambda _, x: x.sum(),
    "sum(x, axis=1)": lambda _, x: x.sum(1),
    "sum(x, axis=0)": lambda _, x: x.sum(0),
    "max(x)": lambda _, x: x.max(),
    "max(x, axis=1)": lambda xp, x: xp.amax(x, 1),
    "argmax(x, axis=1)": lambda _, x: x.argmax(1),
    "count(x > 50)": lambda xp, x: xp.count_nonzero(x > 50),
}


@dataclass
class Case:
    name: str
    inputs: Arguments  # on the host
    ours: Function
    torch: Function
    numpy: list[Function]  # which CuPy takes over, given its own arrays
    n_bytes: int = 0  # that must be read and written
    tolerance: dict[str, float] | None = None  # by dtype; without one, answers are exact
    selects: bool = False  # as in Job


def grid_cases(makers: list[Callable[..., Any]]) -> Iterator[Case]:
    """With each peer's usual spelling. The others avoid branches, which only a CPU gains by."""
    for make in makers:
        for dtype in operators.DTYPES:
            if is_wanted(f"{make.__name__} {dtype}"):
                cell = make(dtype, N_ELEMS)
                usual = {rival.name: rival.function for rival in reversed(cell.rivals)}
                yield Case(
                    f"{cell.name}, {dtype}",
                    cell.calls[0],
                    usual[OURS],
                    usual["PyTorch"],
                    [usual["NumPy"]],
                    sum(each.nbytes for each in cell.moved),
                )


def row_cases() -> Iterator[Case]:
    """The mask picks half of the rows, and only those need be read and written."""
    x = operators.values(np.float16, N_ELEMS).reshape(-1, ROW)
    mask = operators.half_true(len(x))[:, None]
    source = operators.values(np.float16, ROW * int(mask.sum()))
    case = partial(Case, n_bytes=2 * source.nbytes)

    def assign(x: Any, mask: Any, source: Any) -> None:
        x[mask[:, 0]] = source.reshape(-1, ROW)

    def scatter(x: Any, mask: Any, source: Any) -> Any:
        return x.masked_scatter_(mask, source)

    def select(x: Any, mask: Any) -> Any:
        return x[mask[:, 0]].ravel()

    if is_wanted(name := "scatter of rows, float16"):
        yield case(name, (x, mask, source), opkiln.masked_scatter_, scatter, [assign])
    if is_wanted(name := "select of rows, float16"):
        yield case(name, (x, mask), opkiln.masked_select, torch.masked_select, [select])


def reduction_cases() -> Iterator[Case]:
    x = operators.values(np.float32, N_ELEMS).reshape(-1, ROW)
    for text, function in REDUCTIONS.items():
        if is_wanted(name := f"{text}, float32"):
            in_torch, in_numpy = partial(function, torch), partial(function, np)
            yield Case(name, (x,), opkiln.compile(text), in_torch, [in_numpy], x.nbytes, TOLERANCES)


def job_cases() -> Iterator[Case]:
    """The first axis is as long as gives the largest input about N_ELEMS elements."""
    for job in map(job_named, chosen_jobs()):
        _, *rest = job.large
        shape = job.small if IS_REHEARSAL else (N_ELEMS // math.prod(rest), *rest)
        yield Case(
            job.title,
            job.inputs(np.random.default_rng(0), shape),
            job.spellings[0].compiled(),
            job.torch_for_gpu(),
            job.functions_of("NumPy"),
            tolerance=TOLERANCES,
            selects=job.selects,
        )
