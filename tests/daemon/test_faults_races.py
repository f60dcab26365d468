"""Things that go away or change in the middle of a run. These are for ASan and TSan above all."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import SERVED, STATIC_SHAPE, OpkilnError
from memfd import memfd
from service import (
    X,
    as_import,
    await_long_runs,
    compare,
    defined,
    endless_count,
    mappings,
    meanwhile,
    scaled,
)
from wire import Wire, assert_refused, encode, inline

N_ROUNDS = scaled(10, 200)


def scatter_in(buffer, n):
    """In place, with the first n bytes as tensor and mask, and the next as the source."""
    x = {"dtype": "uint8", "shape": [n], "buffer": buffer}
    inputs = [{"tensor": x}, {"tensor": x}, {"tensor": x | {"offset": n}}]
    return {"op": "MaskedScatter", "inputs": inputs, "out": x}


@pytest.mark.parametrize("n", [1 << 20, 5 << 20], ids=["pooled", "own thread"])
def test_a_buffer_released_right_behind_a_run_lasts_until_the_run_ends(daemon, n):
    with Wire(daemon.socket) as wire:
        for _ in range(N_ROUNDS // 3):
            with memfd(b"\1" * n + b"\7" * n) as file:
                buffer = wire.buffer(file)
                run = encode("Run", scatter_in(buffer, n))
                wire.socket.sendall(run + encode("ReleaseBuffer", {"buffer": buffer}) + run)
                assert [wire.receive(), wire.receive()] == [{"parameters": {}}] * 2
                assert_refused(wire.receive(), "InvalidBuffer", "not registered")
                assert os.pread(file.fileno(), n, 0) == b"\7" * n


def test_a_client_that_goes_mid_run_takes_its_buffers_and_sets_only_afterwards(daemon):
    members = inline(np.arange(5000, dtype="i8") * 999_983)["tensor"]
    for n in range(N_ROUNDS):
        with Wire(daemon.socket) as wire, memfd(bytes(1 << 16)) as file:
            x = {
                "dtype": "int64",
                "shape": [2**40, 8192],
                "strides": [0, 8],
                "buffer": wire.buffer(file),
            }
            inputs = [{"tensor": x}, wire.call("PrepareSet", {"members": members})["parameters"]]
            wire.send(
                "Run", {"expression": "count(isin(x, s))", "names": ["x", "s"], "inputs": inputs}
            )
            if n % 2:  # the others go while it compiles or starts
                await_long_runs(daemon, 1)
        wait_for(lambda: mappings("test", daemon.process.pid) == 0, "the run to be given up")
    compare(daemon, flags=SERVED)


def test_a_kernel_evicted_from_the_daemon_stays_mapped_until_its_run_ends(daemon):
    def kernels():
        return mappings("opkiln-kernel", daemon.process.pid)

    with daemon.client() as client, Wire(daemon.socket) as wire:
        wire.send("Run", endless_count())
        await_long_runs(daemon, 1)
        compare(daemon, flags=SERVED)
        client.call("ClearCache")
        assert client.call("GetStatus")["kernels_in_memory"] == 0
        wait_for(lambda: kernels() == 1, "the idle kernel to go")
        await_long_runs(daemon, 1)
    wait_for(lambda: kernels() == 0, "the running kernel to go")


def test_kernels_and_records_change_under_runs_on_many_threads(daemon):
    large = np.arange(1 << 20, dtype="f4")
    with daemon.client(threads=2) as client:
        x, out = client.shared(large), client.shared(large < 0)
        client.call("ImportOps", **as_import(defined("Mine", "x < 1")))

        def run_served():
            assert client.run("Mine", x, out=out, flags=SERVED).sum() in (1, 2)

        def run_locally():
            assert client.run("Mine", large).sum() in (1, 2)

        def list_all():
            assert len(client.call("ListOps", catalog="user")["records"]) == 1
            client.call("ListCache")
            client.call("GetStatus")

        with meanwhile(run_served, run_locally, list_all):
            for n in range(N_ROUNDS):
                client.call("ClearCache")
                client.call("ImportOps", **as_import(defined("Mine", f"x < {1 + n % 2}")))
                assert client.run("Mine", X, flags=SERVED).sum() == 1 + n % 2


def test_a_new_daemon_brings_a_new_counter_under_local_runs(daemon):
    """As when systemd removes the socket's folder between the two."""
    counter = daemon.socket.with_suffix(".generation")

    def n_counters():
        return Path("/proc/self/maps").read_text().count(str(counter))

    with daemon.client() as client:
        less = client.bind("Less", X, 7)

        def run_locally():
            assert less().sum() == 7

        run_locally()
        with meanwhile(run_locally):
            for n in range(1, 7):
                daemon.stop()
                if n % 2:
                    counter.unlink()
                daemon.start()
                for limit in (n, n + 10):
                    client.call("ImportOps", **as_import(defined("Mine", f"x < {limit}")))
                    assert client.run("Mine", X).sum() == limit
        assert n_counters() == 1
    assert n_counters() == 0


