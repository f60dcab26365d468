"""Seeded random requests, local and served, against the real NumPy."""

import numpy as np
import pytest

from libopkiln import DTYPES, SERVED
from numpy_steps import NumpySteps
from overflow import assert_enough_were_compared, our_result, their_result
from samples import COMPARISONS, MODES, SCALARS, Samples, assert_same, describe
from steps import Steps, assert_same_values

seeds = pytest.mark.parametrize("seed", range(4))


def numpy_compare(function, x, scalar):
    """NumPy refuses a bool beside an integer past int64, which we compare exactly."""
    overflows = x.dtype == bool and isinstance(scalar, int) and scalar >= 2**63
    return function(x.astype("u8") if overflows else x, scalar)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_comparison_with_every_edge_scalar(client, dtype):
    x = Samples(0).values(dtype, 2000)
    for scalar in SCALARS:
        for op, function in COMPARISONS.items():
            assert_same(
                client.run(op, x, scalar), numpy_compare(function, x, scalar), op, x, scalar
            )
        assert_same(client.run("IsIn", x, scalar), np.isin(x, scalar), "IsIn", x, scalar)


@seeds
def test_comparisons_in_any_layout_and_into_any_output(client, seed):
    samples = Samples(seed)
    for _ in range(80):
        op, x, scalar = samples.choice(list(COMPARISONS)), samples.array(), samples.scalar()
        function, flags = COMPARISONS[op], samples.choice([0, SERVED])
        inputs = (x, scalar)
        expected = numpy_compare(function, x, scalar)
        if samples.chance(0.3):
            inputs = (scalar, x)
            expected = numpy_compare(lambda a, b, f=function: f(b, a), x, scalar)
        out = x if samples.chance(0.2) else samples.array(shape=x.shape)
        client.run(op, *inputs, out=out, flags=flags)
        assert_same(out, np.asarray(expected).astype(out.dtype), op, *inputs, out, flags)


@seeds
def test_packed_comparisons(client, seed):
    samples = Samples(seed)
    for _ in range(60):
        mode, x, scalar = samples.choice(list(MODES)), samples.array(), samples.scalar()
        count, flags = int(samples.rng.integers(x.size + 1)), samples.choice([0, SERVED])
        mask = np.ravel(numpy_compare(MODES[mode], x, scalar))[:count]
        got = client.run("CompareScalar", x, scalar, cmp_mode=mode, count=count, flags=flags)
        assert_same(got, np.packbits(mask, bitorder="little"), mode, x, scalar, count, flags)


@seeds
def test_scatter(client, seed):
    samples = Samples(seed)
    for _ in range(60):
        shape, in_place, flags = samples.shape(), samples.chance(), samples.choice([0, SERVED])
        x = samples.array(shape=shape if in_place else samples.part_of(shape))
        mask = samples.array(samples.choice(["?", "u1"]), samples.part_of(shape))
        n_selected = np.count_nonzero(np.broadcast_arrays(x, mask)[1])
        source = samples.array(x.dtype, samples.choice([(n_selected,), (2, n_selected + 1)]))
        expected = NumpySteps.masked_scatter(x, mask, source)
        got = client.run("MaskedScatter", x, mask, source, out=x if in_place else None, flags=flags)
        assert_same(got, expected, x, mask, source, in_place, flags)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_pair_of_dtypes_promotes_as_in_numpy(client, dtype):
    samples = Samples(2)
    x, mask = samples.values(dtype, (40, 1)), samples.values(np.dtype("u1"), 41)
    for other in DTYPES:
        y = samples.values(other, 41)
        assert_same(client.run("Less", x, y), x < y, x, y)
        assert_same(client.run("IsIn", x, y), NumpySteps.isin(x, y), x, y)
        expected = NumpySteps.where(mask, x, y)
        assert_same_values(client.run("Select", mask, x, y), expected, f"{dtype} or {other}")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scalars_are_assigned_and_refused_as_in_numpy(client, dtype):
    x, mask = np.ones(2, dtype), np.array([True, False])
    is_before_2_5 = np.lib.NumpyVersion(np.__version__) < "2.5.0"
    fills, choices = [], []
    for scalar in SCALARS:
        expected = their_result(NumpySteps.masked_fill, x, mask, scalar)
        fills.append(got := our_result(client, "MaskedFill", x, mask, scalar))
        assert (got is None) == (expected is None), scalar
        if got is not None:
            assert_same_values(got, expected, f"fill with {scalar}")

        # Before 2.5, NumPy's `where` made an int64 of an integer first. So it wrapped one that
        # it now refuses, and rounded a long one otherwise.
        if is_before_2_5 and scalar == 0x4000004000000001:
            continue
        expected = their_result(np.where, mask, scalar, x)
        if is_before_2_5 and expected.dtype.kind in "iu" and expected[0].item() != scalar:
            expected = None
        choices.append(got := our_result(client, "Select", mask, scalar, x))
        assert (got is None) == (expected is None), scalar
        if got is not None:
            assert_same_values(got, expected, f"where with {scalar}")
            assert_same_values(
                client.run("Select", ~mask, x, scalar), np.where(~mask, x, scalar), scalar
            )
        assert_same(client.run("IsIn", scalar, x), np.isin(x, scalar).any(), scalar)
        assert_same(client.eval("isin(s, x)", s=scalar, x=x), np.isin(x, scalar).any(), scalar)
    assert_enough_were_compared(fills, dtype)
    assert_enough_were_compared(choices, dtype)


