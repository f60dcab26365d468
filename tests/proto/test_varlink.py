"""What Varlink asks of a service: `oneway`, `upgrade`, and no keys of its own."""

import json
import re
import socket

import pytest

from daemon import wait_for
from memfd import memfd
from records import Ops, json_lines, record
from service import as_import, endless_count, stopped
from wire import Wire, assert_refused, encode


def test_oneway_changes_are_made_though_their_sender_has_gone(daemon):
    def importing(name):
        return encode("ImportOps", as_import(record(name)), oneway=True)

    Ops(daemon).add("user", record("Old"))
    text = json_lines(record("Sent")).encode()
    with_fd = encode(
        "ImportOps", {"files": [{"name": "f", "size": len(text)}], "fd": 0}, oneway=True
    )
    padding = encode("GetOp", {"op": "x" * 20_000}, oneway=True)  # more than is read at once
    sessions = [
        *([importing(f"Alone{i}")] for i in range(10)),
        [
            importing("Brief"),
            padding,
            encode("RemoveOps", {"ops": ["Brief", "Old"]}, oneway=True),
            importing("Last"),
        ],
        [encode("Hello"), encode("ListOps", more=True), importing("AfterReplies")],
        [encode("Run", endless_count()), importing("AfterRun")],
        [encode("ListCatalogs"), encode("ImportOps", as_import(record("Unwanted")))],
    ]
    with stopped(daemon), memfd(text) as file:
        for calls in sessions:
            with Wire(daemon.socket) as wire:
                wire.socket.sendall(b"".join(calls))
        with Wire(daemon.socket) as wire:
            socket.send_fds(wire.socket, [with_fd], [file.fileno()])
    wanted = {*(f"Alone{i}" for i in range(10)), "Last", "AfterReplies", "AfterRun", "Sent"}
    wait_for(lambda: daemon.status()["connections"] == 1, "the senders to go")
    Ops(daemon).add("other", record("Later"))  # changes are made in order
    assert set(Ops(daemon).names("--catalog user")) == wanted


REFUSED_EARLY = {
    "too deep": b'"parameters": ' + b"[" * 40 + b"]" * 40,
    "too many values": b'"parameters": [' + b"1," * 5000 + b"1]",
    "too long": b'"parameters": {"oneway": true, "op": "' + b'x\\"{' * (9 << 18) + b'"}',
    "a NUL": b'"parameters": {"op": "\\u0000"}',
    "broken": b'"parameters": {"oneway": true,, "op": "\\"oneway\\":true"}',
    "no fd": b'"parameters": {"fd": 0}',
    "a wrong flag": b'"more": 1',
    "an upgrade": b'"upgrade": true',
}


@pytest.mark.parametrize("kind", REFUSED_EARLY)
def test_a_oneway_call_gets_no_reply_however_early_it_is_refused(wire, kind):
    members = [b'"method": "io.opkiln.GetOp"', REFUSED_EARLY[kind]]
    for ordered in ([b'"oneway":true', *members], [*members, b'\n"oneway" : true ']):
        wire.socket.sendall(b"{" + b",".join(ordered) + b"}\0")
    wire.assert_serves()
    wire.socket.sendall(b"{" + b",".join([*members, b'"oneway": false']) + b"}\0")
    assert "error" in wire.receive()
    wire.assert_serves()


def test_a_call_that_asks_for_an_upgrade_is_refused_and_not_made(wire):
    wire.send("ImportOps", as_import(record("A"), catalog="upgraded"), upgrade=True)
    assert_refused(wire.receive(), "InvalidMessage", "no method can upgrade the connection")
    wire.send("ListCatalogs", upgrade=False)
    assert "upgraded" not in [each["name"] for each in wire.receive()["parameters"]["catalogs"]]


def receive_with_fd(wire):
    message, fds, _, _ = socket.recv_fds(wire.socket, 1 << 16, 2)
    (fd,) = fds
    socket.close(fd)
    return json.loads(message[:-1])


def test_an_fd_is_named_in_the_parameters_and_beside_them_where_it_always_was(wire):
    for method, parameters in (("Hello", {"strict": True}), ("Backup", {})):
        wire.send(method, parameters)
        reply = receive_with_fd(wire)
        assert (list(reply), reply["parameters"]["fd"]) == (["parameters"], 0)
    wire.send("Hello")
    assert receive_with_fd(wire)["fds"] == 1

    with memfd(bytes(8)) as file:
        for call in (encode("RegisterBuffer", {"fd": 0}), encode("RegisterBuffer", fds=1)):
            socket.send_fds(wire.socket, [call], [file.fileno()])
            assert wire.receive()["parameters"]["size"] == 8
    assert_refused(wire.call("RegisterBuffer", {"fd": 0}), "InvalidMessage", "none arrived")


def test_the_interface_has_no_type_that_systemd_cannot_parse(wire):
    """Those are items that may be null, and a named type inside a nameless one."""
    reply = wire.call("org.varlink.service.GetInterfaceDescription", {"interface": "io.opkiln"})
    text = re.sub(r"#.*", "", reply["parameters"]["description"])
    assert not re.findall(r"\]\?|: [?\[\]]*\([^()]*: [?\[\]]*[A-Z]", text)
