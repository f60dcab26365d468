"""Any call as an expression that can be taken apart, for plugins that split or differentiate it.

Only the library checks a call. What is here takes one that it has accepted.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from opkiln import registry
from opkiln._spec import Spec

# The operators whose arguments differ in their parts. To a formula, the others are plain tokens.
_ARGUMENTS = {
    "isin": ("elements", "test_elements", "assume_unique", "invert"),
    "where": ("condition", "x1", "x2"),
    "masked_fill": ("x", "mask", "value"),
    "masked_scatter": ("x", "mask", "source"),
    "masked_select": ("x", "mask"),
    "nonzero": ("x",),
    "count": ("x",),
    "any": ("x",),
    "all": ("x",),
    "packbits": ("mask",),
    "unpackbits": ("bits", "count", "invert"),
    "compare_scalar": ("src", "scalar", "count", "cmp_mode", "repeat_times"),
    "trans_data": ("src",),
}

# The arguments that are read whole, and are not broadcast with the rest.
_APART = {"isin": "test_elements", "masked_scatter": "source", "unpackbits": "bits"}

# A number; a name, with the ( of a call or the = of a keyword; a symbol.
_TOKEN = re.compile(r"\.?\d(?:[eEpP][-+]|[\w.])*|\w+\s*(?:\(|=(?!=))|\w+|[<>=!]=|\S")


class Call(NamedTuple):
    op: str
    args: Mapping[str, "Term"]

    def __str__(self) -> str:
        by_place = tuple(self.args) == _ARGUMENTS[self.op][: len(self.args)]
        args = (f"{'' if by_place else f'{name}='}{term}" for name, term in self.args.items())
        return f"{self.op}({','.join(args)})"


class Term(tuple[str | Call, ...]):
    """An expression or a part of one: tokens, and calls of the operators above."""

    def __str__(self) -> str:
        return "".join(map(str, self))

    @property
    def whole(self) -> str | Call | None:
        """The one name, literal or call that it is, perhaps in brackets."""
        inner = [part for part in self if part not in ("(", ")")]
        return inner[0] if len(inner) == 1 else None

    def tokens(self, *, broadcast_only: bool = False) -> Iterator[str]:
        for part in self:
            if isinstance(part, str):
                yield part
                continue
            for name, term in part.args.items():
                if not broadcast_only or name != _APART.get(part.op):
                    yield from term.tokens(broadcast_only=broadcast_only)

    def rewrite(self, change: Callable[[str | Call], str | Call]) -> "Term":
        """With each token and call changed, the innermost first."""

        def inside(call: Call) -> Call:
            return Call(call.op, {name: term.rewrite(change) for name, term in call.args.items()})

        return Term(change(inside(part) if isinstance(part, Call) else part) for part in self)


def _squash(name: str) -> str:
    return name.replace("_", "").lower()


_OPS = {_squash(op): op for op in _ARGUMENTS} | {"select": "where"}


def parse(text: str) -> Term:
    return _read_term(iter("".join(token.split()) for token in _TOKEN.findall(text)))[0]


def _read_term(tokens: Iterator[str]) -> tuple[Term, str]:
    """Up to the comma or bracket that ends it, which is returned too."""
    parts: list[str | Call] = []
    depth = 0
    for token in tokens:
        if depth == 0 and token in ",)":
            return Term(parts), token
        if token.endswith("(") and (op := _OPS.get(_squash(token[:-1]))):
            parts.append(_read_call(op, tokens))
        else:
            depth += (token[-1] in "([{") - (token in ")]}")
            parts.append(token)
    return Term(parts), ")"


def _read_call(op: str, tokens: Iterator[str]) -> Call:
    args: dict[str, Term] = {}
    end = ","
    while end == ",":
        term, end = _read_term(tokens)
        if term and isinstance(term[0], str) and term[0].endswith("="):
            args[term[0][:-1]] = Term(term[1:])
        elif term:
            args[_ARGUMENTS[op][len(args)]] = term
    return Call(op, args)


class Formula(NamedTuple):
    """A term, and what its names stand for. No name is both broadcast and read whole."""

    term: Term
    values: dict[str, Any]

    @property
    def outermost(self) -> Call:
        """The call that ends it, or else one with no name."""
        whole = self.term.whole
        return whole if isinstance(whole, Call) else Call("", {})

    def names(self, *, broadcast_only: bool = False) -> list[str]:
        tokens = dict.fromkeys(self.term.tokens(broadcast_only=broadcast_only))
        return [token for token in tokens if token in self.values]

    def value_of(self, term: Term) -> Any:
        """What an argument stands for, if it is a name."""
        return self.values.get(term.whole) if isinstance(term.whole, str) else None


def add_value(values: dict[str, Any], value: Any) -> str:
    """Adds a value under a new name, which it returns."""
    name = f"_{len(values)}"
    while name in values:
        name += "_"
    values[name] = value
    return name


def formula_of(spec: Spec, inputs: Sequence[Any]) -> Formula:
    """It needs no registry to run: an operator's record is read now, and its attributes bound."""
    if spec.names is None:
        term, values = _expand(registry.show(spec.text, spec.catalog), inputs, dict(spec.attrs))
    else:
        term, values = parse(spec.text), dict(zip(spec.names, inputs, strict=True))

    def set_apart(part: str | Call) -> str | Call:
        if isinstance(part, str) or part.op not in _APART:
            return part
        name = part.args[_APART[part.op]].whole
        if not isinstance(name, str) or name not in shared:
            return part
        return Call(part.op, {**part.args, _APART[part.op]: parse(add_value(values, values[name]))})

    shared = Formula(term, values).names(broadcast_only=True)
    return Formula(term.rewrite(set_apart), values)


