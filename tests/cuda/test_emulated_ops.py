"""The tests of tests/ops, with a client whose runs are on the stand-in driver."""

import importlib
import inspect
import sys

import pytest

from checkout import ROOT

MODULES = ["random_pipelines", "arithmetic", "reductions", "pipelines", "formats", "numpy"]
MODULES += ["compare_scalar"]

# These launch nothing, or say how a program is cut for the caches of a CPU.
LEFT_OUT = set()


@pytest.fixture
def client(device_client):
    return device_client


def adopted_from(module):
    for name, test in vars(importlib.import_module(f"test_{module}")).items():
        is_test = name.startswith("test_") and "client" in inspect.signature(test).parameters
        if is_test and name not in LEFT_OUT:
            yield f"test_{module}_{name.removeprefix('test_')}", test


sys.path.append(str(ROOT / "tests/ops"))
for each in MODULES:
    globals().update(adopted_from(each))
