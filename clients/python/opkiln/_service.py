"""The daemon's state, and this process's settings."""

import json
import operator
from typing import Any

from opkiln._native import core

MAX_THREADS = 256


def call(method: str, **parameters: object) -> list[dict[str, Any]]:
    """The replies to a method of io.opkiln. A parameter that is None is left out."""
    given = {name: value for name, value in parameters.items() if value is not None}
    return [json.loads(reply) for reply in core.call(method, json.dumps(given))]


def status() -> dict[str, Any]:
    """The daemon's pid, target and counters, as `opkiln status --json` gives them."""
    return call("GetStatus")[-1]


def set_num_threads(n: int | None) -> None:
    """Sets the most threads for one call. None restores OPKILN_THREADS, or one per processor.

    Calls on PyTorch's tensors follow `torch.get_num_threads()` instead.
    """
    if n is not None and not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {n}")
    core.set_threads(n or 0)
