"""The registry as a store: its tables, its transactions, and what running clients see of it."""

import contextlib
import ctypes
import json
import os
import signal
import socket
import sqlite3

import numpy as np
import pytest
import varlink

from daemon import wait_for
from libopkiln import SERVED, OpkilnError, check, lib
from memfd import memfd
from records import Ops, json_lines, operands, record
from wire import Wire, assert_refused, encode

X = np.arange(8, dtype="i1")
BELOW = record("Below", "int8 int8 bool", inputs="x1 x2", kernel_name="less", dynamic_shape=True)


@pytest.fixture
def ops(daemon):
    return Ops(daemon)


def sql(daemon, query):
    with contextlib.closing(sqlite3.connect(daemon.state / "registry.db")) as database, database:
        return database.execute(query).fetchall()


def test_every_field_has_its_column(ops):
    fields = {
        "processor": "AiCore",
        "op_pattern": "reduce",
        "reshape_type": "NC",
        "kernel_name": "k",
        "binfile_name": "k.so",
        "fusion_type": "OPAQUE",
        "compute_cost": 3,
        "unknown_shape_formats": [["ND"]],
        "input_to_attr_index": [1],
        "real_input_index": [1, 0],
    }
    flags = "dynamic_shape dynamic_compile_static dynamic_rank_support is_dynamic_format"
    fields |= dict.fromkeys(f"{flags} need_check_supported async_flag partial_flag".split(), True)
    x = operands("x")[0] | {"value_depend": "required", "range": [1, 2]}
    attr = {"name": "n", "type": "int", "value": "all", "default_value": "1", "unit": "px"}
    full = record("Full", inputs=[x], attr=[attr], vendor="v", **fields)
    ops.add("c", full | {"dtype_format": [[["qint3", "ZIGZAG", "tuple"], ["int8", ""]]]})

    def stored(table, columns):
        link = "" if table == "record" else f"JOIN {table} ON record_id = id"
        return sql(ops.daemon, f"SELECT {columns} FROM record {link} WHERE op_name = 'Full'")

    for key, value in fields.items():
        ((column,),) = stored("record", key)
        assert (json.loads(column) if isinstance(value, list) else column) == value, key
    assert stored("record", "extra") == [('{"vendor":"v"}',)]
    assert stored("operand", "name, is_output, value_depend, operand.extra") == [
        ("x", 0, "required", '{"range":[1,2]}'),
        ("y", 1, "", None),
    ]
    assert stored("attr", "name, default_value, attr.extra") == [("n", "1", '{"unit":"px"}')]
    assert stored("cell", "kind") == [("tuple",), (None,)]
    assert sql(ops.daemon, "SELECT operand, dtype, format FROM support WHERE catalog = 'c'") == [
        ("x", "qint3", "ZIGZAG"),
        ("y", "int8", ""),
    ]


@pytest.mark.parametrize(
    ("line", "name", "status", "words"),
    [
        ("import - --catalog builtin", "Mine", 1, "builtin is read-only"),
        ("remove Less --catalog builtin", "", 1, "builtin is read-only"),
        ("remove --all --catalog builtin", "", 1, "builtin is read-only"),
        ("import -", "Less", 1, "op_name: Less is a built-in operator"),
        ("import -", "greater_equal", 1, "op_name: greater_equal is a built-in operator"),
        ("import - --catalog 'a b'", "Mine", 1, "a catalogue's name is 1 to 64 letters"),
        ("remove Less", "", 1, "unknown operator 'Less' in the catalogue user"),
        ("remove --all", "", 2, "--all and --catalog"),
    ],
)
def test_a_refused_change_names_its_cause_and_changes_nothing(ops, line, name, status, words):
    before = ops.catalogs()
    assert words in ops.run(line, json_lines(record(name)), status)
    assert ops.catalogs() == before


