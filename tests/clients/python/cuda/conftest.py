"""Fixtures for `make test-cuda`. on_gpu.py uses none of them, and so never meets the stand-in."""

import gc
import sys

import pytest
import stand_in
from libraries import CUPY

from daemon import Daemon


@pytest.fixture(scope="session")
def package_on_stand_in():
    """As `package_daemon`, with the stand-in worker and driver."""
    with Daemon() as daemon, pytest.MonkeyPatch.context() as patch:
        for name in ("OPKILN_SOCKET", "OPKILN_STATE_DIR", "OPKILN_THREADS"):
            patch.setenv(name, daemon.env[name])
        patch.setitem(sys.modules, "cupy", CUPY)
        daemon.env["LD_LIBRARY_PATH"] = str(stand_in.EMULATED)
        stand_in.load()
        yield daemon.start(program=stand_in.EMULATED / "opkilnd")


def _n_allocations():
    from opkiln import _gpu_memory
    from opkiln._native import core

    gc.collect()
    for gpu in stand_in.GPUS:
        _gpu_memory.free_dropped(gpu)
        core.device_finish(gpu)  # which frees the tables of sets that have gone
    stand_in.finish_all()
    return stand_in.count("allocations")


@pytest.fixture
def gpus(package_on_stand_in):
    """Its test must leave no memory allocated, and no queued kernel that faults."""
    before = _n_allocations()
    yield
    assert _n_allocations() <= before
