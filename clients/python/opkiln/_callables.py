"""Callable objects for expressions, and for the registry's operators."""

import functools
from dataclasses import dataclass
from typing import Any

from opkiln._dispatch import dispatch
from opkiln._native import core
from opkiln._spec import OWN_RULES, Rules, Spec, rules_number, to_attrs


def _call_slowly(spec: Spec, *inputs: Any, out: Any = None) -> Any:
    return dispatch(spec, inputs, out)


class Expression:
    """What `compile` returns. Call it with its inputs by name, or in the order of `names`."""

    def __init__(self, text: str, rules: Rules | None = None, served: bool = False) -> None:
        self.text = text
        self.names: tuple[str, ...] = core.expression_names(text)
        if "out" in self.names:
            raise ValueError("an input cannot be named 'out', which is the keyword for the output")
        self._spec = Spec(text, self.names, served=served, rules=rules)
        slowly = functools.partial(_call_slowly, self._spec)
        number = rules_number(rules) if rules else OWN_RULES
        self._run = core.Operation(
            text, self.names, (), number, served, None, slowly, len(self.names)
        )

    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any:
        if named or len(inputs) != len(self.names):
            inputs = self._bind(inputs, named)
        return self._run(*inputs) if out is None else self._run(*inputs, out=out)

    def _bind(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self.names[len(inputs) :]
        if len(inputs) + len(named) == len(self.names) and all(name in named for name in rest):
            return (*inputs, *(named[name] for name in rest))
        given = f"{len(inputs)} by place and {', '.join(named) or 'none'} by name"
        raise TypeError(
            f"the expression takes {', '.join(self.names) or 'nothing'}, but got {given}"
        )

    def __repr__(self) -> str:
        return f"opkiln.compile({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text, self._spec.rules, self._spec.served)


def compile(expression: str, *, rules: Rules | None = None, served: bool = False) -> Expression:
    """A function that runs the whole expression as one kernel.

    Its inputs are the expression's names, in the order in which they first appear. A syntax error
    is raised here, with its column. With several outputs it returns a tuple, and
    `out=` takes one. A kernel is compiled at the first call with new dtypes.
    """
    return Expression(expression, rules, served)


def run(
    op: str,
    /,
    *inputs: Any,
    out: Any = None,
    catalog: str | None = None,
    rules: Rules | None = None,
    served: bool = False,
    **attrs: object,
) -> Any:
    """Runs any operator of the registry by name. Other keywords are its attributes.

    `catalog` says where to find the operator's record. `rules` overrides the promotion rules of the
    arrays' framework. With `served`, the daemon runs the kernel.
    """
    return dispatch(Spec(op, None, to_attrs(attrs), served, catalog, rules), inputs, out)


@dataclass(frozen=True)
class Operator:
    """An operator of the registry as a function. It takes the arguments of `run` after the name."""

    name: str
    catalog: str | None = None

    def __call__(self, /, *inputs: Any, **options: Any) -> Any:
        return run(self.name, *inputs, catalog=self.catalog, **options)
