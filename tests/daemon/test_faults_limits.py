"""Faults of scale: streams of shapes and clients, huge tensors, and running out of fds."""

import contextlib
import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import SERVED, STATIC_SHAPE, OpkilnError
from memfd import memfd
from service import (
    IS_FULL,
    SANITIZER,
    X,
    compare,
    disk_bytes,
    mappings,
    open_fds,
    resident_mb,
    scaled,
)
from skips import not_applicable
from wire import Wire, assert_refused


def settled_usage(daemon):
    """Once only the asking client is left."""
    pid = daemon.process.pid
    with daemon.client() as client:
        wait_for(
            lambda: client.call("GetStatus")["users"][0]["used"]["connections"] == 1, "the rest"
        )
        wait_for(lambda: mappings("opkiln-tensors", pid) == 0, "their buffers to be unmapped")
        n_workers = len(client.call("GetStatus")["workers"])
        return np.array([open_fds(pid) - n_workers, resident_mb(pid), disk_bytes(daemon)])


def assert_level(before, after):
    assert after[0] == before[0]
    assert after[1] <= before[1] + 2
    assert after[2] <= before[2] + (1 << 20)  # the cache's log, which is used round and round


def test_a_stream_of_distinct_shapes_levels_off(daemon):
    """Static, which is the worst case: each is a key of its own, in both processes."""
    n_shapes, table, batch = scaled(8000, 100_000), 4096, 512
    ops = ["Less", "Equal"][: 1 + (n_shapes > 60_000)]
    x, before = np.zeros(1 << 16, "f4"), mappings("opkiln-kernel")
    with daemon.client() as client:
        for n in range(n_shapes):
            if n == 5000:
                early = resident_mb(daemon.process.pid), resident_mb("self"), disk_bytes(daemon)
                n_fds = open_fds("self")
            op, length = ops[n % len(ops)], 9 + n // len(ops)
            assert client.run(op, x[:length], 0, flags=STATIC_SHAPE).all() == (op == "Equal")
        assert mappings("opkiln-kernel") - before <= table
        assert open_fds("self") == n_fds
        assert resident_mb("self") < early[1] + 4
    assert mappings("opkiln-kernel", daemon.process.pid) <= table + batch
    assert daemon.status()["compiles"] == 33 * len(ops)
    assert open_fds(daemon.process.pid) < 40
    assert resident_mb(daemon.process.pid) < early[0] + 4
    assert disk_bytes(daemon) <= early[2] + (1 << 20)


def work_until_killed(daemon, ready):
    try:
        client = daemon.client()
        x = client.shared(np.zeros(100_000, "f4"))
        run = client.bind("IsIn", x, client.set(X), out=client.shared(x < 0), flags=SERVED)
        os.write(ready, b"!")
        while True:
            run()
    finally:
        os._exit(1)


