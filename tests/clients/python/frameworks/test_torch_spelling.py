"""A direct call gives the same values in PyTorch's own functions as on its kernel."""

import itertools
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

MATHS = """sqrt rsqrt exp expm1 sigmoid log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc reciprocal"""
EXACT = """abs sign signbit square positive conj real floor ceil trunc round negative bitwise_invert
    logical_not isnan isinf isfinite bool int8 uint8 int32 int64 float16 bfloat16 float64"""
BINARY = """add subtract multiply divide floor_divide remainder pow bitwise_and bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift minimum maximum copysign nextafter atan2 hypot logaddexp
    isclose logical_and logical_or logical_xor less equal isin clip"""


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

    run.caplog = caplog
    return run


def moderate(samples, dtype, shape):
    values = torch.from_numpy(np.array(samples.rng.integers(1, 24, shape) / 4))
    values = values * torch.from_numpy(np.array(samples.rng.choice([-1, 1, 1], shape)))
    dtype = getattr(torch, np.dtype(dtype).name) if not isinstance(dtype, torch.dtype) else dtype
    return (values > 0 if dtype == torch.bool else values.ceil().long() if not dtype.is_floating_point else values).to(dtype)


@pytest.mark.parametrize("seed", range(int(__import__("os").environ.get("N", 40))))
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


def taken(text, **inputs):
    try:
        opkiln.compile(text)._spec.operation("torch").infer_all(tuple(inputs[n] for n in opkiln.compile(text).names))
    except opkiln.Error:
        return False
    return True


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float64], ids=str)
def test_each_function_of_one_operand(compare, dtype):
    x = moderate(Samples(0), dtype, (2, 9))
    for names, ulps in ((MATHS, 4), (EXACT, 0)):
        calls = [f"{name}(x)" for name in names.split() if taken(f"{name}(x)", x=x)]
        for group in itertools.batched(calls, 13):
            assert compare(", ".join(group), ulps, x=x)


def test_each_function_of_two_operands(compare):
    samples = Samples(1)
    tensors = [moderate(samples, dtype, shape) for dtype in (torch.bool, torch.uint8, torch.int32, torch.float16, torch.float32, torch.float64) for shape in ((9,), ())]
    operands = [*tensors, True, 3, -2.5]
    bad = []
    for x, y in itertools.product(operands, repeat=2):
        if not (torch.is_tensor(x) or torch.is_tensor(y)): continue
        calls = [f"{name}(x, y)" for name in BINARY.split() if taken(f"{name}(x, y)", x=x, y=y)]
        for group in itertools.batched(calls, 14):
            try:
                ok = compare(", ".join(group), 4, x=x, y=y)
            except Exception as e:
                ok = False
            if not ok:
                for c in group:
                    logging.getLogger().handlers[-1].clear() if 0 else compare.caplog.clear()
                    try: compare(c, 4, x=x, y=y)
                    except Exception as e: bad.append(f"{c} {describe(x, y)} {str(e)[-150:]!r}")
                    compare.caplog.clear()
    assert not bad, "\n".join(bad)
