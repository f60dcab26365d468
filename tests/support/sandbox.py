"""Runs a user's Python program under given settings, and reads what it says of its daemon."""

import subprocess
import sys

from checkout import ROOT
from service import FOR_PYTHON

PROGRAM = ROOT / "tests/sandboxes/program.py"


def run_program(env, *operators, wrapper=()):
    """The daemon's socket, and what was said."""
    python = ["env", *map("=".join, FOR_PYTHON.items()), sys.executable, "-B"]
    done = subprocess.run(
        [*wrapper, *python, PROGRAM, *operators],
        env=env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


def assert_says_once(said, cause):
    (line,) = said.splitlines()
    assert line.startswith("opkiln: using a private daemon")
    assert cause in line
