"""Several outputs and several kernels, on the wire."""

import numpy as np
import pytest

from memfd import memfd
from wire import assert_refused, from_inline, inline

X = np.arange(6, dtype="i4").reshape(2, 3)
SUMS = {"dtype": "int64", "shape": [2]}


def run(text, x=None, **parameters):
    return {"expression": text, "names": ["x"], "inputs": [x or inline(X)], **parameters}


def repeated(*shape):
    return {"tensor": inline(X[0, 1:2])["tensor"] | {"shape": shape, "strides": [0] * len(shape)}}


def test_outputs_come_back_in_a_list_with_their_counts(wire):
    reply = wire.call("Run", run("sum(x, 1), masked_select(x, x > 3)"))["parameters"]
    assert [from_inline(each).tolist() for each in reply["outs"]] == [[3, 12], [4, 5]]
    assert reply["counts"] == [0, 2]
    reply = wire.call("Run", run("sum(x, 1), masked_select(x, x > 3)", only_count=True))
    assert reply["parameters"]["counts"] == [0, 2]


def test_an_output_in_a_buffer_is_null_there(wire):
    with memfd(bytes(16)) as file:
        outs = [SUMS | {"buffer": wire.buffer(file)}, SUMS]
        first, second = wire.call("Run", run("sum(x, 1), prod(x, 1)", outs=outs))["parameters"][
            "outs"
        ]
        file.seek(0)
        assert (first, np.frombuffer(file.read(), "i8").tolist()) == (None, [3, 12])
    assert from_inline(second).tolist() == [0, 60]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"out": SUMS}, "it has 2 outputs, but the call gives 1"),
        ({"outs": [SUMS] * 3}, "but the call gives 3"),
        ({"outs": [SUMS, 7]}, "out1: it must be a tensor"),
        ({"out": SUMS, "outs": [SUMS] * 2}, "give 'out' or 'outs', not both"),
        ({"out_dtype": "int8"}, "'out_dtype' is for one output"),
    ],
)
def test_outputs_that_do_not_fit_are_refused(wire, parameters, words):
    reply = wire.call("Run", run("sum(x, 1), prod(x, 1)", **parameters))
    assert_refused(reply, "InvalidArgument", words)


def test_selections_too_long_for_a_reply_say_how_long(wire):
    reply = wire.call("Run", run("masked_select(x, x > 0), nonzero(x < 0)", repeated(300_000)))
    assert_refused(reply, "InvalidShape", "come back inline")
    assert reply["parameters"]["counts"] == [300_000, 0]


@pytest.mark.parametrize("text", ["sum(x)", "max(x - mean(x, 1, keepdims=true))", "var(x, 0)"])
def test_an_endless_reduction_stops_at_its_deadline(wire, text):
    shape = (2**16, 2**34) if "max" in text else (2**50, 16)
    assert_refused(wire.call("Run", run(text, repeated(*shape), timeout_ms=50)), "TimedOut", "")
    wire.assert_serves()


def test_warming_compiles_every_kernel_of_a_program(daemon):
    with daemon.client() as client:
        call = run("x - max(x, 1, keepdims=true)")
        assert [client.call("Warm", **call)["compiled"] for _ in range(2)] == [True, False]
        client.eval(call["expression"], x=X)
    assert daemon.status()["compiles"] == 2
