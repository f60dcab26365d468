"""The places where people run Python. Each has a /tmp, processes and a host name of its own."""

import fcntl
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from checkout import ROOT
from daemon import wait_for
from libopkiln import BUILD, Client, OpkilnError
from records import Ops
from sandbox import assert_says_once, run_program
from service import ALICE, FOR_PYTHON, X, as_import, defined, execute, needs_root, run_as
from skips import not_checked

# The checkout may be private, so the user can read everything. They can write only as usual.
AS_ALICE = [*run_as(ALICE), "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


@pytest.fixture
def sandbox(home):
    unshare = ["unshare", "--mount", "--uts", "--net", "--pid", "--fork", "--mount-proc"]
    if problem := subprocess.run([*unshare, "true"], capture_output=True, text=True).stderr:
        pytest.skip(not_checked(f"cannot make namespaces here: {problem}"))
    home.folder.chmod(0o755)

    def run(settings, *operators, tmp="rw", before="true", user=AS_ALICE):
        needed = {ROOT, BUILD.resolve(), Path(sys.prefix).resolve(), home.folder}
        script = ["mount -t tmpfs -o mode=1777 test /mnt"]
        for path in sorted(each for each in needed if each.is_relative_to("/tmp")):
            kept = shlex.quote(f"/mnt/{path.relative_to('/tmp')}")
            script += [f"mkdir -p {kept}", f"mount --bind {shlex.quote(str(path))} {kept}"]
        script += ["mount --move /mnt /tmp", f"mount -o remount,{tmp} /tmp", before, 'exec "$@"']
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(BUILD.resolve() / "python")}
        wrapper = [*unshare, "sh", "-c", " && ".join(script), "sh", *user]
        return run_program(env | settings, *operators, wrapper=wrapper)

    return run


LONG = "/tmp/" + "long/" * 50
OWN_HOME, OWN_SOCKET = {"HOME": "/tmp/home"}, f"/tmp/opkiln-{ALICE}/socket"
SHARED = {
    "any uid, with no home or runtime folder": ({}, {}, OWN_SOCKET),
    "home is /": ({"HOME": "/"}, {}, OWN_SOCKET),
    "missing home": ({"HOME": "/nonexistent"}, {}, OWN_SOCKET),
    "read-only home": (
        OWN_HOME,
        {"before": "mkdir /tmp/home && mount -t tmpfs -o ro test /tmp/home"},
        OWN_SOCKET,
    ),
    "noexec /tmp": (OWN_HOME, {"tmp": "noexec"}, OWN_SOCKET),
    "long paths": (
        {"HOME": LONG, "TMPDIR": LONG, "XDG_RUNTIME_DIR": LONG},
        {"before": f"install -d -o {ALICE} {LONG}"},
        "@opkiln-",
    ),
    "runtime folder gone": (OWN_HOME | {"XDG_RUNTIME_DIR": "/run/user/54301"}, {}, "@opkiln-"),
    "another user has the socket's folder": (
        OWN_HOME,
        {"before": f"install -d -o 54302 /tmp/opkiln-{ALICE}"},
        "@opkiln-",
    ),
}


@needs_root
@pytest.mark.parametrize("place", SHARED)
def test_a_program_gets_a_shared_daemon_and_no_word(sandbox, place):
    settings, options, start = SHARED[place]
    socket, said = sandbox(settings, **options)
    assert (socket[: len(start)], "private" in socket, said) == (start, False, "")


def assert_private(outcome, cause):
    socket, said = outcome
    assert socket.startswith("@opkiln-private-")
    assert_says_once(said, cause)


@needs_root
def test_with_nowhere_to_write_it_gets_a_private_one_and_says_so_once(sandbox):
    assert_private(sandbox({}, tmp="ro"), "Read-only file system")


@needs_root
@pytest.mark.parametrize("has_home", [False, True])
def test_a_program_that_gives_up_root_gets_a_daemon_of_its_new_uid(home, has_home):
    program = f"""
import os
from libopkiln import Client
client = Client(b"", flags=0)
first = client.call("GetStatus")["socket"]
if child := os.fork():
    failed = os.waitpid(child, 0)[1] != 0
    client.call("Stop")
    os._exit(failed)
os.setuid({ALICE})
assert client.call("GetStatus")["socket"] != first
client.call("Stop")
"""
    build = home.open_to_all().build
    env = home.env | FOR_PYTHON | {"PYTHONPATH": str(ROOT / "harness"), "OPKILN_BUILD": str(build)}
    env |= {"OPKILN_SOCKET": "", "XDG_RUNTIME_DIR": str(home.log)}
    if not has_home:
        env["OPKILN_STATE_DIR"] = str(home.log / "state")
    subprocess.run([sys.executable, "-B", "-c", program], env=env, check=True, timeout=60)


