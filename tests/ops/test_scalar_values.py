"""A scalar is an argument of its kernel, so no value of one causes a compile."""

import pytest

from samples import FLOATS, INTEGERS
from wire import Wire

# `s` is the scalar. Each kind of scalar may have a kernel of its own.
USES = ["x < s", "x >= s", "x == s", "x != s", "s < x", "isin(x, s)", "isin(s, x)"]
USES += ["packbits(x >= s)", "logical_and(x, s)", "masked_fill(x, x > x, s)", "where(x > x, s, x)"]
DTYPES = ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32"]
KINDS = [[False, True], INTEGERS, FLOATS]


@pytest.fixture
def wire(daemon):
    """To a daemon of its own: in a shared one, another test may have compiled the kernel."""
    with Wire(daemon.socket) as wire:
        yield wire


def kernels(daemon, wire, expression, dtype, rules, scalars):
    """How many the requests need, as far as they are not refused for the scalar's value."""
    tensor = {"tensor": {"dtype": dtype, "shape": [100]}}
    before = daemon.status()["compiles"]
    for scalar in scalars:
        request = {"expression": expression, "names": ["x", "s"], "rules": rules}
        reply = wire.call("Warm", request | {"inputs": [tensor, {"scalar": repr(scalar)}]})
        assert "error" not in reply or (
            "x > x" in expression and "without overflow" in str(reply)
        ), reply
    return daemon.status()["compiles"] - before


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_value_of_a_scalar_causes_a_compile(daemon, wire, dtype):
    for rules in ("numpy", "torch"):
        for expression in USES:
            for first, *others in KINDS:
                if expression == "isin(s, x)":  # alone, such an integer is a uint64 and no int64
                    others = [each for each in others if isinstance(each, float) or each < 2**63]
                kernels(daemon, wire, expression, dtype, rules, [first])
                n = kernels(daemon, wire, expression, dtype, rules, others)
                assert n == 0, f"{expression} under {rules}, after s = {first!r}"
    assert daemon.status()["compiles"] >= len(USES) // 2


def test_no_number_of_lanes_or_repeats_causes_a_compile(daemon, wire):
    def warm(**attrs):
        source = {"tensor": {"dtype": "float32", "shape": [64 * 300]}}
        request = {"op": "CompareScalar", "inputs": [source, {"scalar": "0"}]}
        attrs = {name: str(value) for name, value in attrs.items()} | {"cmp_mode": "LT"}
        reply = wire.call("Warm", request | {"attrs": attrs, "static_shape": True})
        assert "error" not in reply, reply

    for lanes in (1, 7, 8, 33, 64):
        for n_repeats in (1, 2, 100):
            for stride in (0, 8, 9):
                warm(mask=lanes, repeat_times=n_repeats, src_rep_stride=stride)
    assert daemon.status()["compiles"] == 1
