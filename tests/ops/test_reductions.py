"""Reductions over axes, against NumPy and against exact sums."""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from cpus import CPUS_HERE
from libopkiln import DTYPES, Formatted, OpkilnError
from samples import Samples, assert_same, is_float

RNG = np.random.default_rng(13)


def assert_equal(got, expected, *case):
    """Any NaN is as good as another, and so is either zero."""
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), case
    wide = np.float64 if is_float(got.dtype) else got.dtype
    np.testing.assert_array_equal(got.astype(wide), expected.astype(wide), str(case))


# Rows shorter and longer than a strip, a run, a batch and a part, on either side of each other.
SHAPES = [(5,), (37,), (70001,), (3, 200), (200, 3), (17, 33), (5000, 2), (2, 40000), (700, 130)]
SHAPES += [(4, 3, 2), (3, 20, 50), (40, 3, 18), (2, 3, 300, 19)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_choice_of_axes_takes_each_element_once(client, shape):
    samples = Samples(len(shape) + shape[0])
    values = RNG.integers(-(2**40), 2**40, shape)
    for n in range(len(shape) + 1):
        for axes in itertools.combinations(range(len(shape)), n):
            x = samples.arranged(values) if samples.chance(0.3) else values
            keepdims = samples.chance()
            got = client.eval(f"sum(x, axis={list(axes)}, keepdims={keepdims})", x=x)
            assert_same(got, x.sum(axes, keepdims=keepdims), x, axes)


@pytest.mark.parametrize("shape", [(70001,), (200, 3), (17, 33), (700, 130), (40, 3, 18)], ids=str)
def test_the_first_of_equal_extremes_is_found_in_any_layout(client, shape):
    x = RNG.integers(0, 40, shape).astype("i4")
    for view, axis in itertools.product([x, x.T], [None, *range(len(shape))]):
        assert_same(client.eval(f"argmax(x, {axis})", x=view), view.argmax(axis), view, axis)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_exact_reductions_have_numpys_values_and_dtypes(client, dtype):
    samples = Samples(DTYPES.index(dtype))
    x = samples.values(dtype, (40, 21))
    if is_float(dtype):  # most rows have no NaN
        x[8:] = np.where(np.isnan(x[8:]), np.zeros((), dtype), x[8:])
    names = ["min", "max", "argmin", "argmax", "any", "all"]
    names += [] if is_float(dtype) else ["sum", "prod"]
    axis = DTYPES.index(dtype) % 2
    x = x if axis else x.T.copy()
    text = ", ".join(f"{name}(x, {axis})" for name in [*names, "count"])
    *results, count = client.eval_all(text, x=x)
    exact = x.astype("f4") if dtype == ml_dtypes.bfloat16 else x
    for name, got in zip(names, results, strict=True):
        expected = getattr(exact, name)(axis)
        assert_equal(got, expected.astype(dtype) if name in ("min", "max") else expected, name)
    assert_same(count, np.count_nonzero(exact, axis).astype("i8"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of the empty row
@pytest.mark.parametrize("axis", [0, 1])
def test_what_where_leaves_out_has_no_effect(client, axis):
    x = RNG.integers(-8, 8, (19, 37)).astype("f4")
    keep = RNG.random(x.shape) < 0.3
    keep[3], keep[:, 5] = False, False
    spoilt = np.where(keep, x, RNG.choice([np.nan, np.inf, -np.inf], x.shape)).astype("f4")
    calls = ["sum", "prod", "mean", "any", "all", "max", "min", "var", "count", "argmax"]
    extras = {"max": ", initial=-5", "min": ", initial=inf"}
    text = ", ".join(f"{f}(x, {axis}, where=m{extras.get(f, '')})" for f in calls)
    got = dict(zip(calls, client.eval_all(text, x=spoilt, m=keep), strict=True))
    for name in ["sum", "prod", "mean", "any", "all", "var"]:
        expected = getattr(x, name)(axis, where=keep)
        assert got[name].dtype == expected.dtype
        np.testing.assert_allclose(got[name], expected, rtol=1e-6, err_msg=name)
    assert_equal(got["max"], x.max(axis, where=keep, initial=-5))
    assert_equal(got["min"], x.min(axis, where=keep, initial=np.inf))
    assert_same(got["count"], (keep & (x != 0)).sum(axis))
    first = np.where(keep, x, -np.inf).argmax(axis)
    assert_same(got["argmax"], np.where(keep.any(axis), first, -1))


@pytest.mark.parametrize("axis", [1, 2, (1, 2)], ids=str)
def test_rows_that_are_left_out_whole(client, axis):
    x, keep = RNG.integers(-99, 99, (3, 37, 83)), RNG.random((3, 37, 1)) < 0.5
    keep[0], keep[1, :20] = False, False
    text = "sum(x, {0}, where=m), count(x, {0}, where=m), argmax(x, {0}, where=m)"
    total, count, place = client.eval_all(text.format(axis), x=x, m=keep)
    assert_same(total, x.sum(axis, where=keep))
    assert_same(count, (keep & (x != 0)).sum(axis))
    left = np.where(keep, x, -100).reshape((3, -1) if axis == (1, 2) else x.shape)
    axis = 1 if axis == (1, 2) else axis
    assert_same(place, np.where(left.max(axis) > -100, left.argmax(axis), -1))


def test_costly_functions_take_rows_of_any_length(client):
    for shape in [(5,), (31,), (1029,), (40, 27), (9, 136)]:
        x = RNG.standard_normal(shape).astype("f4")
        waves = client.eval("sin(x) * exp(x)", x=x)
        assert_same(
            client.eval("w = sin(x) * exp(x); masked_select(w, w > 0)", x=x), waves[waves > 0]
        )
        assert_same(client.eval("max(sin(x) * exp(x), -1)", x=x), waves.max(-1))
        assert_same(client.eval("count(sin(x) * exp(x) > 0, 0)", x=x), (waves > 0).sum(0))


def test_the_least_integer_can_still_be_the_greatest_that_is_left(client):
    x, keep = np.full(40, -(2**63)), np.arange(40) >= 23
    assert client.eval("argmax(x, where=m)", x=x, m=keep) == 23


def test_zeros_of_either_sign_tie(client):
    x = np.float32([-1, -0.0, 0.0, -0.0])
    assert [int(each) for each in client.eval_all("argmax(x), argmin(-x)", x=x)] == [1, 1]


def test_reductions_of_no_elements(client):
    x = np.zeros((3, 0), "f4")
    text = (
        "sum(x, 1), prod(x, 1), mean(x, 1), max(x, 1, initial=2), any(x, 1), all(x, 1), sum(x, 0)"
    )
    expected = [0, 1, np.nan, 2, False, True]
    *results, none = client.eval_all(text, x=x)
    for got, value in zip(results, expected, strict=True):
        assert_equal(got, np.full(3, value, bool if isinstance(value, bool) else "f4"))
    assert none.shape == (0,)
    assert client.eval("sum(x)", x=x) == 0
    assert client.eval("sum(x)", x=np.array(2.5)) == 2.5


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["constant", "positive", "cancelling"])
def test_a_float_sum_errs_no_more_than_a_pairwise_one_along_any_axis(client, dtype, kind):
    shape = (24, 50000)
    x = {"constant": np.full(shape, 0.1), "positive": RNG.random(shape)}.get(kind)
    x = (RNG.standard_normal(shape) if x is None else x).astype(dtype)
    exact = [math.fsum(row) for row in x.tolist()]
    # What the rounding of the exact sum lost.
    rests = [math.fsum([*row, -total]) for row, total in zip(x.tolist(), exact, strict=True)]

    def error(sums):
        return np.abs(sums.astype("f8") - exact - rests).mean()

    allowed = max(error(x.sum(1)), error(np.array(exact, dtype)))
    assert error(client.eval("sum(x, 1)", x=x)) <= allowed
    assert error(client.eval("sum(x, 0)", x=x.T.copy())) <= allowed


def test_halves_are_summed_in_more_bits(client):
    for dtype in (np.float16, ml_dtypes.bfloat16):
        total, mean = client.eval_all("sum(x), mean(x * 64)", x=np.ones(8192, dtype))
        assert (total.dtype, float(total), float(mean)) == (dtype, 8192, 64)


def test_infinite_sums_stay_infinite(client):
    x = np.ones((3, 300))
    x[0, 7], x[1, :2], x[2, :200] = np.inf, [np.inf, -np.inf], 1e308
    assert_equal(client.eval("sum(x, 1)", x=x), [np.inf, np.nan, np.inf])


@pytest.mark.parametrize(
    ("dtype", "offset"), [("f2", 1000), ("f4", 1e6), ("f8", 1e15), ("i8", 10**15)]
)
def test_a_variance_survives_a_large_mean(client, dtype, offset):
    x = (offset + RNG.integers(0, 4, (3, 501))).astype(dtype)
    rows = [[Fraction(value) for value in row] for row in x.tolist()]
    exact = [sum((v - mean) ** 2 for v in row) / 500 for row in rows for mean in [sum(row) / 501]]
    var, std = client.eval_all("var(x, -1, correction=1), std(x, -1, correction=1)", x=x)
    assert var.dtype == std.dtype == x.var().dtype
    tolerance = 4 * float(np.finfo(var.dtype).eps)
    np.testing.assert_allclose(var.astype("f8"), np.array(exact, "f8"), rtol=tolerance)
    np.testing.assert_allclose(std.astype("f8"), np.array(exact, "f8") ** 0.5, rtol=tolerance)


def test_a_sums_bits_depend_on_no_thread_count_and_no_processor(warm_daemon):
    x = RNG.standard_normal((150, 4003)) * 10.0 ** RNG.integers(-6, 6, (150, 4003))
    inputs = {"x": x, "y": x.astype("f4")}
    texts = [f"sum(x, {axis}), sum(y, {axis})" for axis in (None, 0)]
    texts += ["sum(x - mean(x, 1, keepdims=True), 1)"]

    def bits(**options):
        with warm_daemon.client(**options) as client:
            return [each.tobytes() for text in texts for each in client.eval_all(text, **inputs)]

    expected = bits(threads=1)
    assert bits(threads=2) == bits(threads=7) == expected
    for cpu in CPUS_HERE:
        assert bits(cpu=cpu) == expected, cpu


def test_dtypes_under_the_torch_rules(client):
    x = np.uint8([[200, 100]])
    assert_same(client.eval("sum(x, 1)", x=x, rules="torch"), np.int64([300]))
    with pytest.raises(OpkilnError, match=r"column 1: under the torch rules mean.* not uint8"):
        client.eval("mean(x)", x=x, rules="torch")
    # A result of rank 0 does not widen a tensor there.
    inputs = {"x": np.float32([1, 2]), "y": np.float64([1, 2])}
    assert_same(
        client.eval("x / sum(y)", **inputs, rules="torch"), np.float32([1, 2]) / np.float32(3)
    )


def test_padding_and_packed_bits_are_reduced_as_their_elements(client):
    x = RNG.integers(1, 9, (2, 19, 3, 5)).astype("f2")
    memory = client.run("TransData", x, dst_format="NC1HWC0")
    memory[:, 1, :, :, 3:] = np.nan
    blocked = Formatted(memory, "NC1HWC0", x.shape)
    assert_same(client.eval("sum(x, 1)", x=blocked), x.sum(1))
    keep = RNG.random(x.shape) < 0.5
    bits = np.packbits(keep, -1, bitorder="little")
    assert_same(client.eval("sum(x, 1, where=unpackbits(b))", x=x, b=bits), x.sum(1, where=keep))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "x + sum(x, 2)",
            r"InvalidShape: expression: column 5: there is no axis 2 in shape \[2, 3\]",
        ),
        ("sum(x, (0, -2))", "column 1: axis 0 is given twice"),
        ("sum(x, 0.5)", "an axis must be an integer"),
        ("sum(x, axis=x)", "axis must be an integer or a list, not a tensor"),
        ("max(x, where=x > 1)", "max with where= needs initial="),
        ("min(e, 1)", "min has no elements to choose from .* give initial="),
        ("argmax(e)", "argmax has no elements to choose from"),
        ("sum(x, where=x)", "a mask is bool or uint8, not float64"),
        (
            "s = sum(x, 1)\nt = 2\n  x / s",
            r"line 3, column 5: .*\[2\].* does not broadcast with \[2, 3\]",
        ),
        ("sum(masked_select(x, x > 0))", "column 5: masked_select can only be a result"),
    ],
)
def test_a_wrong_reduction_is_refused_with_its_place_and_writes_nothing(client, text, message):
    out = np.full((2, 3), 7.0)
    with pytest.raises(OpkilnError, match=message):
        client.eval_all(text, outs=[out], x=np.ones((2, 3)), e=np.ones((2, 0)))
    assert (out == 7).all()