@needs_root
@pytest.mark.parametrize("user", [[], AS_ALICE], ids=["same uid", "another uid"])
def test_a_container_reads_a_state_folder_that_another_holds(sandbox, daemon, user):
    Ops(daemon).add("user", defined("Mine"))
    subprocess.run(["chmod", "-R", "a+rX", daemon.state], check=True)
    hide = f"mount --bind /dev/null {daemon.socket}"
    outcome = sandbox({"OPKILN_STATE_DIR": str(daemon.state)}, "Mine", before=hide, user=user)
    assert_private(outcome, "is in use by another daemon")
    assert Ops(daemon).add("user", defined("Other"))["added"] == 1


@needs_root
def test_a_daemon_that_may_read_the_registry_but_not_its_lock_follows_it(daemon):
    Ops(daemon).add("user", defined("Mine"))
    subprocess.run(["chmod", "a+rX", daemon.state, *daemon.state.glob("registry.*")], check=True)
    (own := daemon.open_to_all().folder / "alice").mkdir()
    os.chown(own, ALICE, ALICE)
    env = daemon.env | {"OPKILN_SOCKET": str(own / "socket")}

    def names():
        return daemon.cli("ops", "list", "--catalog", "user", env=env, user=ALICE).stdout

    try:
        assert "Mine" in names()
        Ops(daemon).add("user", defined("Other"))
        wait_for(lambda: "Other" in names(), "the change to be seen")
    finally:
        daemon.cli("stop", env=env, user=ALICE)


@pytest.fixture
def other_machine(daemon, monkeypatch):
    """As NFS shows a daemon on another machine: its lock is held, and its socket is not here."""
    Ops(daemon).add("user", defined("Mine"))
    (daemon.state / "lock").write_text("pid 77 at /run/user/77/opkiln/socket\non elsewhere/1")
    monkeypatch.setenv("OPKILN_STATE_DIR", str(daemon.state))


@pytest.mark.usefixtures("other_machine")
def test_a_private_daemon_follows_the_registry_and_cannot_change_it(daemon):
    with Client(daemon.folder / "here", flags=0) as client:
        assert client.call("ImportOps", **as_import(defined("Mine")))["unchanged"] == 1
        for method, parameters in [
            ("ImportOps", as_import(defined("Mine"), defined("New"))),
            ("ImportOps", as_import(defined("Mine", "x > 5"))),
            ("RemoveOps", {"ops": ["Mine"]}),
        ]:
            with pytest.raises(OpkilnError, match="only reads the state folder"):
                client.call(method, **parameters)
        assert client.run("Mine", X).sum() == 98
        Ops(daemon).add("user", defined("Mine", "x > 2"))
        wait_for(lambda: client.run("Mine", X).sum() == 97, "the change to be seen")
        pid = client.call("GetStatus")["pid"]
    wait_for(lambda: not Path(f"/proc/{pid}/fd/0").exists(), "the private daemon to leave")


@pytest.mark.usefixtures("other_machine")
@pytest.mark.parametrize("is_held", [False, True])
def test_a_newer_releases_registry_stops_only_what_needs_it(daemon, is_held):
    execute(daemon.state / "registry.db", "PRAGMA user_version = 99")
    if not is_held:
        daemon.stop()
    with Client(daemon.folder / "here" if is_held else daemon.socket, flags=0) as client:
        assert client.run("Less", X, 7).sum() == client.eval("count(x < 7)", x=X) == 7
        with pytest.raises(OpkilnError, match="format 99, from a newer"):
            client.run("Abs", X)  # the user may have an operator of that name


def test_a_lock_that_names_no_daemon_is_respected(home):
    home.state.mkdir()
    with (home.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert_private(run_program(home.env), "is in use by another daemon")
    assert [each.name for each in home.state.iterdir()] == ["lock"]
