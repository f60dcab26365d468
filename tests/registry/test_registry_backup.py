"""`opkiln backup` and `opkiln restore`, and a registry that loses its name under the daemon."""

import contextlib
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess

import pytest

from daemon import Daemon, wait_for
from libopkiln import SERVED, OpkilnError
from records import Ops, json_lines, record
from registries import FOLDER, contents, fill, read_by
from service import X, defined, execute, scaled
from wire import Wire, assert_refused, encode

OLD, NEW = defined("Mine", "x > 1"), defined("Mine", "x > 90")


def run(daemon, *arguments, status=0, **options):
    """What it printed; its messages, where it is expected to fail."""
    __tracebackhide__ = True
    done = daemon.cli(*arguments, **options)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def assert_is_sound(database):
    assert execute(database, "PRAGMA integrity_check") == [("ok",)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A daemon that its tests must leave as it is, its backup, and what both hold."""
    backup = tmp_path_factory.mktemp("backup") / "registry.bak"
    with Daemon() as daemon:
        fill(ops := Ops(daemon.start()))
        ops.add("user", OLD)
        assert run(daemon, "backup", backup) == "Backed up 7 records in 3 catalogues.\n"
        yield daemon, backup, contents(ops)


def test_a_restore_replaces_everything_and_running_programs_see_it(source, daemon):
    _, backup, expected = source
    ops = Ops(daemon)
    ops.add("user", NEW, defined("Later"))
    ops.add("later", record("Later"))
    with daemon.client() as client:
        assert [client.run("Mine", X, flags=each).sum() for each in (0, SERVED)] == [9, 9]
        client.run("Later", X)
        assert json.loads(run(daemon, "restore", backup, "--json")) == {"catalogs": 3, "records": 7}
        assert [client.run("Mine", X, flags=each).sum() for each in (0, SERVED)] == [98, 98]
        with pytest.raises(OpkilnError, match="unknown operator"):
            client.run("Later", X)
    daemon.kill()
    assert contents(Ops(daemon.start())) == expected
    assert ops.add("user", NEW)["replaced"] == 1
    assert not list(daemon.state.glob("registry.db.*"))


def test_a_backup_is_a_private_database_that_needs_no_other_file(source, tmp_path):
    daemon, backup, _ = source
    assert backup.stat().st_mode & 0o777 == 0o600
    with contextlib.closing(sqlite3.connect(f"file:{backup}?mode=ro", uri=True)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert os.listdir(backup.parent) == [backup.name]
    assert run(daemon, "backup", "-", text=False) == backup.read_bytes()

    (target := tmp_path / "target").write_text("an earlier backup")
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)
    run(daemon, "backup", link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (backup.read_bytes(), 0o640)


def test_a_backup_that_fails_leaves_the_earlier_one(source, tmp_path):
    daemon, _, _ = source
    (target := tmp_path / "target").write_text("an earlier backup")
    script = 'trap "" XFSZ; ulimit -f 16; exec "$@"'
    command = ["sh", "-c", script, "sh", daemon.build / "bin/opkiln", "backup", target]
    done = subprocess.run(command, env=daemon.env, capture_output=True, text=True)
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert (os.listdir(tmp_path), target.read_text()) == (["target"], "an earlier backup")
    assert "Is a directory" in run(daemon, "backup", tmp_path, status=1)
    assert "No such file" in run(daemon, "backup", tmp_path / "no/file", status=1)
    (tmp_path / "target-wal").write_text("a log")
    assert "would apply the log" in run(daemon, "backup", target, status=1)


def test_a_backup_does_not_replace_the_daemons_own_files(source, tmp_path):
    daemon, _, _ = source
    (tmp_path / "folder").symlink_to(daemon.state)
    (tmp_path / "file").symlink_to(daemon.state / "registry.db")
    names = [*os.listdir(daemon.state), "registry.db-journal"]
    names += ["registry.db.restored", "registry.db.replaced"]
    for path in (tmp_path / "file", *(tmp_path / "folder" / name for name in names)):
        assert "the daemon's own files" in run(daemon, "backup", path, status=1)


def change(*statements):
    def apply(path):
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(";".join(statements))

    return apply


def unsealed(spoil):
    """For a copy that opkiln did not make, and which so has no checksum of the whole."""
    return lambda path: (execute(path, "VACUUM"), spoil(path))


def overwrite(offset, data):
    def apply(path):
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    return apply


BAD_FILES = {
    "empty": (lambda path: path.write_bytes(b""), "is empty"),
    "records": (lambda path: path.write_text(json_lines(OLD)), "is not a backup"),
    "foreign": (
        lambda path: (path.unlink(), execute(path, "CREATE TABLE t (a)")),
        "not a registry of opkiln's",
    ),
    "newer": (change("PRAGMA user_version = 99"), "format 99, from a newer"),
    "trigger": (
        change("CREATE TRIGGER t AFTER INSERT ON record BEGIN DELETE FROM cell; END"),
        "also has the trigger 't'",
    ),
    "endless view": (
        change(
            "CREATE VIEW pragma_encoding AS WITH RECURSIVE n(encoding) AS"
            " (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n"
        ),
        "also has the view 'pragma_encoding'",
    ),
    "no table": (change("DROP TABLE attr"), "lacks the table 'attr'"),
    "view": (change("DROP VIEW support", "CREATE VIEW support AS SELECT 1"), "another view"),
    "record": (change("UPDATE definition SET canonical = canonical || ' '"), "its checksum"),
    "original": (change("UPDATE definition SET original = '{'"), "a record is not JSON"),
    "orphan": (change("DELETE FROM catalog WHERE name = 'info'"), "belongs to no record"),
    "no user": (change("UPDATE catalog SET name = 'u' WHERE id = 2"), "lacks the catalogue"),
    "cut": (lambda path: os.truncate(path, path.stat().st_size - 1), "its checksum"),
    "copy cut": (unsealed(lambda path: os.truncate(path, path.stat().st_size - 1)), "is damaged"),
    "copy halved": (unsealed(lambda path: os.truncate(path, 20480)), "is damaged"),
    "copy zeroed": (unsealed(overwrite(8192, bytes(8192))), "is damaged"),
    "copy's header": (unsealed(overwrite(16, b"\xff" * 8)), "is damaged"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_refused_and_changes_nothing(source, tmp_path, kind):
    daemon, backup, _ = source
    spoil, words = BAD_FILES[kind]
    spoil(bad := shutil.copy(backup, tmp_path / "bad"))
    before = {each: each.read_bytes() for each in (bad, *daemon.state.glob("registry.db*[bl]"))}
    complaint = run(daemon, "restore", bad, status=1)
    assert complaint.startswith(f"opkiln: {bad} ")
    assert words in complaint
    assert complaint.endswith("; nothing was restored\n")
    assert {each: each.read_bytes() for each in before} == before
    assert not list(daemon.state.glob("registry.db.*"))


def test_any_flipped_bit_of_a_backup_is_found(source, tmp_path):
    daemon, backup, _ = source
    data, generator = backup.read_bytes(), random.Random(19)
    with Wire(daemon.socket) as wire:
        for place in generator.sample(range(28, len(data)), 40):
            flipped = bytearray(data)
            flipped[place] ^= 1 << generator.randrange(8)
            (tmp_path / "bad").write_bytes(flipped)
            with (tmp_path / "bad").open() as file:
                socket.send_fds(wire.socket, [encode("Restore", {"fd": 0})], [file.fileno()])
            assert_refused(wire.receive(), "InvalidArgument", "does not match its checksum")
        assert_refused(wire.call("Restore"), "InvalidBuffer", "send a file")
    assert "is not a backup" in run(daemon, "restore", "/dev/zero", status=1)


def test_copies_that_opkiln_did_not_make_are_restored_too(source, daemon, tmp_path):
    original, backup, expected = source
    with (
        contextlib.closing(sqlite3.connect(original.state / "registry.db")) as live,
        contextlib.closing(sqlite3.connect(tmp_path / "shell")) as copy,
    ):
        live.backup(copy)  # the sqlite3 shell's .backup
    folder = shutil.copytree(original.state, tmp_path / "folder")
    assert (folder / "registry.db-wal").stat().st_size > 0
    # Only a record's text has a checksum, so the other tables are filled again from that.
    change("DELETE FROM cell", "ANALYZE", "PRAGMA page_size = 1024", "VACUUM")(
        edited := shutil.copy(backup, tmp_path / "edited")
    )
    for copy in (tmp_path / "shell", folder / "registry.db", edited):
        Ops(daemon).add("user", NEW)
        run(daemon, "restore", copy)
        assert contents(Ops(daemon)) == expected, copy


def test_the_registry_of_the_first_release_is_restored_from_a_pipe(daemon, warm_daemon):
    stored = subprocess.run(["xzcat", FOLDER / "0.1.0.db.xz"], capture_output=True, check=True)
    run(daemon, "restore", "-", input=stored.stdout, text=False)
    assert contents(Ops(daemon)) == read_by("0.1.0")
    assert Ops(daemon).export("builtin") == Ops(warm_daemon).export("builtin")


def stale_log(daemon, backup):
    """What a copy over the registry does when a killed daemon has left its log."""
    daemon.kill()
    shutil.copy(backup, daemon.state / "registry.db")


def stopped_and(spoil):
    return lambda daemon, backup: (daemon.stop(), spoil(daemon.state / "registry.db"))


def running_and(spoil):
    return lambda daemon, backup: (daemon.restart(), spoil(daemon.state / "registry.db"))


MISHAPS = {
    "stale log": stale_log,
    "no database": stopped_and(overwrite(0, bytes(100))),
    "newer": stopped_and(change("PRAGMA user_version = 99")),
    "truncated while it runs": running_and(lambda path: os.truncate(path, 20480)),
    "removed while it runs": running_and(os.unlink),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_damaged_registry_is_restored_and_kept(source, daemon, mishap):
    _, backup, expected = source
    Ops(daemon).add("user", NEW, *(record(f"Op{i}") for i in range(50)))
    MISHAPS[mishap](daemon, backup)
    registry = daemon.state / "registry.db"
    damaged = registry.read_bytes() if registry.exists() else None
    kept = json.loads(run(daemon, "restore", backup, "--json")).get("kept")
    if mishap != "stale log":
        assert kept == (damaged and f"{registry}.replaced")
        assert not kept or registry.with_suffix(".db.replaced").read_bytes() == damaged
    with daemon.client() as client:
        assert client.run("Mine", X).sum() == client.run("Greater", X, 1, flags=SERVED).sum() == 98
    assert contents(Ops(daemon)) == expected
    assert Ops(daemon).add("user", NEW)["replaced"] == 1
    daemon.stop()
    assert_is_sound(registry)
    assert execute(registry, "SELECT compute FROM record WHERE op_name = 'Mine'") == [("x > 90",)]


def test_a_damaged_registry_is_not_backed_up_and_can_be_moved_away(daemon, tmp_path):
    Ops(daemon).add("user", OLD)
    execute(daemon.state / "registry.db", "UPDATE definition SET canonical = canonical || ' '")
    assert "is damaged" in run(daemon, "backup", tmp_path / "backup", status=1)
    assert not os.listdir(tmp_path)
    daemon.stop()
    assert daemon.spawn().wait(60) == 1
    daemon.process = None
    daemon.state.joinpath("registry.db").write_text("damaged")
    assert "not a database" in run(daemon, "ops", "list", status=1)
    daemon.state.joinpath("registry.db").unlink()
    assert Ops(daemon).add("user", OLD)["added"] == 1


@pytest.mark.parametrize("n_moved", [0, 1, 2])
def test_the_next_daemon_finishes_replacing_a_damaged_registry(source, daemon, n_moved):
    _, backup, _ = source
    Ops(daemon).add("user", NEW)
    daemon.kill()
    shutil.copy(backup, daemon.state / "registry.db.restored")
    for ending in ("", "-wal")[:n_moved]:
        os.rename(
            daemon.state / f"registry.db{ending}", daemon.state / f"registry.db.replaced{ending}"
        )
    assert Ops(daemon.start()).export("user")[-1] == OLD
    kept = daemon.state / "registry.db.replaced"
    assert execute(kept, "SELECT compute FROM record WHERE op_name = 'Mine'") == [("x > 90",)]


def test_a_kill_during_a_restore_leaves_the_old_or_the_new_registry(daemon, tmp_path):
    ops, log = Ops(daemon), daemon.state / "registry.db-wal"
    new = [record(f"Op{i}", note="x" * 20_000) for i in range(scaled(100, 2000))]
    ops.add("user", *new)
    run(daemon, "backup", backup := tmp_path / "backup")
    moments = {
        "copied": lambda: (daemon.state / "registry.db.staged").exists(),
        "half written": lambda: log.stat().st_size > 1 << 20,
    }
    for moment, has_come in moments.items():
        ops.run("remove --all --catalog user")
        ops.add("user", OLD)
        daemon.restart()
        with Wire(daemon.socket) as wire, backup.open() as file:
            socket.send_fds(wire.socket, [encode("Restore", {"fd": 0})], [file.fileno()])
            wire.socket.setblocking(False)

            def has_ended(wire=wire):
                with contextlib.suppress(BlockingIOError):
                    return wire.socket.recv(1)

            wait_for(lambda has_come=has_come: has_come() or has_ended(), moment)
            daemon.kill()
        assert Ops(daemon.start()).export("user") in ([OLD], new)
        assert_is_sound(daemon.state / "registry.db")
        assert not list(daemon.state.glob("registry.db.*"))


LOSSES = {
    "file removed": lambda state, backup: (state / "registry.db").unlink(),
    "log removed": lambda state, backup: (state / "registry.db-wal").unlink(),
    "file replaced": lambda state, backup: os.rename(
        shutil.copy(backup, state / "copy"), state / "registry.db"
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_change_that_the_next_daemon_would_not_find_is_refused(source, daemon, tmp_path, loss):
    _, backup, expected = source
    ops = Ops(daemon)
    ops.add("user", NEW)
    LOSSES[loss](daemon.state, backup)
    for line in ("import -", "remove Mine"):
        assert "was removed or replaced" in ops.run(line, json_lines(defined("Other")), status=1)
    assert run(daemon, "backup", tmp_path / "rescued") == "Backed up 1 record in 1 catalogue.\n"
    daemon.kill()
    survivors = {"log removed": [NEW], "file replaced": expected["user"]["exported"]}
    assert Ops(daemon.start()).export("user") == survivors.get(loss, [])
    assert_is_sound(daemon.state / "registry.db")


def test_an_import_is_refused_or_lasts_when_the_state_folder_has_gone(daemon):
    """The daemon soon notices and exits, and then the import starts another."""
    shutil.rmtree(daemon.state)
    done = daemon.cli("ops", "import", "-", input=json_lines(NEW))
    assert done.returncode == 0 or "was removed or replaced" in done.stderr
    daemon.kill()
    assert Ops(daemon).export("user") == ([] if done.returncode else [NEW])
