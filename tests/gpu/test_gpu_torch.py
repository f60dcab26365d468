"""opkiln against PyTorch's own kernels, on the same tensors of the GPU."""

import operator

import numpy as np
import pytest
import torch
from on_tensors import as_tuple, download, upload
from operands import KINDS, LAYOUTS, operands

import arithmetic
import opkiln
from samples import is_float
from steps import assert_same_values
from tensors import TORCH_DTYPES

pytestmark = pytest.mark.usefixtures("device")

FLOATS = [dtype for dtype in TORCH_DTYPES if is_float(dtype)]
# Those that PyTorch rounds correctly on a GPU too.
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def tensors(dtype, layout="contiguous"):
    """Small whole numbers, on which PyTorch leaves nothing to the processor."""
    rng = np.random.default_rng(0)
    low, high = {"b": (0, 2), "u": (0, 200)}.get(dtype.kind, (-100, 100))
    inputs = operands(lambda shape: rng.integers(low, high, shape).astype(dtype), rng, layout)
    return {name: upload(value) for name, value in inputs.items()}


def ours(text, inputs):
    function = opkiln.compile(text)
    return as_tuple(function(*map(inputs.get, function.names)))


def check_kinds(inputs):
    for text, theirs in KINDS.items():
        for got, expected in zip(ours(text, inputs), as_tuple(theirs(**inputs)), strict=True):
            assert_same_values(download(got), download(expected), text)


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_each_kind_of_kernel_in_every_dtype(dtype):
    check_kinds(tensors(dtype))


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_each_kind_of_kernel_in_every_layout(layout):
    check_kinds(tensors(np.dtype("f4"), layout))


@pytest.mark.parametrize("dtype", TORCH_DTYPES[1:], ids=str)
def test_arithmetic_is_not_contracted(dtype):
    rng = np.random.default_rng(1)
    inputs = {name: upload(rng.uniform(1, 100, 100_003).astype(dtype)) for name in "xyz"}
    x, y, z = inputs.values()
    for symbol, function in OPERATORS.items():
        (got,) = ours(text := f"x * y {symbol} z", inputs)
        assert_same_values(download(got), download(function(x * y, z)), text)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_maths_functions_and_reductions_are_near_pytorchs_float64(dtype):
    """opkiln may be 2 ULP from the truth, and CUDA's float64 functions up to 5."""
    rng = np.random.default_rng(2)
    inputs = {name: upload(rng.uniform(0.01, 3, (301, 1001)).astype(dtype)) for name in "xy"}
    x, y = (each.double() for each in inputs.values())
    cases = {f"{name}(x)": getattr(torch, name)(x) for name in arithmetic.APPROXIMATE_UNARY}
    for name in (*arithmetic.APPROXIMATE_BINARY, "pow"):
        cases[f"{name}(x, y)"] = getattr(torch, name)(x, y)
    for axis in (0, 1):
        cases[f"sum(x, axis={axis})"] = x.sum(axis)
        cases[f"mean(x, axis={axis})"] = x.mean(axis)
        cases[f"std(x, axis={axis}, correction=1)"] = x.std(axis)
    info = torch.finfo(inputs["x"].dtype)
    share = 2 * info.eps + 32 * torch.finfo(torch.float64).eps
    for text, expected in cases.items():
        (got,) = ours(text, inputs)
        assert got.dtype == inputs["x"].dtype, text
        np.testing.assert_allclose(
            download(got).astype("f8"),
            download(expected),
            share,
            info.tiny * info.eps,
            err_msg=text,
        )
