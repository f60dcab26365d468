"""The units, and the daemon's side of activation, notification, the journal and SIGTERM."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from checkout import ROOT
from daemon import wait_for
from libopkiln import BUILD, NO_AUTOSTART, SERVED, TRUST_SYSTEM
from service import (
    ALICE,
    OWNER,
    SANITIZER,
    X,
    as_import,
    as_user,
    await_long_runs,
    compare,
    defined,
    endless_count,
    frozen_worker,
    mappings,
    needs_root,
    run_as,
    send_and_see_it_taken,
    stopped,
)
from skips import not_applicable
from wire import Wire, encode, small_run

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"),
    reason="there is no systemd-analyze; `make deps` installs it",
)


@pytest.fixture(params=["system", "user"])
def units(request, tmp_path):
    """A folder named for the manager, with its units as they are installed."""
    folder = tmp_path / request.param
    folder.mkdir()
    for template in (ROOT / "systemd" / request.param).glob("*.in"):
        text = template.read_text().replace("@BINDIR@", str(BUILD / "bin"))
        (folder / template.stem).write_text(text)
    return folder


def analyze(units, *words):
    command = ["systemd-analyze", f"--{units.name}", *words]
    env = os.environ | {"XDG_RUNTIME_DIR": str(units.parent)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


@needs_systemd
def test_the_units_verify(units):
    done = analyze(units, "verify", "--man=no", *units.iterdir())
    assert done.returncode == 0
    assert "opkiln" not in done.stdout + done.stderr
    assert not re.search("^PrivateUsers", (units / "opkiln.service").read_text(), re.MULTILINE)


@needs_systemd
def test_the_units_exposure(units):
    """A user's manager may not drop capabilities or mount, and those are most of the score."""
    done = analyze(units, "security", "--offline=true", units / "opkiln.service")
    exposure = float(re.search(r"exposure level for opkiln.service: (\S+)", done.stdout)[1])
    assert exposure <= {"system": 2.0, "user": 6.5}[units.name]


@needs_systemd
@pytest.mark.skipif(
    bool(SANITIZER), reason=not_applicable("a sanitizer makes system calls of its own")
)
def test_everything_works_under_the_units_filters(home, units):
    home.wrapper = [sys.executable, ROOT / "tests/support/confine.py", units / "opkiln.service"]
    refused = subprocess.run(
        [*home.wrapper, sys.executable, "-c", "import socket; socket.socket()"], capture_output=True
    )
    assert b"PermissionError" in refused.stderr
    home.start(*["--system"] * (units.name == "system"))
    compare(home)
    with home.client() as client:
        x = client.shared(np.arange(5 << 20, dtype="i4"))
        assert client.run("Less", x, 9, out=client.shared(x < 0), flags=SERVED).sum() == 9
        client.call("ImportOps", **as_import(defined("Mine")))
        assert client.run("Mine", X).sum() == 98
        assert "ret" in client.call("GetCachedKernel", id=1)["assembly"]
        assert client.call("ClearCache")["removed"] == 3
    home.stop()
    assert len(home.log.read_text().splitlines()) == 2  # it started, and it stopped


def activate(home, *wrapper):
    """Leaves systemd-socket-activate listening, without the connection that would set it off."""
    state = f"--setenv=OPKILN_STATE_DIR={home.state}"
    home.wrapper = ["systemd-socket-activate", "--listen", str(home.socket), state, *wrapper]
    home.spawn(*["--system"] * bool(wrapper))
    wait_for(lambda: "Listening on" in home.log.read_text(), "the socket")


@needs_systemd
def test_the_first_call_activates_the_daemon_which_leaves_the_socket_to_systemd(home):
    activate(home)
    assert not home.state.exists()
    compare(home)
    status = home.status()
    assert (status["pid"], status["socket"]) == (home.process.pid, str(home.socket))
    assert not os.path.exists(f"/proc/{status['workers'][0]}/fd/3")  # the listener
    assert home.cli("stop").returncode == 0
    assert home.process.poll() == 0
    assert home.socket.is_socket()


