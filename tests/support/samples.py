"""Seeded random arrays and scalars that favour the edges, and a bit-for-bit comparison."""

import operator

import numpy as np

from libopkiln import DTYPES

COMPARISONS = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Less": operator.lt,
    "LessEqual": operator.le,
}
MODES = dict(zip(["EQ", "NE", "GT", "GE", "LT", "LE"], COMPARISONS.values(), strict=True))

POWERS = [7, 8, 11, 15, 16, 24, 31, 32, 53, 63]
INTEGERS = [0, 1, -1, 2, 3, 300, 65519, 65520, 2**64 - 1, -(2**63), 0x4000004000000001]
INTEGERS += [2**power + step for power in POWERS for step in (-1, 0, 1)]
INTEGERS += [-(2**power) + step for power in POWERS[:-1] for step in (-1, 0)]
FLOATS = [0.0, -0.0, 0.1, 0.5, -1.5, -9999.9, 1e39, 1e300, np.inf, -np.inf, np.nan]
FLOATS += [2.0**-24, 2.0**-133, 2.0**-149, 5e-324, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40]
FLOATS += [float(integer) for integer in INTEGERS]
SCALARS = [False, True, *INTEGERS, *FLOATS]


def is_float(dtype):
    return dtype.kind not in "biu"


class Samples:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def choice(self, items):
        return items[self.rng.integers(len(items))]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def dtype(self):
        return self.choice(DTYPES)

    def scalar(self):
        return self.choice(SCALARS)

    def shape(self):
        rank = self.choice([0, 1, 1, 2, 2, 3, 5])
        outer = [self.choice([1, 2, 3, 5]) for _ in range(rank - 1)]
        return (*outer, self.choice([0, 1, 3, 9, 33, 64, 70, 200]))[:rank]

    def part_of(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.chance():
            return shape
        kept = shape[self.rng.integers(len(shape) + 1) :]
        return tuple(extent if self.chance(0.7) else 1 for extent in kept)

    def values(self, dtype, shape):
        """Edge values, their neighbours, and random bits."""
        if dtype.kind == "b":
            return np.array(self.rng.random(shape) < self.choice([0, 0.03, 0.5, 0.5, 0.97, 1]))
        wrapped = np.array([integer % 2**64 for integer in INTEGERS], np.uint64)
        edges = (np.array(FLOATS) if is_float(dtype) else wrapped).astype(dtype)
        bits = edges.view(f"u{dtype.itemsize}")
        noise = np.frombuffer(self.rng.bytes(bits.nbytes), bits.dtype)
        pool = np.concatenate([bits, bits, bits[:8].repeat(8), bits + 1, bits - 1, noise])
        return np.array(self.rng.choice(pool, shape)).view(dtype)

    def arranged(self, array):
        """A copy with permuted, reversed, stepped or unaligned axes, as it may be."""
        if array.size == 0 or self.chance(0.4):
            return array.copy()
        order = self.rng.permutation(array.ndim) if self.chance() else range(array.ndim)
        strides, stride, offset = [0] * array.ndim, array.itemsize, int(self.chance(0.2))
        for axis in reversed(order):
            stride *= self.choice([1, 1, 2])
            is_reversed = self.chance(0.2)
            strides[axis] = -stride if is_reversed else stride
            offset += stride * (array.shape[axis] - 1) * is_reversed
            stride *= array.shape[axis]
        copy = np.ndarray(array.shape, array.dtype, bytearray(stride + 1), offset, strides)
        bits_of(copy)[...] = bits_of(array)
        return copy

    def array(self, dtype=None, shape=None):
        dtype = self.dtype() if dtype is None else np.dtype(dtype)
        return self.arranged(self.values(dtype, self.shape() if shape is None else shape))


def bits_of(array):
    return np.asarray(array).view(f"u{array.dtype.itemsize}")


def describe(*arguments):
    return ", ".join(
        f"{each.dtype}{list(each.shape)} by {each.strides}"
        if isinstance(each, np.ndarray)
        else repr(each)
        for each in arguments
    )


def assert_same(got, expected, *case):
    __tracebackhide__ = True
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), describe(*case)
    wrong = np.argwhere(np.atleast_1d(bits_of(got) != bits_of(expected)))
    if len(wrong):
        index = tuple(wrong[0])[: got.ndim]
        operands = [each[index] for each in case if np.shape(each) == got.shape and got.ndim]
        raise AssertionError(
            f"{describe(*case)}: at {index} of {operands}, {got[index]} is not {expected[index]}"
        )
