"""Many users on one daemon: who may do what, whose code runs where, quotas and fairness."""

import contextlib
import json
import os
import socket
import subprocess

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import BUILD, NO_AUTOSTART, TRUST_SYSTEM, OpkilnError
from memfd import memfd
from records import record
from service import (
    ALICE,
    BOB,
    OWNER,
    X,
    as_import,
    as_user,
    await_long_runs,
    defined,
    endless_count,
    mappings,
    needs_root,
    resident_mb,
    run_as,
    send_and_see_it_taken,
    stopped,
    wire_of,
)
from wire import assert_refused, encode, from_inline, inline, small_run

pytestmark = needs_root


@pytest.fixture
def system(home):
    """Starts a system daemon with these quotas."""

    def start(**quotas):
        home.folder.chmod(0o755)
        return home.start("--system", *(f"--quota={name}={most}" for name, most in quotas.items()))

    return start


@pytest.fixture
def wires():
    """Opens connections as a user, for the length of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda uid, daemon: stack.enter_context(wire_of(uid, daemon))


def ok(reply):
    assert "error" not in reply, reply
    return reply["parameters"]


def used_by(uid, daemon):
    return next(user["used"] for user in daemon.status()["users"] if user["uid"] == uid)


def result(wire, op):
    reply = wire.call("Run", {"op": op, "inputs": [inline(X[:4])]})
    return from_inline(ok(reply)["out"]).tolist()


def test_a_private_daemon_turns_away_another_user_even_if_its_socket_is_opened(daemon):
    daemon.folder.chmod(0o755)
    with pytest.raises(PermissionError):
        wire_of(ALICE, daemon)
    daemon.socket.chmod(0o666)
    refusal = f"NotPermitted: .* is private to uid 0, and this is uid {ALICE}"
    with as_user(ALICE), daemon.client() as client, pytest.raises(OpkilnError, match=refusal):
        client.call("GetStatus")


def test_each_user_has_operators_of_their_own(system, wires):
    daemon = system()
    alice, bob, root = (wires(uid, daemon) for uid in (ALICE, BOB, 0))
    ok(alice.call("ImportOps", as_import(defined("Mine", "x > 1"), defined("Secret"))))
    assert_refused(bob.call("RemoveOps", {"ops": ["Mine"]}), "UnknownOperator", "Mine")
    assert ok(bob.call("RemoveOps", {"all": True}))["removed"] == 0
    ok(bob.call("ImportOps", as_import(defined("Mine", "x < 1"))))
    for _ in range(2):  # the second time, from the daemon's memory
        assert result(alice, "Mine") == [False, False, True, True]
        assert result(bob, "Mine") == [True, False, False, False]

    queries = [
        ("ListOps", {}),
        ("ListOps", {"brief": True, "catalog": "user"}),
        ("ListOps", {"catalog": "*"}),
        ("ListOps", {"catalog": "user*,builtin", "brief": True}),
        ("CheckFilter", {"catalog": "*", "name": "ecre"}),
        ("ExportOps", {}),
        ("DiffOps", {"old": "builtin", "new": "user"}),
        ("GetOp", {"op": "Secre"}),  # as a suggestion
    ]
    for query in queries:
        seen = [json.dumps(wire.call(*query)) for wire in (alice, bob, root)]
        assert ["Secret" in text for text in seen] == [True, False, False], query
        assert f"user:{ALICE}" not in seen[0]
    elsewhere = {"op": "Secret", "catalog": "builtin"}
    seen = [json.dumps(wire.call("GetOp", elsewhere)) for wire in (alice, bob, root)]
    assert ["other catalogues: user)" in text for text in seen] == [True, False, False]
    for wire, n_records in [(alice, 2), (bob, 1), (root, 0)]:
        listed = ok(wire.call("ListCatalogs"))["catalogs"]
        assert [(each["name"], each["records"]) for each in listed[1:]] == [("user", n_records)]
        reply = wire.call("ListOps", {"catalog": f"user:{ALICE}"})
        assert_refused(reply, "InvalidArgument", "unknown catalogue")
        assert reply["parameters"]["message"].endswith("are builtin, user")

    assert_refused(bob.call("ImportOps", as_import(defined("less"))), "InvalidArgument", "built-in")
    daemon.stop()
    assert result(wires(ALICE, system()), "Mine") == [False, False, True, True]


def test_only_the_owner_and_root_stop_clear_or_change_what_is_shared(home, wires):
    home.open_to_all()
    home.socket = home.folder / "run/socket"  # in a folder that root gave the daemon
    home.env["OPKILN_SOCKET"] = str(home.socket)
    for folder in (home.socket.parent, home.state):
        folder.mkdir(0o755)
        os.chown(folder, OWNER, OWNER)
    home.wrapper = run_as(OWNER)
    home.start("--system")
    alice, owner, root = (wires(uid, home) for uid in (ALICE, OWNER, 0))
    guarded = [
        ("ImportOps", as_import(defined("Shared"), catalog="team")),
        ("RemoveOps", {"catalog": "team", "ops": ["Shared"]}),
        ("ClearCache", {}),
    ]
    for admin in (owner, root):
        for call in guarded:
            assert_refused(alice.call(*call), "NotPermitted", f"and this is uid {ALICE}")
            ok(admin.call(*call))
    ok(root.call(*guarded[0]))
    with as_user(ALICE), home.client() as client:
        assert client.run("Shared", X, catalog="team").sum() == 98
    assert_refused(alice.call("Stop"), "NotPermitted", "may stop the daemon")
    alice.assert_serves()
    assert {file.stat().st_mode & 0o077 for file in home.state.iterdir()} == {0}
    ok(owner.call("Stop"))
    assert home.process.wait(60) == 0


def test_buffers_sets_and_status_are_each_users_own(system, wires):
    daemon = system()
    alice, bob = wires(ALICE, daemon), wires(BOB, daemon)
    with memfd(bytes(4096)) as file:
        buffer = alice.buffer(file)
    members = ok(alice.call("PrepareSet", {"members": inline(X)["tensor"]}))["set"]
    theirs = {"tensor": {"dtype": "uint8", "shape": [4], "buffer": buffer}}
    for call, error in [
        (("Run", {"op": "Count", "inputs": [theirs]}), "InvalidBuffer"),
        (("ReleaseBuffer", {"buffer": buffer}), "InvalidBuffer"),
        (("Run", {"op": "IsIn", "inputs": [inline(X), {"set": members}]}), "InvalidArgument"),
        (("ReleaseSet", {"set": members}), "InvalidArgument"),
    ]:
        assert_refused(bob.call(*call), error, "on this connection")
        ok(alice.call(*call))

    def seen_by(status):
        return [{each["uid"] for each in status[key]} for key in ("clients", "users")]

    assert seen_by(ok(bob.call("GetStatus"))) == [{BOB}] * 2
    assert seen_by(daemon.status()) == [{0, ALICE, BOB}] * 2
    assert str(ALICE) in daemon.cli("status").stdout.split("Users")[1]


def test_a_client_maps_a_system_daemons_code_only_if_it_opts_in(system, monkeypatch):
    daemon, large = system(), np.arange(1 << 20, dtype="f4")

    def maps_code(**options):
        before = mappings("opkiln-kernel")
        with as_user(ALICE):
            client = daemon.client(**options)
            assert client.run("Less", X, 7).sum() == 7
        with client:
            return mappings("opkiln-kernel") > before

    assert not maps_code()
    assert maps_code(flags=NO_AUTOSTART | TRUST_SYSTEM)
    assert daemon.status()["runs"] == 1
    with as_user(ALICE), daemon.client() as client:
        assert client.run("Less", client.shared(large), 7, out=client.shared(large < 0)).sum() == 7
        with pytest.raises(OpkilnError, match=r"LimitExceeded: .*OPKILN_TRUST_SYSTEM=1"):
            client.run("Less", large, 7)
    monkeypatch.setenv("OPKILN_TRUST_SYSTEM", "1")
    assert maps_code()
    daemon.folder.chmod(0o1777)  # where anyone could have started a "system" daemon
    assert not maps_code()


def assert_over_quota(reply, name):
    assert_refused(reply, "LimitExceeded", f"the quota '{name}'")


def test_the_quota_of_connections(system, wires):
    daemon = system(connections=3)
    held = [wires(ALICE, daemon) for _ in range(3)]
    with as_user(ALICE), daemon.client() as client:
        with pytest.raises(OpkilnError, match=r"LimitExceeded: .*'connections', of 3 connections"):
            client.call("GetStatus")
        held.pop().socket.close()
        wait_for(
            lambda: ok(held[0].call("GetStatus"))["users"][0]["used"]["connections"] == 2, "it"
        )
        assert client.call("GetStatus")["refused_connections"] == 1
    for uid in (BOB, 0, 0, 0, 0):
        wires(uid, daemon).assert_serves()


@pytest.mark.parametrize(("name", "most"), [("buffers", 2), ("mapped_bytes", "8K")])
def test_the_quotas_of_buffers_span_a_users_connections(system, wires, name, most):
    daemon = system(**{name: most})
    first, second, bob = (wires(uid, daemon) for uid in (ALICE, ALICE, BOB))

    def register(wire):
        with memfd(bytes(4096)) as file:
            return wire.register(file)

    handle = ok(register(first))["buffer"]
    ok(register(second))
    assert_over_quota(register(second), name)
    ok(register(bob))
    ok(first.call("ReleaseBuffer", {"buffer": handle}))
    ok(register(second))
    second.socket.close()
    wait_for(lambda: used_by(ALICE, daemon)[name] == 0, "the refund")


def test_the_quota_of_sets(system, wires):
    alice = wires(ALICE, system(set_bytes=2 * X.nbytes))
    prepare = ("PrepareSet", {"members": inline(X)["tensor"]})
    handles = [ok(alice.call(*prepare)) for _ in range(2)]
    assert_over_quota(alice.call(*prepare), "set_bytes")
    ok(alice.call("ReleaseSet", handles[0]))
    ok(alice.call(*prepare))


def test_the_quota_of_temporaries(system, wires):
    daemon = system(temporary_bytes=1 << 20)
    alice = wires(ALICE, daemon)

    def spread_of_rows(n_rows):
        x = inline(X[:1])["tensor"] | {"shape": [n_rows, 2], "strides": [0, 0]}
        text = "max(x - mean(x, 1, keepdims=true))"
        return alice.call("Run", {"expression": text, "names": ["x"], "inputs": [{"tensor": x}]})

    assert_over_quota(spread_of_rows(1 << 18), "temporary_bytes")
    for _ in range(3):
        ok(spread_of_rows(1 << 17))
    assert used_by(ALICE, daemon)["temporary_bytes"] == 0


def test_the_quotas_count_tables_copies_and_listings(system, wires):
    daemon = system(set_bytes=300 << 10, temporary_bytes=500 << 10)
    alice = wires(ALICE, daemon)
    x = inline(np.int64([0, 1]))

    def members(n):
        return inline(np.arange(n, dtype="i8") << 40)

    def is_in(members):
        return alice.call("Run", {"op": "IsIn", "inputs": [x, members]})

    def used():
        return used_by(ALICE, daemon)["set_bytes"], used_by(ALICE, daemon)["temporary_bytes"]

    small, large = (
        ok(alice.call("PrepareSet", {"members": members(n)["tensor"]})) for n in (1000, 20_000)
    )
    assert used() == (8 * 21_000, 0)
    ok(is_in(small))
    held = used()
    assert held[0] >= 8 * 21_000 + 64_000  # eight slots for each member
    assert_over_quota(is_in(large), "set_bytes")
    assert_over_quota(is_in(members(20_000)), "temporary_bytes")
    ok(is_in(members(1000)))
    assert used() == held
    for each in (small, large):
        ok(alice.call("ReleaseSet", each))

    with memfd(bytes(1 << 20)) as file:  # an input that the output overlaps is copied
        view = {"dtype": "uint8", "shape": [(1 << 20) - 1], "buffer": alice.buffer(file)}
        shift = {"op": "LogicalNot", "inputs": [{"tensor": view}], "out": view | {"offset": 1}}
        assert_over_quota(alice.call("Run", shift), "temporary_bytes")
        ok(alice.call("Run", shift | {"out": view}))

    ok(alice.call("ImportOps", as_import(*(record(f"Op{i}") for i in range(300)))))
    alice.send("ListOps", {"catalog": "user"}, more=True)
    assert_over_quota(alice.receive(), "temporary_bytes")
    assert used() == (0, 0)


def test_only_the_owner_and_root_back_up_and_restore(system, wires, tmp_path):
    daemon = system()
    alice = wires(ALICE, daemon)
    ok(alice.call("ImportOps", as_import(defined("Hers"))))
    for method in ("Backup", "Restore"):
        assert_refused(alice.call(method), "NotPermitted", "only the daemon's owner or root")
    assert daemon.cli("backup", tmp_path / "backup").returncode == 0
    ok(alice.call("RemoveOps", {"ops": ["Hers"]}))
    assert daemon.cli("restore", tmp_path / "backup").returncode == 0
    assert result(alice, "Hers") == [False, False, True, True]
    assert "error" in wires(BOB, daemon).call("GetOp", {"op": "Hers"})


def test_the_quota_of_fds_counts_those_that_wait_at_either_end(system, wires):
    daemon = system(fds=4)
    hoarder, alice = wires(ALICE, daemon), wires(ALICE, daemon)
    with memfd(b"1") as file:
        socket.send_fds(hoarder.socket, [b"{"], [file.fileno()] * 8)
        wait_for(lambda: used_by(ALICE, daemon)["fds"] == 4, "the fds to arrive")
        assert_over_quota(alice.register(file), "fds")
        ok(wires(BOB, daemon).register(file))
        hoarder.socket.close()
        wait_for(lambda: used_by(ALICE, daemon)["fds"] == 0, "the refund")
        ok(alice.register(file))

    alice.socket.sendall(encode("Hello") * 6)
    wait_for(lambda: refusals(daemon) == 3, "the replies")
    replies = [alice.receive() for _ in range(6)]
    assert [reply.get("fds") for reply in replies] == [1] * 4 + [None] * 2
    assert_over_quota(replies[-1], "fds")
    for _ in range(6):  # one that reads them is never refused
        ok(alice.call("Hello"))


def test_fds_left_unread_in_a_socket_count_after_its_connection_has_ended(system, wires):
    daemon = system(fds=4)
    hoarders = wires(ALICE, daemon), wires(ALICE, daemon)
    for hoarder in hoarders:
        hoarder.socket.sendall(encode("Hello") * 2)
        hoarder.socket.shutdown(socket.SHUT_WR)
    wait_for(lambda: not is_connected(ALICE, daemon), "the end")
    alice = wires(ALICE, daemon)
    assert_over_quota(alice.call("Hello"), "fds")

    assert [hoarders[0].receive()["fds"] for _ in range(2)] == [1, 1]
    assert hoarders[0].socket.recv(1) == b""
    wait_for(lambda: used_by(ALICE, daemon)["fds"] == 2, "the refund of those that were read")
    hoarders[1].socket.close()
    wait_for(lambda: used_by(ALICE, daemon)["fds"] == 0, "the refund of the rest")
    ok(alice.call("Hello"))


def is_connected(uid, daemon):
    return used_by(uid, daemon)["connections"] > 0


def refusals(daemon):
    return sum(user["refusals"] for user in daemon.status()["users"])


def test_the_quota_of_queued_bytes_counts_unread_replies_and_unfinished_calls(system, wires):
    daemon = system(queued_bytes="2M")
    wide = {"tensor": inline(X[:1])["tensor"] | {"shape": [1 << 20], "strides": [0]}}
    large_reply = {"op": "IsNan", "inputs": [wide]}
    stalled, alice = wires(ALICE, daemon), wires(ALICE, daemon)
    stalled.send("Run", large_reply)
    wait_for(lambda: used_by(ALICE, daemon)["queued_bytes"] > 1 << 20, "the reply")
    assert_over_quota(alice.call("Run", large_reply), "queued_bytes")
    large_call = {"op": "Any", "inputs": [inline(np.zeros(1 << 20, "u1"))]}
    assert_over_quota(alice.call("Run", large_call), "queued_bytes")
    alice.assert_serves()
    ok(wires(BOB, daemon).call("Run", large_reply))
    ok(stalled.receive())
    wait_for(lambda: used_by(ALICE, daemon)["queued_bytes"] == 0, "the refund")
    ok(alice.call("Run", large_call))


def test_a_call_counts_as_queued_bytes_until_it_is_answered(system, wires):
    daemon = system(queued_bytes="2M")
    running, alice = wires(ALICE, daemon), wires(ALICE, daemon)
    padding = b" " * (3 << 19)
    running.socket.sendall(padding + encode("Run", endless_count()))
    await_long_runs(daemon, 1)
    alice.socket.sendall(padding + encode("Run", small_run()))
    assert_over_quota(alice.receive(), "queued_bytes")
    running.socket.close()
    wait_for(lambda: used_by(ALICE, daemon)["queued_bytes"] == 0, "the refund")
    alice.socket.sendall(padding + encode("Run", small_run()))
    ok(alice.receive())


def test_the_start_of_a_call_does_not_keep_the_memory_of_the_last(system, wires):
    daemon = system()
    before = resident_mb(daemon.process.pid)
    for _ in range(12):
        alice = wires(ALICE, daemon)
        alice.socket.sendall(b" " * (7 << 20) + encode("GetStatus") + b"{")
        ok(alice.receive())
    wait_for(lambda: used_by(ALICE, daemon)["queued_bytes"] == 12, "only the starts to count")
    assert resident_mb(daemon.process.pid) < before + 42


def test_the_quotas_of_records(system, wires):
    daemon = system(records=3, record_bytes="16K")
    alice = wires(ALICE, daemon)

    def add(wire, names, **fields):
        return wire.call("ImportOps", as_import(*(record(name, **fields) for name in names)))

    assert_over_quota(add(alice, "ABCD"), "records")
    ok(add(alice, "ABC"))
    ok(add(alice, "ABC", note="replaced"))
    assert_over_quota(add(alice, "D"), "records")
    assert_over_quota(add(alice, "A", note="x" * 16_000), "record_bytes")
    with memfd(bytes(1 << 20)) as file:
        call = encode("ImportOps", {"files": [{"name": "big", "size": 1 << 20}]}, fds=1)
        socket.send_fds(alice.socket, [call], [file.fileno()])
    assert_over_quota(alice.receive(), "record_bytes")
    stored = ok(alice.call("ListOps", {"catalog": "user"}))["records"]
    assert [each["note"] for each in stored] == ["replaced"] * 3
    ok(add(wires(BOB, daemon), "D"))
    ok(add(wires(0, daemon), "ABCD"))


def test_the_quota_of_compiles_outlasts_a_connection_and_spares_cached_kernels(system, wires):
    daemon = system(compiles=2)
    with wire_of(ALICE, daemon) as alice:
        ok(alice.call("Run", small_run("i1")))
        ok(alice.call("Run", small_run("i2")))
    wait_for(lambda: used_by(ALICE, daemon)["connections"] == 0, "her to go")
    bob, alice = wires(BOB, daemon), wires(ALICE, daemon)
    for method in ("Run", "Explain", "Warm"):
        assert_over_quota(alice.call(method, small_run("i4")), "compiles")
    ok(bob.call("Run", small_run("i4")))
    ok(alice.call("Run", small_run("i4")))


def test_a_flood_of_calls_lets_other_users_and_connections_in(system, wires):
    """All is sent while the daemon is stopped, so the counter shows the order of service."""
    daemon = system()
    flooders = [wires(ALICE, daemon) for _ in range(16)]
    others = wires(BOB, daemon), wires(ALICE, daemon)
    wide = {"tensor": inline(X[:1])["tensor"] | {"shape": [1 << 15], "strides": [0]}}
    slow = encode("Run", {"op": "IsNan", "inputs": [wide]}, oneway=True)
    for wire in (*flooders, *others):
        ok(wire.call("Run", {"op": "IsNan", "inputs": [wide]}))
    before = daemon.status()["runs"]
    with stopped(daemon):
        for wire in flooders:
            wire.socket.sendall(slow * 80)
        for wire in others:
            wire.send("GetStatus")
    n_ahead = [ok(wire.receive())["runs"] - before for wire in others]
    assert n_ahead[0] < 80
    assert n_ahead[1] < 16 * 80 / 2
    wait_for(lambda: daemon.status()["runs"] == before + 16 * 80, "the whole flood to be served")


def test_one_users_compiles_do_not_all_go_before_anothers(system, wires):
    daemon = system()
    kernels = [(dtype, op) for dtype in ("i2", "i4", "i8", "f4", "f8") for op in ("Less", "Equal")]
    waiting = [wires(ALICE, daemon) for _ in range(3 * len(kernels))]
    bob = wires(BOB, daemon)
    for wire in (*waiting, bob):
        wire.call("GetStatus")
    with stopped(daemon):
        for n, wire in enumerate(waiting):
            dtype, op = kernels[n % len(kernels)]
            inputs = [inline(np.zeros(20 + n, dtype)), {"scalar": "1"}]
            wire.send("Run", {"op": op, "inputs": inputs, "static_shape": True})
        bob.send("Run", small_run("u1"))
    for wire in (*waiting, bob):
        ok(wire.receive())
    ok(bob.call("ListCache"))  # a list waits only for the stores of its own user
    in_order = [each["kernel"] for each in ok(waiting[0].call("ListCache"))["kernels"]]
    assert len(in_order) == len(waiting) + 1
    assert ["int8" in kernel for kernel in in_order].index(True) < len(waiting) * 2 / 3


def test_a_user_has_few_long_runs_at_once_and_the_rest_wait_their_turn(system, wires):
    daemon = system()
    endless = [wires(ALICE, daemon) for _ in range(6)]
    for wire in endless:
        send_and_see_it_taken(daemon, wire, endless_count())
    await_long_runs(daemon, 4)
    long = endless_count()
    long["inputs"][0]["tensor"]["shape"][0] = 1 << 22
    assert from_inline(ok(wires(BOB, daemon).call("Run", long))["out"]) == 1 << 23
    await_long_runs(daemon, 4)
    last = wires(ALICE, daemon)
    send_and_see_it_taken(daemon, last, long)
    for wire in endless:
        wire.socket.close()
    assert from_inline(ok(last.receive())["out"]) == 1 << 23


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--system", "--quota", "threads=1"], "NAME=SIZE, not 'threads=1'"),
        (["--system", "--quota", "fds=many"], "expected a size"),
        (["--quota", "fds=1"], "only --system has quotas"),
        (["--cache-size", "1K"], "at least 64K"),
    ],
)
def test_a_bad_limit_is_wrong_usage(home, options, words):
    command = [BUILD / "bin/opkilnd", *options]
    done = subprocess.run(command, env=home.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert words in done.stderr
