"""A real cluster on loopback. Each worker is a process with a daemon of its own, as a node is."""

import contextlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import dask.array as da
import ml_dtypes
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import opkiln
import opkiln.dask
from daemon import Daemon, wait_for
from numpy_steps import NumpySteps
from opkiln import DataType, TBERegOp
from opkiln.errors import InvalidShape
from samples import assert_same

MEMORY_LIMIT = 240 * 2**20

CLIP_OUT = (
    TBERegOp("ClipOut")
    .input(0, "x")
    .output(0, "y")
    .attr("limit", "optional", "int", "all", "10")
    .dtype_format(DataType.I64_Default, DataType.I64_Default)
    .compute("masked_fill(x, x > limit, 0)")
)

# With nothing spilled to disk, all that a worker holds shows in its peak memory.
NO_SPILLING = {
    f"DASK_DISTRIBUTED__WORKER__MEMORY__{name}": "False" for name in ("TARGET", "SPILL", "PAUSE")
}


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.nodes = {}  # the process and the daemon of each worker, by its pid
        scheduler = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # of the plain HTTP server that cannot be turned off
            scheduler_kwargs={"dashboard": False},
        )
        self.client = stack.enter_context(Client(stack.enter_context(scheduler)))

    def add_workers(self, n):
        """Returns their daemons, which the workers start when they first need them."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker"]
        command += [self.client.scheduler.address, "--host", "127.0.0.1", "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--memory-limit", str(MEMORY_LIMIT), "--local-directory", self.folder]
        daemons = [self.stack.enter_context(Daemon()) for _ in range(n)]
        for daemon in daemons:
            process = self.stack.enter_context(
                subprocess.Popen(command, env=daemon.env | NO_SPILLING)
            )
            self.stack.callback(process.kill)
            self.nodes[process.pid] = process, daemon
        self.client.wait_for_workers(len(self.nodes), timeout=120)
        return daemons

    def kill(self, pid):
        process, daemon = self.nodes.pop(pid)
        process.kill()
        process.wait()
        daemon.stop()
        wait_for(lambda: len(self.client.nthreads()) == len(self.nodes), "the loss to be seen")


@pytest.fixture
def cluster(package_daemon, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, tmp_path)


def test_each_node_uses_its_own_daemon(cluster, package_daemon):
    daemons = cluster.add_workers(2)
    compiles = package_daemon.status()["compiles"]
    x = np.random.default_rng(0).normal(size=(8, 9, 20)).astype(ml_dtypes.bfloat16)
    chunked = da.from_array(x, (4, 5, 11)).persist()
    mask = opkiln.greater_equal(chunked, 0.5)

    results = da.compute(
        opkiln.masked_select(chunked, mask),
        opkiln.masked_scatter(chunked, mask, chunked.T),
        opkiln.nonzero(mask),
        opkiln.compile("count(isin(x, members))")(chunked, chunked[0]),
    )

    assert_same(results[0], x[x >= 0.5])
    assert_same(results[1], NumpySteps.masked_scatter(x, x >= 0.5, x.T.copy()))
    assert_same(results[2], np.argwhere(x >= 0.5))
    assert results[3] == np.isin(x, x[0]).sum()
    with pytest.raises(InvalidShape, match="the source has fewer"):
        opkiln.masked_scatter(chunked, mask, chunked[0]).compute()
    assert all(daemon.status()["compiles"] > 0 for daemon in daemons)
    assert package_daemon.status()["compiles"] == compiles
    for pid in (os.getpid(), *cluster.nodes):
        assert {each.laddr.ip for each in psutil.Process(pid).net_connections()} == {"127.0.0.1"}


def test_register_reaches_the_workers_that_join_later(cluster):
    def call_by_name():
        return opkiln.run("ClipOut", np.array([3, 30])).tolist()

    daemons = cluster.add_workers(1)
    opkiln.dask.register(CLIP_OUT)
    opkiln.dask.register(CLIP_OUT.get_op_info() | {"compute": "masked_fill(x, x > limit, -1)"})
    daemons += cluster.add_workers(1)

    assert list(cluster.client.run(call_by_name).values()) == [[3, -1]] * 2
    assert all("ClipOut" in daemon.cli("ops", "list").stdout for daemon in daemons)


def test_a_job_outlives_a_killed_worker_and_ends_on_one_that_joined_later(cluster, tmp_path):
    stalled = tmp_path / "stalled"

    def stall_once(chunk, block_id=None):
        if block_id == (5, 0) and not stalled.exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(stalled)
            threading.Event().wait()
        return chunk

    x = np.random.default_rng(1).integers(40, size=(80, 50))
    chunked = da.from_array(x, (10, 25)).map_blocks(stall_once, meta=x[:0, :0])
    clipped = opkiln.register(CLIP_OUT)(chunked, limit=20)
    mask = opkiln.greater(clipped, 5)
    cluster.add_workers(2)
    futures = cluster.client.compute(
        [opkiln.masked_scatter(clipped, mask, -chunked), opkiln.masked_select(clipped, mask)]
    )

    wait_for(stalled.exists, "a worker to be half way")
    assert not any(future.done() for future in futures)
    victim = int(stalled.read_text())
    (survivor,) = set(cluster.nodes) - {victim}
    (late,) = cluster.add_workers(1)
    # The survivor leaves too, so that what is lost can only be redone by the one that is new.
    addresses = {pid: address for address, pid in cluster.client.run(os.getpid).items()}
    cluster.client.retire_workers([addresses[survivor]])
    del cluster.nodes[survivor]
    cluster.kill(victim)
    scattered, selected = (future.result(120) for future in futures)

    kept = (x > 5) & (x <= 20)
    assert_same(scattered, NumpySteps.masked_scatter(np.where(x > 20, 0, x), kept, -x))
    assert_same(selected, x[kept])
    assert late.status()["compiles"] > 0


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_memory_is_bounded_by_the_chunks_and_not_by_the_array(cluster):
    n, chunk = 2**26, 2**19
    x = da.arange(n, chunks=chunk, dtype="i8")
    assert x.nbytes > 2 * MEMORY_LIMIT
    is_odd = x.map_blocks(lambda chunk: (chunk & 1).astype(bool), meta=np.empty(0, bool))
    cluster.add_workers(2)
    assert opkiln.count(x[: 8 * chunk]).compute() == 8 * chunk - 1
    idle = {pid: peak_bytes(pid) for pid in cluster.nodes}

    selected = opkiln.compile("masked_select(x, is_odd & (x >= 10))")(x, is_odd)
    assert selected.sum().compute() == (n // 2) ** 2 - 25
    with opkiln.dask.count_first():
        scattered = opkiln.masked_scatter(x, is_odd, da.arange(0, n, 2, chunks=chunk, dtype="i8"))
    # Each odd number gives way to the even one before it.
    assert opkiln.count(opkiln.equal(scattered, x - is_odd)).compute() == n

    assert len(cluster.client.nthreads()) == 2
    for pid, before in idle.items():
        assert peak_bytes(pid) < MEMORY_LIMIT
        assert peak_bytes(pid) - before < 24 * x.blocks[0].nbytes
