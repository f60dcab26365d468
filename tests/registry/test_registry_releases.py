"""A registry that any release has written opens whole in this one.

registries/VERSION.db.xz is such a file, and VERSION.json what that release read from it. They never
change. To add the pair for a new release, run this file with
PYTHONPATH=harness:tests/support.
"""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from checkout import VERSION
from daemon import Daemon
from records import Ops, counts, record

FOLDER = Path(__file__).parent / "registries"
RELEASES = sorted(path.stem for path in FOLDER.glob("*.json"))

OPS_INFO = """
[Shift]
input0.name=x
input0.dtype=float16,float
input0.format=NC1HWC0,ND
output0.name=y
output0.dtype=float16,float
output0.format=NC1HWC0,ND
attr.list=axis
attr_axis.type=listInt
attr_axis.value=all
opFile.value=shift
"""


def fill(ops):
    """With each kind of record, and the traces of a replacement and a removal."""
    limit = {"name": "limit", "type": "float", "value": "all", "default_value": "1"}
    clip = record("ClipOut", "float32 float32", attr=[limit], dynamic_shape=True)
    ops.add("user", clip | {"compute": "masked_fill(x, x > limit, 7)"})
    ops.add("user", clip | {"compute": "masked_fill(x, (x < -limit) | (x > limit), 0)"})
    equal = record("Equal", "float16 float16 bool", inputs="x1 x2", op_pattern="broadcast")
    ops.add(
        "vendor",
        equal | {"kernel_name": "equal"},
        equal | {"dynamic_shape": True, "compute_cost": 5},
        record("Gone"),
        record("Sort", "complex64/ChannelLast int32", imply_type="AiCPU"),
        record("Pool", "float16/NC1HWC0 float16/NC1HWC0", kernel="pool", note=["größe", 1.5e300]),
    )
    ops.run("remove Gone --catalog vendor")
    ops.run("import - --catalog info", OPS_INFO)


def contents(ops):
    return {
        name: {
            "exported": ops.export(name),
            "canonical": ops.json(f"list --catalog {name}"),
            "runnable": ops.names(f"--catalog {name} --runnable"),
            "blocked": ops.names(f"--catalog {name} --dtype float16 --format NC1HWC0"),
        }
        for name in ops.catalogs()
        if name != "builtin"
    }


def test_there_is_a_registry_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_registry_opens_whole(release, home, warm_daemon):
    path = home.state / "registry.db"
    home.state.mkdir(mode=0o700)
    path.write_bytes(lzma.decompress((FOLDER / f"{release}.db.xz").read_bytes()))
    expected = json.loads((FOLDER / f"{release}.json").read_text())
    ops = Ops(home.start())
    assert contents(ops) == expected
    assert ops.export("builtin") == Ops(warm_daemon).export("builtin")

    x = np.array([-3, -2, 0.5, 3], np.float32)
    with home.client() as client:
        assert client.run("ClipOut", x, limit=2).tolist() == [0, -2, 0.5, 0]

    # Its records are known again when they are imported again, and it takes new ones.
    vendor = expected["vendor"]["exported"]
    assert counts(ops.add("vendor", *vendor, record("New"))) == (1, 0, len(vendor))
    home.restart()
    assert ops.export("vendor") == [*vendor, record("New")]
    home.stop()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


if __name__ == "__main__":
    with Daemon() as daemon:
        fill(Ops(daemon.start()))
        read = json.dumps(contents(Ops(daemon)), ensure_ascii=False)
        daemon.stop()
        with (FOLDER / f"{VERSION}.json").open("x") as file:
            file.write(read + "\n")
        stored = (daemon.state / "registry.db").read_bytes()
        (FOLDER / f"{VERSION}.db.xz").write_bytes(lzma.compress(stored))
