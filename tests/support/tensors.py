"""Random tensors of any layout, and a comparison that also sees strides and bits."""

import numpy as np
import torch

from libopkiln import DTYPES
from samples import bits_of

# PyTorch compares its other unsigned dtypes for equality at most.
TORCH_DTYPES = [dtype for dtype in DTYPES if dtype.name not in ("uint16", "uint32", "uint64")]


def to_torch(array):
    return torch.from_numpy(np.array(bits_of(array))).view(getattr(torch, array.dtype.name))


def to_numpy(tensor):
    dtype = next(each for each in DTYPES if f"torch.{each.name}" == str(tensor.dtype))
    return tensor.view(getattr(torch, f"uint{8 * dtype.itemsize}")).numpy().view(dtype)


def tensor(samples, dtype=None, shape=None, may_repeat=True):
    """Permuted, stepped or expanded, as it may be."""
    dtype = samples.choice(TORCH_DTYPES) if dtype is None else np.dtype(dtype)
    shape = samples.shape() if shape is None else tuple(shape)
    if may_repeat and samples.chance(0.1):
        return to_torch(samples.values(dtype, samples.part_of(shape))).expand(shape)
    order = samples.rng.permutation(len(shape)) if samples.chance() else range(len(shape))
    steps = [samples.choice([1, 1, 1, 2]) for _ in shape]
    base = to_torch(samples.values(dtype, tuple(shape[a] * steps[a] for a in order)))
    return base.permute(tuple(np.argsort(order)))[tuple(slice(None, None, s) for s in steps)]


def twin(value):
    """The same elements and strides, on other memory."""
    if not isinstance(value, torch.Tensor):
        return value
    copy = torch.empty(0, dtype=value.dtype)
    return copy.set_(
        value.untyped_storage().clone(), value.storage_offset(), value.shape, value.stride()
    )


def describe(*values):
    return ", ".join(
        f"{v.dtype}{list(v.shape)} by {v.stride()}" if isinstance(v, torch.Tensor) else repr(v)
        for v in values
    )


def assert_identical(got, expected, *case, strides=True):
    """But for the payload of a NaN, which a conversion need not keep."""
    __tracebackhide__ = True
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), describe(*case)
    assert not strides or got.stride() == expected.stride(), describe(*case)
    a, b = (
        each.detach().view(getattr(torch, f"int{8 * got.itemsize}")).numpy()
        for each in (got, expected)
    )
    assert ((a == b) | (got.isnan() & expected.isnan()).numpy()).all(), describe(*case)
