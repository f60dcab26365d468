"""The checkout, for the tests of what is built and installed from it."""

import os
import re
import subprocess
from pathlib import Path

from libopkiln import BUILD

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.search(r'VERSION "(.*)"', (ROOT / "base/version.h").read_text())[1]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def listed_by(program, **options):
    """The names of a C program's tests (check.h)."""
    names = output(program, **options).split()
    assert names, f"{program} lists no test"
    return names


def make(*words):
    """Takes the build as it is, and nothing from a make that may be running these tests."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    command = ["make", "-s", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", "LDCONFIG=", *words]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=280)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