def test_operators_and_catalogues_are_removed_whole(ops):
    n_cells = sql(ops.daemon, "SELECT count(*) FROM cell")
    for catalog in ("c", "user"):
        ops.add(catalog, record("AddOne"), record("AddOne", dynamic_shape=True), record("Neg"))
    assert "did you mean Neg?" in ops.run("remove AddOne Nge --catalog c", status=1)
    assert ops.json("remove add_one AddOne --catalog c")["removed"] == 2
    assert ops.names("--catalog c") == ["Neg"]
    assert ops.names("")[-3:] == ["AddOne", "AddOne", "Neg"]
    assert ops.json("remove --all --catalog c")["removed"] == 1
    assert ops.json("remove --all --catalog user")["removed"] == 3
    assert list(ops.catalogs()) == ["builtin", "user"]
    assert sql(ops.daemon, "SELECT count(*) FROM cell") == n_cells


@pytest.mark.parametrize("flags", [0, SERVED], ids=["local", "served"])
def test_a_running_client_sees_each_change_at_once(ops, flags):
    with ops.daemon.client() as client:
        ops.add("user", BELOW)
        assert client.run("below", X, 3, flags=flags).sum() == 3
        ops.add("user", BELOW | {"kernel_name": "greater"})
        assert client.run("below", X, 3, flags=flags).sum() == 4
        ops.run("remove Below")
        with pytest.raises(OpkilnError, match="UnknownOperator"):
            client.run("below", X, 3, flags=flags)


def test_an_upgrade_reloads_the_builtins_and_keeps_the_other_catalogues(ops):
    ops.add("c", BELOW)
    builtins = ops.export("builtin")
    ops.daemon.stop()
    sql(ops.daemon, "UPDATE catalog SET digest = 1")
    sql(ops.daemon, "UPDATE record SET runnable = 0")
    sql(ops.daemon, "UPDATE definition SET original = '{}' WHERE record_id = 1")
    ops.daemon.start()
    assert ops.export("builtin") == builtins
    assert ops.export("c --runnable") == [BELOW]


def many(n, dtype):
    rows = [f"{dtype}/{format} {dtype}/{format}" for format in ("NHWC", "NC1HWC0", "HWCN")]
    return [record(f"Op{i}", *rows, note="x" * 500) for i in range(n)]


def start_import(wire, records):
    text = json_lines(*records).encode()
    call = encode("ImportOps", {"catalog": "c", "files": [{"name": "f", "size": len(text)}]}, fds=1)
    with memfd(text) as file:
        socket.send_fds(wire.socket, [call], [file.fileno()])


def wait_until_half_written(daemon):
    """SQLite spills a large transaction into the log long before it commits."""
    log = daemon.state / "registry.db-wal"
    wait_for(lambda: log.stat().st_size > 4 << 20, "the import to be under way")


def test_a_kill_during_an_import_leaves_the_old_or_the_new_catalogue_whole(ops):
    old, new = many(300, "int8"), many(20_000, "int16")
    ops.add("c", *old)
    with Wire(ops.daemon.socket) as wire:
        start_import(wire, new)
        wait_until_half_written(ops.daemon)
        ops.daemon.process.send_signal(signal.SIGKILL)
    ops.daemon.kill()
    ops.daemon.start()
    survivors = ops.export("c")
    assert survivors in (old, new)
    assert sql(ops.daemon, "PRAGMA integrity_check") == [("ok",)]
    n_cells = sql(ops.daemon, "SELECT count(*) FROM support WHERE catalog = 'c'")
    assert n_cells == [(6 * len(survivors),)]

    ops.add("c", *(newer := many(301, "int32")))  # once acknowledged, it is on the disk
    ops.daemon.kill()
    ops.daemon.start()
    assert ops.export("c")[:301] == newer


def test_runs_and_queries_go_on_while_an_import_waits(ops):
    ops.add("user", BELOW)
    daemon = ops.daemon
    with contextlib.closing(sqlite3.connect(daemon.state / "registry.db")) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        with Wire(daemon.socket) as wire, daemon.client() as client:
            start_import(wire, many(1, "int8"))
            assert client.run("Below", X, 3, flags=SERVED).sum() == 3
            assert "c" not in ops.catalogs()
            assert_refused(wire.receive(), "SystemFailure", "database is locked")


