"""A registry that any release has written opens whole in this one.

registries/VERSION.db.xz is such a file, and VERSION.json what that release read from it. They never
change. To add the pair for a new release, run this file with
PYTHONPATH=harness:tests/support.
"""

import json
import lzma

import pytest

from checkout import VERSION
from daemon import Daemon
from records import Ops
from registries import FOLDER, assert_is_whole, contents, fill, read_by, restore

RELEASES = sorted(path.stem for path in FOLDER.glob("*.json"))


def test_there_is_a_registry_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_registry_opens_whole(release, home, warm_daemon):
    restore(release, home)
    assert_is_whole(home, read_by(release), warm_daemon)


if __name__ == "__main__":
    with Daemon() as daemon:
        fill(Ops(daemon.start()))
        read = json.dumps(contents(Ops(daemon)), ensure_ascii=False)
        daemon.stop()
        with (FOLDER / f"{VERSION}.json").open("x") as file:
            file.write(read + "\n")
        stored = (daemon.state / "registry.db").read_bytes()
        (FOLDER / f"{VERSION}.db.xz").write_bytes(lzma.compress(stored))
