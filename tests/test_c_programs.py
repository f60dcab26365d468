"""Runs each test of the C programs; those of kernels, for every instruction set that is here."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from checkout import ROOT, listed_by
from cpus import CPUS_HERE
from libopkiln import BUILD


def listed(of_kernels):
    for source in sorted(Path(__file__).parent.rglob("test_*.c")):
        if source.stem.startswith("test_kernels") == of_kernels:
            program = BUILD / "tests" / source.stem
            for name in listed_by(program):
                yield pytest.param([program, name], id=f"{source.stem[5:]}-{name}")


def assert_passes(command, env):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, f"for CPU {env.get('OPKILN_CPU', 'host')}:\n{done.stderr}"


@pytest.mark.parametrize("command", list(listed(of_kernels=False)))
def test_program(command, daemon):
    assert_passes(command, daemon.env)


@pytest.mark.parametrize("command", list(listed(of_kernels=True)))
def test_kernels(command, warm_daemon):
    """Two instruction sets at a time, since each mostly waits for a compile on one core."""
    envs = [warm_daemon.env | {"OPKILN_CPU": cpu} for cpu in CPUS_HERE]
    assert envs
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda env: assert_passes(command, env), envs))


@pytest.mark.parametrize("name", ["demo", "workloads"])
def test_example(name, warm_daemon):
    """Each checks its own answers."""
    assert_passes([BUILD / "examples" / name], warm_daemon.env)


def test_the_demo_compiles_only_when_cold(home):
    command = [ROOT / "scripts/demo", BUILD]
    done = subprocess.run(command, env=home.env, capture_output=True, text=True, timeout=280)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"(\S+) compiles\n", done.stdout) == ["4", "0", "0"]
