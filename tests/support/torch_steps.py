"""The functions of expressions, in PyTorch."""

import operator

import numpy as np
import torch

from numpy_steps import NumpySteps, saturated
from samples import SCALARS
from tensors import TORCH_DTYPES, to_numpy, to_torch


def as_tensor(x, dtype):
    return (x if torch.is_tensor(x) else torch.from_numpy(np.array(x))).to(dtype)


def one_by_one(x, dtype):
    """Strided, since PyTorch's vector loops give NaN for a remainder if the quotient overflows."""
    return torch.stack([x, x], -1).to(dtype)[..., 0] if torch.is_tensor(x) else x


def second_of_equals(function, x, y):
    """Which of two zeros PyTorch takes depends on their place in the tensor."""
    result = function(x, y)
    return torch.where(x.to(result.dtype) == y.to(result.dtype), y.to(result.dtype), result)


class TorchSteps:
    """The functions of expressions, for Steps."""

    rules, dtypes = "torch", TORCH_DTYPES
    refusals = (TypeError, OverflowError, RuntimeError)
    scalars = tuple(each for each in SCALARS if not (isinstance(each, int) and each >= 2**63))
    release = staticmethod(to_numpy)
    where, isnan, isinf, isfinite = torch.where, torch.isnan, torch.isinf, torch.isfinite
    logical_and, logical_or = torch.logical_and, torch.logical_or
    logical_xor, logical_not = torch.logical_xor, torch.logical_not
    count, nonzero, masked_select = torch.count_nonzero, torch.nonzero, torch.masked_select
    masked_fill, masked_scatter = torch.masked_fill, torch.masked_scatter

    bitwise_invert = torch.bitwise_not
    # Python's operators, since `2 / x` is not what torch.divide(2, x) is.
    add, subtract, multiply, divide = operator.add, operator.sub, operator.mul, operator.truediv
    bitwise_and, bitwise_or, bitwise_xor = operator.and_, operator.or_, operator.xor
    bitwise_left_shift, bitwise_right_shift = operator.lshift, operator.rshift
    pow = operator.pow

    @classmethod
    def function(cls, name):
        return getattr(cls, name, None) or getattr(torch, name)

    @staticmethod
    def cast(x, dtype):
        if x.is_floating_point() and dtype.kind in "iu":
            return to_torch(saturated(to_numpy(x), dtype))
        return x.to(getattr(torch, dtype.name))

    @staticmethod
    def sqrt(x):
        """PyTorch's own is not correctly rounded where it is Intel's."""
        dtype = torch.sqrt(x).dtype
        return to_torch(np.sqrt(to_numpy(x.to(dtype))))

    @staticmethod
    def remainder(x, y):
        dtype = torch.result_type(x, y)
        return one_by_one(x, dtype) % one_by_one(y, dtype)

    @staticmethod
    def floor_divide(x, y):
        """Of two tensors of halves, PyTorch rounds each of its steps, and can miss by several."""
        dtype = wide = torch.result_type(x, y)
        if dtype in (torch.float16, torch.bfloat16):
            wide = torch.float32
            x = as_tensor(x, dtype).float()
            y = as_tensor(y, dtype if torch.is_tensor(y) and y.dim() else torch.float32).float()
        return (one_by_one(x, wide) // one_by_one(y, wide)).to(dtype)

    @staticmethod
    def minimum(x, y):
        return second_of_equals(torch.minimum, x, y)

    @staticmethod
    def maximum(x, y):
        return second_of_equals(torch.maximum, x, y)

    @staticmethod
    def clip(x, low, high):
        result = torch.clip(x, low, high)
        if not torch.is_tensor(low):
            return torch.where(result == x.to(result.dtype), x.to(result.dtype), result)
        x, low, high = (each.to(result.dtype) for each in (x, low, high))
        return TorchSteps.minimum(TorchSteps.maximum(x, low), high)

    @staticmethod
    def reduce(name, x, axis, keepdims, mask):
        """PyTorch's reductions have no `where`, so only the dtype is its own."""
        mask = None if mask is None else mask.numpy()
        value = to_torch(np.asarray(NumpySteps.reduce(name, to_numpy(x), axis, keepdims, mask)))
        return value.to(getattr(torch, name)(x).dtype) if name in ("sum", "prod") else value

    @staticmethod
    def adopt(value):
        return to_torch(value) if isinstance(value, np.ndarray) else value

    @staticmethod
    def isin(x, members):
        """PyTorch's own refuses bool, and takes NaN for a member of a large set."""
        return (x.unsqueeze(-1) == members).any(-1)

    @staticmethod
    def any(x):
        return x.ne(0).any()

    @staticmethod
    def all(x):
        return x.ne(0).all()

    @staticmethod
    def packbits(mask):
        return to_torch(NumpySteps.packbits(mask.numpy()))
