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
from records import Ops, counts, rows
from registries import FOLDER, assert_is_whole, contents, fill, read_by, restore

RELEASES = sorted(path.stem for path in FOLDER.glob("*.json"))


def test_there_is_a_registry_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_registry_opens_whole(release, home, warm_daemon):
    restore(release, home)
    assert_is_whole(home, read_by(release), warm_daemon)


def test_words_that_a_release_did_not_know_are_respelt_and_exported_as_before(home):
    """That release stored this registry, and exported the lines beside it."""
    exported = (FOLDER / "0.1.0-spellings.jsonl").read_text()
    restore("0.1.0-spellings", home)
    ops = Ops(home.start())
    assert ops.run("export --catalog old") == exported
    half = ops.json("show Half --catalog old")
    assert half["dtype_format"] == rows("float16/FRACTAL_NZ float32", "flaot16 bfloat16")
    assert half["attr"][0]["type"] == "listInt"
    assert ops.names("--catalog old --dtype fp16") == ["Half", "Info"]
    for call in ("Info fp16", "Info float16", "Half flaot16", "IsNan float32"):
        assert ops.json(f"select {call} --catalog old")["outcome"] == "exact"
    assert counts(ops.json("import - --catalog old", exported)) == (0, 0, 4)


def test_canonical_text_is_spelt_as_in_the_first_release(daemon):
    """The stored digests are of this text, so another spelling would make a re-import a change."""
    note = ["\b\f\n\r\t\x01/\x7fé😀", 1.0, 0.1, 1.5e300, 2.0**60, None, {}]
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
