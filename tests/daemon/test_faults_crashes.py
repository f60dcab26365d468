"""Faults of processes: a stampede, kill -9, a daemon that stops answering, another launch ABI."""

import contextlib
import fcntl
import itertools
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import BUILD, SERVED, STATIC_SHAPE, Client, OpkilnError
from memfd import SEAL_SHRINK, SEAL_WRITE, memfd
from records import Ops
from service import (
    X,
    as_import,
    await_long_runs,
    compare,
    defined,
    execute,
    frozen_worker,
    mappings,
    meanwhile,
    scaled,
    stopped,
)
from wire import Wire


def daemons_of(home):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(home.socket) in (process / "cmdline").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def test_64_clients_at_once_start_one_daemon_and_one_compile(home):
    np.save(x := home.folder / "x.npy", X)
    gate, opener = os.pipe()
    clients = [
        subprocess.Popen(
            [
                "sh",
                "-c",
                'read _; exec "$@"',
                "sh",
                BUILD / "bin/opkiln",
                "run",
                "Less",
                x,
                str(n),
                "-o",
                home.folder / f"{n}.npy",
            ],
            env=home.env,
            stdin=gate,
            stderr=subprocess.PIPE,
        )
        for n in range(64)
    ]
    os.close(gate)
    os.close(opener)
    assert [client.communicate(timeout=120)[1] for client in clients] == [b""] * 64
    assert [np.load(home.folder / f"{n}.npy").sum() for n in range(64)] == list(range(64))
    status = home.status()
    assert (status["compiles"], status["cache_hits"] + status["cache_misses"]) == (1, 64)
    wait_for(lambda: daemons_of(home) == [status["pid"]], "the daemons that lost to go")


def kill_a_worker(daemon):
    """By a pidfd, and only if it is still the daemon's child."""
    for pid in daemon.status()["workers"][:1]:
        with contextlib.suppress(OSError), open(os.pidfd_open(pid)) as process:
            if f"PPid:\t{daemon.process.pid}\n" in Path(f"/proc/{pid}/status").read_text():
                signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)


def unless_cut_off(step):
    def attempt():
        try:
            step()
        except OpkilnError as error:
            if not str(error).startswith(("Unavailable", "CompileFailed")):
                raise
            time.sleep(0.002)

    return attempt


