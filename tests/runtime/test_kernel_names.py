"""OPKILN_KERNEL_NAMES=1, with the real gdb and perf."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from libopkiln import BUILD
from skips import not_checked

NAME = "out:float32 = compress(in1:float32, gt(in1:float32, s0))"
# An earlier process with the same id may have left its map.
WITH_NO_OLD_MAP = ["sh", "-c", 'rm -f /tmp/perf-$$.map; exec "$@"', "sh"]


@pytest.fixture
def command(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(1000, dtype="f4"))
    words = ["eval", "masked_select(x, x > 996)", f"x={tmp_path}/x.npy", "-o", tmp_path / "y.npy"]
    return [BUILD / "bin/opkiln", *words]


@pytest.fixture
def env(warm_daemon):
    """LeakSanitizer does not work under a debugger."""
    return warm_daemon.env | {"OPKILN_KERNEL_NAMES": "1", "ASAN_OPTIONS": "detect_leaks=0"}


def take_perf_map(pid):
    path = Path(f"/tmp/perf-{pid}.map")
    lines = path.read_text().splitlines() if path.exists() else None
    path.unlink(missing_ok=True)
    return lines and [line.split(" ", 2) for line in lines]


@pytest.mark.parametrize("is_asked", [False, True])
def test_perf_is_told_each_entry_only_when_asked(command, env, tmp_path, is_asked):
    with subprocess.Popen(
        [*WITH_NO_OLD_MAP, *command], env=env | {"OPKILN_KERNEL_NAMES": str(is_asked)}
    ) as process:
        assert process.wait(60) == 0
    assert np.load(tmp_path / "y.npy").tolist() == [997, 998, 999]
    entries = take_perf_map(process.pid)
    if not is_asked:
        assert entries is None
        return
    assert [name for *_, name in entries] == [f"opkiln run: {NAME}", f"opkiln count: {NAME}"]
    (start, size), (second, _) = sorted((int(a, 16), int(n, 16)) for a, n, _ in entries)
    assert 0 < size == second - start


def test_gdb_names_the_address_that_perf_is_told(command, env, tmp_path):
    script = tmp_path / "script"
    script.write_text(
        "set breakpoint pending on\nbreak opkiln_close\nrun\ninfo inferiors\n"
        "info functions ^opkiln.run:\ninfo functions ^opkiln.count:\ncontinue\n"
    )
    gdb = [
        "gdb",
        "-batch",
        "-nx",
        "-x",
        script,
        "-iex",
        f"set exec-wrapper {shlex.join(WITH_NO_OLD_MAP)}",
        "--args",
        *command,
    ]
    done = subprocess.run(gdb, env=env, capture_output=True, text=True, timeout=60)
    pid = re.search(r"process (\d+)", done.stdout)
    assert pid, done.stdout + done.stderr
    told = {(int(address, 16), name) for address, _, name in take_perf_map(pid[1])}
    shown = re.findall(r"^0x(\w+)\s+(opkiln .*)", done.stdout, re.M)
    assert {(int(address, 16), name) for address, name in shown} == told
    assert len(told) == 2


def test_perf_puts_the_time_under_the_name(env, tmp_path):
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-o", tmp_path / "perf.data"]
    if (probe := subprocess.run([*record, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(not_checked(f"this system lets us take no profile: {probe.stderr[:200]!r}"))
    np.save(tmp_path / "x.npy", np.zeros((1 << 15, 1), "f4"))
    np.save(tmp_path / "y.npy", np.zeros((1, 1 << 16), "f4"))
    words = ["eval", "count(x > y)", f"x={tmp_path}/x.npy", f"y={tmp_path}/y.npy"]
    subprocess.run([*record, *WITH_NO_OLD_MAP, BUILD / "bin/opkiln", *words], env=env, check=True)
    script = ["perf", "script", "-f", "-F", "pid,ip,sym", "-i", tmp_path / "perf.data"]
    samples = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    take_perf_map(samples.split()[0])
    assert re.search(r"opkiln run: .*gt\(", samples)