@needs_systemd
@needs_root
def test_root_does_not_take_an_activated_system_daemon_for_its_own(home):
    """Root listened, so SO_PEERCRED says root; and the daemon cannot write beside its socket."""
    home.open_to_all().state.mkdir()
    os.chown(home.state, OWNER, OWNER)
    activate(home, *run_as(OWNER))
    home.socket.chmod(0o666)
    for flags in (0, TRUST_SYSTEM):
        before = mappings("opkiln-kernel")
        with home.client(flags=NO_AUTOSTART | flags) as client:
            assert client.run("Less", X, 7).sum() == 7
            assert mappings("opkiln-kernel") - before == bool(flags)
    with as_user(ALICE), home.client(flags=NO_AUTOSTART | TRUST_SYSTEM) as client:
        for limit in (5, 6):
            client.call("ImportOps", **as_import(defined("Mine", f"x < {limit}")))
            assert client.run("Mine", X).sum() == limit


@needs_systemd
def test_a_socket_unit_of_the_wrong_kind_is_named(home):
    command = ["systemd-socket-activate", "--datagram", "-l", home.socket, BUILD / "bin/opkilnd"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as activator:
        assert "Listening on" in activator.stderr.readline()
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(b"", str(home.socket))
        assert "must have one ListenStream=" in activator.stderr.read()
    assert activator.returncode == 1


@pytest.mark.parametrize("is_abstract", [False, True])
def test_readiness_the_watchdog_and_stopping_are_notified(home, is_abstract):
    name = f"{home.folder}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * is_abstract + name)
        manager.settimeout(60)
        home.env |= {"NOTIFY_SOCKET": "@" * is_abstract + name, "WATCHDOG_USEC": "30000"}
        daemon = home.spawn()
        assert manager.recv(99) == b"READY=1"
        assert home.is_listening()
        assert [manager.recv(99) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        daemon.terminate()
        while (state := manager.recv(99)) == b"WATCHDOG=1":
            pass
        assert state == b"STOPPING=1"


@pytest.mark.parametrize("is_journal", [False, True])
def test_log_lines_have_priorities_in_the_journal_and_a_name_elsewhere(home, is_journal):
    stream = (home.log if is_journal else home.folder).stat()
    home.env |= {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
    home.env["OPKILN_STATE_DIR"], escaped = f"{home.log}/new\nline", f"{home.log}/new\\x0aline"
    home.start().stop()
    info, warning = ("<6>", "<4>") if is_journal else ("opkilnd: ",) * 2
    assert home.log.read_text().splitlines() == [
        f"{info}listening at {home.socket}",
        f"{warning}serving from memory: cannot create the folder {escaped}: Not a directory",
        f"{info}stopping, because of SIGTERM",
    ]


def test_sigterm_answers_every_call_that_was_sent_and_takes_no_other(daemon):
    worker = frozen_worker(daemon)
    with Wire(daemon.socket) as busy, Wire(daemon.socket) as unread, Wire(daemon.socket) as idle:
        idle.call("GetStatus")
        send_and_see_it_taken(daemon, busy, small_run())
        busy.send("GetStatus")
        with stopped(daemon):
            unread.socket.sendall(encode("Run", small_run()) * 300)
            daemon.process.terminate()
        assert idle.socket.recv(1) == b""
        assert not daemon.socket.exists()
        with pytest.raises(BrokenPipeError):
            busy.send("GetStatus")
        os.kill(worker, signal.SIGCONT)
        assert "out" in busy.receive()["parameters"]
        assert "pid" in busy.receive()["parameters"]
        assert all("out" in unread.receive()["parameters"] for _ in range(300))
    assert daemon.process.wait(60) == 0
    daemon.restart()
    compare(daemon)
    assert daemon.status()["compiles"] == 0


def test_sigterm_does_not_wait_for_ever(daemon):
    with Wire(daemon.socket) as wire:
        wire.send("Run", endless_count())
        await_long_runs(daemon, 1)
        daemon.stop()
    assert "giving up on 1 connections after 5000 ms" in daemon.log.read_text()
