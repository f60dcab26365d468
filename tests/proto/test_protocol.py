"""The wire: a stock Varlink client, buffers, pipelining, and every kind of bad message."""

import base64
import os
import re
import socket
from pathlib import Path

import numpy as np
import pytest
import varlink

from daemon import wait_for
from memfd import SEAL_SHRINK, SEAL_WRITE, memfd
from wire import (
    Wire,
    assert_refused,
    encode,
    from_inline,
    inline,
    small_run,
)

FOUR = inline(np.arange(4, dtype="f4"))


def tensor(**changes):
    return {"tensor": FOUR["tensor"] | changes}


def comparing(first):
    return {"op": "Less", "inputs": [first, {"scalar": "1"}]}


def test_a_stock_client_discovers_and_calls_the_interface(warm_daemon):
    with varlink.Client(f"unix:{warm_daemon.socket}") as stock:
        with stock.open("org.varlink.service") as service:
            assert "io.opkiln" in service.GetInfo()["interfaces"]
        with stock.open("io.opkiln") as opkiln:
            request = small_run()
            out = opkiln.Run(request["op"], request["inputs"])["out"]
            assert from_inline(out).tolist() == [False, False, True, True]
            assert opkiln.GetOp("is_in")["record"]["op_name"] == "IsIn"
            assert len(opkiln.ListOps()["records"]) >= 9
            assert opkiln.GetStatus()["pid"] == warm_daemon.process.pid
            assert "vector" in opkiln.Explain(request["op"], request["inputs"])["ir"]
            with pytest.raises(varlink.VarlinkError) as refusal:
                opkiln.GetOp("Nothing")
            assert refusal.value.error() == "io.opkiln.UnknownOperator"


def test_the_daemon_takes_every_method_and_parameter_that_it_describes(wire):
    reply = wire.call("org.varlink.service.GetInterfaceDescription", {"interface": "io.opkiln"})
    methods = re.findall(
        r"^method (\w+)\((.*?)\) ->", reply["parameters"]["description"], re.M | re.S
    )
    assert len(methods) >= 12
    for name, parameters in methods:
        if name not in ("Stop", "ClearCache"):
            reply = wire.call(name, dict.fromkeys(re.findall(r"(\w+):", parameters)))
            assert not reply.get("error", "").startswith("org.varlink"), reply


@pytest.mark.parametrize(
    ("parameters", "error", "words"),
    [
        (small_run(op="Greatest"), "UnknownOperator", "'Greatest'; the operators are Equal, "),
        ({"inputs": []}, "InvalidArgument", "'op' is missing"),
        ({"op": "Less", "inputs": [FOUR]}, "InvalidArgument", "takes 2 inputs (x1, x2), not 1"),
        ({"op": "Less", "inputs": [FOUR, 1]}, "InvalidArgument", "x2: an input is"),
        ({"op": "Less", "inputs": [FOUR, {"scalar": "1,5"}]}, "InvalidArgument", "'1,5' is not"),
        (comparing(tensor(dtype="complex64")), "InvalidDtype", "'complex64'; the dtypes are bool"),
        (comparing(tensor(shape=[5])), "InvalidBuffer", "bytes 0 to 20, but its buffer has 16"),
        (comparing(tensor(strides=[-4])), "InvalidBuffer", "bytes -12 to 4"),
        (comparing(tensor(offset=-1)), "InvalidBuffer", "offset -1 is outside"),
        (comparing(tensor(shape=[-4])), "InvalidShape", "[-4] has a negative extent"),
        (comparing(tensor(shape=[2**40, 2**40])), "InvalidShape", "1099511627776] overflows"),
        (comparing(tensor(shape=[2**20], strides=[2**50])), "InvalidShape", "spans 2^61 bytes"),
        (comparing(tensor(shape=[2**64])), "LimitExceeded", "'shape' overflows"),
        (comparing(tensor(shape=[1.5])), "InvalidArgument", "1.5, which is not an integer"),
        (comparing(tensor(shape=[1] * 17)), "LimitExceeded", "17 items, and the limit is 16"),
        (comparing(tensor(strides=[4, 4])), "InvalidShape", "1 extents, but there are 2 strides"),
        (comparing(tensor(shape=[2**21], strides=[0])), "LimitExceeded", "has 2097152 bytes"),
        (comparing(tensor(data="AA*A")), "InvalidArgument", "not base64, at character 3"),
        (comparing(tensor(data=None, buffer=7)), "InvalidBuffer", "buffer 7 is not registered"),
        (comparing(inline(np.zeros(2**20 + 1, "u1"))), "LimitExceeded", "1048577 bytes are inline"),
        (small_run() | {"rules": "jax"}, "InvalidArgument", "the rules are numpy, torch"),
        (small_run() | {"attrs": {"x": "1"}}, "InvalidArgument", "no attribute 'x'; it has none"),
        (small_run(op="CompareScalar"), "InvalidArgument", "cmp_mode is required: one of LT,GT"),
        (
            small_run(op="CompareScalar") | {"attrs": {"cmp_mode": "GE", "count": "5"}},
            "InvalidShape",
            "count is 5, but src has 4 elements",
        ),
        (
            small_run(op="IsIn") | {"attrs": {"invert": "maybe"}},
            "InvalidArgument",
            "invert must be true or false, not 'maybe'",
        ),
        (
            {"op": "MaskedScatter", "inputs": [FOUR, FOUR, FOUR]},
            "InvalidDtype",
            "mask cannot be float32; with x float32, it takes bool, uint8",
        ),
        (
            {"op": "MaskedScatter", "inputs": [FOUR, inline(np.ones(3, "?")), FOUR]},
            "InvalidShape",
            "mask has shape [3], which does not broadcast with [4]",
        ),
    ],
)
def test_a_bad_request_names_its_cause(wire, parameters, error, words):
    assert_refused(wire.call("Run", parameters), error, words)
    wire.assert_serves()


