"""Reading a copy-on-write tensor does not copy it, and writing it leaves its original alone."""

import pytest
import torch

import opkiln
import opkiln.torch

pytestmark = pytest.mark.usefixtures("package_daemon")

is_lazy = torch._C._is_cow_tensor


class Tagged(torch.Tensor):
    pass


def eagerly(x):
    opkiln.torch.enable()
    try:
        before = opkiln.torch.kernel_runs().total()
        result = x.masked_fill(x > 5, 0)
        assert opkiln.torch.kernel_runs().total() > before
        return result
    finally:
        opkiln.torch.disable()


READERS = {
    "function": lambda x: opkiln.masked_fill(x, opkiln.greater(x, 5), 0),
    "expression": opkiln.compile("masked_fill(x, x > 5, 0)"),
    "served": lambda x: opkiln.run("MaskedFill", x, x > 5, 0, served=True),
    "subclass": lambda x: opkiln.masked_fill(x.as_subclass(Tagged), x > 5, 0),
    "members": lambda x: x.masked_fill(opkiln.isin(x, opkiln.Set(x[3:])), 0),
    "jit": opkiln.jit(lambda x: opkiln.where(x > 5, 0, x)),
    "compiled": torch.compile(lambda x: x.masked_fill(x > 5, 0), backend=opkiln.torch.backend),
    "eager": eagerly,
}


@pytest.mark.parametrize("way", READERS)
def test_reading_makes_no_copy(way):
    original = torch.arange(1 << 17, dtype=torch.float32)
    x = original._lazy_clone()[3:]
    for _ in range(3):
        assert READERS[way](x)[:5].tolist() == [3, 4, 5, 0, 0]
    assert is_lazy(x)
    assert is_lazy(original)


@opkiln.jit
def add_in_place(x, y):
    x += y


WRITERS = {
    "out": lambda x, y: opkiln.compile("x + y")(x, y, out=x),
    "subclass": lambda x, y: opkiln.compile("x + y")(x, y, out=x.as_subclass(Tagged)),
    "jit": add_in_place,
    "compiled": torch.compile(
        lambda x, y: x.add_(y.masked_fill(y < 0, 0)), backend=opkiln.torch.backend
    ),
}


@pytest.mark.parametrize("way", WRITERS)
def test_writing_changes_only_the_copy(way):
    original = torch.arange(1 << 17, dtype=torch.float32)
    for _ in range(3):
        x = original._lazy_clone()
        WRITERS[way](x, original)
        assert (x[:3].tolist(), original[:3].tolist()) == ([0, 2, 4], [0, 1, 2])
        assert is_lazy(original)
