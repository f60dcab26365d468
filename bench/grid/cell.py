"""One cell: its rivals are checked against each other, and then timed in turns."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

import opkiln
from grid.limit import moving
from libopkiln import Array
from peers import OnDemand, numba
from race import to_bytes, to_torch

OURS, ALONE, LIMIT = "opkiln", "opkiln on one thread", "limit"
USUAL = "the usual spelling of NumPy or PyTorch"
PEERS = ("NumPy", "PyTorch", "Numba", "torch.compile")
Arguments = tuple[Any, ...]
Conversion = Callable[[Arguments], Arguments]
LOOPS = OnDemand("grid.loops")

# BENCH_CELLS keeps the cells whose names hold all of its words.
WORDS = os.environ.get("BENCH_CELLS", "").split()


def is_wanted(name: str) -> bool:
    return all(word in name for word in WORDS)


@dataclass(eq=False)
class Rival:
    """One spelling, and its arguments for each repeat."""

    name: str
    function: Callable[..., Any]
    calls: list[Arguments]
    min_threads: int = 1

    def time_us(self) -> float:
        function, start = self.function, time.perf_counter_ns()
        for arguments in self.calls:
            function(*arguments)
        return (time.perf_counter_ns() - start) / 1000 / len(self.calls)


class SelfTimed(Rival):
    def time_us(self) -> float:
        return float(self.function())


@dataclass
class Cell:
    """`calls` differ in their masks, so that no branch predictor learns one.

    The first spelling that is added for a peer is its usual one.
    """

    name: str
    calls: list[Arguments]
    written: Array  # by any rival that has an output
    moved: Sequence[Array] = ()  # for the limit: those read, then the one written
    rivals: list[Rival] = field(default_factory=list)
    named_loops: list[tuple[str, Conversion]] = field(default_factory=list)

    def add(
        self, name: str, *functions: Callable[..., Any], calls: list[Arguments] | None = None
    ) -> None:
        calls = calls or self.calls
        if name in ("PyTorch", "torch.compile"):
            calls = [
                tuple(to_torch(a) if isinstance(a, np.ndarray) else a for a in call)
                for call in calls
            ]
        self.rivals += [Rival(name, function, calls) for function in functions]

    def add_loops(self, loops: Sequence[Callable[..., Any]], convert: Conversion = tuple) -> None:
        calls = [convert(call) for call in self.calls]
        self.rivals += [Rival("Numba", loop, calls, 1 + i) for i, loop in enumerate(loops)]

    def add_loops_named(self, name: str, convert: Conversion = tuple) -> None:
        """Those of loops.py. Only `measure` looks them up, so nothing else needs Numba."""
        self.named_loops.append((name, convert))

    def answer_of(self, rival: Rival) -> bytes:
        """What it wrote is then undone."""
        original = self.written.copy()
        result = rival.function(*rival.calls[0])
        answer = to_bytes(self.written if result is None else result)
        np.copyto(self.written, original)
        return answer

    def _check(self, rivals: list[Rival]) -> None:
        expected = self.answer_of(rivals[0])
        for rival in rivals[1:]:
            if self.answer_of(rival) != expected:
                raise SystemExit(f"{self.name}: {rivals[0].name} and {rival.name} disagree")

    def measure(self, threads: int, rounds: int = 9) -> dict[str, float]:
        """Each side's best time for a call, in microseconds."""
        while self.named_loops:
            name, convert = self.named_loops.pop(0)
            self.add_loops(getattr(LOOPS, name), convert)
        for set_threads in (opkiln.set_num_threads, torch.set_num_threads, numba.set_num_threads):
            set_threads(threads)
        rivals = [rival for rival in self.rivals if rival.min_threads <= threads]
        self._check(rivals)
        original = self.written.copy()
        if threads > 1:
            rivals.append(Rival(ALONE, rivals[0].function, rivals[0].calls))
        if self.moved:
            rivals.append(SelfTimed(LIMIT, moving(self.moved, self.moved[0].size, threads), [()]))
        best = dict.fromkeys((rival.name for rival in rivals), float("inf"))
        usual = [next(r for r in rivals if r.name == name) for name in PEERS[:2] if name in best]
        best[USUAL] = float("inf")
        for number in range(rounds):
            times = [self.take_turn(rival, threads) for rival in rivals]
            for rival, us in zip(rivals, times, strict=True):
                for name in [rival.name, *[USUAL] * (rival in usual)]:
                    best[name] = min(best[name], us)
            # A slow spelling gets no more turns, and a very slow peer only three.
            rivals = [
                rival
                for rival, us in zip(rivals, times, strict=True)
                if rival.name in (OURS, ALONE, LIMIT)
                or ((us < 3 * best[rival.name] or rival in usual) and (us < 30_000 or number < 2))
            ]
            np.copyto(self.written, original)
        return best

    @staticmethod
    def take_turn(rival: Rival, threads: int) -> float:
        opkiln.set_num_threads(1 if rival.name == ALONE else threads)
        if threads > 1:
            time.sleep(0.003)  # until the last rival's threads have stopped spinning
        ends = time.perf_counter() + 0.008
        times = [rival.time_us()]
        while time.perf_counter() < ends or (len(times) < 3 and times[0] < 20_000):
            times.append(rival.time_us())
        return min(times)