def test_a_kernel_evicted_from_a_client_stays_mapped_until_its_run_ends(daemon):
    """Static shapes overflow the client's table, at no cost in compiles past the first 32."""
    large = np.broadcast_to(np.arange(1 << 14, dtype="i4"), (1 << 14, 1 << 14))
    small, out = np.zeros(1 << 16, "i1"), np.zeros(1 << 16, "?")
    with daemon.client(threads=1) as client:
        count = client.bind_expression("count(x < 1000)", x=large)

        def run_locally():
            assert count() == 1000 << 14

        run_locally()
        images = daemon.status()["times"]["image"]["count"]
        with meanwhile(run_locally):
            for n in range(9, 1 << 16):
                client.run("Less", small[:n], 1, out=out[:n], flags=STATIC_SHAPE)
                if n % 256 == 0 and daemon.status()["times"]["image"]["count"] > images + n - 8:
                    return  # the running kernel had to be fetched again
    pytest.fail("the kernel was never evicted")


def fenced(client, array):
    """A shared copy, and the bytes on either side of it."""
    block = client.shared(np.full(array.nbytes + 8192, 0xA5, "u1"))
    copy = block[4096:-4096].view(array.dtype)
    copy[...] = array
    return copy, (block[:4096], block[-4096:])


@pytest.mark.parametrize("flags", [0, SERVED], ids=["local", "served"])
@pytest.mark.parametrize("n", [20_000, 5 << 20], ids=["small", "threads"])
def test_a_mask_that_changes_mid_run_reaches_nothing_out_of_bounds(daemon, flags, n):
    """The mask swings between few and all, and the source and the selection have room for few."""
    few = np.arange(n) % 64 == 0
    with daemon.client(threads=2) as client:
        (x, x_fences), (out, out_fences) = (fenced(client, np.zeros(n, "u1")) for _ in range(2))
        (source, _), (chosen, fences) = (fenced(client, np.ones(few.sum(), "u1")) for _ in range(2))
        mask = client.shared(few)
        scatter = client.bind("MaskedScatter", x, mask, source, out=out, flags=flags)
        select = client.bind("MaskedSelect", x, mask, out=chosen, flags=flags)
        swinger = os.fork()  # another process, as in life; TSan would report a thread of ours
        while swinger == 0:
            try:
                mask[...] = True
                if random.random() < 0.1:  # or on a shared core no run would ever see it so
                    time.sleep(1e-4)
                mask[...] = few
                time.sleep(random.uniform(0, n * 1e-9))
            except BaseException:
                os._exit(1)
        try:
            n_done = n_refused = 0
            while n_done + n_refused < 4 * N_ROUNDS or min(n_done, n_refused) < 2:
                try:
                    (scatter if n_done % 2 else select)()
                    n_done += 1
                except OpkilnError as error:
                    assert str(error).startswith("InvalidShape")  # noqa: PT017
                    n_refused += 1
                assert out.max() <= 1  # a byte from beyond the source would be 0xA5
        finally:
            os.kill(swinger, signal.SIGKILL)
            os.waitpid(swinger, 0)
        assert all((fence == 0xA5).all() for fence in (*x_fences, *out_fences, *fences))
