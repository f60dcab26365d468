"""ATen's operators as steps of the expression language.

A form is the text of one step, with `{name}` for each operand, by its name in the operator's
schema. Where the text depends on other arguments, a function makes it from all of them, or gives
None for a call that the language cannot say.
"""

import functools
import string
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._inductor import inductor_prims
from torch.fx import Node

from opkiln import errors
from opkiln._native import core
from opkiln._spec import Spec
from opkiln.torch._compile.examples import dtype_name, example, is_operand, shape_of, symbols

aten, prims = torch.ops.aten, torch.ops.prims

Arguments = dict[str, Any]  # their examples, and the result's under "result"
Form = str | Callable[[Arguments], str | None]


def _cast(given: Arguments, text: str) -> str:
    return f"{dtype_name(given['result'].dtype)}({text})"


def _scaled_sum(left: str, sign: str, right: str, given: Arguments) -> str:
    term = f"{{{right}}}"
    if not isinstance(given["alpha"], int | float) or given["alpha"] != 1:
        term = f"{_cast(given, term) if isinstance(given[right], Tensor) else term} * {{alpha}}"
    return f"({{{left}}} {sign} {term})"


def _divide(given: Arguments) -> str | None:
    symbol = {None: "/", "floor": "//"}.get(given.get("rounding_mode"))
    return symbol and f"({{self}} {symbol} {{other}})"


def _clamp(given: Arguments) -> str:
    bounds = [f", {name}={{{name}}}" for name in ("min", "max") if given.get(name) is not None]
    return f"clip({{self}}{''.join(bounds)})"


def _convert(name: str, given: Arguments) -> str | None:
    source, result = given[name], given["result"]
    if given.get("pin_memory") or symbols(source.shape) != symbols(result.shape):
        return None
    return f"{{{name}}}" if source.dtype == result.dtype else _cast(given, f"{{{name}}}")


def _masked(text: str, given: Arguments) -> str | None:
    """PyTorch refuses a mask of bytes. It checks a fill of another dtype for overflow."""
    is_mixed = (
        isinstance(given.get("value"), Tensor) and given["value"].dtype != given["self"].dtype
    )
    mask = given["mask" if "mask" in given else "condition"]
    return None if is_mixed or mask.dtype != torch.bool else text


def _isin(given: Arguments) -> str | None:
    """PyTorch has its own ways to compare mixed dtypes, and refuses bools."""
    elements, name = (
        given["elements"],
        "test_elements" if "test_elements" in given else "test_element",
    )
    is_mixed = isinstance(given[name], Tensor) and given[name].dtype != elements.dtype
    if is_mixed or given["assume_unique"] or elements.dtype == torch.bool:
        return None
    return f"isin({{elements}}, {{{name}}}, invert={given['invert']})"


def _reduce(function: str, given: Arguments) -> str | None:
    dim = given.get("dim")
    axes = [] if dim is None or not given["self"].dim() else [dim] if isinstance(dim, int) else dim
    if dim == [] and function in ("any", "all"):
        return None
    options = [f"axis={list(axes)}"] * bool(axes) + ["keepdims=True"] * given.get("keepdim", False)
    if "correction" in given:
        options.append("correction=" + ("1" if given["correction"] is None else "{correction}"))
    if given.get("dtype") is None:
        return f"{function}({', '.join(['{self}', *options])})"
    return _cast(given, f"{function}({', '.join([_cast(given, '{self}'), *options])})")


_SYMBOLS = {"eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<=", "mul": "*"}
_SYMBOLS |= {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "remainder": "%"}
_UNARY = """
    abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp expm1 floor isinf isnan log
    log10 log1p log2 logical_not reciprocal round rsqrt sigmoid sign signbit sin sinh sqrt tan tanh
    trunc
""".split()
_BINARY = """
    atan2 floor_divide hypot logaddexp logical_and logical_or logical_xor maximum minimum
""".split()


def _each(name: str, overloads: str, form: Form) -> dict[Any, Form]:
    return {getattr(getattr(aten, name), overload): form for overload in overloads.split()}


def _merge(*tables: dict[Any, Form]) -> dict[Any, Form]:
    return {op: form for table in tables for op, form in table.items()}


