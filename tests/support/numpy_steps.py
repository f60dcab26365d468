"""The functions of expressions, in NumPy."""

import numpy as np

from samples import SCALARS, bits_of


class NumpySteps:
    # NumPy refuses to compare a bool with an integer past int64.
    scalars = tuple(each for each in SCALARS if not (isinstance(each, int) and each >= 2**63))
    adopt = release = staticmethod(np.asarray)
    isnan, isinf, isfinite, logical_not = np.isnan, np.isinf, np.isfinite, np.logical_not
    logical_and, logical_or, logical_xor = np.logical_and, np.logical_or, np.logical_xor
    any, all, nonzero = staticmethod(np.any), staticmethod(np.all), staticmethod(np.argwhere)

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
