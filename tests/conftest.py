import os

import numpy as np
import pytest

from catalogs import MINDSPORE, needs_real_data, seeded_catalog
from daemon import Daemon
from service import FOR_PYTHON
from skips import (  # noqa: F401 - pytest finds its hooks here
    pytest_make_collect_report,
    pytest_runtest_makereport,
    pytest_terminal_summary,
)
from wire import Wire

pytest.register_assert_rewrite("arithmetic", "overflow", "registries", "release")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """This process runs no test, and starts the Pythons that do."""
    os.environ.update(FOR_PYTHON)


@pytest.fixture
def sanitized_children(package_daemon, monkeypatch):
    """For a test that starts only Pythons, which load the library too."""
    for name, value in FOR_PYTHON.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def _edge_values_overflow_quietly():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def home():
    """A socket and a state folder, with no daemon yet."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def daemon(home):
    return home.start()


@pytest.fixture(scope="session")
def warm_daemon():
    """For tests that neither change the daemon nor read its counters."""
    with Daemon() as daemon:
        yield daemon.start()


@pytest.fixture
def client(warm_daemon):
    with warm_daemon.client() as client:
        yield client


@pytest.fixture
def wire(warm_daemon):
    with Wire(warm_daemon.socket) as wire:
        yield wire


@pytest.fixture(scope="session")
def package_daemon():
    """The daemon of the `opkiln` package, in this process and those that it starts.

    The package reads the environment at its first call, so each test that calls it uses this.
    """
    with Daemon() as daemon, pytest.MonkeyPatch.context() as patch:
        for name in ("OPKILN_SOCKET", "OPKILN_STATE_DIR", "OPKILN_THREADS"):
            patch.setenv(name, daemon.env[name])
        yield daemon.start()


@pytest.fixture(scope="session", params=["seeded", pytest.param("real", marks=needs_real_data)])
def large_catalog(request, tmp_path_factory):
    if request.param == "real":
        return MINDSPORE
    return seeded_catalog(tmp_path_factory.mktemp("catalog") / "op_info.config")
