"""A GPU's maths functions have the bits of a CPU's that has a fused multiply-add."""

import numpy as np
import pytest

from arithmetic import APPROXIMATE_BINARY, APPROXIMATE_UNARY, mixed_values
from libopkiln import DTYPES
from samples import Samples, is_float
from steps import assert_same_values

CALLS = [f"{name}(x)" for name in APPROXIMATE_UNARY]
CALLS += [f"{name}(x, y)" for name in (*APPROXIMATE_BINARY, "pow")]


def arguments(samples, dtype, n=4000):
    """Edge values, any bits at all, and the ranges in which the functions do most."""
    bits = np.frombuffer(samples.rng.bytes(n * dtype.itemsize), dtype)
    ranges = [samples.rng.uniform(-top, top, n).astype(dtype) for top in (1, 5, 100)]
    return np.concatenate([mixed_values(samples, dtype, n), bits, *ranges])


@pytest.mark.parametrize("dtype", list(filter(is_float, DTYPES)), ids=str)
@pytest.mark.parametrize("call", CALLS)
def test_the_bits_are_the_cpus(device_client, warm_emulated_daemon, call, dtype):
    samples = Samples(0)
    x, y = arguments(samples, dtype), samples.rng.permutation(arguments(samples, dtype))
    with warm_emulated_daemon.client(cpu="x86-64-v3") as client:
        assert_same_values(device_client.eval(call, x=x, y=y), client.eval(call, x=x, y=y), call)
