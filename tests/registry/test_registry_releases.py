"""A registry that any release has written opens whole in this one.

registries/VERSION.db.xz is such a file, and VERSION.json what that release read from it. They never
change. To add the pair for a new release, run this file with
PYTHONPATH=harness:tests/support.
"""

import json
import lzma
import sqlite3
from contextlib import closing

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


def test_canonical_text_is_spelt_as_in_the_first_release(daemon):
    """The stored digests are of this text, so another spelling would make a re-import a change."""
    note = ["\b\f\n\r\t\x01/\x7fé😀", 1.0, 0.1, 1.5e300, 2**60, None, {}]
    Ops(daemon).add("c", {"op_name": "A", "note": note})
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "registry.db")) as db:
        (text,) = db.execute("SELECT canonical FROM definition ORDER BY record_id DESC").fetchone()
    assert text == (
        '{"op_name":"A","note":["\\b\\f\\n\\r\\t\\u0001/\x7fé😀",1,0.1,1.5e+300,'
        '1.152921504606847e+18,null,{}],"imply_type":"TBE","inputs":[],"outputs":[],"attr":[],'
        '"dtype_format":[]}'
    )


if __name__ == "__main__":
    with Daemon() as daemon:
        fill(Ops(daemon.start()))
        read = json.dumps(contents(Ops(daemon)), ensure_ascii=False)
        daemon.stop()
        with (FOLDER / f"{VERSION}.json").open("x") as file:
            file.write(read + "\n")
        stored = (daemon.state / "registry.db").read_bytes()
        (FOLDER / f"{VERSION}.db.xz").write_bytes(lzma.compress(stored))
