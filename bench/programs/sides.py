"""The ways to run a program, and the check of their answers."""

from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import torch

import opkiln.torch
from programs import PROGRAMS
from programs.program import Program, eager

EAGER, AGAIN, ENABLED, BACKEND, INDUCTOR = "eager", "eager again", "enable()", "backend", "Inductor"
COMPILERS = {
    BACKEND: partial(torch.compile, backend=opkiln.torch.backend),
    INDUCTOR: torch.compile,
}


@dataclass
class Side:
    name: str
    program: Program

    def call(self) -> tuple[Any, float]:
        """The answer, and the seconds that it took."""
        function, inputs = self.program
        with opkiln.torch.enabled(self.name == ENABLED):
            start = perf_counter()
            return function(*inputs), perf_counter() - start

    def check(self, expected: Any) -> float:
        """Makes a call, and gives its seconds. Only a compiler may round otherwise than eager."""
        answer, seconds = self.call()
        tolerance = 1e-4 if self.name in COMPILERS else 0
        torch.testing.assert_close(
            answer,
            expected,
            rtol=tolerance,
            atol=tolerance,
            msg=lambda text: f"{self.name} and eager disagree: {text}",
        )
        return seconds


def build(program: str, side: str) -> Side:
    return Side(side, PROGRAMS[program](COMPILERS.get(side, eager)))
