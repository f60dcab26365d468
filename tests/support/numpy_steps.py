"""The functions of expressions, in NumPy."""

import math

import numpy as np

from libopkiln import DTYPES
from samples import SCALARS, bits_of, is_float


def saturated(x, dtype):
    """A float as an integer. The frameworks leave those that do not fit to the processor."""
    limits, wide = np.iinfo(dtype), x.astype("f8")
    fits = (wide >= limits.min) & (wide < limits.max + 1)
    beyond = np.where(wide > 0, dtype.type(limits.max), dtype.type(limits.min))
    return np.where(fits | np.isnan(wide), np.where(fits, x, 0).astype(dtype), beyond)


def by_double(function):
    """For a function that NumPy lacks, which has the dtypes of `exp`."""
    return lambda x: np.vectorize(function, "d")(np.float64(x)).astype(np.exp(x).dtype)


class NumpySteps:
    rules, dtypes = "numpy", DTYPES
    refusals = (TypeError, OverflowError, ValueError)
    # NumPy refuses to compare a bool with an integer past int64.
    scalars = tuple(each for each in SCALARS if not (isinstance(each, int) and each >= 2**63))
    adopt = release = staticmethod(np.asarray)
    isnan, isinf, isfinite, logical_not = np.isnan, np.isinf, np.isfinite, np.logical_not
    logical_and, logical_or, logical_xor = np.logical_and, np.logical_or, np.logical_xor
    any, all, nonzero = staticmethod(np.any), staticmethod(np.all), staticmethod(np.argwhere)

    erf, erfc = staticmethod(by_double(math.erf)), staticmethod(by_double(math.erfc))
    sigmoid = staticmethod(by_double(lambda x: 1 / (1 + np.exp(-x))))
    rsqrt = staticmethod(by_double(lambda x: 1 / np.sqrt(x)))

    @classmethod
    def function(cls, name):
        return getattr(cls, name, None) or getattr(np, name)

    @staticmethod
    def cast(x, dtype):
        return saturated(x, dtype) if is_float(x.dtype) and dtype.kind in "iu" else x.astype(dtype)

    @staticmethod
    def positive(x):
        """NumPy refused a bool until release 2.6."""
        return np.copy(x) if np.result_type(x).kind == "b" else np.positive(x)

    @staticmethod
    def reciprocal(x):
        """That of an integer 0 is left to the processor."""
        result = np.reciprocal(x)
        return result if is_float(x.dtype) else np.where(x == 0, 0, result)

    @staticmethod
    def nextafter(x, y):
        """Of two zeros in float16, NumPy gave the first until release 2.5."""
        result = np.nextafter(x, y)
        is_zero = (result == 0) & np.equal(x, 0)
        return np.where(is_zero, np.asarray(y).astype(result.dtype), result)

    @staticmethod
    def reduce(name, x, axis, keepdims, mask):
        options = {"axis": axis, "keepdims": keepdims}
        if mask is not None:
            x, options["where"] = np.broadcast_arrays(x, mask)
            options |= {"initial": 1} if name in ("min", "max") else {}
        return np.sum(x != 0, **options) if name == "count" else getattr(np, name)(x, **options)

    @staticmethod
    def count(x):
        return np.int64(np.count_nonzero(x != 0))

    @staticmethod
    def isin(x, members):
        """NumPy's own rounds 64-bit integers of mixed signs when the set is large."""
        return (x[..., None] == members).any(-1)

    @staticmethod
    def where(mask, x, y):
        try:
            return np.where(mask, x, y)
        except np.exceptions.DTypePromotionError:
            # bfloat16 beside a dtype that it cannot hold: ufuncs find a wider one, and so do we.
            dtype = np.maximum.resolve_dtypes((x.dtype, y.dtype, None))[-1]
            return np.where(mask, x.astype(dtype), y.astype(dtype))

    @staticmethod
    def masked_fill(x, mask, value):
        x, mask = np.broadcast_arrays(x, mask)
        result = x.copy()
        result[mask] = value
        return result

    @staticmethod
    def masked_select(x, mask):
        x, mask = np.broadcast_arrays(x, mask)
        return x[mask]

    @staticmethod
    def masked_scatter(x, mask, source):
        x, mask = np.broadcast_arrays(x, mask != 0)
        result = x.copy()
        bits_of(result)[mask] = bits_of(source).ravel()[: mask.sum()]
        return result

    @staticmethod
    def packbits(mask):
        return np.packbits(np.atleast_1d(mask), axis=-1, bitorder="little")
