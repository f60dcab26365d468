"""Many clients work for ten minutes while the daemon is killed and its files are deleted.

`make soak` runs it, and SOAK_SECONDS sets another length. The middle third spares the daemon's own
process and socket, so that one daemon lives long enough to show whether it grows.
"""

import contextlib
import multiprocessing
import os
import random
import shutil
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from work import FAULTS, N_CLIENTS, N_NAMES, Board, work

from libopkiln import NO_AUTOSTART, Client, OpkilnError
from service import execute, open_fds, resident_mb

SECONDS = float(os.environ.get("SOAK_SECONDS") or 600)

# How a process is measured, and by how much that may rise between two stretches of its life.
MEASURES = {
    "MB": (resident_mb, 1),
    "descriptors": (open_fds, 2),
    "mappings": (lambda pid: Path(f"/proc/{pid}/maps").read_text().count("\n"), 16),
}
DAEMON_ALLOWANCE = 4  # it has more threads, and its measures move with 32 clients' calls


class Faults:
    def __init__(self, home, runtime_folders):
        self.home, self.folders = home, runtime_folders

    def kill(self, pid):
        """By a pidfd, and only if it has our state folder."""
        with open(os.pidfd_open(pid)) as process:
            if os.fsencode(self.home.state) in Path(f"/proc/{pid}/environ").read_bytes():
                signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)

    def delete(self, name):
        for folder in self.folders:
            (folder / "opkiln" / name).unlink(missing_ok=True)

    def kill_worker(self):
        with self.home.client() as client:
            client.call("ClearCache")  # so that it has work
        time.sleep(0.2)
        self.kill(self.home.status()["workers"][0])

    def delete_counter(self):
        self.delete("socket.generation")

    def delete_lock(self):
        self.delete("socket.lock")

    def kill_daemon(self):
        self.kill(self.home.status()["pid"])

    def delete_socket(self):
        self.delete("socket")

    def delete_folders(self):
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)

    def delete_counter_and_kill_daemon(self):
        self.delete_counter()
        self.kill_daemon()

    MILD = (kill_worker, delete_counter, delete_lock)
    ALL = (*MILD, kill_daemon, delete_socket, delete_folders, delete_counter_and_kill_daemon)


def find_growth(who, samples, allowance=1):
    """Compares the second quarter of the samples with the last. The first is for warming up."""
    quarter = len(samples) // 4
    for name, (_, most) in MEASURES.items():
        early, late = (
            median(each[name] for each in part)
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        yield name, who, early, late, late - early > most * allowance


def test_soak(home, monkeypatch):
    monkeypatch.delenv("OPKILN_SOCKET", raising=False)
    monkeypatch.setenv("OPKILN_STATE_DIR", str(home.state))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home.folder / "shell"))
    folders = [home.folder / "shell", home.folder / "cron"]
    home.client = lambda flags=NO_AUTOSTART: Client(b"", flags=flags)  # wherever the daemon is now
    board, faults, chance = Board(), Faults(home, folders), random.Random(19)
    clients = [
        multiprocessing.get_context("fork").Process(
            target=work, args=(board, n, folders[n % 2], home.log)
        )
        for n in range(N_CLIENTS)
    ]
    tally, samples = Counter(), defaultdict(list)

    def sample(who, pid):
        samples[who].append({name: measure(pid) for name, (measure, _) in MEASURES.items()})

    try:
        for client in clients:
            client.start()
        started = time.monotonic()
        while (share := (time.monotonic() - started) / SECONDS) < 1:
            time.sleep(chance.uniform(0.1, 1.5))
            assert all(client.is_alive() for client in clients), home.log.read_text()
            for n, client in enumerate(clients):
                sample(f"client {n}", client.pid)
            is_calm = 1 / 3 < share < 2 / 3
            # There may be no daemon or worker just now.
            with contextlib.suppress(OpkilnError, OSError, IndexError):
                if is_calm:
                    sample(f"daemon {(pid := home.status()['pid'])}", pid)
                (fault := chance.choice(Faults.MILD if is_calm else Faults.ALL))(faults)
                tally[fault.__name__] += 1

        board.is_over.set()
        for client in clients:
            client.join(120)
            assert client.exitcode == 0, home.log.read_text()
            tally += board.tallies.get()
        with contextlib.suppress(OpkilnError):
            faults.kill_daemon()
        with home.client(flags=0) as client:
            for n in range(N_NAMES):
                board.check(client, n)
    finally:
        for client in clients:
            client.kill()
        with contextlib.suppress(OpkilnError), home.client() as client:
            client.call("Stop")

    print("\n" + "\n".join(f"{count:10,} {what}" for what, count in tally.most_common()))
    assert home.log.read_text() == ""  # no client took to a private daemon
    assert execute(home.state / "registry.db", "PRAGMA integrity_check") == [("ok",)]
    assert all(tally[fault.__name__] for fault in Faults.ALL)
    assert min(board.acknowledged) > 0
    # A fault may cost each client the call that it had under way, but no more.
    assert sum(tally[name] for name in FAULTS) <= N_CLIENTS * sum(
        tally[fault.__name__] for fault in Faults.ALL if fault not in Faults.MILD[1:]
    )

    daemon = max((who for who in samples if "daemon" in who), key=lambda who: len(samples[who]))
    of_daemon = list(find_growth(daemon, samples[daemon], DAEMON_ALLOWANCE))
    of_clients = [
        each for who in samples if "client" in who for each in find_growth(who, samples[who])
    ]
    worst = [
        max((each for each in of_clients if each[0] == name), key=lambda each: each[3] - each[2])
        for name in MEASURES
    ]
    for name, who, early, late, _ in of_daemon + worst:
        print(f"{who}: {early:.1f} {name}, and later {late:.1f}")
    assert [each for each in of_daemon + of_clients if each[-1]] == []
