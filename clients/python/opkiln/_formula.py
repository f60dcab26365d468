"""A call as an expression that can be taken apart, for plugins that split or differentiate it.

Only the C library parses expressions and reads records. This module takes the program that the
library reports for a call (docs/expressions.md), and can write any part of it as text again.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from opkiln._native import core
from opkiln._spec import Spec


class Call(NamedTuple):
    op: str
    args: Mapping[str, "Term"]
    # "whole" or "option", for each argument that is not broadcast with the rest.
    uses: Mapping[str, str] = {}
    symbol: str | None = None
    precedence: int = 0  # of the symbol; comparisons have the lowest, 0

    def __str__(self) -> str:
        return _write(self)[0]


# A name, the text of a literal, or a call. The middle of `a < b < c` is an argument of two calls,
# so whatever walks a term must visit each call only once.
Term = str | Call

_TIGHTEST = 100


def _write(term: Term) -> tuple[str, int]:
    """A term's text, and how tightly that binds.

    It keeps its source's spelling and adds no brackets, so that it still meets the limits on an
    expression.
    """
    if isinstance(term, str):
        return term, _TIGHTEST
    if term.symbol is None:
        args = (
            f"{name}={arg}" if term.uses.get(name) == "option" else str(arg)
            for name, arg in term.args.items()
        )
        return f"{term.op}({','.join(args)})", _TIGHTEST

    def operand(arg: Term, least: int) -> str:
        text, precedence = _write(arg)
        return text if precedence >= least else f"({text})"

    if links := _comparisons(term):
        rest = (f"{link.symbol}{operand(link.args['x2'], 1)}" for link in links)
        return operand(links[0].args["x1"], 1) + "".join(rest), 0
    *left, right = term.args.values()
    before = operand(left[0], term.precedence) if left else ""
    return before + term.symbol + operand(right, term.precedence + len(left)), term.precedence


def _comparisons(term: Term) -> list[Call]:
    """The comparisons in a chain such as `a < b < c`. The list is empty for any other term."""
    if isinstance(term, str) or term.symbol is None:
        return []
    if term.precedence == 0:
        return [term]
    if term.symbol != "&":
        return []
    first, last = _comparisons(term.args["x1"]), _comparisons(term.args["x2"])
    if not first or not last:
        return []
    # In a chain, two comparisons share one term. `==` on calls would take exponential time.
    end, start = first[-1].args["x2"], last[0].args["x1"]
    return first + last if end is start or (isinstance(end, str) and end == start) else []


def leaves(term: Term, *, broadcast_only: bool = False) -> Iterator[str]:
    """The names and literals in a term."""
    seen: set[int] = set()

    def visit(part: Term) -> Iterator[str]:
        if isinstance(part, str):
            yield part
        elif id(part) not in seen:
            seen.add(id(part))
            for name, arg in part.args.items():
                if not broadcast_only or part.uses.get(name) != "whole":
                    yield from visit(arg)

    return visit(term)


def rewrite(term: Term, change: Callable[[Term], Term]) -> Term:
    """Applies `change` to each leaf and call of a term, the innermost first."""
    done: dict[int, Term] = {}

    def visit(part: Term) -> Term:
        if isinstance(part, str):
            return change(part)
        if id(part) not in done:
            args = {name: visit(arg) for name, arg in part.args.items()}
            done[id(part)] = change(part._replace(args=args))
        return done[id(part)]

    return visit(term)


class Formula(NamedTuple):
    """A term, and what its names stand for. No name is both broadcast and read whole."""

    term: Term
    values: dict[str, Any]

    @property
    def outermost(self) -> Call:
        """The outermost call. If the term is only a leaf, a call with no name stands in."""
        return self.term if isinstance(self.term, Call) else Call("", {})

    def names(self, *, broadcast_only: bool = False) -> list[str]:
        found = dict.fromkeys(leaves(self.term, broadcast_only=broadcast_only))
        return [leaf for leaf in found if leaf in self.values]

    def value_of(self, term: Term) -> Any:
        """What an argument stands for, if it is a name."""
        return self.values.get(term) if isinstance(term, str) else None


def add_value(values: dict[str, Any], value: Any) -> str:
    """Adds a value under a new name, which it returns."""
    name = f"_{len(values)}"
    while name in values:
        name += "_"
    values[name] = value
    return name


def formula_of(spec: Spec, inputs: Sequence[Any], operands: tuple[Any, ...]) -> Formula:
    """The formula of a call. `operands` are the same inputs, in the form that the extension takes.

    An operator's record is read now and its attributes are bound, so the formula can run without
    a registry.
    """
    program = json.loads(spec.operation("numpy").program(operands))
    values = dict(zip(spec.names, inputs, strict=True)) if spec.names else {}
    names: dict[int | str, str] = dict(enumerate(values))

    def bind(key: int | str, name: str, value: Any) -> str:
        if key not in names and "expression" in program:
            names[key], values[name] = name, value
        elif key not in names:  # other records may have names that no expression can
            names[key] = add_value(values, value)
        return names[key]

    terms: list[Term] = []
    for step in program["steps"]:
        if "call" in step:
            args = {arg["name"]: terms[arg["step"]] for arg in step["args"]}
            uses = {arg["name"]: arg["use"] for arg in step["args"] if arg["use"] != "broadcast"}
            term = Call(step["call"], args, uses, step.get("symbol"), step.get("precedence", 0))
            terms.append(term)
        elif "input" in step:
            terms.append(bind(step["input"], step["name"], inputs[step["input"]]))
        elif "attr" in step:
            value = core.parse_scalar(step["scalar"]) if "scalar" in step else step.get("text")
            terms.append(bind(step["attr"], step["attr"], value))
        else:
            terms.append(step.get("scalar") or step["list"])
    (output,) = program["outputs"]
    return _set_apart(Formula(terms[output], values))


def _set_apart(formula: Formula) -> Formula:
    """Gives a second name to each value that is both broadcast and read whole."""
    shared, values = formula.names(broadcast_only=True), formula.values

    def rename(term: Term) -> Term:
        if isinstance(term, str):
            return term
        whole = {
            name: add_value(values, formula.value_of(arg))
            for name, arg in term.args.items()
            if term.uses.get(name) == "whole" and arg in shared
        }
        return term._replace(args={**term.args, **whole})

    return Formula(rewrite(formula.term, rename), values)
