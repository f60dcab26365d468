"""A traced function as the record of an operator."""

import contextlib
import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from opkiln._jit.arguments import is_leaf, is_number
from opkiln._jit.errors import refusal
from opkiln._jit.function import Call, Jitted
from opkiln._jit.graph import Source, stand_in
from opkiln._jit.trace import Program, place_of, trace
from opkiln._jit.watch import Unwatchable, Watch
from opkiln._kinds import kind_of_array
from opkiln._native import core
from opkiln.errors import Error

Json = dict[str, Any]

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_DTYPES = ["float32", "float64", "float16", "bfloat16", *_INTEGERS, "bool"]


def record_of(function: Jitted, name: str | None, examples: Iterable[Sequence[Any]] | None) -> Json:
    """A record with a dtype row for each example, or else for each call that was traced so far.

    If there is neither, it has a row for each dtype that all the arrays can have together.
    """
    # An operator takes any rank. The tracer reads ranks too, so only the code tells who asked.
    with contextlib.suppress(Unwatchable):
        if "ndim" in Watch(function.__wrapped__).attributes:
            message = "the function cannot be an operator, because it reads .ndim"
            raise refusal(message, place=place_of(function))
    if examples is not None:
        calls: list[Call] = [(tuple(example), {}) for example in examples]
    else:
        calls = [variant.call for variant in reversed(function._state[1])]
    records = [_record(function, call) for call in calls] or list(_guessed(function))
    rows: list[Any] = []
    for record in records:
        row = record.pop("row")
        if record != records[0] and calls:
            raise refusal(
                "an operator has one expression, but these calls trace to different ones; give "
                "register() examples= that agree",
                place=place_of(function),
            )
        if record == records[0] and row not in rows:
            rows.append(row)
    return {"op_name": name or function.__name__, **records[0], "dtype_format": rows}


def _guessed(function: Jitted) -> Iterator[Json]:
    parameters = inspect.signature(function.__wrapped__).parameters.values()
    n_arrays = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    errors = []
    for dtype in _DTYPES:
        try:
            yield _record(function, ((stand_in(dtype, (2, 2)),) * n_arrays, {}))
        except (Error, IndexError) as error:
            errors.append(error)
    if len(errors) == len(_DTYPES):
        errors[0].add_note("Call the function once before register(), or give that examples=.")
        raise errors[0]


def _record(function: Jitted, call: Call) -> Json:
    """The record of one call, with its dtype row under the key "row"."""
    bound = inspect.signature(function.__wrapped__).bind(*call[0], **call[1])
    bound.apply_defaults()
    given = {name: _described(value) for name, value in bound.arguments.items()}
    bound.arguments.update(given)
    rules = function._rules or "numpy"
    program = trace(function.__wrapped__, (bound.args, bound.kwargs), rules, False)
    if (reason := _obstacle(program, given)) or program.spec is None:
        message = f"the function cannot be an operator, because {reason or 'it computes nothing'}"
        raise refusal(message, place=place_of(function))

    arrays = {name: value for name, value in given.items() if isinstance(value, core.View)}
    numbers = {n: v for n, v in given.items() if is_number(v) and n in program.text.inputs}
    operands = tuple(given[name] for name in program.text.inputs)
    results = program.spec.operation(rules).infer_all(operands)
    names = ["out"] if len(results) == 1 else [f"out{i}" for i in range(len(results))]
    return {
        "compute": program.text.expression,
        "inputs": [{"index": i, "name": name} for i, name in enumerate(arrays)],
        "outputs": [{"index": i, "name": name} for i, name in enumerate(names)],
        "attr": [_attr(bound.signature.parameters[name], v) for name, v in numbers.items()],
        "op_pattern": "broadcast",
        "dynamic_shape": True,
        "row": [[each.dtype, ""] for each in (*arrays.values(), *results)],
    }


def _described(value: Any) -> Any:
    if not is_leaf(value) or is_number(value) or isinstance(value, core.View):
        return value
    plain = kind_of_array(value).describe(value)
    return stand_in(str(plain.dtype), plain.shape)


def _obstacle(program: Program, given: dict[str, Any]) -> str | None:
    if program.written:
        return "it writes to an argument"
    if program.checks:
        return f"an operator cannot raise this error: {next(iter(program.checks.values()))}"
    if program.build:
        return "its result is not a computed array or a flat tuple of them"
    for name, node in program.text.inputs.items():
        if isinstance(node.source, np.ndarray):
            return "it reads an array that is not an argument"
        if isinstance(node.source, Source) and node.source.views:
            return "it takes a view of an argument"
        if name not in given:
            return "an argument is inside a container, or has a name that expressions reserve"
    return "it depends on its arguments' extents" if program.reads_extents else None


def _attr(parameter: inspect.Parameter, value: float) -> Json:
    attr = {"name": parameter.name, "type": type(value).__name__, "value": "all"}
    if not is_number(parameter.default):
        return attr | {"param_type": "required"}
    return attr | {"param_type": "optional", "default_value": repr(parameter.default)}
