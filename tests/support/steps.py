"""Random expressions, each with its answer computed one step at a time by a framework."""

import operator

import numpy as np

from samples import COMPARISONS

SYMBOLS = dict(zip(["==", "!=", ">", ">=", "<", "<="], COMPARISONS.values(), strict=True))
LOGIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


class Steps:
    """Each method returns a text and its value. `framework` has the functions."""

    def __init__(self, samples, framework, dtypes):
        self.samples, self.framework, self.dtypes = samples, framework, dtypes
        self.shape = samples.shape()
        self.inputs = {}
        self.operands = set()  # the ids of the inputs that broadcast to the shape
        self.packed = set()  # the names of those that hold bits
        self.n_sets = 0

    def name(self, value):
        name = f"v{len(self.inputs)}"
        self.inputs[name] = value
        return name, self.framework.adopt(value) if isinstance(value, np.ndarray) else value

    def tensor(self, dtype=None):
        known = [name for name, value in self.inputs.items() if self.is_operand(value, dtype)]
        if known and (len(self.inputs) > 10 or self.samples.chance(0.3)):
            name = self.samples.choice(known)
            return name, self.framework.adopt(self.inputs[name])
        dtype = self.samples.choice(self.dtypes) if dtype is None else dtype
        array = self.samples.array(dtype, self.samples.part_of(self.shape))
        name, value = self.name(array)
        self.operands.add(id(array))
        return name, value

    def is_operand(self, value, dtype):
        return id(value) in self.operands and (dtype is None or value.dtype == dtype)

    def scalar(self, choices=None):
        value = self.samples.scalar() if choices is None else self.samples.choice(choices)
        return (
            self.name(value)
            if len(self.inputs) < 8 and self.samples.chance()
            else (repr(value), value)
        )

    def call(self, function, *arguments):
        texts, values = zip(*arguments, strict=True)
        return f"{function}({', '.join(texts)})", getattr(self.framework, function)(*values)

    def infix(self, table, left, right):
        symbol = self.samples.choice(list(table))
        return f"({left[0]} {symbol} {right[0]})", self.framework.adopt(
            table[symbol](left[1], right[1])
        )

    def members(self):
        if self.samples.chance(0.3):
            items = [self.samples.choice([0, 1, -1, 3, 255, 2049]) for _ in range(3)]
            return repr(items), self.framework.adopt(np.array(items))
        size = self.samples.choice([1, 3, 7, 12, 40])
        return self.name(self.samples.array(self.samples.choice(self.dtypes), (size,)))

    def unpacked(self):
        shape = self.samples.part_of(self.shape) or (1,)
        dtype = np.dtype(self.samples.choice(["u1", "i2", "i8"]))
        n_words = -(-shape[-1] // (8 * dtype.itemsize)) + self.samples.choice([0, 2])
        bits = self.samples.array(dtype, (*shape[:-1], n_words))
        if bits.size and self.samples.chance(0.2):
            bits = np.broadcast_to(bits[..., :1], bits.shape)
        mask = np.unpackbits(bits.copy().view("u1"), -1, shape[-1], "little").view(bool)
        self.packed.add(name := self.name(bits)[0])
        return f"unpackbits({name}, {shape[-1]})", self.framework.adopt(mask)

    def value(self, depth):
        small = [True, 0, 1, 7, 0.5, -2.25, 100.0]
        match self.samples.rng.integers(5) if depth else 0:
            case 0 | 1:
                return self.tensor()
            case 2:
                other = self.scalar(small) if self.samples.chance() else self.value(depth - 1)
                return self.call("where", self.mask(depth - 1), other, self.value(depth - 1))
            case 3:
                return self.call(
                    "masked_fill",
                    self.value(depth - 1),
                    self.mask(depth - 1),
                    self.scalar(small[:5]),
                )
        return self.mask(depth - 1)

    def mask(self, depth):
        choice = self.samples.choice
        match self.samples.rng.integers(9) if depth else self.samples.rng.integers(2):
            case 0:
                return self.unpacked() if self.samples.chance(0.3) else self.tensor(np.dtype(bool))
            case 1 | 2:
                return self.infix(
                    SYMBOLS, self.value(max(depth - 1, 0)), self.scalar(self.framework.scalars)
                )
            case 3:
                return self.infix(SYMBOLS, self.value(depth - 1), self.value(depth - 1))
            case 4:
                return self.infix(LOGIC, self.mask(depth - 1), self.mask(depth - 1))
            case 5:
                text, value = self.mask(depth - 1)
                return f"~{text}", self.framework.adopt(~value)
            case 6 if self.n_sets < 4:
                self.n_sets += 1
                return self.call("isin", self.value(depth - 1), self.members())
            case 7:
                function = choice(["logical_and", "logical_or", "logical_xor"])
                return self.call(function, self.value(depth - 1), self.value(depth - 1))
        return self.call(
            choice(["isnan", "isinf", "isfinite", "logical_not"]), self.value(depth - 1)
        )

    def expression(self, depth):
        match self.samples.rng.integers(8):
            case 0:
                return self.call(
                    self.samples.choice(["count", "any", "all", "nonzero"]), self.value(depth)
                )
            case 1:
                return self.call("masked_select", self.value(depth - 1), self.mask(depth))
            case 2:
                return self.call("packbits", self.mask(depth))
            case 3:
                x, mask = self.value(depth - 1), self.mask(depth)
                dtype = self.framework.release(x[1]).dtype
                source = self.name(self.samples.array(dtype, (int(np.prod(self.shape)) + 1,)))
                return self.call("masked_scatter", x, mask, source)
        return self.value(depth) if self.samples.chance() else self.mask(depth)


def assert_same_values(got, expected, text):
    """Bit for bit, but that a NaN which has been converted need only be a NaN."""
    __tracebackhide__ = True
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), text
    bits = f"u{got.itemsize}"
    same = (got.view(bits) == expected.view(bits)) | ((got != got) & (expected != expected))
    assert same.all(), f"{text}: {got[~same][:3]} is not {expected[~same][:3]}"
