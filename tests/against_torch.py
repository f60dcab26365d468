"""The tests that need PyTorch. test_torch.py runs them with the Python that has it."""

import numpy as np
import pytest
import torch

from libopkiln import DTYPES
from samples import COMPARISONS, SCALARS, Samples, assert_same, bits_of

# PyTorch compares its other unsigned dtypes for equality at most.
TORCH_DTYPES = [dtype for dtype in DTYPES if dtype.name not in ("uint16", "uint32", "uint64")]
dtypes = pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)


def to_torch(array):
    bits = torch.from_numpy(np.array(bits_of(array)))
    return bits.view(getattr(torch, array.dtype.name))


def to_numpy(tensor):
    dtype = next(each for each in DTYPES if f"torch.{each.name}" == str(tensor.dtype))
    return tensor.view(getattr(torch, f"uint{8 * dtype.itemsize}")).numpy().view(dtype)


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
