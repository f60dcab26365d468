"""Real PyTorch tensors over the stand-in's memory."""

import os
import subprocess
from pathlib import Path

import pytest

from checkout import ROOT

HERE = Path(__file__).parent
PYTHON = ROOT / ".peers/bin/python"


@pytest.mark.skipif(not PYTHON.exists(), reason="PyTorch is not installed: run `make deps`")
def test_the_tensor_tests_of_a_real_gpu_pass():
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(HERE)])
    subprocess.run(
        [PYTHON, "-m", "pytest", "-q", "-p", "torch_on_stand_in", f"{HERE}/on_gpu.py::TestTensors"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": path, "GPU_DEVICE": "cuda"},
        check=True,
        timeout=600,
    )
