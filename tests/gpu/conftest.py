"""`make test-gpu` runs these (make/gpu.mk)."""

import os

import pytest

from gpu_device import IS_REHEARSAL

pytest.register_assert_rewrite("on_tensors")


def pytest_addoption(parser):
    parser.addoption("--first-cases", action="store_true", help="run one case of each test")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--first-cases"):
        firsts = {item.nodeid.partition("[")[0]: item for item in reversed(items)}
        items[:] = [item for item in items if item in firsts.values()]


@pytest.fixture
def device(package_daemon):
    """A fault of a kernel spoils the process's context for good, so xdist must start another."""
    import torch
    from on_tensors import DeviceClient

    with package_daemon.client() as host:
        yield DeviceClient(host)
    try:
        if not IS_REHEARSAL:
            torch.cuda.synchronize()
    except RuntimeError:
        if "PYTEST_XDIST_WORKER" not in os.environ:
            raise
        package_daemon.__exit__()
        os._exit(1)
