"""What each program's builder takes and gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

Compiler = Callable[[Any], Any]  # `torch.compile` with its options, or `eager`


def eager(function: Any) -> Any:
    return function


class Program(NamedTuple):
    """Two builds of one program give the same answers, call for call."""

    function: Callable[..., Any]
    inputs: tuple[Any, ...]
