"""Requests under the `torch` rules against the real PyTorch, which `make deps` installs."""

import os
import subprocess

import pytest


def test_against_pytorch():
    python = os.environ.get("OPKILN_PEER_PYTHON")
    if not python:
        pytest.skip("PyTorch is installed by `make deps`, and not run under a sanitizer")
    suite = os.path.join(os.path.dirname(__file__), "against_torch.py")
    done = subprocess.run([python, "-m", "pytest", "-qx", suite], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
