"""OPKILN_KERNEL_NAMES=1, with the real gdb and perf."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from libopkiln import BUILD

NAME = "out:float32 = compress(in1:float32, gt(in1:float32, s0))"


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
    with subprocess.Popen(command, env=env | {"OPKILN_KERNEL_NAMES": str(is_asked)}) as process:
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
    gdb = ["gdb", "-batch", "-nx", "-x", script, "--args", *command]
    done = subprocess.run(gdb, env=env, capture_output=True, text=True, timeout=60)
    pid = re.search(r"process (\d+)", done.stdout)
    assert pid, done.stdout + done.stderr
    told = {(int(address, 16), name) for address, _, name in take_perf_map(pid[1])}
    shown = re.findall(r"^0x(\w+)\s+(opkiln .*)", done.stdout, re.M)
    assert {(int(address, 16), name) for address, name in shown} == told
    assert len(told) == 2
