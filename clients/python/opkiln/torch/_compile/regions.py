"""Groups the steps of a functional ATen graph into regions, each of which is one expression."""

import heapq
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from torch._ops import OpOverload
from torch.fx import Graph, Node

from opkiln._spec import Spec
from opkiln.torch._compile.examples import is_tensor, shape_of
from opkiln.torch._compile.forms import REDUCTIONS, SELECTIONS, Step, to_step

# The language's limits (docs/expressions.md), or for the last two well within them.
_MAX_INPUTS, _MAX_OUTPUTS, _MAX_STEPS, _MAX_DEPTH = 64, 16, 400, 16

_log = logging.getLogger("opkiln")


class Region:
    """Steps in the graph's order. No path leaves them and comes back."""

    def __init__(self, steps: dict[Node, Step]) -> None:
        self.steps = steps
        self.outputs = [node for node in steps if any(user not in steps for user in node.users)]
        self.inputs: list[Node] = []
        self._uses = Counter([*self.outputs, *(x for step in steps.values() for x in step.inputs)])
        self._names: dict[Node, str] = {}
        self._statements: list[str] = []
        depths: dict[Node, int] = {}
        for node, step in steps.items():
            depths[node] = 1 + max((depths.get(each, 0) for each in step.inputs), default=0)
            if self._uses[node] > 1 or depths[node] == _MAX_DEPTH:
                depths[node], name = 0, f"t{len(self._statements)}"
                self._statements.append(f"{name} = {self._spell(node)}")
                self._names[node] = name
        text = "; ".join([*self._statements, ", ".join(map(self._spell, self.outputs))])
        self.spec = Spec(text, tuple(self._names[each] for each in self.inputs))

    def _spell(self, node: Node) -> str:
        if node not in self._names and node not in self.steps:
            self._names[node] = f"x{len(self.inputs)}"
            self.inputs.append(node)
        return self._names.get(node) or self.steps[node].spell(self._spell)


Unit: TypeAlias = Node | Region  # one call of the compiled graph


def inputs_of(unit: Unit) -> list[Node]:
    return unit.inputs if isinstance(unit, Region) else unit.all_input_nodes


def _find_levels(nodes: list[Node], steps: dict[Node, Step]) -> dict[Node, int]:
    """The level rises wherever a step's value must be in memory, so one level's steps can fuse."""
    levels: dict[Node, int] = {}
    for node in nodes:
        levels[node] = max(
            (
                levels[each] + (each in steps and (node not in steps or each.target in SELECTIONS))
                for each in node.all_input_nodes
                if each in levels
            ),
            default=0,
        )
    # A step that only later steps use joins them, unless it would make them read more.
    for node in reversed(nodes):
        is_movable = node in steps and not (node.target in REDUCTIONS or node.target in SELECTIONS)
        if is_movable and node.users and all(each in steps for each in node.users):
            levels[node] = min(levels[each] for each in node.users)
    return levels


def _connect(steps: dict[Node, Step], levels: dict[Node, int]) -> Iterator[list[Node]]:
    """Steps of one level belong together if one uses the other, or both walk the same tensor."""
    touching: dict[tuple[Node, int], list[Node]] = defaultdict(list)
    touched: dict[Node, list[tuple[Node, int]]] = {}
    for node, step in steps.items():
        touched[node] = [
            (each, levels[node])
            for each in (node, *step.inputs)
            if (each in steps and levels[each] == levels[node])
            or (is_tensor(each) and (node.target in REDUCTIONS or shape_of(each) == shape_of(node)))
        ]
        for value in touched[node]:
            touching[value].append(node)
    places = {node: place for place, node in enumerate(steps)}
    for first in steps:
        group, pending = [], [first]
        while pending:
            if (node := pending.pop()) in touched:
                group.append(node)
                pending += [each for value in touched.pop(node) for each in touching.pop(value, [])]
        if group:
            yield sorted(group, key=places.__getitem__)


def _longest_fit(nodes: list[Node], steps: dict[Node, Step]) -> int:
    """How many of the first nodes are within the limits."""
    inputs: set[Node] = set()
    n_later_users: dict[Node, int] = {}
    longest = 1
    for length, node in enumerate(nodes[:_MAX_STEPS], 1):
        for each in node.all_input_nodes:
            if each in n_later_users:
                n_later_users[each] -= 1
            elif each in steps[node].inputs:
                inputs.add(each)
        n_later_users[node] = len(node.users)
        if len(inputs) > _MAX_INPUTS:
            break
        if sum(map(bool, n_later_users.values())) <= _MAX_OUTPUTS:
            longest = length
    return longest


def _find_regions(nodes: list[Node]) -> Iterator[Region]:
    steps = {}
    for node in nodes:
        if isinstance(step := to_step(node), Step):
            steps[node] = step
        elif isinstance(node.target, OpOverload) and not node.target.is_view:
            _log.debug("%s is left to PyTorch: %s", node.target, step)
    for group in _connect(steps, _find_levels(nodes, steps)):
        while group:
            length = _longest_fit(group, steps)
            yield Region({node: steps[node] for node in group[:length]})
            del group[:length]


def _order(nodes: list[Node]) -> Iterator[Unit]:
    """Keeps to the graph's order as far as the regions allow, so that memory is freed as soon."""
    units: dict[Node, Unit] = {node: node for node in nodes}
    for region in _find_regions(nodes):
        units |= dict.fromkeys(region.steps, region)
    in_order = list(dict.fromkeys(units.values()))
    places = {unit: place for place, unit in enumerate(in_order)}
    awaited = [{places[units[x]] for x in inputs_of(unit) if x in units} for unit in in_order]
    waiters = defaultdict(list)
    for place, sources in enumerate(awaited):
        for source in sources:
            waiters[source].append(place)
    ready = [place for place, sources in enumerate(awaited) if not sources]
    while ready:
        yield in_order[place := heapq.heappop(ready)]
        for waiter in waiters[place]:
            awaited[waiter].remove(place)
            if not awaited[waiter]:
                heapq.heappush(ready, waiter)


def _is_fixed(node: Node) -> bool:
    """An input, the output, a write or a draw of random numbers. Nothing may pass it."""
    return bool(node.is_impure())


def partition(graph: Graph) -> list[Unit]:
    """The graph's calls, in the order in which they are to run."""
    units: list[Unit] = []
    # FX's own iterator starts again after its end, so `groupby` would never stop.
    for are_fixed, group in itertools.groupby(list(graph.nodes), _is_fixed):
        nodes = list(group)
        units += nodes if are_fixed else _order(nodes)
    return units
