"""The GPU's answers against the CPU back end's, which DeviceClient compares at every call."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest
from on_tensors import download, run, upload
from operands import KINDS, LAYOUTS, SHAPE, operands

import arithmetic
import opkiln
from gpu_device import IS_REHEARSAL
from libopkiln import DTYPES
from numpy_steps import NumpySteps
from samples import Samples, assert_same, is_float

FLOATS = [dtype for dtype in DTYPES if is_float(dtype)]
LENGTHS = [1, 31, 33, 255, 257, 4095, 4096, 65_537, *[(1 << 24) + 5] * (not IS_REHEARSAL)]


def edge_operands(dtype, **options):
    samples = Samples(0)
    pool = arithmetic.mixed_values(samples, np.dtype(dtype), 4096)
    return operands(partial(samples.rng.choice, pool), samples.rng, **options)


def check_kinds(device, inputs):
    """All are tried, so that one run shows all that fail."""
    failures = []
    for text in KINDS:
        try:
            device.eval_all(text, **inputs)
        except (AssertionError, opkiln.Error) as error:
            failures.append(f"{text}: {str(error)[-200:]}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_kind_of_kernel_on_a_few_blocks(device, layout):
    """test_gpu_sanitizer.py runs these too."""
    check_kinds(device, edge_operands("f4", layout=layout, shape=(37, 1040)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_kind_of_kernel_in_every_dtype(device, dtype):
    check_kinds(device, edge_operands(dtype))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f8"])
@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_each_kind_of_kernel_in_every_layout(device, layout, dtype):
    check_kinds(device, edge_operands(dtype, layout=layout))


@pytest.mark.parametrize("n", LENGTHS)
def test_lengths_around_a_warp_and_a_block(device, n):
    check_kinds(device, edge_operands("u1", shape=(1, n)))


@pytest.mark.parametrize("density", [0, 0.001, 0.999, 1])
def test_sparse_and_dense_masks(device, density):
    check_kinds(device, edge_operands("i4", density=density))


@pytest.mark.parametrize("layout", ["contiguous", "unaligned", "transposed", "stepped"])
@pytest.mark.parametrize("text", ["masked_scatter(x, mask, y)", "masked_fill(x, rows, 1)", "x + y"])
def test_in_place(device, text, layout):
    inputs, function = edge_operands("i2", layout=layout), opkiln.compile(text)
    x, *others = (upload(inputs[name]) for name in function.names)
    function(x, *others, out=x)
    assert_same(download(x), device.eval(text, **inputs), text)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "short_rows"])
def test_float_sums_keep_their_bound_and_their_bits(device, layout, axis, dtype):
    """The elements are positive, so that a bound in their magnitudes is one in the result."""
    rng = np.random.default_rng(1)
    x = LAYOUTS[layout](lambda shape: (rng.random(shape) / 64).astype(dtype), *SHAPE)
    wide = np.ascontiguousarray(x.astype("f8").astype(np.longdouble))
    # A pairwise sum rounds at each level, in float32 at least, and then to its dtype.
    eps = float(ml_dtypes.finfo(dtype).eps)
    bound = (np.log2(x.size) * min(eps, 2.0**-23) + eps) / 2
    least = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    for name in ("sum", "mean"):
        text = f"{name}(x, axis={axis})"
        first, *others = (run(text, "torch", {"x": x})[0] for _ in range(3))
        truth = getattr(wide, name)(axis)
        assert (abs(first.astype("f8") - truth) <= bound * truth + least).all(), text
        for other in others:
            assert_same(other, first, text)


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize(("dtype", "share"), [("f4", 1e-5), ("f8", 1e-11)])
def test_other_float_reductions_are_near_the_cpus(device, dtype, share, axis):
    rng = np.random.default_rng(2)
    inputs = operands(lambda shape: rng.normal(0, 1, shape).astype(dtype), rng)
    for text in (
        f"var(x, axis={axis}), std(x, axis={axis}, correction=1, where=mask)",
        f"prod(1 + x / 1024, axis={axis})",
        f"e = exp(x - max(x, axis={axis}, keepdims=True)); e / sum(e, axis={axis}, keepdims=True)",
    ):
        on_cpu = device.host.eval_all(text, rules="torch", **inputs)
        for got, expected in zip(run(text, "torch", inputs), on_cpu, strict=True):
            np.testing.assert_allclose(got, expected, share, strict=True, err_msg=text)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "name", [*arithmetic.APPROXIMATE_UNARY, *arithmetic.APPROXIMATE_BINARY, "pow"]
)
def test_maths_functions_have_the_cpus_bits(device, name, dtype):
    """Every half; and of wider floats, any bits and the edges. The CPU must have FMA."""
    samples = Samples(3)
    x = np.frombuffer(samples.rng.bytes(dtype.itemsize << 16), dtype)
    x = np.arange(1 << 16, dtype="u2").view(dtype) if dtype.itemsize == 2 else x
    small = samples.rng.uniform(-2, 2, 1 << 16).astype(dtype)
    x = np.concatenate([x, small, arithmetic.mixed_values(samples, dtype, 1 << 16)])
    arguments = "x" if name in arithmetic.APPROXIMATE_UNARY else "x, y"
    device.eval(f"{name}({arguments})", x=x, y=samples.rng.permutation(x))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic_and_casts_have_numpys_bits(device, dtype):
    arithmetic.check_functions(device, NumpySteps, dtype)
    arithmetic.check_scalars(device, NumpySteps, dtype)
    arithmetic.check_mixed_dtypes(device, NumpySteps, dtype)
