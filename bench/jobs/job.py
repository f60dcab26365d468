"""A job, and how each peer is made to run its spellings."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

import opkiln
from grid.cell import OURS, Arguments, Rival
from libopkiln import Array
from peers import jax, numba

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Shape = tuple[int, ...]

THREADS = len(os.sched_getaffinity(0))
# All of fastmath but its licence to assume that there is no NaN or infinity.
KEEPS_NAN = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Counts must be equal. Floats may differ as far as another order of summing takes them: by this
# share, and a tenth as much again.
TOLERANCES = {"float32": 1e-4, "float64": 1e-9}


def normal(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.standard_normal(shape, np.float32)


class Spelling(NamedTuple):
    peer: str
    function: Function
    compiler: Callable[[Function], Function] = lambda function: function

    def compiled(self) -> Function:
        return self.compiler(self.function)


@dataclass
class Job:
    """Its methods are decorators. Unless it has its own, opkiln traces the first NumPy spelling."""

    title: str
    small: Shape  # fits in the second level of cache
    large: Shape  # moves about 100 MB or more, or takes long enough that it would not matter
    inputs: Callable[[np.random.Generator, Shape], Arguments]
    n_written: int = 0  # of the first arguments, which it changes in place
    # JAX and torch.compile have no result whose length is data. So for such a job they return
    # values and a mask, and NumPy selects.
    selects: bool = False
    spellings: list[Spelling] = field(default_factory=list)
    # PyTorch's spelling for bench/gpu, if its other one is tuned for the CPU.
    gpu_spelling: Function | None = None

    def _add(self, peer: str, function: F, *compiler: Callable[[Function], Function]) -> F:
        self.spellings.append(Spelling(peer, function, *compiler))
        return function

    def opkiln(self, function: F) -> F:
        return self._add(OURS, function, opkiln.jit)

    def numpy(self, function: F) -> F:
        if not self.spellings:
            self.opkiln(function)
        return self._add("NumPy", function)

    def numexpr(self, function: F) -> F:
        return self._add("numexpr", function)

    def numba(self, fastmath: bool | set[str] = True) -> Callable[[F], F]:
        options = {"fastmath": fastmath, "parallel": THREADS > 1, "error_model": "numpy"}
        return lambda function: self._add("Numba", function, lambda f: numba.njit(f, **options))

    def jax(self, function: F) -> F:
        """Where the others write in place, it returns new arrays and gives up the old ones."""
        written = range(self.n_written)
        return self._add("JAX", function, lambda f: jax.jit(f, donate_argnums=written))

    def torch(self, function: F) -> F:
        return self._add("torch.compile", function, partial(torch.compile, dynamic=False))

    def torch_on_gpu(self, function: F) -> F:
        self.gpu_spelling = function
        return function

    def functions_of(self, peer: str) -> list[Function]:
        return [each.function for each in self.spellings if each.peer == peer]

    def torch_for_gpu(self) -> Function:
        return self.gpu_spelling or self.functions_of("torch.compile")[0]

    def _waited_for(self, function: Function, arguments: list[Any]) -> Function:
        def call() -> Any:
            result = jax.block_until_ready(function(*arguments))
            if self.n_written:
                arguments[: self.n_written] = result
            return result

        return call

    def rival(self, peer: str, function: Function, inputs: Arguments) -> Rival:
        """It has its own copy of what it writes, and takes the inputs as its own kind of array."""
        arguments = [*(each.copy() for each in inputs[: self.n_written]), *inputs[self.n_written :]]
        if peer not in ("JAX", "torch.compile"):
            return Rival(peer, function, [tuple(arguments)])
        adopt = jax.numpy.array if peer == "JAX" else to_tensor
        arguments = [adopt(each) if isinstance(each, np.ndarray) else each for each in arguments]
        call = (
            self._waited_for(function, arguments)
            if peer == "JAX"
            else partial(function, *arguments)
        )
        return Rival(peer, (lambda: select(*call())) if self.selects else call, [()])


def job_named(name: str) -> Job:
    job: Job = importlib.import_module(f"jobs.spellings.{name}").job
    return job


def to_tensor(array: Array) -> Any:
    """A mask becomes uint8, with which torch.compile's code is up to 17 times as fast."""
    return torch.from_numpy(array.view(np.uint8) if array.dtype == bool else array)


def select(values: Any, mask: Any) -> Any:
    return np.asarray(values)[np.asarray(mask)]
