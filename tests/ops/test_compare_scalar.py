"""CompareScalar's repeat forms: worked examples, refusals, and each way of asking for one."""

import base64

import numpy as np
import pytest

from device import to_memory
from libopkiln import SERVED, Formatted, OpkilnError


def lanes(bits):
    return np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()


@pytest.mark.parametrize("flags", [0, SERVED])
def test_a_lane_reads_its_element_and_the_others_keep_their_bits(client, flags):
    x, out = client.shared(np.arange(512, dtype="f2")), client.shared(np.zeros(32, "u1"))
    form = {"repeat_times": 2, "src_blk_stride": 2, "src_rep_stride": 16, "flags": flags}
    client.run("CompareScalar", x, 289, out=out, cmp_mode="EQ", mask=128, **form)
    assert lanes(out) == [145]
    client.run("CompareScalar", x, 0, out=out, cmp_mode="GE", mask_high=2**63, **form)
    assert lanes(out) == [127, 145, 255]
    client.run("CompareScalar", x, 0, out=out, cmp_mode="LT", mask=18, **form)
    assert lanes(out) == [127, 255]


def test_no_repeats_do_nothing(client):
    out = np.full(4, 0xAB, "u1")
    form = {"cmp_mode": "EQ", "mask": 64, "repeat_times": 0}
    client.run("CompareScalar", np.zeros(0, "f4"), 0, out=out, **form)
    assert out.tolist() == [0xAB] * 4


def test_the_output_may_lie_over_the_source(client):
    x = np.arange(40 * 64, dtype="i4") % 7
    expected = np.packbits(x > 3, bitorder="little")
    out = x.view("u1")[-expected.size :]
    client.run("CompareScalar", x, 3, out=out, cmp_mode="GT", mask=64, repeat_times=40)
    assert out.tolist() == expected.tolist()


def test_a_source_in_a_device_format_is_read_in_logical_order(client):
    x = (np.arange(2 * 20 * 3 * 5) % 11).astype("f4").reshape(2, 20, 3, 5)
    source = Formatted(to_memory(x, "NC1HWC0"), "NC1HWC0", x.shape)
    got = client.run("CompareScalar", source, 5, cmp_mode="LE", mask=64, repeat_times=9)
    assert got.tolist() == np.packbits(x.ravel()[:576] <= 5, bitorder="little").tolist()


@pytest.mark.parametrize(
    ("dtype", "attrs", "message"),
    [
        ("f4", {"mask": 0}, "mask must be from 1 to 64 for float32, not 0"),
        ("f4", {"mask": 65}, "mask must be from 1 to 64 for float32, not 65"),
        ("f2", {"mask": 129}, "mask must be from 1 to 128 for float16, not 129"),
        ("f4", {"mask_low": 0, "mask_high": 0}, "the bitwise mask has no lane"),
        ("f4", {"mask_low": 1, "mask_high": 1}, "has lane 64, but a repeat of float32 has 64"),
        ("f8", {"mask_low": 2**32}, "has lane 32, but a repeat of float64 has 32"),
        ("f4", {"mask_low": -1}, "mask_low must be from 0 to 18446744073709551615, not -1"),
        ("f4", {"mask": 1, "mask_low": 1}, "give mask, or mask_low and mask_high, not both"),
        ("f4", {"mask": 1, "count": 64}, "give count or mask, not both"),
        ("f4", {}, "repeat_times needs mask"),
        ("f4", {"mask": 1, "repeat_times": None}, "mask needs repeat_times"),
        ("f4", {"mask": 1, "repeat_times": 256}, "repeat_times must be from 0 to 255, not 256"),
        ("f4", {"mask": 1, "src_rep_stride": -8}, "src_rep_stride must be from 0 to 4294967295"),
        ("f4", {"mask": 1, "src_blk_stride": 2**32}, "src_blk_stride must be from 0 to"),
        ("f4", {"mask": 9, "src_blk_stride": 2**32 - 1}, "lane 8 of repeat 0 reads element 3435"),
        ("f4", {"mask": 1, "repeat_times": 3}, "192 bits need 24 bytes, but the output has 16"),
        ("i1", {"mask": 1}, "a repeat of int8 would have 256 lanes"),
        ("?", {"mask": 1}, "a repeat of bool would have 256 lanes"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(client, dtype, attrs, message):
    out = np.zeros(16, "u1")
    attrs = {k: v for k, v in ({"repeat_times": 1} | attrs).items() if v is not None}
    with pytest.raises(OpkilnError, match=message):
        client.run("CompareScalar", np.zeros(256, dtype), 0, out=out, cmp_mode="EQ", **attrs)
    assert not out.any()


def test_in_the_protocol_an_inline_result_starts_as_zeros(wire):
    data = base64.b64encode(np.ones(128, "f4").tobytes()).decode()
    request = {
        "op": "CompareScalar",
        "inputs": [{"tensor": {"dtype": "float32", "shape": [128], "data": data}}, {"scalar": "1"}],
        "attrs": {"cmp_mode": "EQ", "mask_low": "0x8000000000000005", "repeat_times": "2"},
    }
    out = wire.call("Run", request)["parameters"]["out"]
    assert lanes(np.frombuffer(base64.b64decode(out["data"]), "u1")) == [0, 2, 63, 64, 66, 127]


@pytest.mark.parametrize("where", [[], ["--served"]])
@pytest.mark.parametrize("mask", ["mask=3", "mask_low=0x7"])
def test_on_the_command_line(warm_daemon, tmp_path, where, mask):
    np.save(tmp_path / "x.npy", np.arange(200, dtype="f4"))
    attrs = [f"--attr={a}" for a in ("cmp_mode=NE", mask, "repeat_times=2", "src_rep_stride=16")]
    request = ["CompareScalar", tmp_path / "x.npy", 129, *attrs, *where]
    done = warm_daemon.cli("run", *request, "-o", tmp_path / "bits.npy")
    assert done.returncode == 0, done.stderr
    assert lanes(np.load(tmp_path / "bits.npy")) == [0, 1, 2, 64, 66]
    assert "x float>" in warm_daemon.cli("explain", *request).stdout  # a vector, in the IR
