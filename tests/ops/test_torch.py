"""Requests under the `torch` rules against the real PyTorch, which `make deps` installs."""

import os
import subprocess
from pathlib import Path

import pytest


def test_against_pytorch():
    python = os.environ.get("OPKILN_PEER_PYTHON")
    if not python:
        pytest.skip("PyTorch is installed by `make deps`, and not run under a sanitizer")
    # NumPy's tests too, since the release beside PyTorch may be a newer one.
    suites = [Path(__file__).with_name(name) for name in ("against_torch.py", "test_numpy.py")]
    done = subprocess.run([python, "-m", "pytest", "-qx", *suites], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
