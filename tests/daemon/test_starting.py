"""How a client finds its daemon, and what a daemon that it starts takes over from it."""

import fcntl
import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from daemon import wait_for
from libopkiln import BUILD
from records import Ops
from service import ALICE, defined, needs_root, run_as


def with_runtime(home, folder):
    """The settings of a login that names no socket."""
    env = home.env | {"XDG_RUNTIME_DIR": str(folder)}
    del env["OPKILN_SOCKET"]
    return env


def pid_by(home, env, *command):
    done = home.cli(*command or ("status",), env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return home.cli("status", env=env).stdout.split()[2].rstrip(",")


@pytest.fixture
def logins(home):
    """Two, with one state folder. The second has no XDG_RUNTIME_DIR, as under cron."""
    shell, cron = with_runtime(home, home.folder / "run"), with_runtime(home, "")
    home.socket = home.folder / "run/opkiln/socket"
    return shell, cron


def test_a_shell_and_cron_reach_the_one_daemon(home, logins):
    shell, cron = logins
    assert pid_by(home, shell, "ops", "list") == pid_by(home, cron)
    assert home.cli("stop", env=cron).returncode == 0
    assert not home.is_listening()


def test_clients_of_many_sockets_that_start_at_once_share_one_daemon(home):
    envs = [with_runtime(home, home.folder / str(n)) for n in range(8)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    command = [BUILD / "bin/opkiln", "ops", "list"]
    clients = [subprocess.Popen(command, env=env, **pipes) for env in envs]
    try:
        assert [client.communicate(timeout=60)[1] for client in clients] == [b""] * 8
        assert len({pid_by(home, env) for env in envs}) == 1
    finally:
        home.cli("stop", env=envs[0])


def test_a_named_socket_leads_to_the_state_folders_daemon_only_in_place_of_a_start(daemon):
    Ops(daemon).add("user", defined("Mine"))
    env = daemon.env | {"OPKILN_SOCKET": str(daemon.folder / "other")}
    done = daemon.cli("ops", "list", "--catalog", "user", env=env)
    assert ("Mine" in done.stdout, done.stderr) == (True, "")
    assert daemon.cli("stop", env=env).returncode == 0
    assert daemon.is_listening()


@pytest.mark.parametrize("runtime", ["x" * 120, "log/not a folder"], ids=["long", "impossible"])
def test_without_a_usable_runtime_folder_the_daemon_is_still_shared(home, runtime):
    env = with_runtime(home, home.folder / runtime)
    try:
        assert pid_by(home, env, "ops", "list") == pid_by(home, with_runtime(home, home.folder))
        assert "@opkiln-" in home.cli("status", env=env).stdout
    finally:
        assert home.cli("stop", env=env).returncode == 0
    assert home.cli("status", env=env).returncode == 1


@needs_root
def test_another_users_daemon_at_the_default_socket_is_passed_by(home):
    """As if /tmp/opkiln-UID were a link to /tmp, where anyone can have a socket."""
    public, env = home.open_to_all().folder / "opkiln", with_runtime(home, home.folder)
    (home.folder / "tmp").mkdir()
    public.symlink_to("tmp")
    public.chmod(0o1777)
    home.socket, home.wrapper = public / "socket", run_as(ALICE)
    home.start("--system", "--socket", str(home.socket), "--state-dir", str(public / "state"))
    assert home.is_listening()
    try:
        assert pid_by(home, env, "ops", "list") != str(home.process.pid)
    finally:
        home.cli("stop", env=env)


@needs_root
def test_a_default_socket_in_a_folder_that_sudo_made_is_passed_by(home):
    (home.open_to_all().folder / "opkiln").mkdir(0o700)
    home.state.mkdir()
    os.chown(home.state, ALICE, ALICE)
    as_alice = {"env": with_runtime(home, home.folder), "user": ALICE, "group": ALICE}
    done = home.cli("ops", "list", **as_alice)
    assert (done.returncode, done.stderr) == (0, "")
    assert home.cli("stop", **as_alice).returncode == 0


def test_a_lock_that_names_no_socket_leads_nowhere(home):
    home.state.mkdir()
    with (home.state / "lock").open("w") as lock:
        print("pid 77 at sock", file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = home.cli("status", env=with_runtime(home, home.folder))
    assert (done.returncode, "no daemon is listening" in done.stdout + done.stderr) == (1, True)


def test_a_started_daemon_has_nothing_of_its_client(home):
    def confine():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.umask(0o277)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CPU, (100, resource.getrlimit(resource.RLIMIT_CPU)[1]))
        Path("/proc/self/oom_score_adj").write_text("777")

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(notify := str(home.folder / "notify"))
        own = {"NOTIFY_SOCKET": notify, "WATCHDOG_USEC": "1000", "TOKEN": "x", "TMPDIR": "/job"}
        assert home.cli("ops", "list", env=home.env | own, preexec_fn=confine).returncode == 0
        status = home.status()
        pid, process = status["pid"], Path(f"/proc/{status['pid']}")

        names = {each.split("=")[0] for each in (process / "environ").read_text().split("\0")}
        assert "OPKILN_STATE_DIR" in names
        assert not names & {*own, "OPKILN_THREADS"}
        assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
        assert status["threads"] >= min(2, len(os.sched_getaffinity(0)))
        assert os.sched_getscheduler(pid) == os.SCHED_OTHER
        assert len(set(resource.prlimit(pid, resource.RLIMIT_CPU))) == 1
        assert (process / "oom_score_adj").read_text() != "777\n"
        facts = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        assert facts["Umask"].strip() == "0022"
        assert not int(facts["SigIgn"], 16) & 1 << signal.SIGHUP - 1

        home.stop()
        wait_for(lambda: not home.is_listening(), "the daemon to leave")
        with pytest.raises(BlockingIOError):
            manager.recv(100, socket.MSG_DONTWAIT)
