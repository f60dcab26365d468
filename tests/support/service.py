"""Causing faults, acting as other users, and watching what the daemon holds."""

import contextlib
import json
import os
import re
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import BUILD
from records import record
from skips import not_checked
from wire import Wire, inline

X = np.arange(100, dtype="f4")
IS_FULL = os.environ.get("OPKILN_FAULTS") == "full"
SANITIZER = next((name for name in ("address", "thread") if name in BUILD.name), None)
# These were for Python alone (scripts/test).
FOR_PYTHON = {k: os.environ.pop(k) for k in ("LD_PRELOAD", "ASAN_OPTIONS") if k in os.environ}

# Numbers with no account.
ALICE, BOB, OWNER = 54301, 54302, 54300
needs_root = pytest.mark.skipif(
    os.geteuid() != 0, reason=not_checked("only root can act as other users")
)


def scaled(quick, full):
    return full if IS_FULL else quick


def compare(daemon, x=X, **options):
    with daemon.client() as client:
        assert (client.run("GreaterEqual", x, 40, **options) == (x >= 40)).all()


def execute(database, sql, *values):
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql, values).fetchall()


def defined(name, compute="x > 1"):
    """The record of an operator that a user defines."""
    return record(name, "float32 bool", op_pattern="broadcast", dynamic_shape=True, compute=compute)


def as_import(*records, **parameters):
    text = "\n".join(map(json.dumps, records))
    return {"files": [{"name": "test", "text": text}]} | parameters


def frozen_worker(daemon):
    """The pid of the daemon's one worker, which will take a job and make no progress."""
    compare(daemon, X.astype("i1"))
    (pid,) = daemon.status()["workers"]
    os.kill(pid, signal.SIGSTOP)
    return pid


def send_and_see_it_taken(daemon, wire, parameters):
    before = wire.call("GetStatus")["parameters"]["calls"]
    wire.send("Run", parameters)
    with Wire(daemon.socket) as watcher:
        for n_asked in range(1, 1000):
            if watcher.call("GetStatus")["parameters"]["calls"] > before + n_asked:
                return
    raise AssertionError("the daemon did not take the call")


def endless_count():
    ones = inline(np.uint8([1, 1]))["tensor"] | {"shape": [2**50, 2], "strides": [0, 1]}
    return {"op": "Count", "inputs": [{"tensor": ones}]}


@contextlib.contextmanager
def as_user(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def wire_of(uid, daemon):
    with as_user(uid):
        return Wire(daemon.socket)


def run_as(uid):
    """The start of a command line."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


@contextlib.contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        if daemon.process:
            daemon.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def meanwhile(*steps):
    """Repeats each step on a thread of its own until the block ends, and raises what it raised."""
    is_over = threading.Event()

    def repeat(step):
        while not is_over.is_set():
            step()

    def check():
        for loop in loops:
            if loop.done():
                loop.result()

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(repeat, step) for step in steps]
        try:
            yield check
        finally:
            is_over.set()
    check()


def thread_names(pid):
    names = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            names.append((task / "comm").read_text().strip())
    return names


def await_long_runs(daemon, n):
    wait_for(lambda: thread_names(daemon.process.pid).count("opkiln-run") == n, f"{n} long runs")


def mappings(name, pid="self"):
    return Path(f"/proc/{pid}/maps").read_text().count(f"memfd:{name}")


def open_fds(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def resident_mb(pid):
    """0 under a sanitizer, which keeps freed memory."""
    kb = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return 0 if SANITIZER else int(kb) / 1024


def disk_bytes(daemon):
    return sum(file.stat().st_size for file in daemon.state.iterdir())
