"""Kernels on tensors in device formats give what they give on the same tensors as ND."""

import re

import numpy as np
import pytest

from device import DEVICE_FORMATS, formatted, to_memory
from libopkiln import DTYPES, SERVED, Formatted, OpkilnError
from numpy_steps import NumpySteps
from samples import Samples, assert_same, describe
from steps import Steps, assert_same_values

FORMATS = ["ND", *DEVICE_FORMATS]


def memory_of(tensor):
    return tensor.memory if isinstance(tensor, Formatted) else tensor


@pytest.mark.parametrize(
    ("name", "shape", "device_shape", "index", "offset"),
    [
        ("NC1HWC0", (2, 20, 3, 5), (2, 2, 3, 5, 16), (1, 17, 2, 4), 945),
        ("FRACTAL_NZ", (20, 40), (3, 2, 16, 16), (17, 35), 1299),
        ("NHWC", (2, 20, 3, 5), (2, 3, 5, 20), (1, 17, 2, 4), 597),
        ("HWCN", (2, 20, 3, 5), (3, 5, 20, 2), (1, 17, 2, 4), 595),
    ],
)
def test_where_an_element_lies(client, name, shape, device_shape, index, offset):
    x = np.zeros(shape, "f2")
    x[index] = 1
    memory = client.run("TransData", x, dst_format=name)
    assert (memory.shape, np.flatnonzero(memory).tolist()) == (device_shape, [offset])


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "u8"])
@pytest.mark.parametrize("source", FORMATS)
def test_trans_data_between_every_pair_of_formats(client, source, dtype):
    for shape in [(2, 53, 3, 35), (1, 64, 16, 32), (3, 3, 1, 17), (2, 1, 2, 1), (2, 0, 3, 4)]:
        x = Samples(0).values(np.dtype(dtype), shape)
        for target in FORMATS:
            out = formatted(np.ones_like(x), target)
            got = client.run(
                "TransData", formatted(x, source), out=out, flags=SERVED * (shape[0] == 3)
            )
            assert_same(got, memory_of(formatted(x, target, filler=0)), source, target, shape)


