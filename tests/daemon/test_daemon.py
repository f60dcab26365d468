"""The daemon's life: sharing and keeping kernels, its workers, its registry, and starting it."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from daemon import wait_for
from libopkiln import BUILD, SERVED, OpkilnError
from memfd import memfd
from records import Ops
from service import X, compare, endless_count, frozen_worker, send_and_see_it_taken
from skips import not_applicable
from wire import Wire, assert_refused, inline, small_run


def test_a_second_client_and_a_restarted_daemon_compile_nothing(daemon):
    compare(daemon)
    compare(daemon)
    compare(daemon, X[:50], flags=SERVED)
    status = daemon.status()
    assert (status["compiles"], status["cache_hits"]) == (1, 2)
    daemon.restart()
    compare(daemon)
    status = daemon.status()
    assert (status["compiles"], status["cache_hits"], status["workers"]) == (0, 1, [])


def test_requests_for_one_cold_key_share_one_compile(daemon):
    worker = frozen_worker(daemon)
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(daemon.socket)) for _ in range(16)]
        for wire in wires:
            send_and_see_it_taken(daemon, wire, small_run())
        os.kill(worker, signal.SIGCONT)
        assert all("error" not in wire.receive() for wire in wires)
    status = daemon.status()
    assert (status["compiles"], status["shared_compiles"]) == (2, 15)


def test_a_workers_crash_fails_only_its_own_request(daemon):
    worker = frozen_worker(daemon)
    with Wire(daemon.socket) as wire:
        send_and_see_it_taken(daemon, wire, small_run())
        compare(daemon, X.astype("i8"))  # neither the loop nor other compiles wait for it
        os.kill(worker, signal.SIGKILL)
        assert_refused(wire.receive(), "CompileFailed", f"(pid {worker}) was ended by signal 9")
        wire.assert_serves()


def test_a_workers_time_out_fails_only_its_own_request(home):
    worker = frozen_worker(home.start("--compile-timeout", "3"))
    with Wire(home.socket) as wire:
        assert_refused(wire.call("Run", small_run()), "CompileFailed", "timed out after 3000 ms")
        wire.assert_serves()
    wait_for(lambda: not Path(f"/proc/{worker}").exists(), "the worker to be killed")


def test_a_worker_starts_on_demand_and_ends_when_idle(home):
    assert home.start("--worker-idle", "0.05").status()["workers"] == []
    compare(home)
    wait_for(lambda: home.status()["workers"] == [], "the worker to end")
    compare(home, X.astype("f2"))


def test_a_missing_worker_is_named(home):
    program = Path(shutil.copy(BUILD / "bin/opkilnd", home.folder))
    with pytest.raises(OpkilnError, match=r"CompileFailed: .*cannot start .*opkiln-worker"):
        compare(home.start(program=program))


def endless_run(wire, file):
    """A scatter that must count 2^40 elements before it finds its source short."""
    one = {"dtype": "uint8", "buffer": wire.buffer(file)}
    everywhere = {"tensor": one | {"shape": [2**20, 2**20], "strides": [0, 0]}}
    return {
        "op": "MaskedScatter",
        "inputs": [everywhere, everywhere, inline(np.zeros(1, "u1"))],
        "out": one | {"shape": [2**20, 2**20], "offset": 1},
    }


@pytest.fixture
def sparse_terabyte():
    if BUILD.name == "thread":
        pytest.skip(not_applicable("ThreadSanitizer leaves no room to map a terabyte"))
    with memfd(b"\1") as file:
        file.truncate(2**40 + 1)
        yield file


def test_a_long_run_holds_up_nobody_and_ends_with_its_client(daemon, sparse_terabyte):
    with Wire(daemon.socket) as wire:
        send_and_see_it_taken(daemon, wire, endless_run(wire, sparse_terabyte))
        wait_for(lambda: daemon.status()["compiles"] == 1, "the kernel")
        compare(daemon, flags=SERVED)
    maps = Path(f"/proc/{daemon.process.pid}/maps")
    wait_for(lambda: "memfd:test" not in maps.read_text(), "the run to be given up")
    assert daemon.status()["runs"] == 1


def test_many_long_runs_leave_room_for_a_shorter_one(daemon):
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            wire = stack.enter_context(Wire(daemon.socket))
            send_and_see_it_taken(daemon, wire, endless_count())
        wait_for(lambda: daemon.status()["compiles"] == 1, "the kernel")
        compare(daemon, np.arange(100_000, dtype="f4"), flags=SERVED)


def test_a_run_ends_at_its_deadline(wire, sparse_terabyte):
    reply = wire.call("Run", endless_run(wire, sparse_terabyte) | {"timeout_ms": 300})
    assert_refused(reply, "TimedOut", "passed its deadline")


def test_local_kernels_outlive_the_daemon_and_served_runs_reconnect(daemon):
    with daemon.client() as client:
        x, out = client.shared(X), client.shared(X < 0)
        client.run("Less", x, 1)
        client.run("Less", x, 1, out=out, flags=SERVED)
        daemon.kill()
        assert client.run("Less", x, 5).sum() == 5
        with pytest.raises(OpkilnError, match="Unavailable: no daemon is listening"):
            client.run("Less", x, 6, out=out, flags=SERVED)
        daemon.start()
        assert client.run("Less", x, 7, out=out, flags=SERVED).sum() == 7


def test_requests_are_admitted_by_the_record_in_the_registry(daemon):
    keep_only(daemon, "Less", ["int8", "float32", "float64"])
    out, mine = X < 0, {"catalog": "mine"}
    with daemon.client() as client, client.prepare("Less", X, 1, out=out, **mine) as plan:
        daemon.restart()
        plan.run()
        assert out.sum() == 1
        keep_only(daemon, "Less", ["int8", "float64"])
        daemon.restart()
        with pytest.raises(OpkilnError, match="StalePlan: the record of Less has changed"):
            plan.run()
        with pytest.raises(OpkilnError, match="x1 cannot be float32; it takes int8, float64"):
            client.run("Less", X, 1, **mine)
        assert client.run("Less", X.astype("i4"), 2.5, **mine).sum() == 3  # promoted to float64
    with Wire(daemon.socket) as wire:
        assert_refused(
            wire.call("Run", small_run(op="Less") | mine), "InvalidDtype", "takes int8, float64"
        )


def keep_only(daemon, op, dtypes):
    """Stores a built-in record in the catalogue `mine`, with these dtypes alone."""
    rows = [[[dtype, ""], [dtype, ""], ["bool", ""]] for dtype in dtypes]
    Ops(daemon).add("mine", Ops(daemon).json(f"show {op}") | {"dtype_format": rows})


def test_autostart_can_be_turned_off(home):
    done = home.cli("ops", "list", env=home.env | {"OPKILN_AUTOSTART": "0"})
    assert (done.returncode, done.stderr) == (
        1,
        f"opkiln: no daemon is listening at {home.socket}\n",
    )


def test_an_idle_daemon_exits_and_removes_its_socket(home):
    assert home.start("--idle-exit", "0.1").process.wait(60) == 0
    assert not home.socket.exists()


def test_a_second_daemon_leaves_the_first_alone(daemon):
    for options, words in [
        ([], "already listening"),
        (["--socket", f"{daemon.socket}2"], "in use"),
    ]:
        command = [BUILD / "bin/opkilnd", *options]
        done = subprocess.run(command, env=daemon.env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 1
        assert words in done.stderr
    compare(daemon)


def test_a_daemon_whose_socket_is_deleted_makes_way_for_the_next(daemon):
    daemon.socket.unlink()
    assert daemon.process.wait(60) == 0
    daemon.process = None
    assert daemon.cli("ops", "list").returncode == 0


def test_a_socket_folder_that_others_can_write_is_refused(home):
    home.folder.chmod(0o777)
    assert "other users can write to the socket's folder" in home.cli("ops", "list").stderr


def test_the_library_exports_its_api_alone_and_only_the_worker_links_llvm():
    def output(*command):
        return subprocess.check_output(command, text=True)

    library = BUILD / "lib/libopkiln.so"
    names = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert "opkiln_run" in names
    assert [name for name in names if not name.startswith("opkiln_")] == []
    assert "sqlite" not in output("ldd", library)
    programs = [library, *(BUILD / "bin").iterdir()]
    assert [each.name for each in programs if "LLVM" in output("ldd", each)] == ["opkiln-worker"]
