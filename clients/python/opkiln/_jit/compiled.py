"""A traced function's uses in the graphs of `torch.compile`."""

import operator
import weakref
from collections.abc import Callable
from typing import Any

from opkiln._native import core


class Uses:
    """Dynamo compiles a graph again when `epoch` changes, as it does with what the function reads."""

    by_id: "weakref.WeakValueDictionary[int, Uses]" = weakref.WeakValueDictionary()

    def __init__(self, jitted: Callable[..., Any]) -> None:
        self.jitted = jitted
        self.sites: list[Any] = []  # each has the `guards` of one call in a graph
        self._n_changes = 0
        self.by_id[id(self)] = self

    def __call__(self) -> str:
        if not all(core.guards_hold(site.guards) for site in self.sites):
            self.sites, self._n_changes = [], self._n_changes + 1
        return str(self._n_changes)  # an int that changes would become an input of the graph

    # Dynamo would trace a getter that is written in Python. This one it calls, before each run.
    epoch = property(operator.call)

    def call(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self.jitted(*args, **keywords)


def in_graph(jitted: Callable[..., Any]) -> Callable[..., Any]:
    """What Dynamo reads in place of a call of the function."""
    uses = Uses(jitted)

    def call(*args: Any, **keywords: Any) -> Any:
        from opkiln.torch._direct.in_graph import call_jitted

        return call_jitted(uses, args, keywords)

    return call