@pytest.mark.parametrize(
    ("shape", "reshape_type", "padded"),
    [
        ((2, 3), "CH", (1, 2, 3, 1)),
        ((2, 3), "NC", (2, 3, 1, 1)),
        ((2, 3), "CN", (3, 2, 1, 1)),
        ((5,), "", (1, 5, 1, 1)),
        ((2, 3, 4), "", (1, 2, 3, 4)),
        ((40, 3), "CW", (1, 40, 1, 3)),
    ],
)
def test_reshape_type_pads_a_short_shape(client, shape, reshape_type, padded):
    x = Samples(0).values(np.dtype("i2"), shape)
    got = client.run("Greater", formatted(x, "NC1HWC0", reshape_type), 2)
    assert got.shape == (padded[0], -(-padded[1] // 16), *padded[2:], 16)
    assert_same(got, to_memory(x > 2, "NC1HWC0", reshape_type))


class FormattedSteps(Steps):
    """Puts most tensors of a suitable rank in a format."""

    def __init__(self, samples):
        super().__init__(samples, NumpySteps, DTYPES)
        self.shape = tuple(
            samples.choice(each) for each in ([1, 2], [3, 17, 32, 50], [1, 3], [2, 33])
        )
        self.usual = samples.choice(DEVICE_FORMATS[2:])

    def in_some_format(self, value):
        if not isinstance(value, np.ndarray) or value.ndim < 2 or self.samples.chance(0.15):
            return value
        name = self.usual if self.samples.chance(0.7) else self.samples.choice(DEVICE_FORMATS)
        return formatted(value, name)


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions_in_any_mix_of_formats(client, seed):
    samples = Samples(seed)
    for _ in range(50):
        steps = FormattedSteps(samples)
        text, expected = steps.expression(depth=2)
        expected, flags = np.asarray(expected), samples.choice([0, 0, SERVED])
        inputs = {
            name: value if name in steps.packed else steps.in_some_format(value)
            for name, value in steps.inputs.items()
        }
        out = np.ones_like(expected)
        if not text.startswith(("masked_select", "nonzero", "packbits")):
            out = steps.in_some_format(out)
        if isinstance(out, Formatted):
            expected = to_memory(expected, out.format)
        if memory_of(out).nbytes <= 2**20:
            got = client.eval(text, out=out, flags=flags, **inputs)
            assert_same_values(got, expected, f"{text} of {describe(*steps.inputs.values())}")


@pytest.mark.parametrize("name", DEVICE_FORMATS)
def test_padding_is_never_counted_and_scatter_keeps_logical_order(client, name):
    shape = (2, 20, 3, 21)
    mask = Samples(0).rng.random(shape) < 0.5
    x, source = formatted(np.zeros(shape, "f4"), name), np.arange(mask.sum(), dtype="f4")
    assert client.run("Count", formatted(mask, name)) == mask.sum()
    assert client.run("All", formatted(np.ones(shape, bool), name, filler=0))
    client.run("MaskedScatter", x, formatted(mask, name), source, out=x)
    expected = NumpySteps.masked_scatter(np.zeros(shape, "f4"), mask, source)
    assert_same(x.memory, to_memory(expected, name))
    assert_same(client.run("MaskedSelect", x, mask), source)
    assert_same(client.run("Equal", x, 0), to_memory(expected == 0, name))


def test_an_input_in_the_outputs_memory_with_other_blocks_is_read_as_it_was(client):
    x = Samples(0).values(np.dtype("i1"), (2, 64, 3, 5))
    blocked = formatted(x, "NC1HWC0")
    out = Formatted(blocked.memory.view(bool).reshape(2, 4, 3, 5, 16), "NC1HWC0", x.shape)
    assert_same(client.run("Less", blocked, 3, out=out), to_memory(x < 3, "NC1HWC0"))


def test_large_tensors_on_threads(client):
    x = Samples(0).values(np.dtype("f8"), (3, 50, 70, 71))
    blocked = formatted(x, "NC1HWC0")
    assert_same(client.run("Less", blocked, x[::-1]), to_memory(x < x[::-1], "NC1HWC0"))
    assert_same(client.eval("masked_select(x, x > 2)", x=blocked), x[x > 2])
    assert client.eval("count(x > 2)", x=blocked) == (x > 2).sum()


MEMORY = np.zeros(4096, "i4")


@pytest.mark.parametrize(
    ("op", "tensor", "options", "words"),
    [
        ("Any", Formatted(MEMORY, "NC1HWC0", (1, 1, 1, 1, 1)), {}, "at most 4 axes"),
        ("Any", Formatted(MEMORY, "NHWC", (2, 3), "CX"), {}, "'CX' must name different axes"),
        ("Any", Formatted(MEMORY, "FRACTAL_NZ", (20,)), {}, "a multiple of 16 elements, not 20"),
        ("Any", Formatted(MEMORY, "NC1HWC0", (1, 3, 20, 20)), {}, "bytes 0 to 25600, but its"),
        ("UnpackBits", Formatted(MEMORY, "NHWC", (2, 3)), {}, "packed bits have no format"),
        (
            "NonZero",
            MEMORY,
            {"out": Formatted(MEMORY.view("i8"), "NHWC", (9, 1))},
            "cannot be NHWC",
        ),
        ("TransData", MEMORY, {"src_format": "NHWC"}, "src_format is NHWC, but the tensor is"),
        ("TransData", MEMORY, {"dst_format": "FRACTAL_Z"}, "dst_format must be one of"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(client, op, tensor, options, words):
    with pytest.raises(OpkilnError, match=re.escape(words)):
        client.run(op, tensor, **options)