def kill_clients(daemon, n, chance):
    for _ in range(n // 4):
        readable, writable = os.pipe()
        children = [os.fork() or work_until_killed(daemon, writable) for _ in range(4)]
        os.close(writable)
        os.read(readable, 1)  # the other three are at any point of their start
        time.sleep(chance.uniform(0, 0.003))
        for child in children:
            os.kill(child, signal.SIGKILL)
        assert [os.waitpid(child, 0)[1] for child in children] == [signal.SIGKILL] * 4
        os.close(readable)


def test_killed_clients_leave_nothing_behind(daemon):
    chance = random.Random(8)
    wait_for(lambda: kill_clients(daemon, 8, chance) or daemon.status()["runs"], "a first run")
    before = settled_usage(daemon)
    kill_clients(daemon, scaled(80, 10_000), chance)
    assert_level(before, settled_usage(daemon))
    # A status that had to wait for its turn counts its own bytes, so ask until one has not.
    wait_for(lambda: set(daemon.status()["users"][0]["used"].values()) == {0, 1}, "the refunds")


@contextlib.contextmanager
def fd_limit(pid, soft):
    previous = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, previous[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, previous)


def test_a_thousand_clients_at_once(daemon):
    def crowd():
        with fd_limit(0, 2048), contextlib.ExitStack() as stack, memfd(bytes(4096)) as file:
            wires = [stack.enter_context(Wire(daemon.socket)) for _ in range(1000)]
            for wire in wires:
                wire.buffer(file)
                wire.assert_serves()
            assert wires[0].call("GetStatus")["parameters"]["connections"] >= 1000
            assert resident_mb(daemon.process.pid) < 40
        wait_for(lambda: mappings("test", daemon.process.pid) == 0, "their buffers to be unmapped")
        wait_for(lambda: resident_mb(daemon.process.pid) < before[1] + 2, "their memory to go")

    with Wire(daemon.socket) as first:
        first.assert_serves()  # the compile starts a worker, and writes to the cache
    before = settled_usage(daemon)
    for _ in range(scaled(2, 10)):
        crowd()
        assert_level(before, settled_usage(daemon))


def test_a_daemon_near_its_fd_limit_turns_away_new_clients_and_serves_the_rest(daemon):
    pid = daemon.process.pid
    with daemon.client() as client, contextlib.ExitStack() as stack:
        client.call("GetStatus")
        with fd_limit(pid, open_fds(pid) + 40):
            for _ in range(20):
                stack.enter_context(Wire(daemon.socket))
            with pytest.raises(OpkilnError, match=r"LimitExceeded: .*limit of \d+ open files"):
                compare(daemon)
            assert client.run("Less", X, 7).sum() == 7
            stack.close()
            wait_for(lambda: client.call("GetStatus")["connections"] == 1, "the crowd to go")
            compare(daemon)


def wakeups_and_ticks(pid):
    status, stat = (
        Path(f"/proc/{pid}/task/{pid}/{name}").read_text() for name in ("status", "stat")
    )
    switches = sum(int(line.split()[1]) for line in status.splitlines() if "ctxt" in line)
    return np.array([switches, sum(map(int, stat.rsplit(")")[-1].split()[11:13]))])


def test_a_daemon_with_no_fd_left_serves_from_memory_and_does_not_spin(daemon):
    pid = daemon.process.pid
    with Wire(daemon.socket) as wire, daemon.client() as client, memfd(b"1") as file:
        wire.assert_serves()
        assert client.run("Less", X, 7).sum() == 7
        with fd_limit(pid, 3):
            waiting = Wire(daemon.socket)
            wait_for(lambda: "Too many open files" in daemon.log.read_text(), "accept() to fail")
            before = wakeups_and_ticks(pid)
            time.sleep(0.5)  # a busy loop would take up to 50 ticks of it
            assert (wakeups_and_ticks(pid) - before < [30, 5]).all()
            wire.assert_serves()
            assert client.run("Less", X, 8).sum() == 8
            assert_refused(wire.register(file), "LimitExceeded", "limit of open files")
            with pytest.raises(OpkilnError, match=r"(?i)too many open files"):
                client.run("GreaterEqual", X, 1)
        with waiting:
            waiting.assert_serves()
        assert client.run("Equal", X, 1).sum() == 1


def test_a_client_with_no_fd_left_runs_the_kernels_that_it_has(warm_daemon):
    with warm_daemon.client() as client:
        assert client.run("Less", X, 7).sum() == 7
        with fd_limit(0, 3):
            assert client.run("Less", X, 8).sum() == 8
            for words in ("out of fds", "Too many open files"):
                with pytest.raises(OpkilnError, match=words):
                    client.run("Equal", X, 1)
        assert client.run("Equal", X, 1).sum() == 1


@pytest.mark.skipif(
    SANITIZER == "thread", reason=not_applicable("it would take ten times the memory")
)
@pytest.mark.parametrize("flags", [0, SERVED][: 1 + IS_FULL])
def test_more_than_2_to_the_31_elements(warm_daemon, flags):
    n = scaled(2**31, 2**32) + 12345
    places = np.array([0, 2**31 - 1, 2**31, 2**31 + 1, n - 1])
    with warm_daemon.client() as client:
        zeros = (lambda size, dtype: client.empty((size,), dtype)) if flags else np.zeros
        x = zeros(n, "u1")
        x[places] = values = np.uint8([1, 2, 3, 4, 5])
        assert client.eval("count(x == 0)", x=x, flags=flags) == n - 5
        assert (
            client.run("NonZero", x, out=zeros(9, "i8")[:, None], flags=flags).tolist()
            == places[:, None].tolist()
        )
        assert client.run("MaskedSelect", x, x, out=zeros(9, "u1"), flags=flags).tolist() == [
            1,
            2,
            3,
            4,
            5,
        ]
        client.run("MaskedScatter", x, x, values * 10, out=x, flags=flags)
        assert x[places].tolist() == [10, 20, 30, 40, 50]
        if IS_FULL:
            mask = client.run("Greater", x, 15, out=zeros(n, "?"), flags=flags)
            assert np.flatnonzero(mask).tolist() == places[1:].tolist()
            client.run("LogicalNot", mask, out=mask, flags=flags)
            source = np.broadcast_to(zeros(1, "u1"), n - 5)
            with pytest.raises(OpkilnError, match=f"InvalidShape: .*{n - 4}"):
                client.run("MaskedScatter", x, mask, source, out=x, flags=flags)