@pytest.mark.parametrize("flags", [0, SERVED])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_fill_keeps_its_nans_payload(client, dtype, flags):
    x, mask, nan = (
        np.ones(2, dtype),
        np.array([True, False]),
        np.uint64(0xFFF8_1230_0000_0123).view("f8").item(),
    )
    assert_same(
        client.run("MaskedFill", x, mask, nan, flags=flags), NumpySteps.masked_fill(x, mask, nan)
    )


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_agree_with_their_steps(client, seed):
    samples, n_with_elements = Samples(seed), 0
    for _ in range(60):
        steps = Steps(samples, NumpySteps, DTYPES)
        text, expected = steps.expression(depth=3)
        if len(steps.inputs) <= 16:
            got = client.eval(text, flags=samples.choice([0, 0, SERVED]), **steps.inputs)
            assert_same_values(
                got, np.asarray(expected), f"{text} of {describe(*steps.inputs.values())}"
            )
            n_with_elements += got.size > 0
    assert n_with_elements >= 40


@pytest.mark.parametrize("flags", [0, SERVED])
@pytest.mark.parametrize("shift", [-70, -1, 0, 1, 70])
def test_inputs_that_overlap_the_output_are_read_as_they_were(client, shift, flags):
    memory = client.shared(Samples(0).values(np.dtype("u1"), 500))
    out, other = memory[100:400], memory[100 + shift : 400 + shift]
    for view in (other, other[::-1], np.broadcast_to(other[:1], 300)):
        memory[...] = Samples(1).values(memory.dtype, 500)
        expected = NumpySteps.masked_scatter(view, other, view)
        assert_same(client.run("MaskedScatter", view, other, view, out=out, flags=flags), expected)
        expected = view[other != 0]
        assert_same(client.run("MaskedSelect", view, other, out=out, flags=flags), expected)
        expected = np.isin(view, other[:20]).astype("u1")
        assert_same(client.run("IsIn", view, other[:20], out=out, flags=flags), expected)
        expected = np.unpackbits(view[:38], count=300, bitorder="little")
        assert_same(client.run("UnpackBits", view[:38], count=300, out=out, flags=flags), expected)
        memory[...] = Samples(2).values(memory.dtype, 500)
        expected = (view >= 2).astype("u1")
        assert_same(client.run("GreaterEqual", view, 2, out=out, flags=flags), expected)


@pytest.mark.parametrize(
    ("dtype", "values", "op", "scalar", "under_numpy", "under_torch"),
    [
        ("i1", [44, 100], "GreaterEqual", 300, [False, False], [True, True]),
        ("u1", [0, 255], "Greater", -1, [True, True], [False, False]),
        ("i4", [16777217], "Greater", 16777216.0, [True], [False]),
        ("f4", [0.1], "IsIn", 0.1, [False], [True]),
        ("u4", [3], "GreaterEqual", 1, [True], [True]),
        ("f4", [-9999.9], "Equal", -9999.9, [True], [True]),
        ("f2", [2048], "GreaterEqual", 2049, [True], [True]),
        ("i8", [2**53 + 1], "Equal", 2**53, [False], [False]),
    ],
)
def test_the_documented_cases(client, dtype, values, op, scalar, under_numpy, under_torch):
    x = np.array(values, dtype)
    assert client.run(op, x, scalar).tolist() == under_numpy
    assert client.run(op, x, scalar, rules="torch").tolist() == under_torch


def test_a_thousand_sequence_lengths_take_few_compiles(daemon):
    with daemon.client() as client:
        for length in range(1, 1001):
            x, mask = np.ones((2, 4, length), "f4"), np.arange(2 * length).reshape(2, 1, -1) % 3 > 0
            assert_same(client.run("MaskedFill", x, mask, 0), np.where(mask, 0, x))
    assert daemon.status()["compiles"] <= 4