def _expand(
    record: registry.Json, inputs: Sequence[Any], given: dict[str, object]
) -> tuple[Term, dict[str, Any]]:
    # A record of another back end than TBE may lack these.
    record = {"attr": [], "input_to_attr_index": [], "real_input_index": []} | record
    moved = record["input_to_attr_index"]
    given |= {attr["name"]: inputs[i] for attr, i in zip(record["attr"], moved, strict=False)}
    inputs = [value for i, value in enumerate(inputs) if i not in moved]
    inputs = [inputs[i] for i in record["real_input_index"]] or inputs
    attrs = {
        attr["name"]: _convert(value, attr.get("type"))
        for attr in record["attr"]
        if (value := given.get(attr["name"], attr.get("default_value", ""))) != ""
    }
    if record.get("compute"):
        names = (operand["name"] for operand in record["inputs"])
        return parse(record["compute"]), dict(zip(names, inputs, strict=True)) | attrs

    builtin = _builtin_names()
    op = builtin.get(_squash(record.get("kernel_name", ""))) or builtin[_squash(record["op_name"])]
    values: dict[str, Any] = {}
    args = [add_value(values, value) for value in inputs]
    for name in _ARGUMENTS.get(_OPS.get(_squash(op), ""), ())[len(inputs) :]:
        if name in attrs:
            args.append(f"{name}={add_value(values, attrs[name])}")
    return parse(f"{op}({','.join(args)})"), values


@functools.cache
def _builtin_names() -> dict[str, str]:
    return {_squash(each["op_name"]): each["op_name"] for each in registry.list_ops("builtin")}


def _convert(value: Any, attr_type: str | None) -> object:
    """An attribute's value may be the text of one."""
    if attr_type not in ("bool", "int", "float"):
        return value
    if isinstance(value, str):
        text = value.strip().lower()
        if attr_type == "bool":
            return text == "true" or (text != "false" and int(text, 16) != 0)
        if "x" in text:
            return int(text, 16) if attr_type == "int" else float.fromhex(text)
    return {"bool": bool, "int": int, "float": float}[attr_type](value)