@pytest.mark.parametrize(
    ("message", "error", "words"),
    [
        (b'{"method": "io.opkiln.GetStatus"', "InvalidMessage", "broken JSON at byte 32"),
        (b"", "InvalidMessage", "broken JSON"),
        (b"\xff\xfe{}", "InvalidMessage", "broken JSON at byte 0"),
        (b"[1]", "InvalidMessage", "not an object"),
        (b"{}", "InvalidMessage", "'method' is missing"),
        (b'{"method": "io.opkiln.Stop\\u0000x"}', "InvalidMessage", "\\u0000"),
        (b'{"method": "io.opkiln.RegisterBuffer", "fds": 1}', "InvalidMessage", "none arrived"),
        (b"[" * 100_000, "LimitExceeded", "deeper than 32"),
        (b"[" + b"1," * 100_000, "LimitExceeded", "more than 4096 values"),
        (b" " * (9 << 20), "LimitExceeded", "longer than 8388608 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_names_its_cause(wire, message, error, words):
    wire.socket.sendall(message + b"\0")
    assert_refused(wire.receive(), error, words)
    wire.assert_serves()


def test_unknown_names_get_the_standard_errors(wire):
    assert wire.call("Bake")["error"] == "org.varlink.service.MethodNotFound"
    assert wire.call("io.other.Run")["error"] == "org.varlink.service.InterfaceNotFound"
    assert wire.call("GetOp", {"name": "Less"}) == {
        "error": "org.varlink.service.InvalidParameter",
        "parameters": {"parameter": "name"},
    }


def test_no_served_run_can_be_for_a_gpu(wire):
    assert_refused(wire.call("Hello", {"isa": "sm_90"}), "VersionMismatch", "another architecture")
    assert "error" in wire.call("Run", {"op": "IsNan", "inputs": [], "target": "sm_90"})


def test_a_key_from_a_client_is_checked(wire):
    abi = wire.call("Hello")["parameters"]["abi"]
    junk = base64.b64encode(b"\xff" * 30).decode()
    assert_refused(
        wire.call("GetImage", {"abi": abi, "key": junk}), "InvalidArgument", "kernel key"
    )
    assert_refused(wire.call("GetImage", {"abi": 0, "key": ""}), "VersionMismatch", "launch ABI 0")
    assert_refused(wire.call("Hello", {"cpu": "z80"}), "InvalidArgument", "unknown CPU 'z80'")


def test_pipelined_replies_keep_their_order_and_oneway_calls_get_none(daemon):
    dtypes = ["f4", "i2", "f4", "u8", "f2"] * 40
    with Wire(daemon.socket) as wire:
        calls = [encode("Run", small_run() | {"out_dtype": np.dtype(each).name}) for each in dtypes]
        wire.socket.sendall(encode("GetOp", {"op": "Nothing"}, oneway=True).join(calls))
        wire.socket.shutdown(socket.SHUT_WR)
        for dtype in dtypes:
            out = from_inline(wire.receive()["parameters"]["out"])
            assert (out.dtype, out.tolist()) == (dtype, [0, 0, 1, 1])
        assert wire.socket.recv(1) == b""


def test_a_message_may_arrive_a_byte_at_a_time(wire):
    for byte in encode("GetOp", {"op": "Less"}):
        wire.socket.send(bytes([byte]))
    assert wire.receive()["parameters"]["record"]["op_name"] == "Less"


def test_a_run_reads_and_writes_a_registered_memfd(wire):
    with memfd(bytes([9, 1, 5, 2, 7, 0, 0, 9, 3, 0xEE, 0xEE, 0xEE])) as file:
        handle = wire.buffer(file)
        view = {"dtype": "uint8", "buffer": handle}
        request = {
            "op": "CompareScalar",
            "inputs": [{"tensor": view | {"shape": [8], "offset": 1}}, {"scalar": "3"}],
            "attrs": {"cmp_mode": "GE"},
            "out": view | {"shape": [1], "offset": 10},
        }
        assert wire.call("Run", request) == {"parameters": {}}
        assert os.pread(file.fileno(), 3, 9) == b"\xee\xca\xee"

        past_the_end = request | {"out": view | {"shape": [3], "offset": 10}}
        assert_refused(
            wire.call("Run", past_the_end), "InvalidBuffer", "10 to 13, but its buffer has 12"
        )
        assert wire.call("ReleaseBuffer", {"buffer": handle}) == {"parameters": {}}
        assert_refused(wire.call("Run", request), "InvalidBuffer", "is not registered")


def test_one_memfd_registered_twice_is_seen_to_overlap(wire):
    values = np.arange(200, dtype="u1") % 3
    with memfd(values.tobytes()) as file:
        views = [{"dtype": "uint8", "shape": [199], "buffer": wire.buffer(file)} for _ in range(2)]
        request = comparing({"tensor": views[0]}) | {"out": views[1] | {"offset": 1}}
        assert wire.call("Run", request) == {"parameters": {}}
        assert os.pread(file.fileno(), 199, 1) == (values[:199] < 1).tobytes()


def test_a_buffer_that_could_shrink_or_cannot_be_written_is_refused(wire):
    with memfd(bytes(8), seals=0) as unsealed, open(__file__) as plain:
        assert_refused(wire.register(unsealed), "InvalidBuffer", "not sealed against shrinking")
        assert_refused(wire.register(plain), "InvalidBuffer", "not a memfd")
    with memfd(bytes(8), SEAL_SHRINK | SEAL_WRITE) as constant:
        out = {"dtype": "bool", "shape": [4], "buffer": wire.buffer(constant)}
        assert_refused(
            wire.call("Run", small_run() | {"out": out}), "InvalidBuffer", "is read-only"
        )
    wire.assert_serves()


def test_a_client_leaves_no_fd_or_mapping_behind(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    wait_for(lambda: daemon.status()["connections"] == 1, "the probes to go")
    n_fds = len(list((process / "fd").iterdir()))
    with Wire(daemon.socket) as wire, memfd(bytes(8)) as file:
        wire.buffer(file)
        socket.send_fds(wire.socket, [encode("GetStatus")], [file.fileno()] * 20)
        wire.receive()
        assert "memfd:test" in (process / "maps").read_text()
        socket.send_fds(wire.socket, [b'{"method":'], [file.fileno()])
    wait_for(lambda: "memfd:test" not in (process / "maps").read_text(), "the buffer to go")
    wait_for(lambda: len(list((process / "fd").iterdir())) <= n_fds, "the fds to close")
