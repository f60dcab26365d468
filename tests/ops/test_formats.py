"""Kernels on tensors in device formats give what they give on the same tensors as ND."""

import itertools
import re

import numpy as np
import pytest

from device import ALL_FORMATS, DEVICE_FORMATS, FORMATS_3D, formatted, memory_of, to_memory
from libopkiln import DTYPES, SERVED, Formatted, OpkilnError
from numpy_steps import NumpySteps
from samples import Samples, assert_same, describe
from steps import Steps, assert_same_values

FORMATS = ["ND", *DEVICE_FORMATS]


@pytest.mark.parametrize(
    ("name", "shape", "device_shape", "index", "offset"),
    [
        ("NC1HWC0", (2, 20, 3, 5), (2, 2, 3, 5, 16), (1, 17, 2, 4), 945),
        ("FRACTAL_NZ", (20, 40), (3, 2, 16, 16), (17, 35), 1299),
        ("NHWC", (2, 20, 3, 5), (2, 3, 5, 20), (1, 17, 2, 4), 597),
        ("HWCN", (2, 20, 3, 5), (3, 5, 20, 2), (1, 17, 2, 4), 595),
        ("FRACTAL_Z", (2, 20, 3, 5), (30, 1, 16, 16), (1, 17, 2, 4), 7441),
        ("C1HWNCoC0", (2, 20, 3, 5), (2, 3, 5, 2, 16, 16), (1, 17, 2, 4), 15121),
        ("NDC1HWC0", (2, 20, 2, 3, 5), (2, 2, 2, 3, 5, 16), (1, 17, 1, 0, 4), 1745),
        ("FRACTAL_Z_3D", (2, 20, 2, 3, 5), (60, 1, 16, 16), (1, 17, 1, 0, 4), 12561),
        ("NDHWC", (2, 20, 2, 3, 5), (2, 2, 3, 5, 20), (1, 17, 1, 0, 4), 997),
        ("DHWCN", (2, 20, 2, 3, 5), (2, 3, 5, 20, 2), (1, 17, 1, 0, 4), 795),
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
    for shape in [
        (2, 53, 3, 35),
        (1, 64, 16, 32),
        (3, 3, 1, 17),
        (2, 1, 2, 1),
        (2, 0, 3, 4),
        (19, 5, 2, 1),
    ]:
        x = Samples(0).values(np.dtype(dtype), shape)
        for target in FORMATS:
            out = formatted(np.ones_like(x), target)
            got = client.run(
                "TransData", formatted(x, source), out=out, flags=SERVED * (shape[0] == 3)
            )
            assert_same(got, memory_of(formatted(x, target, filler=0)), source, target, shape)


@pytest.mark.parametrize("dtype", ["i1", "f2"])
def test_trans_data_between_the_formats_of_five_axes(client, dtype):
    names = ["NCDHW", "FRACTAL_NZ", *FORMATS_3D]
    for shape in [(18, 53, 2, 3, 2), (16, 32, 1, 2, 2), (1, 1, 3, 1, 2), (2, 3, 0, 1, 2)]:
        x = Samples(0).values(np.dtype(dtype), shape)
        for source, target in itertools.product(names, names):
            out = formatted(np.ones_like(x), target)
            got = client.run(
                "TransData",
                formatted(x, source),
                out=out,
                flags=SERVED * (shape[0] == 1),
                src_format=source,
                dst_format=target,
            )
            assert_same(got, to_memory(x, target), source, target, shape)


@pytest.mark.parametrize("name", [name for name in ALL_FORMATS if name != "FRACTAL_NZ"])
def test_a_short_shape_is_padded_in_every_format(client, name):
    x = Samples(0).values(np.dtype("f2"), (18, 20))
    for letters in ["", "CN", "NC", "WN", *(["DC"] if name in FORMATS_3D else [])]:
        out = formatted(np.ones_like(x), name, letters)
        assert_same(client.run("TransData", x, out=out), to_memory(x, name, letters), letters)
        assert_same(client.run("TransData", out, dst_format="ND"), x, letters)


@pytest.mark.parametrize(
    ("dtype", "shape", "groups", "device_shape"),
    [
        ("f2", (40, 1, 3, 3), 40, (27, 1, 16, 16)),
        ("f2", (32, 4, 3, 2), 8, (12, 1, 16, 16)),
        ("f2", (15, 7, 1, 2), 3, (4, 1, 16, 16)),
        ("f2", (64, 16, 1, 1), 2, (2, 2, 16, 16)),
        ("i1", (120, 24, 2, 1), 10, (18, 3, 16, 32)),
    ],
)
@pytest.mark.parametrize("flags", [0, SERVED])
def test_fractal_z_with_groups(client, dtype, shape, groups, device_shape, flags):
    x = np.random.default_rng(0).integers(1, 60, shape).astype(dtype)

    def memory(values):
        return to_memory(values, "FRACTAL_Z", groups=groups)

    got = client.run("TransData", x, dst_format="FRACTAL_Z", groups=groups, flags=flags)
    assert got.shape == device_shape
    assert_same(got, memory(x))
    weights = formatted(x, "FRACTAL_Z", groups=groups)
    assert_same(client.run("TransData", weights, dst_format="ND", flags=flags), x)
    assert_same(client.eval("max(x, (0, 2))", x=weights, flags=flags), x.max((0, 2)))
    assert_same(client.eval("masked_select(x, x < 9)", x=weights, flags=flags), x[x < 9])
    assert_same(client.eval("x + x", x=weights, flags=flags), memory(x + x))
    assert_same(client.eval("x + x", x=weights, out=weights, flags=flags), memory(x + x))


def test_tensors_with_groups_may_not_overlap_as_outputs_nor_be_prepared_as_a_set(client):
    x = np.ones((4, 2, 1, 1), "f2")
    out = formatted(x, "FRACTAL_Z", groups=2)
    with pytest.raises(OpkilnError, match="overlap"):
        client.eval_all("x + 1, x + 2", [out, out], x=x)
    with pytest.raises(OpkilnError, match="takes no tensor with groups"):
        client.set(out)


@pytest.mark.parametrize(
    ("name", "reshape_type", "groups"),
    [("NC1HWC0", "", 1), ("FRACTAL_Z", "N", 1), ("FRACTAL_Z", "N", 4)],
)
def test_a_body_lays_a_formatted_vector_along_an_axis(client, name, reshape_type, groups):
    x, bias = np.arange(240, dtype="f4").reshape(2, 20, 3, 2), np.arange(20, dtype="f4")
    got = client.run(
        "BiasAdd", formatted(x, name), formatted(bias, name, reshape_type, groups=groups)
    )
    assert_same(got, to_memory(x + bias[:, None, None], name))


def test_groups_lie_along_the_diagonal_of_a_fractal(client):
    x = np.arange(1, 9, dtype="f2").reshape(4, 2, 1, 1)
    fractal = client.run("TransData", x, dst_format="FZ", groups=2)[0, 0]
    assert fractal[:4, :4].tolist() == [[1, 2, 0, 0], [3, 4, 0, 0], [0, 0, 5, 6], [0, 0, 7, 8]]
    turned = formatted(x.reshape(2, 4), "FRACTAL_Z", "CN", groups=2)
    assert_same(client.run("TransData", turned, dst_format="ND"), x.reshape(2, 4))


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
        self.usual = samples.choice(ALL_FORMATS[2:])

    def in_some_format(self, value):
        if not isinstance(value, np.ndarray) or value.ndim < 2 or self.samples.chance(0.15):
            return value
        name = self.usual if self.samples.chance(0.7) else self.samples.choice(ALL_FORMATS)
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
        if any(np.asarray(memory_of(each)).nbytes > 2**20 for each in (out, *inputs.values())):
            flags = 0
        got = client.eval(text, out=out, flags=flags, **inputs)
        assert_same_values(got, expected, f"{text} of {describe(*steps.inputs.values())}")


@pytest.mark.parametrize("name", ALL_FORMATS)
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


@pytest.mark.parametrize("dtype", ["i1", "f2"])
@pytest.mark.parametrize("channels", [3, 16, 21])
def test_the_padding_of_few_channels_is_cleared_in_every_box(client, dtype, channels):
    x = Samples(0).values(np.dtype(dtype), (2, channels, 97, 101))
    blocked = formatted(x, "NC1HWC0")
    for text, expected in [("x != 3", x != 3), ("where(x != 3, 1, x)", np.where(x != 3, 1, x))]:
        out = formatted(np.zeros_like(expected), "NC1HWC0", filler=1)
        assert_same(client.eval(text, out=out, x=blocked), to_memory(expected, "NC1HWC0"))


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
        ("TransData", MEMORY, {"dst_format": "FRACTAL_ZN_RNN"}, "no kernel runs on FRACTAL_ZN_RNN"),
        ("TransData", MEMORY, {"dst_format": "NCWH"}, "unknown format 'NCWH'; the formats are ND,"),
        ("Any", Formatted(MEMORY, "NDC1HWC0", (1,) * 6), {}, "at most 5 axes"),
        (
            "Any",
            Formatted(MEMORY, "FRACTAL_Z", (6, 1, 1, 1), groups=4),
            {},
            "4 groups do not divide N",
        ),
        (
            "Any",
            Formatted(MEMORY, "FRACTAL_Z", (6, 1, 1, 1), groups=-1),
            {},
            "groups must be from 1",
        ),
        (
            "Any",
            Formatted(MEMORY, "NC1HWC0", (6, 1, 1, 1), groups=2),
            {},
            "only FRACTAL_Z has groups",
        ),
        (
            "TransData",
            MEMORY[:4],
            {"dst_format": "FRACTAL_Z_3D", "groups": 2},
            "only FRACTAL_Z has groups",
        ),
        (
            "TransData",
            MEMORY,
            {"dst_format": "FRACTAL_Z", "groups": 0},
            "groups must be an integer from 1",
        ),
        (
            "TransData",
            Formatted(MEMORY, "FRACTAL_Z", (6, 1, 1, 1)),
            {"groups": 2},
            "groups is 2, but the input has 1",
        ),
    ],
)
def test_what_a_format_cannot_hold_is_refused(client, op, tensor, options, words):
    with pytest.raises(OpkilnError, match=re.escape(words)):
        client.run(op, tensor, **options)
