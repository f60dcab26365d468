"""Requests under the `torch` rules against the real PyTorch, which `make deps` installs."""

import os
from pathlib import Path

import pytest

from checkout import ROOT, output
from service import SANITIZER
from skips import not_applicable

PYTHON = ROOT / ".peers/bin/python"


# NumPy's tests too, since the release beside PyTorch may be a newer one.
@pytest.mark.parametrize("suite", ["against_torch.py", "test_numpy.py"])
@pytest.mark.skipif(bool(SANITIZER), reason=not_applicable("PyTorch runs under no sanitizer"))
def test_against_pytorch(suite):
    if not (ROOT / ".peers/requirements.txt").exists():
        pytest.skip("there is no PyTorch in .peers; `make deps` installs it")
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    output(PYTHON, "-m", "pytest", "-qx", Path(__file__).with_name(suite), env=env)
