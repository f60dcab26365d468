"""Filling a registry as a release would, and checking that this one opens it whole."""

import json
import lzma
import sqlite3
from contextlib import closing

import numpy as np

from checkout import ROOT
from records import Ops, counts, record

FOLDER = ROOT / "tests/registry/registries"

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


def restore(version, home):
    """Lays the registry that is kept of a release in the state folder."""
    home.state.mkdir(mode=0o700)
    stored = lzma.decompress((FOLDER / f"{version}.db.xz").read_bytes())
    (home.state / "registry.db").write_bytes(stored)


def read_by(version):
    return json.loads((FOLDER / f"{version}.json").read_text())


def assert_is_whole(home, expected, warm_daemon):
    """Starts today's daemon on a registry that `fill` has filled."""
    ops = Ops(home.start())
    found = contents(ops)
    assert found.keys() == expected.keys()
    for name, read in expected.items():
        # A later release may have kernels for more of a large catalogue's records.
        if name == "large":
            assert set(found[name]["runnable"]) >= set(read["runnable"])
            found[name]["runnable"] = read["runnable"]
        assert found[name] == read, name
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
    with closing(sqlite3.connect(home.state / "registry.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
