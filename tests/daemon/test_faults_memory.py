"""The Nth allocation fails, for each N: in a client, and in the daemon."""

import itertools
import mmap
import os
import subprocess

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import BUILD
from memfd import memfd
from service import SANITIZER, X, as_import, defined, open_fds, scaled
from skips import not_applicable
from wire import Wire, from_inline, inline, small_run

pytestmark = pytest.mark.skipif(
    SANITIZER == "thread", reason=not_applicable("TSan must have malloc to itself")
)


class Allocator:
    """Steers tests/daemon/faults/failing_malloc.c in the process that gets `env`."""

    def __init__(self, folder):
        path = folder / "allocator"
        path.write_bytes(bytes(16))
        with path.open("r+b") as file:
            self.control = np.frombuffer(mmap.mmap(file.fileno(), 16), "i8")
        self.env = {
            "LD_PRELOAD": str(BUILD / "tests/failing_malloc.so"),
            "FAILING_MALLOC": str(path),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def n_live(self):
        """0 under ASan, which allocates behind our back and looks for leaks itself, at exit."""
        return 0 if SANITIZER else int(self.control[1])

    def fail_each(self, attempt, stride=1):
        """Yields what `attempt` returns with each allocation failing, until none is left."""
        for n in itertools.count(1, stride):
            self.control[0] = n
            outcome = attempt()
            n_left, self.control[0] = self.control[0], 0
            yield outcome
            if n_left > 0:
                assert n > 1
                return


def test_in_a_client(warm_daemon, tmp_path):
    allocator = Allocator(tmp_path)
    program, env = BUILD / "tests/typical_client", warm_daemon.env | allocator.env
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program], env=env, **pipes) as client:

        def live():
            os.write(client.stdin.fileno(), b"\n")
            return client.stdout.readline().decode().strip()

        assert live() == "ok"
        before, outcomes = (allocator.n_live(), open_fds(client.pid)), set()
        for outcome in allocator.fail_each(live):
            assert outcome == "ok" or outcome.startswith("OutOfMemory: ")
            assert (allocator.n_live(), open_fds(client.pid)) == before, outcome
            outcomes.add(outcome.split(":")[0])
    assert outcomes == {"ok", "OutOfMemory"}
    assert client.returncode == 0


def small(wire):
    reply = wire.call("Run", small_run())
    assert "error" in reply or from_inline(reply["parameters"]["out"]).tolist() == [0, 0, 1, 1]
    return reply


def large(wire):
    """With a buffer, a set, and a thread."""
    with memfd(np.arange(1 << 16, dtype="f4").tobytes()) as file:
        if "error" in (buffer := wire.register(file)):
            return buffer
    if "error" in (members := wire.call("PrepareSet", {"members": inline(X)["tensor"]})):
        return members
    x = {"dtype": "float32", "shape": [1 << 16], "buffer": buffer["parameters"]["buffer"]}
    inputs = [{"tensor": x}, members["parameters"]]
    reply = wire.call(
        "Run", {"expression": "count(isin(x, s))", "names": ["x", "s"], "inputs": inputs}
    )
    assert "error" in reply or from_inline(reply["parameters"]["out"]) == 100
    return reply


def own_operator(wire):
    reply = wire.call("Run", {"op": "Mine", "inputs": [inline(X)]})
    assert "error" in reply or from_inline(reply["parameters"]["out"]).sum() == 98
    return reply


def store(wire):
    return wire.call("ImportOps", as_import(defined("Mine")))


def listing(wire):
    reply = wire.call("ExportOps", {"catalog": "user"})
    assert "error" in reply or '"Mine"' in reply["parameters"]["text"]
    return reply


def forget_kernels(wire):
    assert "error" not in wire.call("ClearCache")


def forget_records(wire):
    assert "error" not in wire.call("RemoveOps", {"all": True})


def change_records(wire):
    forget_records(wire)
    assert "error" not in store(wire)


# A request, what makes it start from cold, and the stride through SQLite's many allocations.
REQUESTS = {
    "small": (small, None, 1),
    "large": (large, None, 1),
    "status": (lambda wire: wire.call("GetStatus"), None, 1),
    "compile": (small, forget_kernels, scaled(13, 1)),
    "record": (own_operator, change_records, scaled(13, 1)),
    "listing": (listing, None, scaled(19, 1)),
    "import": (store, forget_records, scaled(29, 1)),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_in_the_daemon(home, name):
    request, make_cold, stride = REQUESTS[name]
    allocator = Allocator(home.folder)
    home.wrapper = ["env", *(f"{key}={value}" for key, value in allocator.env.items())]

    def attempt():
        with Wire(home.socket) as wire:
            try:
                return request(wire)
            except ConnectionError:  # it had refused the connection, or could not read the call
                return wire.receive()

    def settle():
        """Ends with no work under way, and in the same state each time."""
        assert "error" not in attempt()
        if make_cold:
            make_cold(watcher)
        watcher.call("ListCache")
        watcher.call("ListCache")
        wait_for(
            lambda: watcher.call("GetStatus")["parameters"]["users"][0]["used"]["connections"] == 1,
            "it",
        )

    def sweep():
        errors = set()
        for reply in allocator.fail_each(attempt, stride):
            errors.add(reply.get("error"))
            assert errors <= {None, "io.opkiln.OutOfMemory"}, reply
            settle()
        assert len(errors) == 2

    with Wire(home.start().socket) as watcher:
        assert "error" not in store(watcher)
        settle()
        n_fds = open_fds(home.process.pid)
        # SQLite's caches grow by a few blocks and then stop. A leak would come back in each sweep.
        for _ in range(4):
            before = allocator.n_live()
            sweep()
            if allocator.n_live() <= before:
                break
        assert allocator.n_live() <= before
        assert open_fds(home.process.pid) <= n_fds + 1  # a second worker
        assert home.status()["cache_damage"] == 0
