"""Numbers and strings come back as Python's `json` reads them: from an import, the store, an export
and the protocol."""

import json
import math
import random
import struct
import sys

import numpy as np
import pytest

from daemon import Daemon
from libopkiln import SERVED
from records import Ops, counts, record
from service import execute
from wire import Wire, assert_refused

EDGES = [0.30000000000000004, sys.float_info.max, 5e-324, -0.0, 1e15, 1e16, 1e22, 0.1, 2.5, 0]
EDGES += [10**70 + 1]
EDGES += [10**15, 2**53 + 1, 2**60, 2**63 - 1, -(2**63), 2**64 - 1, 10**30 + 1, 999999999999999]


@pytest.fixture(scope="module")
def ops():
    with Daemon() as daemon:
        yield Ops(daemon.start())


def numbers(generator, n):
    doubles = (struct.unpack("d", generator.randbytes(8))[0] for _ in range(n))
    near = (round(generator.uniform(-9, 9), generator.randrange(1, 18)) for _ in range(n))
    integers = (generator.getrandbits(generator.randrange(1, 80)) - 7 for _ in range(n))
    return [*EDGES, *filter(math.isfinite, doubles), *near, *integers]


def strings(generator, n):
    pieces = [*'\\"/\b\f\n\r\t\x01\x1a\x7f\x85\xa0u0-1e,#[{ ', "\\u", "\\u0000", "\u2028", "\ufeff"]
    pieces += ["größe", "\uffff", "\U0001f525", "\U0010ffff", "//", "/*"]
    return [
        "<" + "".join(generator.choices(pieces, k=generator.randrange(9))) + ">" for _ in range(n)
    ]


def with_default(name, value, type="float", **fields):
    attr = {"name": "a", "type": type, "value": "all", "default_value": value}
    return record(name, "float64 float64", attr=[attr], **fields)


def assert_same(found, given):
    """A whole number may lose its point, and nothing else may change."""
    __tracebackhide__ = True
    assert found == given
    assert isinstance(found, int) or not isinstance(given, int)
    assert isinstance(given, str) or math.copysign(1, found) == math.copysign(1, given)


@pytest.mark.parametrize("seed", range(2))
def test_values_survive_exactly(ops, seed):
    generator, catalog = random.Random(seed), f"c{seed}"
    values = numbers(generator, 60) + strings(generator, 100)
    records = [
        with_default(f"Op{i}", each, "str" if isinstance(each, str) else "float", summary=each)
        | {"note": [{str(each): each}]}
        for i, each in enumerate(values)
    ]
    records.append(with_default("List", numbers(generator, 5), "listFloat", note=values))
    text = "\n".join(json.dumps(each, ensure_ascii=bool(seed)) for each in records)
    with Wire(ops.daemon.socket) as wire:
        call = {"catalog": catalog, "files": [{"name": "f", "text": text}]}
        assert wire.call("ImportOps", call)["parameters"]["added"] == len(records)
        brief = wire.call("ListOps", {"catalog": catalog, "brief": True})["parameters"]["records"]
    exported = ops.run(f"export --catalog {catalog}")
    assert [repr(json.loads(line)) for line in exported.split("\n")[:-1]] == list(
        map(repr, records)
    )
    assert counts(ops.json(f"import - --catalog {catalog}", text)) == (0, 0, len(records))

    *listed, _ = ops.json(f"list --catalog {catalog}")
    for found, short, given in zip(listed, brief[:-1], values, strict=True):
        default = found["attr"][0]["default_value"]
        assert_same(default if isinstance(given, str) else json.loads(default), given)
        assert not isinstance(given, int) or default == str(given)
        assert_same(found["note"][0][str(given)], given)
        assert_same(short["summary"], given)
    shown = ops.json(f"show List --catalog {catalog}")
    assert shown["note"] == values
    defaults = json.loads(f"[{shown['attr'][0]['default_value']}]")
    assert defaults == records[-1]["attr"][0]["default_value"]


