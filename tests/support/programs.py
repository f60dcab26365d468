"""Random programs: statements, arithmetic, reductions and several outputs, among masks' steps.

Every step is exact, so the answers can be compared bit for bit.
"""

import operator

import numpy as np

from arithmetic import apply
from libopkiln import SERVED
from samples import Samples, describe, is_float
from steps import Steps, assert_same_values

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
# Not those that read the sign of a NaN, which a computed one need not share with the framework's.
UNARY = ["negative", "abs", "sign", "square", "sqrt", "floor", "round", "bitwise_invert"]
BINARY = ["floor_divide", "remainder", "minimum", "maximum"]
REDUCTIONS = ["sum", "prod", "mean", "min", "max", "argmin", "argmax", "count", "any", "all"]


class Program(Steps):
    def __init__(self, samples, framework):
        super().__init__(samples, framework, framework.dtypes)
        self.shape = (samples.choice([1, 2, 7, 40]), *self.shape)[-4:]
        if samples.chance():
            self.shape = self.shape[::-1]
        self.statements, self.variables = [], []

    def call(self, function, *arguments):
        texts, values = zip(*arguments, strict=True)
        value = self.framework.adopt(apply(self.framework, function, *values))
        return f"{function}({', '.join(texts)})", value

    def arithmetic(self, x, depth):
        choice = self.samples.choice
        match self.samples.rng.integers(6):
            case 0:
                return self.call(choice(UNARY), x)
            case 1:
                return self.call(choice(self.dtypes).name, x)
            case 2:
                return self.call(choice(BINARY), x, self.value(depth))
            case 3:
                scalar = self.scalar([0, 1, 3, 100, -2, 0.1, -2.5])
                return self.infix(OPERATORS, *choice([(x, scalar), (scalar, x)]))
        return self.infix(OPERATORS, x, self.value(depth))

    def reduction(self, x, depth, may_drop_axes=False):
        """Unless it may drop any axes, its result still broadcasts to the program's shape."""
        choice, chance = self.samples.choice, self.samples.chance
        name, mask = choice(REDUCTIONS), self.mask(depth) if chance() else None
        if name in ("sum", "prod", "mean") and is_float(self.framework.release(x[1]).dtype):
            # Small whole numbers, whose sum is the same in any order.
            x = self.call("int8", x)
            x = x if name == "prod" else self.call(choice(["float32", "float64"]), x)
        elif name == "mean":
            x = self.call("float64", self.call("int16", x))
        mask = None if name.startswith("arg") else mask
        rank = max(x[1].ndim, mask[1].ndim if mask else 0)
        axes = [axis - rank * chance() for axis in range(rank) if chance()]
        axis = None if not axes else axes[0] if len(axes) == 1 or name.startswith("arg") else axes
        keepdims = chance() or not (may_drop_axes or axis in (None, 0))
        text = f"{name}({x[0]}, axis={axis}, keepdims={keepdims}"
        text += f", where={mask[0]}" if mask else ""
        text += ", initial=1)" if mask and name in ("min", "max") else ")"
        axis = tuple(axis) if isinstance(axis, list) else axis
        value = self.framework.reduce(name, x[1], axis, keepdims, mask[1] if mask else None)
        result = text, self.framework.adopt(value)
        # Which of two zeros is the extreme is not defined.
        return self.infix({"+": operator.add}, result, ("false", False))

    def attempt(self, step, x, *arguments):
        """`x` itself, if the framework refuses the step."""
        try:
            return step(x, *arguments)
        except (*self.framework.refusals, ValueError):  # NumPy does the reductions of both
            return x

    def value(self, depth):
        if self.variables and self.samples.chance(0.3):
            return self.samples.choice(self.variables)
        if depth == 0 or self.samples.chance(0.2):
            return super().value(depth)
        step = self.reduction if self.samples.chance(0.25) else self.arithmetic
        return self.attempt(step, self.value(depth - 1), depth - 1)

    def output(self):
        match self.samples.rng.integers(5):
            case 0 | 1:
                return self.attempt(self.reduction, self.value(1), 1, True)
            case 2:
                return self.call("masked_select", self.value(1), self.mask(1))
        return self.value(2)

    def write(self):
        """Returns the text, and the value of each output."""
        for number in range(self.samples.rng.integers(4)):
            text, value = self.value(2)
            self.statements.append(f"t{number} = {text}")
            self.variables.append((f"t{number}", value))
        outputs = [self.output() for _ in range(self.samples.choice([1, 2, 3]))]
        lines = [*self.statements, ", ".join(text for text, _ in outputs)]
        return self.samples.choice(["; ", "\n"]).join(lines), [value for _, value in outputs]


def check_random_program(client, framework, seed):
    """Returns how many elements were compared."""
    program = Program(samples := Samples(seed), framework)
    text, values = program.write()
    flags = samples.choice([0, 0, SERVED])
    results = client.eval_all(text, rules=framework.rules, flags=flags, **program.inputs)
    for number, (got, value) in enumerate(zip(results, values, strict=True)):
        case = f"seed {seed}, output {number} of {text}, of {describe(*program.inputs.values())}"
        assert_same_values(got, np.asarray(framework.release(value)), case)
    return sum(got.size for got in results)
