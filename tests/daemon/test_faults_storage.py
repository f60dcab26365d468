"""Faults of files: damage, other builds and machines, and a state folder that cannot be written."""

import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

from libopkiln import SERVED, OpkilnError
from records import Ops, json_lines, record
from service import (
    ALICE,
    X,
    as_import,
    as_user,
    compare,
    defined,
    execute,
    needs_root,
    run_as,
    scaled,
)
from skips import not_checked


def flip(path, offset, bit=1):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ bit]), offset)


def flip_within(path, text):
    flip(path, path.read_bytes().index(text) + len(text) // 2)


def zero(path, offset=0, size=None):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(size or path.stat().st_size), offset)


def zero_table(path, name):
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    zero(path, (page - 1) * 4096, 4096)


def set_image(expression):
    return lambda cache: execute(cache, f"UPDATE kernel SET image = {expression}")


CACHE_DAMAGE = {
    "entry truncated": set_image("substr(image, 1, 100)"),
    "entry emptied": set_image("x''"),
    "entry zeroed": set_image("zeroblob(length(image))"),
    "entry flipped": lambda cache: flip_within(
        cache, execute(cache, "SELECT image FROM kernel")[0][0]
    ),
    "file truncated": lambda cache: os.truncate(cache, 5000),
    "file emptied": lambda cache: os.truncate(cache, 0),
    "file zeroed": zero,
    "table zeroed": lambda cache: zero_table(cache, "kernel"),
    "index zeroed": lambda cache: zero_table(cache, "sqlite_autoindex_kernel_1"),
    "header flipped": lambda cache: flip(cache, 3),
    "write version flipped": lambda cache: flip(cache, 18, 4),
    "schema flipped": lambda cache: flip_within(cache, b"checksum"),
}


def counts_after_restart(daemon):
    daemon.restart()
    compare(daemon)
    status = daemon.status()
    return status["compiles"], status["cache_damage"]


@pytest.mark.parametrize("damage", CACHE_DAMAGE)
def test_a_damaged_cache_costs_one_compile_and_is_counted(daemon, damage):
    compare(daemon)
    daemon.stop()
    CACHE_DAMAGE[damage](daemon.state / "cache.db")
    assert [counts_after_restart(daemon) for _ in range(2)] == [(1, 1), (0, 0)]


def test_no_flipped_bit_of_the_cache_costs_more_than_one_compile(daemon):
    compare(daemon)
    daemon.stop()
    cache, chance = daemon.state / "cache.db", random.Random(8)
    sound = cache.read_bytes()
    in_use = [at for at in range(len(sound)) if any(sound[at : at + 8])]
    for offset in chance.sample(in_use, scaled(6, 300)):
        daemon.stop()
        cache.write_bytes(sound)
        flip(cache, offset, bit := 1 << chance.randrange(8))
        assert counts_after_restart(daemon)[0] <= 1, (offset, bit)
        assert counts_after_restart(daemon)[0] == 0, (offset, bit)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE kernel SET toolchain = toolchain || '0'",
        "UPDATE kernel SET toolchain = replace(toolchain, 'LLVM ', 'LLVM 1')",
        "UPDATE kernel SET toolchain = 'g' || substr(toolchain, 2)",
        "PRAGMA user_version = 99",
    ],
    ids=["cpu", "llvm", "generator", "format"],
)
def test_a_cache_from_elsewhere_is_a_miss(daemon, change):
    compare(daemon)
    daemon.stop()
    execute(daemon.state / "cache.db", change)
    assert counts_after_restart(daemon) == (1, 0)
    with daemon.client() as client:
        *foreign, ours = client.call("ListCache")["kernels"]
        assert ours["usable"]
        for each in foreign:
            assert client.call("GetCachedKernel", id=each["id"]) == {
                "kernel": each | {"usable": False}
            }


REGISTRY_DAMAGE = {
    "newer": (lambda path: execute(path, "PRAGMA user_version = 99"), "format 99, from a newer"),
    "emptied": (lambda path: os.truncate(path, 0), "is damaged (it is empty)"),
    "truncated": (lambda path: os.truncate(path, 20480), "malformed"),
    "zeroed": (zero, "is not a database"),
    "table zeroed": (lambda path: zero_table(path, "definition"), "malformed"),
    "record flipped": (lambda path: flip_within(path, b'"compute":"x > 1234567890"'), "checksum"),
}


@pytest.mark.parametrize("damage", REGISTRY_DAMAGE)
def test_a_registry_that_cannot_be_read_is_reported_and_left_alone(daemon, damage):
    Ops(daemon).add("user", defined("Mine", "x > 1234567890"))
    daemon.stop()
    registry, (spoil, words) = daemon.state / "registry.db", REGISTRY_DAMAGE[damage]
    if damage == "record flipped":  # so that the text is there once
        execute(registry, "UPDATE definition SET original = NULL")
        execute(registry, "VACUUM")
    spoil(registry)
    before = registry.read_bytes()
    for line in ("export", "show Mine", "import -"):
        complaint = Ops(daemon).run(line, json_lines(defined("Other")), status=1)
        assert words in complaint
        assert str(registry) in complaint
    daemon.stop()
    assert registry.read_bytes() == before

    registry.rename(daemon.state / "set aside")
    assert Ops(daemon).add("user", defined("Other"))["added"] == 1


