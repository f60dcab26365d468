"""The tests that need PyTorch, on the stand-in driver. test_emulated_ops.py runs them."""

import pytest
from adoption import adopted_from


@pytest.fixture
def client(device_client):
    return device_client


globals().update(adopted_from("against_torch"))
