"""A traced function's uses in the graphs of `torch.compile`."""

import collections
import operator
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

from opkiln._native import core

_MOST_EPOCHS = 16


class Uses:
    """Dynamo compiles a graph again when `epoch` changes, which follows what the function reads."""

    by_id: ClassVar["weakref.WeakValueDictionary[int, Uses]"] = weakref.WeakValueDictionary()

    def __init__(self, jitted: Callable[..., Any]) -> None:
        self.jitted: Any = jitted
        self.sites: list[Any] = []  # each has the `guards` of one call in a graph
        self._epochs = collections.deque([(0, self.sites)], _MOST_EPOCHS)
        self.by_id[id(self)] = self

    def __call__(self) -> str:
        """An earlier state gets its number back, and so its graphs."""
        holding = (
            (epoch, sites)
            for epoch, sites in self._epochs
            if all(core.guards_hold(site.guards) for site in sites)
        )
        if (found := next(holding, None)) is None:
            self._epochs.append(found := (self._epochs[-1][0] + 1, []))
        epoch, self.sites = found
        return str(epoch)  # an int that changes would become an input of the graph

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
