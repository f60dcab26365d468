"""Checks each side of a case against PyTorch's eager answer, and times them in turns."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch

from gpu.cases import Case
from gpu.findings import Findings
from gpu_device import DEVICE, IS_REHEARSAL
from grid.cell import OURS
from jobs.job import Function
from measure import Call
from peers import cupy
from race import to_torch

EAGER, COMPILED, CUPY, COPY = "PyTorch", "torch.compile", "CuPy", "a copy"
ROUNDS = 1 if IS_REHEARSAL else 7
TURN_US = 5000


def elapsed_us(call: Call, n_calls: int) -> float:
    """On the device, for each call."""
    if IS_REHEARSAL:
        start = time.perf_counter()
        for _ in range(n_calls):
            call()
        return (time.perf_counter() - start) * 1e6 / n_calls
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # so that the device is busy while the first timed call is launched
    before.record()
    for _ in range(n_calls):
        call()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) * 1000 / n_calls


def spellings(case: Case) -> Iterator[tuple[str, Function]]:
    """The first is the reference."""

    def whole(function: Function) -> Function:
        return (
            (lambda *inputs: torch.masked_select(*function(*inputs))) if case.selects else function
        )

    torch.compiler.reset()
    backend = "eager" if IS_REHEARSAL else "inductor"
    yield EAGER, whole(case.torch)
    yield OURS, case.ours
    yield COMPILED, whole(torch.compile(case.torch, dynamic=False, backend=backend))
    for function in case.numpy:
        yield CUPY, function


def own_arguments(side: str, inputs: list[Any]) -> list[Any]:
    """Copies, since it may write to them. In a rehearsal NumPy takes CuPy's place."""
    copy: Callable[[Any], Any] = torch.clone
    if side == CUPY:
        copy = lambda x: (np if IS_REHEARSAL else cupy).from_dlpack(x.clone())  # noqa: E731
    return [copy(each) if torch.is_tensor(each) else each for each in inputs]


def answers_of(function: Function, arguments: list[Any]) -> list[Any]:
    """A function that returns nothing has written its first argument."""
    results = function(*arguments)
    results = arguments[0] if results is None else results
    return [
        (torch.from_dlpack(x) if hasattr(x, "__dlpack__") else torch.tensor(x)).to(
            DEVICE, copy=True
        )
        for x in (results if isinstance(results, tuple) else [results])
    ]


def agree(case: Case, got: Any, expected: Any) -> bool:
    share = (case.tolerance or {}).get(str(expected.dtype).removeprefix("torch."))
    if got.shape != expected.shape or not share:
        return bool(torch.equal(got.to(expected.dtype), expected))
    return bool(torch.allclose(got.to(expected.dtype), expected, share, share / 10, equal_nan=True))


def right_calls(case: Case, findings: Findings) -> list[tuple[str, Call]]:
    """A side that fails is reported and left out, so that the other cases still run."""
    inputs = [to_torch(x).to(DEVICE) if isinstance(x, np.ndarray) else x for x in case.inputs]
    calls: list[tuple[str, Call]] = []
    failures, expected = {}, None
    for side, function in spellings(case):
        try:
            arguments = own_arguments(side, inputs)
            got = answers_of(function, arguments)
            expected = expected or got
            if not all(agree(case, *pair) for pair in zip(got, expected, strict=True)):
                raise ValueError(f"it disagrees with {calls[0][0]}")
            calls.append((side, partial(function, *arguments)))
        except Exception as error:
            failures[side] = f"{type(error).__name__}: {error}".splitlines()[0][:160]
    for side in failures.keys() - dict(calls):
        # Without these two, opkiln's answer is wrong or unchecked.
        kept_in = findings.faults if side in (OURS, EAGER) else findings.notes
        kept_in.append([case.name, side, failures[side]])
    return calls


def measure(case: Case, findings: Findings) -> dict[str, float]:
    """Each side's median time in microseconds, for its best spelling."""
    calls = right_calls(case, findings)
    if case.n_bytes:
        # Half of the bytes are read, and half are written.
        source = torch.randint(1 << 30, [case.n_bytes // 8], dtype=torch.int32, device=DEVICE)
        calls.append((COPY, partial(torch.empty_like(source).copy_, source)))
    lengths = [min(1 + int(TURN_US / elapsed_us(call, 1)), 50) for _, call in calls]
    rounds = [
        [elapsed_us(call, n) for (_, call), n in zip(calls, lengths, strict=True)]
        for _ in range(ROUNDS)
    ]
    best: dict[str, float] = {}
    for (side, _), us in zip(calls, map(median, zip(*rounds, strict=True)), strict=True):
        best[side] = min(us, best.get(side, us))
    return best