def test_a_run_gets_the_default_that_was_written(ops):
    given = {f"Real{i}": (each, "float", "float64") for i, each in enumerate(EDGES)}
    whole = [10**15, 2**63 - 1, 1234567890123456.0]
    given |= {f"Whole{i}": (each, "int", "int64") for i, each in enumerate(whole)}
    records = (
        with_default(name, value, type, compute="x * a", dynamic_shape=True)
        | {"dtype_format": [[[dtype, "DefaultFormat"]] * 2]}
        for name, (value, type, dtype) in given.items()
    )
    ops.add("user", *records)
    with ops.daemon.client() as client:
        for name, (value, _, dtype) in given.items():
            for flags in (0, SERVED):
                found = client.run(name, np.ones(1, dtype), flags=flags)
                assert found.tobytes() == np.array([value], dtype).tobytes(), value


def test_numbers_keep_the_spellings_that_stored_records_have(ops):
    """An import knows a record of msopgen's again only by its canonical text."""
    spellings = {"1.0": "1", "1E-5": "1e-05", "0.50": "0.5", "1e15": "1e+15", "1e999": "1e999"}
    spellings["1234567890123456.0"] = "1234567890123456"
    line = json.dumps(with_default("Spelt", "@", "listFloat"))
    ops.run("import - --catalog spelt", line.replace('"@"', f"[{','.join(spellings)}]"))
    (stored,) = ops.json("list --catalog spelt")
    assert stored["attr"][0]["default_value"] == ",".join(spellings.values())


WRONG = {
    r'"C:\users\bob.so"': "four hex digits",
    r'"\u12"': "four hex digits",
    r'"\u+123"': "four hex digits",
    r'"a\u0000"': "\\u0000",
    r'"C:\dir"': "a bad escape",
    r'"\ud83d"': "half of a surrogate pair",
    r'"\ud83d\u0041"': "half of a surrogate pair",
    r'"\udd25"': "half of a surrogate pair",
}


@pytest.mark.parametrize("value", WRONG)
def test_a_wrong_escape_is_refused_with_its_place(ops, value):
    good = json.dumps(record("Good"))
    forms = {
        f'[{good}, {{"op_name": "A",\n"binfile": {value}}}]': 'the key "binfile"',
        f'{{"Good": {{}}, "A": {{"binfile":\n{{"name": {value}}}}}}}': 'the key "name"',
    }
    for text, key in forms.items():
        complaint = ops.run("import - --catalog wrong", text, status=1)
        assert all(each in complaint for each in ("standard input:2: ", WRONG[value], key))
        report = ops.json("import - --catalog wrong --skip-invalid", text)
        assert (report["invalid"], ops.names("--catalog wrong")) == (1, ["Good"])
    with Wire(ops.daemon.socket) as wire:
        start = '{"method": "io.opkiln.GetOp", "parameters": {"op": '
        wire.socket.sendall(f"{start}{value}}}}}\0".encode())
        place = len(start) + value.index("\\")
        assert_refused(reply := wire.receive(), "InvalidMessage", f"at byte {place}: ")
        assert WRONG[value] in reply["parameters"]["message"]


def test_what_an_earlier_release_misread_is_corrected_from_the_original(daemon):
    ops, database = Ops(daemon), daemon.state / "registry.db"
    ops.add("c", with_default("Rounded", 0.3), record("Cut", binfile="C:", note='"\b\n'))
    daemon.stop()
    # As that release stored them: the originals are right, and the canonical records are not.
    path = r'"C:\temp\users\\\u00e9\bob.so"'
    for stored, given in ((":0.3", ":0.30000000000000004"), ('"C:"', path)):
        execute(database, "UPDATE definition SET original = replace(original, ?, ?)", stored, given)
    execute(database, "UPDATE catalog SET digest = 1")
    rounded, cut = Ops(daemon.start()).json("list --catalog c")
    assert rounded["attr"][0]["default_value"] == "0.30000000000000004"
    assert cut["binfile_name"] == ops.export("c")[1]["binfile"] == r"C:\temp\users\é\bob.so"
    assert cut["note"] == '"\b\n'
