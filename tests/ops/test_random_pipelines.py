"""Seeded programs that are long or large enough to be cut and sliced, against NumPy.

They compute with integers, so every answer is exact.
"""

import operator

import numpy as np
import pytest

from samples import Samples, assert_same

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor}
MAX_ELEMS = 400_000


class Program:
    def __init__(self, seed, n_elems, n_inputs):
        self.samples = samples = Samples(seed)
        self.rng = samples.rng
        shape = [samples.choice([2, 3, 8, 17]) for _ in range(samples.choice([2, 2, 3, 4]))]
        while np.prod(shape) < n_elems:
            shape[self.rng.integers(len(shape))] += int(self.rng.integers(1, 40))
        self.inputs = {}
        for i in range(n_inputs):
            values = self.rng.integers(-9, 10, samples.part_of(tuple(shape)) if i else shape)
            self.inputs[f"x{i}"] = samples.arranged(
                np.asarray(values, samples.choice(["i4", "i8"]))
            )
        self.values = {name: x.copy() for name, x in self.inputs.items()}
        self.lines = []

    def pick(self):
        """A recent value, or any."""
        name = self.samples.choice([*self.values][-3 * self.samples.chance() :])
        return name, self.values[name]

    def reduction(self):
        (a, x), (b, y) = self.pick(), self.pick()
        name = self.samples.choice(["sum", "sum", "max", "min", "argmax"])
        axes = self.rng.permutation(x.ndim)[: 1 + (name != "argmax" and self.samples.chance(0.3))]
        options = {"axis": tuple(axes.tolist()), "keepdims": self.samples.chance(0.7)}
        if name == "argmax":
            options["axis"] = int(axes[0]) if x.ndim else None
        text = f"{name}({a}, {options['axis']}, {options['keepdims']}"
        if name == "sum" and self.samples.chance():
            return f"{text}, where={b} > 0)", x.sum(**options, where=y > 0)
        return f"{text})", getattr(x, name)(**options)

    def elementwise(self):
        (a, x), (b, y), (c, z) = self.pick(), self.pick(), self.pick()
        if np.prod(np.broadcast_shapes(x.shape, y.shape, z.shape)) > MAX_ELEMS:
            raise ValueError("too large")
        if self.samples.chance(0.1):
            return f"{a} // {b}", x // y  # costly, and so worth a temporary
        if self.samples.chance(0.15):
            return f"where(isin({c}, [1, 3]), {a}, {b})", np.where(np.isin(z, [1, 3]), x, y)
        symbol = self.samples.choice([*OPERATORS])
        return f"{a} {symbol} {b}", OPERATORS[symbol](x, y)

    def add_steps(self, n, share_of_reductions):
        while len(self.lines) < n:
            make = self.reduction if self.samples.chance(share_of_reductions) else self.elementwise
            try:
                text, value = make()
            except ValueError:  # the shapes do not fit
                continue
            name = f"v{len(self.lines)}"
            self.lines.append(f"{name} = {text}")
            self.values[name] = np.asarray(value)

    def check(self, client, n_outputs):
        """An output may take the place of an input."""
        names = [[*self.values][-1], *(self.pick()[0] for _ in range(n_outputs - 1))]
        free, outs = dict(self.inputs), []
        for expected in map(self.values.get, names):
            fit = [
                k for k, x in free.items() if (x.shape, x.dtype) == (expected.shape, expected.dtype)
            ]
            is_reused = fit and self.samples.chance(0.3)
            outs.append(
                free.pop(fit[0]) if is_reused else self.samples.arranged(np.full_like(expected, 77))
            )
        text = "\n".join([*self.lines, ", ".join(names)])
        for name, got in zip(names, client.eval_all(text, outs, **self.inputs), strict=True):
            assert_same(got, self.values[name], name, text)


@pytest.mark.parametrize("seed", range(24))
def test_large_programs(client, seed):
    program = Program(seed, 60_000, 3)
    program.add_steps(2 + seed % 7, 0.35)
    program.check(client, 1 + seed % 3)


@pytest.mark.parametrize("seed", range(4))
def test_long_programs(client, seed):
    program = Program(seed, 20_000 * (seed % 2), 20)
    program.add_steps(120, 0.03 * (seed // 2))
    program.check(client, 10)
