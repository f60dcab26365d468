"""The expression language: its grammar, its errors and limits, and that it makes one kernel."""

import mmap
import re

import numpy as np
import pytest

from libopkiln import SERVED, OpkilnError
from samples import assert_same
from wire import assert_refused, from_inline, inline

X = np.array([-2, -0.5, 0, 0.5, 1, 3, np.inf, np.nan], "f4")
A, B, C = (np.array([n >> bit & 1 for n in range(8)], bool) for bit in range(3))
MAP_NORESERVE = 0x4000
INPUTS = {"x": X, "a": A, "b": B, "c": C, "t": 0.5, "bits": np.uint8([0xCA])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a | b & c", A | B & C),
        ("a ^ b | c", A ^ B | C),
        ("a & b ^ c", A & B ^ C),
        ("~a & ~~b", ~A & B),
        ("a == b | c", A == B | C),
        ("-t <= x < 3 != x", (X >= -0.5) & (X < 3) & (X != 3)),
        ("x > - 1e+0", X > -1),
        ("x<.5E1", X < 5),
        ("x == 0x3", X == 3),
        ("x != nan", np.ones(8, bool)),
        ("\tx\r\n> -inf ", -np.inf < X),
        ("a & True | false", A),
        ("x", X),
        ("1 < 2", np.True_),
        ("where(a, 1, 2.5)", np.where(A, 1, 2.5)),
        ("select(a, x1=x, x2=t)", np.where(A, X, 0.5)),
        ("GreaterEqual(x, t)", X >= 0.5),
        ("isin(x, {3, -2,})", np.isin(X, [3, -2])),
        ("isin(x, [0.5, 1], invert=true)", ~np.isin(X, [0.5, 1])),
        ("isin(x, [])", np.zeros(8, bool)),
        ("isin(t, x) & a", A),
        ("unpackbits(bits)", np.array([0, 1, 0, 1, 0, 0, 1, 1], bool)),
        ("unpackbits(bits, 3, invert=true)", np.array([1, 0, 1], bool)),
        ("packbits(~unpackbits(bits, count=5))", np.uint8([0x15])),
        ("count(unpackbits(bits) & (bits > 0))", np.int64(4)),
        ("count(x > t)", np.int64(3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("flags", [0, SERVED])
def test_grammar(client, text, expected, flags):
    assert_same(client.eval(text, flags=flags, **INPUTS), expected)


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("@", "expected a name, a number or '(', but the expression ends"),
        ("(x > 1@", "expected ')', but the expression ends"),
        ("x > 1@)", "expected an operator, not ')'"),
        ("x > @> 1", "not '>'"),
        ("@y > 1", "unknown name 'y'; the names are x, a, b, c, t, bits"),
        ("a & @cbrt(x)", "unknown function 'cbrt'; the functions are equal,"),
        ("x > @1.2.3", "'1.2.3' is not a scalar"),
        ("x > @99999999999999999999", "does not fit in 64 bits"),
        ("x @= 1", "write =="),
        ("a @&& b", "write & for &&"),
        ("a @and b", "write &"),
        ("@not a", "write ~"),
        ("x @\u2264 1", "byte 0xe2"),
        ("x < 0 @| x > 1", "| takes bool or integers, not float32; it binds tighter than a"),
        ("@~x", "~ takes bool or integers, not float32"),
        ("x > @-a", "a bool cannot be negated"),
        ("@where(x, 1, 2)", "a mask is bool or uint8, not float32"),
        ("where(a, 1@)", "x2 is missing from where(condition, x1, x2)"),
        ("isnan(x, @x)", "no place for this argument in isnan(x)"),
        ("isin(x, [1], @inverse=true)", "no argument inverse in isin(elements, test_elements, "),
        ("isin(x, [1, @t])", "expected a number, not 't'"),
        ("x @> [1]", "must be a tensor or a scalar, not a list"),
        ("@nonzero(a) > 1", "nonzero can only be a result"),
        ("@masked_fill(bits, true, 300)", "300 cannot become uint8 without overflow"),
        ("@masked_fill(a, b, x)", "a value of float32 cannot fill bool"),
        ("@masked_scatter(x, a, a)", "the source is bool, but x is float32"),
        ("@unpackbits(x)", "packed bits are in integers, not in float32"),
        ("(" * 101 + "@(a" + ")" * 102, "nests at most 100 deep"),
        ("~" * 101 + "@" + "~" * 3000 + "a", "nests at most 100 deep"),
        ("a" + " & b" * 2048 + " @& c", "at most 2048 operations"),
        ("isin(x, [" + "1, " * 4096 + "@1])", "at most 4096 items"),
    ],
    ids=lambda value: value[:40],
)
def test_an_error_points_at_its_column(client, marked, words):
    """The @ marks the column, and is not part of the text."""
    with pytest.raises(OpkilnError, match=f"column {marked.index('@') + 1}: .*{re.escape(words)}"):
        client.eval(marked.replace("@", ""), **INPUTS)


@pytest.mark.parametrize(
    ("text", "inputs", "words"),
    [
        (
            "x > y",
            {"x": X, "y": X[:3]},
            "column 3: y has shape [3], which does not broadcast with [8]",
        ),
        ("x & unpackbits(b)", {"x": np.ones(9, bool), "b": np.uint8([1])}, "holds 8 bits, but 9"),
        ("packbits(x)", {"x": np.ones(9, bool), "out": np.uint8([1])}, "holds 8 bits, but 9"),
        ("nonzero(x)", {"x": X, "out": np.zeros(8, "i8")}, "shape [8], but must be [capacity, 1]"),
        (
            "unpackbits(a) | unpackbits(b)",
            {"a": np.uint8([0]), "b": np.uint8([0, 255])},
            "[16], which does not",
        ),
        (
            "isin(x, s)",
            {"x": X, "s": np.ndarray((4096,) * 3, "u1", bytes(12288), 0, (1, 1, 1))},
            "68719476736 members in 12286 bytes",
        ),
        ("a" + " " * 65536, {"a": A}, "at most 65536 bytes"),
        ("v0", {f"v{n}": A for n in range(65)}, "65 inputs, and the limit is 64"),
        ("inf", {"inf": A}, "'inf' cannot be a name"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_inputs_are_named(client, text, inputs, words):
    with pytest.raises(OpkilnError, match=re.escape(words)):
        client.eval(text, **inputs)


def test_packed_bits_cost_what_is_read_of_them(client):
    endless = np.broadcast_to(np.uint8([0x0F]), (3, 2**50))
    assert client.eval("count(unpackbits(b, 12))", b=endless) == 24

    # The output lies between two rows that are 128 GiB apart.
    memory = mmap.mmap(-1, 2**38, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
    bits, out = (
        np.ndarray((2, 1), "u1", memory, 0, (2**37, 1)),
        np.ndarray((2, 8), bool, memory, 64),
    )
    bits[:] = [[1], [3]]
    assert client.run("UnpackBits", bits, out=out).sum(1).tolist() == [1, 2]


def test_an_expression_that_fills_a_kernel_runs(client):
    inputs = {f"v{n}": np.roll(X, n).astype("f8" if n % 2 else "f2") for n in range(16)}
    text = " ^ ".join(f"(v{n % 16} < v{(n * 5 + 1) % 16})" for n in range(24))
    assert_same(client.eval(f"~({text})", **inputs), ~eval(text, inputs.copy()))


def test_one_that_outgrows_a_kernel_is_cut(client):
    inputs = {f"v{n}": np.uint8([n * 37 % 256, n]) for n in range(17)}
    got = client.eval(" ^ ".join(f"unpackbits({name})" for name in inputs), **inputs)
    bits = np.bitwise_xor.reduce([*inputs.values()])
    assert_same(got, np.unpackbits(bits, bitorder="little").view(bool))


def test_an_expression_is_one_kernel_whatever_its_names_scalars_and_members(daemon):
    with daemon.client() as client:
        client.eval("masked_fill(x, (x < lo) | isin(x, [1, 2]), 0)", x=X, lo=-1)
        assert daemon.status()["compiles"] == 1
        client.eval(
            "masked_fill(y, (y < 7) | isin(y, s), v)", y=X[:5], s=np.int64([5, 6, 7]), v=2.5
        )
        client.eval("x >= 1", x=X)
        client.run("GreaterEqual", X, 2)
    assert daemon.status()["compiles"] == 2


@pytest.mark.parametrize("n_members", [0, 3, 100_000])
def test_a_prepared_set_serves_any_dtype_here_and_in_a_restarted_daemon(daemon, n_members):
    members = np.arange(n_members) * 3
    with daemon.client() as client:
        prepared = client.set(members)
        expected = np.isin(np.arange(100), members)
        members[:] = -1  # the set has its own copy
        for flags in (0, SERVED, SERVED):
            for dtype in ("u1", "i4", "f8"):
                assert_same(
                    client.run("IsIn", np.arange(100, dtype=dtype), prepared, flags=flags), expected
                )
            daemon.restart()


def test_a_client_may_have_more_sets_than_a_connection_holds(client):
    for n in range(1100):
        assert client.run(
            "IsIn", np.int64([n, -1]), client.set(np.int64([n])), flags=SERVED
        ).tolist() == [True, False]


def test_expressions_sets_and_selections_on_the_wire(wire):
    handle = wire.call("PrepareSet", {"members": inline(np.int64([1, 3]))["tensor"]})["parameters"]
    request = {
        "expression": "masked_select(x, isin(x, s))",
        "names": ["x", "s"],
        "inputs": [inline(X), handle],
    }
    reply = wire.call("Run", request)["parameters"]
    assert (reply["count"], from_inline(reply["out"]).tolist()) == (2, [1, 3])
    assert wire.call("Run", request | {"only_count": True}) == {"parameters": {"count": 2}}
    assert "among_4" in wire.call("Explain", request)["parameters"]["plan"]["kernel"]

    assert_refused(wire.call("Run", request | {"op": "Less"}), "InvalidArgument", "not both")
    assert_refused(
        wire.call("Run", request | {"names": ["x"]}), "InvalidArgument", "2 inputs, but 1 names"
    )
    assert_refused(
        wire.call("Run", request | {"expression": "x > s"}), "InvalidArgument", "not a prepared set"
    )
    assert wire.call("ReleaseSet", handle) == {"parameters": {}}
    assert_refused(
        wire.call("Run", request), "InvalidArgument", "is not prepared on this connection"
    )


def test_a_selection_too_large_to_come_back_inline_says_so(wire):
    everywhere = {"tensor": inline(np.uint8([1]))["tensor"] | {"shape": [2**18], "strides": [0]}}
    reply = wire.call("Run", {"op": "NonZero", "inputs": [everywhere]})
    assert_refused(
        reply, "InvalidShape", "selects 262144 elements, but the output has room for 131072, as"
    )
    assert reply["parameters"]["count"] == 2**18
