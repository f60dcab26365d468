"""The tests that need PyTorch. test_torch.py runs them with the Python that has it."""

import numpy as np
import pytest
import torch

import arithmetic
from libopkiln import OpkilnError
from overflow import assert_enough_were_compared, our_result, their_result
from programs import check_random_program
from samples import COMPARISONS, SCALARS, Samples, assert_same, describe
from steps import Steps, assert_same_values
from tensors import TORCH_DTYPES, to_numpy, to_torch
from torch_steps import TorchSteps

dtypes = pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)


@dtypes
def test_every_comparison_with_every_edge_scalar(client, dtype):
    x = Samples(0).values(dtype, 2000)
    tensor = to_torch(x)
    for scalar in SCALARS:
        if dtype.kind == "b" and isinstance(scalar, int) and scalar >= 2**63:
            continue  # PyTorch refuses it
        for op, function in COMPARISONS.items():
            got = client.run(op, x, scalar, rules="torch")
            assert_same(got, function(tensor, scalar).numpy(), op, x, scalar)
        if dtype.kind != "b" and not isinstance(scalar, bool):
            got = client.run("IsIn", x, scalar, rules="torch", invert=True)
            assert_same(got, torch.isin(tensor, scalar, invert=True).numpy(), "IsIn", x, scalar)


@dtypes
def test_in_place_comparison_and_scatter(client, dtype):
    samples = Samples(1)
    for _ in range(10):
        x = samples.array(dtype)
        mask, source = samples.array("?", samples.part_of(x.shape)), samples.array(dtype, x.shape)
        expected = to_torch(x).masked_scatter_(to_torch(mask), to_torch(source))
        client.run("MaskedScatter", x, mask, source, out=x, rules="torch")
        assert_same(x, to_numpy(expected), x, mask, source)
        client.run("GreaterEqual", x, 1, out=x, rules="torch")
        assert_same(x, to_numpy(expected.ge_(1)), x)


@dtypes
def test_every_pair_of_dtypes_and_ranks_promotes_as_in_pytorch(client, dtype):
    samples = Samples(2)
    x, mask = samples.values(dtype, (40, 1)), samples.values(np.dtype("?"), 41)
    for other in TORCH_DTYPES:
        for y in [samples.values(other, 41), *(samples.values(other, ()) for _ in range(12))]:
            a, b = to_torch(x), to_torch(y)
            assert_same(client.run("Less", x, y, rules="torch"), (a < b).numpy(), x, y)
            assert_same(
                client.run("LogicalXor", y, x, rules="torch"), b.logical_xor(a).numpy(), x, y
            )
            expected = to_numpy(torch.where(to_torch(mask), a, b))
            assert_same_values(
                client.run("Select", mask, x, y, rules="torch"), expected, describe(x, y)
            )


@dtypes
def test_scalars_are_assigned_and_refused_as_in_pytorch(client, dtype):
    x, mask = np.ones(2, dtype), np.array([True, False])
    tx, tmask = to_torch(x), to_torch(mask)
    results = {"MaskedFill": [], "Select": []}
    for scalar in SCALARS:
        if isinstance(scalar, int) and scalar >= 2**63:
            continue  # what PyTorch makes of these depends on the operator
        for op, inputs, expected in [
            ("MaskedFill", (x, mask, scalar), their_result(tx.masked_fill, tmask, scalar)),
            ("Select", (mask, scalar, x), their_result(torch.where, tmask, scalar, tx)),
        ]:
            results[op].append(got := our_result(client, op, *inputs, rules="torch"))
            assert (got is None) == (expected is None), (op, scalar)
            if got is not None:
                assert_same_values(got, to_numpy(expected), f"{op} with {scalar}")
    for each in results.values():
        assert_enough_were_compared(each, dtype)


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_agree_with_their_steps(client, seed):
    samples, n_with_elements = Samples(seed), 0
    for _ in range(80):
        steps = Steps(samples, TorchSteps, TORCH_DTYPES)
        text, expected = steps.expression(depth=3)
        if len(steps.inputs) <= 16:
            got = client.eval(text, rules="torch", **steps.inputs)
            assert_same_values(
                got, to_numpy(expected), f"{text} of {describe(*steps.inputs.values())}"
            )
            n_with_elements += got.size > 0
    assert n_with_elements >= 55


@dtypes
def test_arithmetic_has_pytorchs_dtypes_and_refusals(client, dtype):
    arithmetic.check_dtypes(client, TorchSteps, dtype)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "bfloat16", "float32"])
def test_arithmetic_has_pytorchs_bits(client, dtype):
    """The other dtypes have the nodes that they have under NumPy's rules."""
    dtype = arithmetic.CASTS[dtype]
    arithmetic.check_functions(client, TorchSteps, dtype)
    arithmetic.check_scalars(client, TorchSteps, dtype)
    arithmetic.check_mixed_dtypes(client, TorchSteps, dtype)


def test_isclose_takes_pytorchs_steps(client):
    arithmetic.check_isclose_options(client, TorchSteps)


@pytest.mark.parametrize("symbol", ["//", "%"])
def test_integer_division_by_zero_is_an_error(client, symbol):
    x, out = np.arange(1, 100, dtype="i1"), np.full(99, 7, "i1")
    # The last two become 0 as they are converted to int8.
    for divisor in (x - x[70], 0, 256, np.array(256)):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            eval(f"x {symbol} d", {"x": to_torch(x), "d": TorchSteps.adopt(divisor)})
        with pytest.raises(OpkilnError, match="column 3: integer division by zero"):
            client.eval(f"x {symbol} d", x=x, d=divisor, out=out, rules="torch")
    assert (out == 7).all()


def test_random_programs_agree_with_their_steps(client):
    assert sum(check_random_program(client, TorchSteps, seed) > 9 for seed in range(30)) >= 10
