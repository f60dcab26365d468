"""Files that vanish under a daemon and its clients, as at logout or in a clean-up of /tmp."""

import ctypes
import shutil
import subprocess
import sys

import pytest

from checkout import ROOT
from daemon import wait_for
from libopkiln import OpkilnError
from records import Ops
from service import FOR_PYTHON, SANITIZER, X, as_import, defined
from skips import not_applicable


@pytest.fixture
def runtime(home, monkeypatch):
    """The socket's folder, apart from the state's. This process's clients may start its daemon."""
    folder = home.folder / "run"
    home.socket = folder / "socket"
    home.env["OPKILN_SOCKET"] = str(home.socket)
    monkeypatch.setenv("OPKILN_STATE_DIR", str(home.state))
    return folder


def define(home, limit):
    Ops(home).add("user", defined("Mine", f"x < {limit}"))


def await_exit(daemon):
    assert daemon.process.wait(60) == 0
    daemon.process = None


LOSSES = {
    "counter": lambda folder: (folder / "socket.generation").unlink(),
    "lock": lambda folder: (folder / "socket.lock").unlink(),
    "socket": lambda folder: (folder / "socket").unlink(missing_ok=True),
    "folder": shutil.rmtree,
    "folder renamed": lambda folder: folder.rename(folder.with_name("old")),
}


@pytest.mark.parametrize(
    ("loss", "order"),
    [
        *[(loss, "lose") for loss in LOSSES],
        *[(loss, "kill lose") for loss in ("counter", "folder")],
        *[("counter", order) for order in ("lose kill", "lose stop", "stop lose")],
    ],
)
def test_no_client_runs_a_replaced_operator(home, runtime, loss, order):
    define(home.start(), 1)
    with home.client(flags=0) as client, client.prepare("Mine", X, out=X < 0) as plan:
        assert client.run("Mine", X).sum() == 1
        for step in order.split():
            LOSSES[loss](runtime) if step == "lose" else getattr(home, step)()
        if home.process and not home.is_listening():
            home.process, old = None, home.process
            define(home, 2)  # which starts the next daemon, though the old one has yet to leave
            assert old.wait(60) == 0
        define(home, 2)
        if not home.process:
            home.stop()  # so not even a daemon is there to show the change
        with pytest.raises(OpkilnError, match="StalePlan"):
            plan.run()
        assert client.run("Mine", X).sum() == 2


@pytest.mark.parametrize("loss", ["folder", "folder renamed"])
def test_without_a_daemon_a_client_goes_on_only_while_it_would_see_the_next(home, runtime, loss):
    define(home.start(), 1)
    with home.client() as client:
        assert client.run("Mine", X).sum() == client.run("Less", X, 1).sum() == 1
        home.kill()
        assert client.run("Mine", X).sum() == 1
        LOSSES[loss](runtime)
        with pytest.raises(OpkilnError, match="Unavailable: no daemon is listening"):
            client.run("Mine", X)
        assert client.run("Less", X, 1).sum() == 1
        define(home, 2)
        assert client.run("Mine", X).sum() == 2


def test_a_forked_child_may_close_all_descriptors_and_use_their_numbers(daemon):
    program = f"""
import os
from libopkiln import Client
client = Client({bytes(daemon.socket)})
client.call("GetStatus")
if os.fork():
    os._exit(os.wait()[1] != 0)
os.closerange(3, 100)
own = [os.open(os.devnull, os.O_RDONLY) for _ in range(20)]
with client:
    client.call("GetStatus")
assert all(os.path.samestat(os.fstat(fd), os.stat(os.devnull)) for fd in own)
"""
    env = daemon.env | FOR_PYTHON | {"PYTHONPATH": str(ROOT / "harness")}
    subprocess.run([sys.executable, "-B", "-c", program], env=env, check=True, timeout=60)


def test_a_daemon_that_was_started_by_hand_is_left_to_come_back(home, runtime):
    define(home.start(), 1)
    with home.client(flags=0) as client:
        assert client.run("Mine", X).sum() == 1
        home.stop()
        assert client.run("Mine", X).sum() == 1
        assert not home.is_listening()


def test_a_daemon_that_comes_and_goes_at_another_socket_is_noticed(home, runtime):
    define(home.start(), 1)
    with home.client(flags=0) as client:
        assert client.run("Mine", X).sum() == 1
        home.stop()
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(home.env, "OPKILN_SOCKET", str(home.folder / "other"))
            define(home, 2)
            assert home.cli("stop").returncode == 0
        assert client.run("Mine", X).sum() == 2


def test_a_stopped_daemon_is_not_started_again_for_a_primitive(home, runtime):
    with home.client(flags=0) as client:
        assert client.run("Less", X, 1).sum() == 1
        home.stop()
        assert client.run("Less", X, 2).sum() == 2
        assert not home.is_listening()


def test_a_daemon_whose_state_folder_is_removed_makes_way_for_the_next(daemon):
    shutil.rmtree(daemon.state)
    await_exit(daemon)
    assert "the lock of its state folder was removed" in daemon.log.read_text()
    define(daemon, 1)
    daemon.restart()
    assert Ops(daemon).names("--catalog user") == ["Mine"]


def test_a_started_daemon_leaves_when_its_installation_does(home):
    home.open_to_all()
    with home.client() as client:
        assert home.cli("ops", "list").returncode == 0
        (home.build / "bin/opkiln-worker").unlink()
        with pytest.raises(OpkilnError, match=r"VersionMismatch: .*cannot start|Unavailable"):
            client.run("Less", X, 1)
    wait_for(lambda: not home.is_listening(), "the daemon to leave")
    assert "upgraded or removed" in (home.state / "daemon.log").read_text()


def heap_bytes():
    class Info(ctypes.Structure):
        _fields_ = (("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t * 3))

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Info
    return mallinfo2().in_use[0]


def test_redefining_an_operator_leaks_nothing_in_a_client(daemon):
    if SANITIZER:
        pytest.skip(not_applicable("a sanitizer has its own heap"))

    def redefine(numbers):
        for n in numbers:
            client.call("ImportOps", **as_import(defined("Mine", f"x < {n % 50 + n / 1000}")))
            assert client.run("Mine", X).sum() == n % 50 + 1
        return heap_bytes()

    with daemon.client() as client:
        client.call("ImportOps", **as_import(defined("Mine", "x < 0.5")))
        with client.prepare("Mine", X, out=(out := X < 0)) as plan:
            before = redefine(range(1, 20))
            assert redefine(range(20, 120)) - before < 100 * 1024  # a record has 15 KB
            client.call("ImportOps", **as_import(defined("Mine", "x < 0.5")))
            plan.run()  # its record is back, though the cache has lost it
            assert out.sum() == 1