ELEMENTWISE = _merge(
    *(_each(name, "Scalar Tensor", f"({{self}} {s} {{other}})") for name, s in _SYMBOLS.items()),
    *(_each(name, "default", f"{name}({{self}})") for name in _UNARY),
    *(_each(name, "default", f"{name}({{self}}, {{other}})") for name in _BINARY),
    _each("add", "Scalar Tensor", functools.partial(_scaled_sum, "self", "+", "other")),
    _each("sub", "Scalar Tensor", functools.partial(_scaled_sum, "self", "-", "other")),
    _each("rsub", "Scalar Tensor", functools.partial(_scaled_sum, "other", "-", "self")),
    _each("div", "Scalar Tensor Scalar_mode Tensor_mode", _divide),
    _each("pow", "Scalar Tensor_Scalar Tensor_Tensor", "(({self}) ** {exponent})"),
    *(_each(name, "default Tensor", _clamp) for name in ("clamp", "clamp_min", "clamp_max")),
    _each("neg", "default", "(-{self})"),
    _each("sgn", "default", "sign({self})"),
    _each("relu", "default", "clip({self}, min=0)"),
    _each("bitwise_not", "default", "(~{self})"),
    _each("where", "self", functools.partial(_masked, "where({condition}, {self}, {other})")),
    _each(
        "masked_fill",
        "Scalar Tensor",
        functools.partial(_masked, "masked_fill({self}, {mask}, {value})"),
    ),
    _each("scalar_tensor", "default", lambda given: _cast(given, "{s}")),
    _each("copy", "default", functools.partial(_convert, "src")),
    *(
        _each(name, "default", functools.partial(_convert, "self"))
        for name in ("_to_copy", "clone", "lift_fresh_copy")
    ),
    {inductor_prims.fma: "({a} * {b} + {c})"},  # Dynamo writes it, and eager mode rounds it twice
    {prims.convert_element_type.default: functools.partial(_convert, "a")},
)
REDUCTIONS = _merge(
    *(
        _each(name, overloads, functools.partial(_reduce, function))
        for function, name, overloads in [
            ("sum", "sum", "default dim_IntList"),
            ("prod", "prod", "default dim_int"),
            ("mean", "mean", "default dim"),
            ("var", "var", "correction"),
            ("std", "std", "correction"),
            ("max", "max", "default"),
            ("min", "min", "default"),
            ("max", "amax", "default"),
            ("min", "amin", "default"),
            ("argmax", "argmax", "default"),
            ("argmin", "argmin", "default"),
            ("any", "any", "default dim dims"),
            ("all", "all", "default dim dims"),
            ("count", "count_nonzero", "default dim_IntList"),
        ]
    )
)
# Their length depends on the data, so no later step of an expression can use them.
SELECTIONS = _each(
    "masked_select", "default", functools.partial(_masked, "masked_select({self}, {mask})")
)
MEMBERSHIPS = _each("isin", "Tensor_Tensor Tensor_Scalar", _isin)
_FORMS = _merge(
    ELEMENTWISE,
    REDUCTIONS,
    SELECTIONS,
    MEMBERSHIPS,
    _each(
        "masked_scatter",
        "default",
        functools.partial(_masked, "masked_scatter({self}, {mask}, {source})"),
    ),
)


def arguments(node: Node) -> dict[str, Any]:
    """By their names in the schema, with the defaults."""
    schema = node.target._schema.arguments
    given = {each.name: each.default_value for each in schema}
    return given | dict(zip(given, node.args, strict=False)) | dict(node.kwargs)


class Step:
    """A node that the language can say."""

    def __init__(self, node: Node, text: str) -> None:
        given = arguments(node)
        self.text = text
        self.operands = {
            name: given[name] for _, name, _, _ in string.Formatter().parse(text) if name
        }
        self.inputs = [each for each in self.operands.values() if isinstance(each, Node)]

    def spell(self, spell_input: Callable[[Node], str]) -> str:
        return self.text.format_map(
            {
                name: spell_input(each) if isinstance(each, Node) else repr(each)
                for name, each in self.operands.items()
            }
        )


def to_step(node: Node) -> Step | str:
    """The step, or why the node is left to PyTorch."""
    form, result = _FORMS.get(node.target), example(node)
    if node.op != "call_function" or form is None:
        return "the expression language has no such step"
    given = {name: example(each) for name, each in arguments(node).items()} | {"result": result}
    if any(example(each) is None for each in (node, *node.all_input_nodes)):
        return "tracing did not record its operands"
    text = form if isinstance(form, str) else form(given)
    if text is None:
        return "the expression language has no such form of it"
    step = Step(node, text)
    values = [result, *map(example, step.operands.values())]
    if not all(map(is_operand, values)):
        return "opkiln has no kernel for an operand's dtype, layout or device"
    if len({each.device for each in values if isinstance(each, Tensor)}) > 1:
        return "its tensors are on several devices"
    inputs = tuple(_describe(example(each)) for each in step.inputs)
    names = iter(range(len(inputs)))
    found = _infer(step.spell(lambda _: f"x{next(names)}"), inputs)
    expected = dtype_name(result.dtype), len(shape_of(node))
    if found == expected:
        return step
    return found if isinstance(found, str) else "opkiln would give it another dtype or rank"


def _describe(value: Any) -> tuple[str, int] | type:
    if isinstance(value, Tensor):
        return dtype_name(value.dtype), value.dim()
    is_bool = isinstance(value, bool | torch.SymBool)
    return float if isinstance(value, float | torch.SymFloat) else bool if is_bool else int


@functools.lru_cache(4096)
def _infer(text: str, inputs: tuple[Any, ...]) -> tuple[str, int] | str:
    """The result's dtype and rank, or the refusal. The library's planner needs no daemon."""
    stand_ins = tuple(
        each(1)
        if isinstance(each, type)
        else core.View(None, 0, each[0], (1,) * each[1], None, False)
        for each in inputs
    )
    names = tuple(f"x{i}" for i in range(len(inputs)))
    try:
        result = Spec(text, names).operation("torch").infer(stand_ins)
    except errors.Error as error:
        return str(error)
    return result.dtype, len(result.shape)
