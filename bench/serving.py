"""The daemon under load: pipelined calls, large served calls, and small ones beside others."""

import contextlib
import json
import multiprocessing
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event

import numpy as np

from daemon import Daemon
from libopkiln import SERVED
from measure import best_us, print_table, verdict
from memfd import memfd

Load = Callable[[Daemon, Event], None]

GIB_OF_FLOATS = 1 << 28
ANOTHER_UID = 54301


def connect(daemon: Daemon) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(daemon.socket))
    return connection


def message(method: str, **parameters: object) -> bytes:
    call = {"method": f"io.opkiln.{method}", "parameters": parameters}
    return json.dumps(call, separators=(",", ":")).encode() + b"\0"


def small_call(connection: socket.socket) -> bytes:
    """Registers a buffer, and gives the comparison of 64 floats in it."""
    with memfd(bytes(4096)) as file:
        call = b'{"method":"io.opkiln.RegisterBuffer","fds":1}\0'
        socket.send_fds(connection, [call], [file.fileno()])
    place = {
        "shape": [64],
        "buffer": json.loads(connection.recv(4096)[:-1])["parameters"]["buffer"],
    }
    inputs = [{"tensor": place | {"dtype": "float32"}}, {"scalar": "0.5"}]
    return message("Run", op="Less", inputs=inputs, out=place | {"dtype": "bool", "offset": 256})


def pipeline(connection: socket.socket, call: bytes, n: int) -> None:
    expected = b'{"parameters":{}}\0' * n
    sender = threading.Thread(target=connection.sendall, args=(call * n,))
    sender.start()
    replies = connection.recv(len(expected), socket.MSG_WAITALL)
    sender.join()
    if replies != expected:
        raise RuntimeError(f"the daemon replied {replies[:200]!r}")


def report_pipelining(daemon: Daemon) -> None:
    n, rates = 50_000, []
    with connect(daemon) as connection:
        call = small_call(connection)
        for _ in range(9):
            start = time.perf_counter()
            pipeline(connection, call, n)
            rates.append(n / (time.perf_counter() - start))
    best, median = max(rates), float(np.median(rates))
    rows = [
        ["case", "best", "median", "target"],
        ["64 elements", f"{best:,.0f}", f"{median:,.0f}", verdict("100,000", median >= 100_000)],
    ]
    print_table("Pipelined served calls a second, on one connection", rows)


def report_large(daemon: Daemon) -> None:
    rows = [["case", "threads", "local", "served", "added", "ratio", "target"]]
    for threads in (1, 2):
        with daemon.client(threads=threads) as client:
            x = client.shared(np.random.default_rng(0).random(1 << 24, "f4"))
            mask, out = client.shared(x < 0.5), client.shared(x)
            for op, inputs, output in [
                ("Less", (x, 0.5), mask),
                ("MaskedScatter", (x, mask, x), out),
            ]:
                calls = {
                    name: client.bind(op, *inputs, out=output, flags=flags)
                    for name, flags in [("local", 0), ("served", SERVED)]
                }
                times = best_us(calls, rounds=30)
                ratio = times["served"] / times["local"]
                added = times["served"] - times["local"]
                figures = [f"{us:,.0f} us" for us in (*times.values(), added)]
                rows.append(
                    [op, str(threads), *figures, f"{ratio:.3f}", verdict("1.05", ratio <= 1.05)]
                )
    print_table("Large served calls: 16 Mi float32, on the same memory", rows)


def nothing(daemon: Daemon, started: Event) -> None:
    started.set()


def huge_calls(daemon: Daemon, started: Event) -> None:
    with daemon.client() as client:
        x, out = client.empty((GIB_OF_FLOATS,), "f4"), client.empty((GIB_OF_FLOATS,), "?")
        x[...] = 1
        run = client.bind("Less", x, 0.5, out=out, flags=SERVED)
        while True:
            run()
            started.set()


def flood(daemon: Daemon, started: Event) -> None:
    """Calls that want no reply, as fast as 32 connections take them."""
    connections = [connect(daemon) for _ in range(32)]
    calls = [(small_call(each)[:-2] + b',"oneway":true}\0') * 500 for each in connections]
    while True:
        for connection, burst in zip(connections, calls, strict=True):
            connection.sendall(burst)
        started.set()


def stall(daemon: Daemon, started: Event) -> None:
    connections = [connect(daemon) for _ in range(100)]
    for connection in connections:
        connection.sendall(message("ListOps") * 50)
    started.set()
    time.sleep(3600)


def as_another_user(load: Load, daemon: Daemon, started: Event) -> None:
    if os.geteuid() == 0:
        os.setuid(ANOTHER_UID)
    load(daemon, started)


@contextlib.contextmanager
def beside(load: Load, daemon: Daemon) -> Iterator[None]:
    context = multiprocessing.get_context("fork")
    started = context.Event()
    process = context.Process(target=as_another_user, args=(load, daemon, started))
    process.start()
    try:
        if not started.wait(120):
            raise RuntimeError(f"the load {load.__name__} did not start")
        yield
    finally:
        process.kill()
        process.join()


def report_fairness(daemon: Daemon) -> None:
    """The calls are paced. Back to back, a thousand quick ones would hide each that was held up."""
    rows = [["beside", "median", "99%", "most", "target"]]
    loads: dict[str, Load] = {
        "nothing": nothing,
        "calls of 1 GiB, on 2 threads": huge_calls,
        "a flood on 32 connections": flood,
        "100 connections that do not read": stall,
    }
    with daemon.client() as client:
        x, out = client.shared(np.zeros(64, "f4")), client.shared(np.zeros(64, "?"))
        run = client.bind("Less", x, 0.5, out=out, flags=SERVED)
        run()
        for name, load in loads.items():
            times_ms = []
            with beside(load, daemon):
                for _ in range(3000):
                    time.sleep(0.0005)
                    start = time.perf_counter()
                    run()
                    times_ms.append((time.perf_counter() - start) * 1000)
            median, p99, most = np.percentile(times_ms, [50, 99, 100])
            figures = [f"{ms:.3f} ms" for ms in (median, p99, most)]
            rows.append([name, *figures, verdict("5 ms", p99 < 5)])
    whose = "another user's" if os.geteuid() == 0 else "the same user's"
    print_table(f"A small served call, beside {whose} load", rows)


def report() -> None:
    with Daemon() as daemon:
        daemon.folder.chmod(0o755)
        daemon.start("--system")
        report_pipelining(daemon)
        report_large(daemon)
        report_fairness(daemon)
