"""One case of ours beside NumPy's and PyTorch's: checked against both, then timed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from libopkiln import Array
from measure import best_us, print_table, verdict


@dataclass
class Race:
    """Each function returns its result. A peer has all the spellings that might be its fastest."""

    name: str
    ours: Callable[[], Array]
    numpy: list[Callable[[], Any]]
    torch: list[Callable[[], Any]]
    speedup_wanted: float | None = None
    # Undoes what a rival wrote in place, so that the next one's answer is its own.
    reset: Callable[[], object] = lambda: None


def to_torch(array: Array) -> Any:
    """A tensor on the same memory."""
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def to_bytes(result: Any) -> bytes:
    if isinstance(result, torch.Tensor):
        result = result.contiguous().reshape(-1).view(torch.uint8).numpy()
    return np.asarray(result).tobytes()


def restorer(array: Array) -> Callable[[], object]:
    original = array.copy()
    return lambda: np.copyto(array, original)


def run_race(race: Race) -> list[str]:
    peers = {f"numpy {i}": call for i, call in enumerate(race.numpy)}
    peers |= {f"torch {i}": call for i, call in enumerate(race.torch)}
    race.reset()
    expected = to_bytes(race.ours())
    for name, call in peers.items():
        race.reset()
        if to_bytes(call()) != expected:
            raise SystemExit(f"{race.name}: opkiln and {name} disagree")

    times = best_us({"ours": race.ours} | peers)
    speedup = min(times[name] for name in peers) / times["ours"]
    cells = [race.name, f"{times['ours']:,.1f}"]
    for peer in ("numpy", "torch"):
        own = [us for name, us in times.items() if name.startswith(peer)]
        cells.append(f"{min(own):,.1f}" if own else "-")
    wanted = race.speedup_wanted
    return [*cells, f"{speedup:.2f}", verdict(f"{wanted:.3g}", speedup >= wanted) if wanted else ""]


def report_races(title: str, races: Iterable[Race]) -> None:
    heading = ["case", "opkiln", "NumPy", "PyTorch", "times faster", "target"]
    print_table(title, [heading, *map(run_race, races)])
