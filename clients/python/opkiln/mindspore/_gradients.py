"""The gradient of a call, as more expressions.

Every element of a result is an element of an input, so its gradient flows back to that element.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opkiln._formula import Call, Formula, Term, rewrite
from opkiln._spec import Spec
from opkiln.mindspore._promotion import Slot, formula_of_slots, infer


class Gradients(NamedTuple):
    """Expressions of the call's tensors `t0`, `t1` and so on, and the result's gradient `g`."""

    # For `masked_select`: a new `g`, which is `g` scattered into zeros `z` of the whole shape.
    spread: str | None
    # For each tensor: its gradient, which must still be summed down to the tensor's shape.
    chosen: list[str | None]
    # For `masked_scatter`: the number of its source, and the gradient of the elements it used.
    source: tuple[int, str] | None


def gradients_of(spec: Spec, inputs: Sequence[Any]) -> Gradients:
    slots = [value for value in inputs if isinstance(value, Slot)]
    names = {slot: f"t{i}" for i, slot in enumerate(slots)}
    term, values = formula_of_slots(spec, inputs)

    def rename(part: Term) -> Term:
        if isinstance(part, Call) or part not in values:
            return part
        return names[values[part]] if isinstance(values[part], Slot) else f"({values[part]!r})"

    term = rewrite(term, rename)
    op, args, *_ = Formula(term, {}).outermost
    spread = source = None
    if op == "masked_select":
        term, spread = args["x"], f"masked_scatter(z,{args['mask']},g)"
    if op == "masked_scatter":
        source = int(str(args["source"])[1:]), f"masked_select(g,{args['mask']})"
    return Gradients(spread, [_flow(term, name) for name in names.values()], source)


def _flow(term: Term, name: str) -> str | None:
    """`g` where the term takes its value from `name`, and 0 elsewhere. None if it never does."""
    match term:
        case Call("where", args):
            mask, sides = args["condition"], (_flow(args["x1"], name), _flow(args["x2"], name))
        case Call("masked_fill", args):
            mask, sides = args["mask"], (_flow(args["value"], name), _flow(args["x"], name))
        case Call("masked_scatter", args):
            mask, sides = args["mask"], (None, _flow(args["x"], name))
        case Call("TransData", args):
            return _flow(args["src"], name)
        case _:
            return "g" if term == name else None
    return f"where({mask},{sides[0] or 0},{sides[1] or 0})" if any(sides) else None


def compressed_from(spec: Spec, inputs: Sequence[Any]) -> tuple[int, ...]:
    """The shape that the operands of `masked_select` or `nonzero` broadcast to."""
    formula = formula_of_slots(spec, inputs)
    args = formula.outermost.args
    text = f"logical_and({args['x']},{args.get('mask', 'true')})"
    names = tuple(formula.names())
    return infer(Spec(text, names, rules=spec.rules), [formula.values[n] for n in names]).shape
