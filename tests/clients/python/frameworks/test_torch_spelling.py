"""A direct call gives the same values in PyTorch's own functions as on its kernel."""

import contextlib
import logging

import numpy as np
import pytest
import torch

import opkiln
import opkiln.torch._arrays
from programs import Program
from samples import Samples
from steps import Steps
from tensors import TORCH_DTYPES, describe, to_torch
from torch_steps import TorchSteps

pytestmark = pytest.mark.usefixtures("package_daemon")

DTYPES = [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float64]
MATHS = """
    sqrt rsqrt exp expm1 sigmoid log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc reciprocal"""
EXACT = """abs sign signbit square positive conj real floor ceil trunc round negative bitwise_invert
    logical_not isnan isinf isfinite bool int8 uint8 int32 int64 float16 bfloat16 float64"""
BINARY = """add subtract multiply divide pow bitwise_and bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift minimum maximum copysign nextafter atan2 hypot logaddexp
    isclose logical_and logical_or logical_xor less equal isin clip"""
DIVISIONS = "floor_divide remainder"


@pytest.fixture
def compare(caplog):
    """Compares the two ways of running an expression, and says whether opkiln takes it."""
    caplog.set_level(logging.DEBUG, "opkiln")

    def run(text, ulps=0, **inputs):
        expression = opkiln.compile(text)
        inputs = {name: inputs[name] for name in expression.names}
        try:
            wanted = expression(**inputs)
        except opkiln.Error:
            return False
        assert not caplog.records
        got = torch.func.functionalize(lambda: expression(**inputs))()
        assert "left to PyTorch" in caplog.text
        caplog.clear()
        for a, b in zip(*(v if type(v) is tuple else (v,) for v in (got, wanted)), strict=True):
            slack = ulps * torch.finfo(b.dtype).eps if b.is_floating_point() else 0
            case = f"{text}, of {describe(*inputs.values())}"
            torch.testing.assert_close(
                a, b, rtol=slack, atol=0, equal_nan=True, msg=lambda m, case=case: f"{case}: {m}"
            )
        return True

    return run


def moderate(samples, dtype, shape):
    """Quarters of either sign, and none of them zero."""
    values = samples.rng.integers(1, 24, shape) / 4
    values = values if dtype.is_floating_point else np.ceil(values).astype(np.int64)
    values = torch.from_numpy(np.array(values * samples.rng.choice([-1, 1, 1], shape)))
    return (values > 0 if dtype == torch.bool else values).to(dtype)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(compare, seed):
    samples = Samples(seed)
    if seed % 4:
        program = Program(samples, TorchSteps)
        text, _ = program.write()
    else:
        program = Steps(samples, TorchSteps, TORCH_DTYPES)
        text, _ = program.expression(3)
    inputs = {k: to_torch(v) if isinstance(v, np.ndarray) else v for k, v in program.inputs.items()}
    with torch.set_grad_enabled(seed % 3 > 0):
        assert compare(text, ulps=2 * ("sqrt" in text), **inputs)


def expressions(names, **inputs):
    """Each function that takes the inputs is an output of one of these."""
    calls = []
    for name in names.split():
        call = opkiln.compile(f"{name}({', '.join(inputs)})")
        with contextlib.suppress(opkiln.Error):
            call._spec.operation("torch").infer_all(tuple(inputs.values()))
            calls.append(call.text)
    assert calls
    return [", ".join(calls[first : first + 14]) for first in range(0, len(calls), 14)]


dtypes = pytest.mark.parametrize("dtype", DTYPES, ids=str)


@dtypes
def test_each_function_of_one_operand(compare, dtype):
    x = moderate(Samples(0), dtype, (2, 9))
    for names, ulps in ((MATHS, 4), (EXACT, 0)):
        for text in expressions(names, x=x):
            assert compare(text, ulps, x=x), text


@dtypes
def test_each_function_of_two_operands(compare, dtype):
    samples = Samples(1)
    x = moderate(samples, dtype, (9,))
    others = [moderate(samples, each, shape) for each in DTYPES for shape in ((9,), ())]
    for y in [*others, True, 3, -2.5]:
        for inputs in ({"x": x, "y": y}, {"x": y, "y": x}):
            has_zeros = not torch.as_tensor(inputs["y"]).all()
            for text in expressions(BINARY if has_zeros else f"{BINARY} {DIVISIONS}", **inputs):
                assert compare(text, 4, **inputs), text
