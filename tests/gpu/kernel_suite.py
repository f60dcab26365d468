"""The C tests of kernels, which libon_device.so puts on the GPU."""

import subprocess

from checkout import ROOT, listed_by
from cpus import OF_THE_CPU
from libopkiln import BUILD

LIBON_DEVICE = BUILD / "tests/libon_device.so"

# Each test's command, by its name.
COMMANDS = {
    f"{source.stem.removeprefix('test_kernels_')}-{name}": [BUILD / "tests" / source.stem, name]
    for source in sorted(ROOT.glob("tests/**/test_kernels_*.c"))
    for name in listed_by(BUILD / "tests" / source.stem)
    if name not in OF_THE_CPU
}


def run(command, env):
    env = env | {"DRIVER_KEEPS_FDS": "1"}
    return subprocess.run(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=500
    )


def assert_passes(command, env):
    done = run(command, env)
    if done.returncode:
        raise AssertionError(f"it gave {done.returncode}:\n{done.stdout[:3000]}")
