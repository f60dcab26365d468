"""Checks of arithmetic, which test_arithmetic.py makes against NumPy and against_torch.py against
PyTorch. A call is a function's name and then the names of its arguments."""

import itertools
import re

import numpy as np

from libopkiln import DTYPES, MAX_OUTPUTS, OpkilnError, expression_request
from samples import Samples, describe, is_float
from steps import assert_same_values

UNARY = ["negative", "positive", "abs", "sign", "signbit", "square", "reciprocal", "sqrt"]
UNARY += ["floor", "ceil", "trunc", "round", "bitwise_invert", "conj", "real"]
BINARY = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow"]
BINARY += ["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"]
BINARY += ["minimum", "maximum", "copysign", "nextafter", "isclose"]
APPROXIMATE_UNARY = ["exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin"]
APPROXIMATE_UNARY += ["acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf"]
APPROXIMATE_UNARY += ["erfc", "sigmoid", "rsqrt"]
APPROXIMATE_BINARY = ["atan2", "hypot", "logaddexp"]
CASTS = {dtype.name: dtype for dtype in DTYPES}

# What PyTorch says where it merely lacks a dtype or a scalar argument. opkiln may answer there.
LACKS = re.compile(r"not implemented for|must be Tensor|invalid combination of arg|did not match")


def apply(framework, name, *arguments):
    if name in CASTS:
        return framework.cast(arguments[0], CASTS[name])
    return framework.function(name)(*arguments)


def their_answer(framework, call, inputs):
    """An array, or the error with which the framework refuses."""
    values = [inputs[name] for name in call[1:]]
    values = [framework.adopt(each) if isinstance(each, np.ndarray) else each for each in values]
    try:
        return framework.release(apply(framework, call[0], *values))
    except framework.refusals as error:
        return error


def text_of(call):
    return f"{call[0]}({', '.join(call[1:])})"


def our_dtype(client, framework, call, inputs):
    """None if the request is refused. Nothing is compiled."""
    request = expression_request(text_of(call), inputs, framework.rules)
    try:
        return DTYPES[client.infer(request).dtype - 1]
    except OpkilnError as error:
        if not re.match(r"Invalid(Dtype|Argument): expression: column 1: ", str(error)):
            raise
    return None


def answers_of(client, framework, calls, inputs):
    """Of the calls that the framework takes. opkiln must refuse the others."""
    answers = {}
    for call in calls:
        answer = their_answer(framework, call, inputs)
        if not isinstance(answer, Exception):
            answers[call] = answer
        elif not LACKS.search(str(answer)):
            case = f"{text_of(call)} of {describe(*inputs.values())}: {answer}"
            assert our_dtype(client, framework, call, inputs) is None, case
    return answers


def assert_agree(client, framework, calls, **inputs):
    """Returns how many calls were compared. A float power is approximate, so it is not one."""
    answers = answers_of(client, framework, calls, inputs)
    calls = [call for call in answers if call[0] != "pow" or not is_float(answers[call].dtype)]
    for first in range(0, len(calls), MAX_OUTPUTS):
        some = calls[first : first + MAX_OUTPUTS]
        results = client.eval_all(", ".join(map(text_of, some)), rules=framework.rules, **inputs)
        for call, got in zip(some, results, strict=True):
            case = f"{text_of(call)} of {describe(*inputs.values())}"
            assert_same_values(got, answers[call], case)
    return len(calls)


def mixed_values(samples, dtype, n):
    """Edge values, and as many of the ordinary ones whose sums round and whose quotients tie."""
    edges = samples.values(dtype, n)
    if dtype.kind == "b":
        return samples.rng.random(n) < 0.5
    ordinary = samples.rng.standard_normal(n) * 20
    ordinary = np.where(samples.rng.random(n) < 0.5, ordinary, np.round(2 * ordinary) / 2)
    ordinary = ordinary.astype("f8" if is_float(dtype) else "i8").astype(dtype)
    return np.where(samples.rng.random(n) < 0.5, edges, ordinary)


