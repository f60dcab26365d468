"""`make test-cuda`: fixtures that put a test on the stand-in driver (driver/stand_in.h)."""

import ctypes as c

import pytest

from daemon import Daemon
from libopkiln import BUILD, SERVED

EMULATED = BUILD / "emulated"


def start_emulated(home):
    home.env["LD_LIBRARY_PATH"] = str(EMULATED)
    return home.start(program=EMULATED / "opkilnd")


@pytest.fixture
def emulated_daemon(home):
    return start_emulated(home)


@pytest.fixture(scope="session")
def warm_emulated_daemon():
    with Daemon() as home:
        yield start_emulated(home)


@pytest.fixture(scope="session")
def stand_in_count():
    """Once the stand-in is loaded, it is what a later load of libcuda.so.1 finds."""
    count = c.CDLL(str(EMULATED / "libcuda.so.1")).stand_in_count
    count.restype = c.c_long
    return lambda name: count(name.encode())


@pytest.fixture
def device_client(warm_emulated_daemon, stand_in_count):
    """Its test must launch a kernel, and leave no memory allocated."""
    n_launches, n_allocations = stand_in_count("launches"), stand_in_count("allocations")
    with warm_emulated_daemon.client(on_device=True) as client:
        yield client
    assert stand_in_count("launches") > n_launches
    assert stand_in_count("allocations") == n_allocations


def pytest_collection_modifyitems(items):
    """A served run is never on a GPU."""

    def is_served(item):
        flags = item.callspec.params.get("flags", 0) if hasattr(item, "callspec") else 0
        return "device_client" in item.fixturenames and flags & SERVED

    items[:] = [item for item in items if not is_served(item)]