def test_damage_that_queries_miss_still_stops_a_change(daemon):
    daemon.stop()
    zero_table(registry := daemon.state / "registry.db", "attr")
    before = registry.read_bytes()
    compare(daemon.start())
    assert "damaged" in Ops(daemon).run("import -", json_lines(defined("Mine")), status=1)
    daemon.stop()
    assert registry.read_bytes() == before


def test_the_log_of_a_registry_that_was_moved_away_is_not_applied_to_the_next(daemon):
    Ops(daemon).add("user", defined("Mine"))
    daemon.kill()
    (daemon.state / "registry.db").unlink()
    assert Ops(daemon.start()).names("--catalog user") == []
    assert (daemon.state / "registry.db-wal.orphan").stat().st_size > 0


def assert_serves_from_memory(daemon, cause):
    before = daemon.status()["compiles"]
    with daemon.client() as client:
        x = X.astype("f8")
        for flags in (SERVED, 0, SERVED):
            assert client.run("Less", x, 7, flags=flags).sum() == 7
        with pytest.raises(OpkilnError, match=f"SystemFailure: .*{cause}"):
            client.call("ImportOps", **as_import(record("New", note="x" * 100_000)))
        client.call("ListCache")
    status = daemon.status()
    assert status["compiles"] == before + 1
    assert status["cache_write_failures"] > 0
    done = daemon.cli("cache", "warm", "-", input="Less int16[99] 1")
    assert done.returncode == 1
    assert "the kernel cannot be kept" in done.stderr


def fill_state(daemon, ending):
    """With an operator and two kernels, which a killed daemon leaves in the databases' logs."""
    Ops(daemon.start()).add("user", defined("Mine"))
    with daemon.client() as client:
        client.run("Mine", X)
        compare(daemon)
        client.call("ListCache")
    getattr(daemon, ending)()


def assert_has_state(daemon):
    with daemon.client() as client:
        assert client.run("Mine", X).sum() == 98
    compare(daemon)
    assert daemon.status()["compiles"] == 0


class Disk:
    """A small file system at the state folder, which only the daemon and `run` can see."""

    def __init__(self, home):
        home.state.mkdir()
        script = 'mount -t tmpfs -o size=2m test "$0" && echo mounted && exec cat'
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script, home.state], **pipes
        )
        if self.holder.stdout.readline() != b"mounted\n":
            pytest.skip(
                not_checked(f"cannot mount a file system here: {self.holder.communicate()[1]}")
            )
        home.wrapper = ["nsenter", "--mount", f"--target={self.holder.pid}"]
        self.home = home
        self.ballast = Path(f"/proc/{self.holder.pid}/root{home.state}/ballast")

    def fill(self):
        with self.ballast.open("ab", buffering=0) as file:
            file.write(bytes(4 << 20))
        assert os.statvfs(self.ballast).f_bavail == 0

    def make_read_only(self):
        subprocess.run(
            [*self.home.wrapper, "mount", "-o", "remount,ro", self.home.state], check=True
        )


@pytest.fixture
def disk(home):
    disk = Disk(home)
    yield disk
    disk.holder.communicate()


def test_a_disk_that_fills_up_costs_only_what_is_new_and_only_until_there_is_room(home, disk):
    fill_state(home, "stop")
    assert_has_state(home.start())
    disk.fill()
    assert_serves_from_memory(home, "disk is full.*nothing was stored")
    disk.ballast.unlink()
    assert Ops(home).add("user", record("New"))["added"] == 1
    assert home.cli("cache", "warm", "-", input="Less int16[99] 1").returncode == 0
    home.restart()
    assert_has_state(home)
    assert home.status()["kernels_on_disk"] == 3


@pytest.mark.parametrize("ending", ["stop", "kill", None])
@pytest.mark.parametrize(
    ("fault", "cause"), [("fill", "(is full|No space)"), ("make_read_only", "Read-only")]
)
def test_a_daemon_starts_on_a_disk_that_it_cannot_write(home, disk, ending, fault, cause):
    if ending:
        fill_state(home, ending)
    getattr(disk, fault)()
    home.start()
    if ending:
        assert_has_state(home)
    assert_serves_from_memory(home, cause)


@needs_root
def test_another_user_is_served_from_a_warmed_folder_that_they_can_only_read(home):
    fill_state(home, "stop")
    subprocess.run(["chmod", "-R", "a+rX", home.state], check=True)
    become_alice(home)
    home.start()
    with as_user(ALICE):
        assert_has_state(home)
        assert "Permission denied" in home.status()["state_problem"]


def become_alice(home):
    home.open_to_all()
    home.socket = home.folder / "run/socket"
    home.socket.parent.mkdir(0o755)
    os.chown(home.socket.parent, ALICE, ALICE)
    home.env["OPKILN_SOCKET"] = str(home.socket)
    home.wrapper = run_as(ALICE)


@needs_root
@pytest.mark.parametrize(
    ("folder", "cause"), [(None, "no home folder"), ("missing/home", "Permission denied")]
)
def test_a_user_with_no_home_is_served_from_memory(home, folder, cause):
    become_alice(home)
    home.env = {
        k: v for k, v in home.env.items() if k not in ("HOME", "XDG_STATE_HOME", "OPKILN_STATE_DIR")
    }
    if folder:
        home.env["HOME"] = str(home.folder / folder)
    np.save(x := home.folder / "x.npy", X)
    x.chmod(0o644)
    done = home.cli("eval", "count(x < 7)", f"x={x}", user=ALICE)  # it starts the daemon
    assert (done.stdout, done.stderr) == ("7\n", "")
    assert cause in home.cli("status").stdout
    assert_serves_from_memory(home, cause)