def check_dtypes(client, framework, dtype):
    """Of every function, beside every dtype at either rank and every kind of scalar."""
    others = [np.ones(shape, other) for other in framework.dtypes for shape in (2, ())]
    unary = [(name, "x") for name in (*UNARY, *APPROXIMATE_UNARY, *CASTS)]
    binary = [(name, "x", "y") for name in (*BINARY, *APPROXIMATE_BINARY)] + [("clip", *"xyy")]
    mirrored = [(name, "y", "x") for name in (*BINARY, *APPROXIMATE_BINARY)]
    cases = [(unary, 0), *((binary, y) for y in others)]
    cases += [(binary + mirrored, y) for y in (True, 3, 2.5)]
    for calls, y in cases:
        inputs = {"x": np.ones(2, dtype), "y": y}
        for call, answer in answers_of(client, framework, calls, inputs).items():
            if call[0] != "pow" or answer.dtype != bool:  # PyTorch's bool ** true is bool
                got = our_dtype(client, framework, call, inputs)
                assert got == answer.dtype, f"{text_of(call)} of {describe(*inputs.values())}"


def check_functions(client, framework, dtype):
    """Every exact function and cast, on a long row and on the short ones that have code apart."""
    samples = Samples(0)
    x, y, z = (mixed_values(samples, dtype, 12_000) for _ in range(3))
    # A divisor and an exponent that this framework takes.
    d = np.where(y == 0, dtype.type(1), y) if framework.rules == "torch" else y
    e = np.maximum(y, dtype.type(0)) if framework.rules == "numpy" else y
    second = {"floor_divide": "d", "remainder": "d", "pow": "e"}
    calls = [(name, "x") for name in UNARY + [each.name for each in framework.dtypes]]
    calls += [(name, "x", second.get(name, "y")) for name in BINARY] + [("clip", *"xyz")]
    for part in [slice(None), *(slice(at, at + n) for n in (7, 15) for at in range(0, 60, 15))]:
        inputs = {"x": x[part], "y": y[part], "z": z[part], "d": d[part], "e": e[part]}
        assert assert_agree(client, framework, calls, **inputs) >= 25


def check_scalars(client, framework, dtype):
    """Every edge scalar, on either side."""
    x = mixed_values(Samples(1), dtype, 300)
    x[x == 0] = 1
    calls = [(name, "x", "s") for name in ("add", "multiply", "divide", "floor_divide")]
    calls += [("subtract", "s", "x"), ("divide", "s", "x"), ("remainder", "x", "s")]
    calls += [("clip", "x", "s", "hundred")]
    n_compared = sum(
        assert_agree(client, framework, calls, x=x, s=scalar, hundred=100)
        for scalar in framework.scalars
    )
    assert n_compared >= 5 * len(framework.scalars)


def check_mixed_dtypes(client, framework, dtype):
    """A product with each other dtype, whose conversion rounds or wraps; and with a rank of 0."""
    samples = Samples(2)
    x = mixed_values(samples, dtype, 1000)
    for shapes in ([1000], [()] * 10):
        for shape in shapes:
            others = {
                f"y{i}": samples.values(each, shape) for i, each in enumerate(framework.dtypes)
            }
            calls = [("multiply", "x", name) for name in others]
            assert assert_agree(client, framework, calls, x=x, **others) == len(calls)


def check_isclose_options(client, framework):
    """Half of the pairs lie within a rounding of the tolerance."""
    samples = Samples(3)
    for dtype in filter(is_float, framework.dtypes):
        y = mixed_values(samples, dtype, 4000)
        edge = (y.astype("f8") + 0.25 + 0.01 * abs(y.astype("f8"))).astype(dtype)
        x = np.where(samples.rng.random(4000) < 0.5, edge, mixed_values(samples, dtype, 4000))
        for equal_nan, (rtol, atol) in itertools.product([False, True], [(0.01, 0.25), (0.0, 0.0)]):
            pair = map(framework.adopt, (x, y))
            expected = framework.function("isclose")(*pair, rtol, atol, equal_nan)
            inputs = {"x": x, "y": y, "r": rtol, "a": atol, "n": equal_nan}
            text = "isclose(x, y, rtol=r, atol=a, equal_nan=n)"
            got = client.eval(text, rules=framework.rules, **inputs)
            assert_same_values(got, framework.release(expected), f"{dtype}, {inputs}")