def test_a_socket_that_outlives_its_daemon_for_a_moment_is_taken_over(home):
    """A worker holds the socket and its lock from fork to exec, though the daemon be killed."""
    with socket.socket(socket.AF_UNIX) as listener, open(f"{home.socket}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        listener.bind(str(home.socket))
        listener.listen()
        successor = home.spawn()
        assert select.select([listener], [], [], 60)[0]
    wait_for(lambda: home.is_listening() or successor.poll() is not None, "the daemon")
    assert successor.poll() is None
    with home.client() as client:
        assert client.run("Less", X, 50).sum() == 50


def test_kill_9_at_random_moments_loses_nothing(daemon):
    chance, numbers = random.Random(8), itertools.count()
    acknowledged, n_served, n_local = [], [0], [0]

    def register():
        n = next(numbers)
        client.call("ImportOps", **as_import(defined(f"A{n}", f"x < {n}"), defined(f"B{n}")))
        acknowledged.append(n)

    def compile_and_serve():
        n = n_served[0]
        x = np.arange(9 + n % 30, dtype=["i1", "i2", "i4", "i8", "u1", "u2", "f8"][n // 30 % 7])
        op, holds = [("Less", x < 5), ("Equal", x == 5)][n // 210 % 2]
        assert (client.run(op, x, 5, flags=SERVED | STATIC_SHAPE) == holds).all()
        n_served[0] += 1

    def run_locally():
        assert client.run("Less", X, 50).sum() == 50
        plan.run()
        n_local[0] += 1
        time.sleep(0.001)

    def await_progress():
        def counts():
            check()
            return np.array([len(acknowledged), *n_served, *n_local])

        before = counts()
        wait_for(lambda: (counts() > before).all(), "every client to get on")

    with (
        daemon.client() as client,
        client.prepare("Less", X, 9, out=X < 0) as plan,
        meanwhile(
            unless_cut_off(register), unless_cut_off(compile_and_serve), run_locally
        ) as check,
    ):
        for _ in range(scaled(15, 200)):
            await_progress()
            time.sleep(chance.uniform(0, 0.02))
            if chance.random() < 0.3:
                kill_a_worker(daemon)
                continue
            daemon.kill()
            if chance.random() < 0.3:  # and again, while it starts
                daemon.spawn()
                time.sleep(chance.uniform(0, 0.02))
                daemon.kill()
            daemon.start()
        await_progress()

    daemon.kill()
    names = set(Ops(daemon).names("--catalog user"))  # this client starts the daemon itself
    assert {f"A{n}" for n in acknowledged} <= names
    assert {name[1:] for name in names if name[0] == "A"} == {
        name[1:] for name in names if name[0] == "B"
    }
    assert execute(daemon.state / "registry.db", "PRAGMA integrity_check") == [("ok",)]
    assert daemon.status()["cache_damage"] == 0


def test_kill_9_during_the_first_start_needs_no_clean_up(home):
    started = time.monotonic()
    home.start()
    duration = time.monotonic() - started
    n_rounds = scaled(8, 100)
    for n in range(n_rounds):
        home.stop()
        shutil.rmtree(home.state)
        home.spawn()
        time.sleep(duration * n / n_rounds)
        home.kill()
        status = home.start().status()
        assert "state_problem" not in status
        assert status["cache_bytes"] > 0


def test_a_worker_does_not_outlive_its_daemon(daemon):
    with open(os.pidfd_open(frozen_worker(daemon))) as worker:
        daemon.kill()
        assert select.select([worker], [], [], 60)[0]


CALLS = {
    "query": lambda client: client.call("ListOps"),
    "first use": lambda client: client.run("Equal", X, 1),
    "too large to send": lambda client: client.run(
        "Less", np.zeros(1 << 18, "f4"), 1, flags=SERVED
    ),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("is_connected", [False, True])
def test_a_call_to_a_stopped_daemon_times_out(daemon, call, is_connected):
    with daemon.client(timeout_ms=300) as client:
        while is_connected:  # however busy the machine
            try:
                client.run("Less", X, 1)
                break
            except OpkilnError as error:
                if not str(error).startswith("TimedOut"):
                    raise
        with stopped(daemon), pytest.raises(OpkilnError, match=r"TimedOut: .* within 300 ms"):
            CALLS[call](client)


def test_signals_do_not_put_off_the_deadline(daemon):
    main = threading.main_thread().ident

    def interrupt():
        signal.pthread_kill(main, signal.SIGUSR1)
        time.sleep(0.01)

    previous = signal.signal(signal.SIGUSR1, lambda *_: None)
    try:
        with (
            daemon.client(timeout_ms=200) as client,
            stopped(daemon),
            meanwhile(interrupt),
            pytest.raises(OpkilnError, match="TimedOut"),
        ):
            client.call("GetStatus")
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_missed_deadline_retires_the_output(daemon):
    compare(daemon)
    with daemon.client(timeout_ms=1500) as client:
        x, out, neighbour = client.shared(X), client.shared(X < 0), client.shared(X < 0)
        client.run("GreaterEqual", x, 99, out=out, flags=SERVED)
        with client.prepare("GreaterEqual", x, 1, out=out) as plan, stopped(daemon):
            with pytest.raises(OpkilnError, match="TimedOut"):
                client.run("GreaterEqual", x, 0, out=out, flags=SERVED)
            for later in [
                lambda: client.run("GreaterEqual", x, 1, out=out, flags=SERVED),
                lambda: client.run("GreaterEqual", x, 1, out=out),
                lambda: client.run("GreaterEqual", x[:9], 1, out=out[50:59]),
                lambda: client.run("GreaterEqual", out, True),
                plan.run,
            ]:
                with pytest.raises(OpkilnError, match=r"InvalidBuffer: .*its memory is retired"):
                    later()
            plan.run(out=neighbour)
            client.free(out)
            with pytest.raises(OpkilnError, match="or is freed"):
                client.free(out)
            fresh = [client.shared(X < 0) for _ in range(50)]
        wait_for(lambda: daemon.status()["times"]["run"]["count"] == 2, "the late run")
        assert not any(each.any() for each in fresh)
        assert out.ctypes.data not in [each.ctypes.data for each in fresh]
        assert client.run("GreaterEqual", x, 90, out=fresh[0], flags=SERVED).sum() == 10

        before = mappings("opkiln-tensors")
        for each in (x, neighbour, *fresh):
            client.free(each)
        assert mappings("opkiln-tensors") == before - 1  # and with it the retired memory


def test_an_in_place_call_is_never_sent_again(daemon, monkeypatch):
    """The client could start a daemon, and for a call that is safe to repeat it does."""
    monkeypatch.setenv("OPKILN_STATE_DIR", str(daemon.state))

    def cut_off(call):
        with ThreadPoolExecutor(1) as pool, stopped(daemon):
            outcome = pool.submit(call)
            wait_for(has_unread_call, "the call to be sent")
            daemon.kill()
            return outcome.result()

    def has_unread_call():
        for fd in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/self/fd/{fd}").startswith("socket:") and any(
                    fcntl.ioctl(int(fd), termios.TIOCOUTQ, bytes(4))
                ):
                    return True
        return False

    with daemon.client(flags=0) as client:
        flags = client.shared(X < 30)
        invert = client.bind("LogicalNot", flags, out=flags, flags=SERVED)
        assert invert().sum() == 70
        with pytest.raises(OpkilnError, match=r"Unavailable: .* closed the connection"):
            cut_off(invert)
        assert (flags.sum(), daemon.is_listening()) == (70, False)

        daemon.start()
        assert invert().sum() == 30
        assert cut_off(client.bind("LogicalNot", flags, flags=SERVED)).sum() == 70


def test_a_daemon_that_dies_mid_run_fails_the_call_at_once(daemon):
    with daemon.client() as client, ThreadPoolExecutor(1) as pool:
        ones = np.broadcast_to(client.shared(np.uint8([1, 1])), (2**50, 2))
        outcome = pool.submit(client.run, "Count", ones, out=client.empty((), "i8"), flags=SERVED)
        await_long_runs(daemon, 1)
        daemon.kill()
        with pytest.raises(OpkilnError, match="Unavailable"):
            outcome.result()


def relay(listener, daemon, change_call, change_image):
    """One client's calls to the real daemon, as if one of the two were of another release."""
    with listener.accept()[0] as client, Wire(daemon.socket) as wire:
        while call := client.recv(1 << 16):
            wire.socket.sendall(change_call(call))
            reply, fds = b"", []
            while not reply.endswith(b"\0"):
                piece, more_fds, *_ = socket.recv_fds(wire.socket, 1 << 16, 1)
                reply, fds = reply + piece, fds + more_fds
            with contextlib.ExitStack() as stack:
                files = [stack.enter_context(open(fd, "rb")) for fd in fds]
                if b"GetImage" in call and files:
                    image = change_image(os.pread(fds[0], 1 << 20, 0))
                    files = [stack.enter_context(memfd(image, SEAL_SHRINK | SEAL_WRITE))]
                socket.send_fds(client, [reply], [file.fileno() for file in files])


@pytest.mark.parametrize(
    ("change_call", "change_image", "words"),
    [
        (lambda call: call.replace(b'"abi":', b'"abi":90'), bytes, "the client has launch ABI 90"),
        (bytes, lambda image: image[:4] + b"\xff" + image[5:], "not a sealed image of launch ABI"),
    ],
    ids=["the daemon refuses", "the client refuses"],
)
def test_no_image_of_another_launch_abi_is_mapped(daemon, change_call, change_image, words):
    before = mappings("opkiln-kernel"), mappings("test")
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(str(path := daemon.folder / "relay"))
        listener.listen()
        relayed = pool.submit(relay, listener, daemon, change_call, change_image)
        with Client(path) as client:
            with pytest.raises(OpkilnError, match=f"VersionMismatch: .*{words}"):
                client.run("Less", X, 7)
            assert (mappings("opkiln-kernel"), mappings("test")) == before
            assert client.run("Less", X, 7, flags=SERVED).sum() == 7
        relayed.result()
