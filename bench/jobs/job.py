"""A job, and how each peer is made to run its spellings."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import jax
import numba
import numpy as np
import torch

import opkiln
from grid.cell import OURS, Arguments, Rival
from libopkiln import Array

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Shape = tuple[int, ...]

THREADS = len(os.sched_getaffinity(0))
# All of fastmath but its licence to assume that there is no NaN or infinity.
KEEPS_NAN = {"reassoc", "contract", "arcp", "nsz", "afn"}

jax.config.update("jax_enable_x64", True)
# Handing each call to another thread only adds to the time of one that is waited for.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def normal(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.standard_normal(shape, np.float32)


@dataclass
class Job:
    """Its methods are decorators. The first NumPy spelling is the one that opkiln traces."""

    title: str
    small: Shape  # fits in the second level of cache
    large: Shape  # moves about 100 MB or more, or takes long enough that it would not matter
    inputs: Callable[[np.random.Generator, Shape], Arguments]
    n_written: int = 0  # of the first arguments, which it changes in place
    # JAX and torch.compile have no result whose length is data. So for such a job they return
    # values and a mask, and NumPy selects.
    selects: bool = False
    spellings: list[tuple[str, Function]] = field(default_factory=list)

    def _add(self, peer: str, function: F, runnable: Function) -> F:
        self.spellings.append((peer, runnable))
        return function

    def numpy(self, function: F) -> F:
        if not self.spellings:
            self._add(OURS, function, opkiln.jit(function))
        return self._add("NumPy", function, function)

    def numexpr(self, function: F) -> F:
        return self._add("numexpr", function, function)

    def numba(self, fastmath: bool | set[str] = True) -> Callable[[F], F]:
        compiled = numba.njit(fastmath=fastmath, parallel=THREADS > 1, error_model="numpy")
        return lambda function: self._add("Numba", function, compiled(function))

    def jax(self, function: F) -> F:
        """Where the others write in place, it returns new arrays and gives up the old ones."""
        return self._add("JAX", function, jax.jit(function, donate_argnums=range(self.n_written)))

    def torch(self, function: F) -> F:
        return self._add("torch.compile", function, torch.compile(function, dynamic=False))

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


def to_tensor(array: Array) -> Any:
    """A mask becomes uint8, with which torch.compile's code is up to 17 times as fast."""
    return torch.from_numpy(array.view(np.uint8) if array.dtype == bool else array)


def select(values: Any, mask: Any) -> Any:
    return np.asarray(values)[np.asarray(mask)]