def test_a_listing_shows_one_state_however_many_pages_it_has(ops):
    ops.add("c", *many(3000, "int8"))
    with Wire(ops.daemon.socket) as reader, Wire(ops.daemon.socket) as writer:
        reader.send("ListOps", {"catalog": "c"}, more=True)
        pages = [reader.receive()]
        assert writer.call("RemoveOps", {"catalog": "c", "all": True})["parameters"]["removed"]
        while pages[-1].get("continues"):
            pages.append(reader.receive())
    assert len(pages) > 1
    assert sum(len(page["parameters"]["records"]) for page in pages) == 3000


def test_a_stock_client_imports_inline_and_queries(daemon):
    with varlink.Client(f"unix:{daemon.socket}") as stock, stock.open("io.opkiln") as opkiln:
        assert opkiln.ImportOps([{"name": "f", "text": json_lines(BELOW)}], "c")["added"] == 1
        assert json.loads(opkiln.ExportOps("c")["text"]) == BELOW
        assert opkiln.SelectOp("Below", [{"dtype": "int8"}] * 2, "c")["outcome"] == "exact"
        assert opkiln.DiffOps("user", "c")["changes"][0]["change"] == "added"
        assert opkiln.ListCatalogs()["catalogs"][-1]["runnable"] == 1
        assert opkiln.RemoveOps(["Below"], "c")["removed"] == 1


def test_an_import_takes_only_a_sealed_memfd_that_holds_its_files(daemon):
    def attempt(fd, size):
        call = encode("ImportOps", {"files": [{"name": "f", "size": size}]}, fds=1)
        socket.send_fds(wire.socket, [call], [fd])
        return wire.receive()

    read_end, write_end = os.pipe()
    with Wire(daemon.socket) as wire, memfd(b"{}") as sealed, memfd(b"{}", seals=0) as loose:
        assert_refused(attempt(read_end, 2), "InvalidBuffer", "needs a memfd")
        assert_refused(attempt(loose.fileno(), 2), "InvalidBuffer", "sealed against shrinking")
        assert_refused(attempt(sealed.fileno(), 3), "InvalidBuffer", "the memfd only 2")
        assert_refused(attempt(sealed.fileno(), 2**40), "LimitExceeded", "at most 256 MiB")
        reply = wire.call("ImportOps", {"files": [{"name": "only a name"}]})
        assert_refused(reply, "InvalidArgument", "either a 'text' or a 'size'")
    os.close(read_end)
    os.close(write_end)


def test_the_c_functions_refuse_arguments_that_they_cannot_use(client):
    def versioned(size, flags=0):
        return (ctypes.c_uint32 * 32)(size, flags)

    one, done = ctypes.c_size_t(1), (None, None)
    for function, arguments, words in [
        (lib.opkiln_ops_list, [versioned(8)], "struct_size"),
        (lib.opkiln_ops_list, [versioned(56, 1 << 20)], "the flags 0x100000 have no meaning"),
        (lib.opkiln_ops_export, [versioned(56, 3)], "dynamic_shape both true and false"),
        (lib.opkiln_ops_show, [None], "lookup is NULL"),
        (lib.opkiln_ops_select, [versioned(88)], "lookup->op is NULL"),
        (lib.opkiln_ops_diff, [b"user", None, None], "new_catalog is NULL"),
        (lib.opkiln_ops_import, [None, None, one, 0], "files is NULL"),
        (lib.opkiln_ops_remove, [None, None, one], r"ops\[0\] is NULL"),
        (lib.opkiln_catalog_remove, [None], "catalog is NULL"),
    ]:
        with pytest.raises(OpkilnError, match=words):
            check(function(client.handle, *arguments, *done))
    check(lib.opkiln_ops_list(client.handle, None, *done))
