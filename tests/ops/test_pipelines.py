"""Programs that are cut into several kernels: statements, several outputs, slices and limits."""

import json

import numpy as np
import pytest

from libopkiln import SERVED, OpkilnError, expression_request, to_request
from samples import assert_same

RNG = np.random.default_rng(14)
SOFTMAX = "d = x - max(x, axis=-1, keepdims=True); e = exp(d); e / sum(e, axis=-1, keepdims=True)"


def integers(*shape, dtype="i8"):
    return RNG.integers(-99, 99, shape).astype(dtype)


def n_kernels(explained):
    return len(explained.get("phases", [explained]))


def temporary_bytes(explained):
    return sum(each["bytes"] for each in explained.get("temporaries", []))


# The language


@pytest.mark.parametrize(
    "text",
    [
        "a = x + 1; b = a * a; a = b - a; a * 2",
        "a = x + 1\r\nb = (a *\n a)\n\n a = b - a;\n(a) * 2",
        "x = x + 1\nunused = y + x\na = x - x * x\n-a\n* 2",
    ],
)
def test_statements_end_at_semicolons_and_newlines(client, text):
    x = integers(5)
    assert_same(client.eval(text, x=x, y=integers(7)), ((x + 1) * (x + 1) - (x + 1)) * 2)


def test_operators_bind_as_in_python(client):
    texts = [
        "-x ** 2 + 2 ** 3 ** 2 - -2 ** 2",
        "x | 1 ^ x & 6 << 1 + x % 3 * 2",
        "x - 1 - x // 7 // 2 > ~x >> 1",
    ]
    x = integers(40)
    for text, got in zip(texts, client.eval_all(", ".join(texts), x=x), strict=True):
        assert_same(got, eval(text), text)


def test_the_name_of_a_function_is_still_free_for_an_input(client):
    x = integers(9)
    assert_same(client.eval("max(max) - sum", max=x, sum=2), x.max() - 2)


def test_equal_steps_are_computed_once(client):
    explained = client.explain("sqrt(x * 2 + 1) - 1 / sqrt(x * 2 + 1)", x=np.ones(9))
    assert len(explained["plan"]["scalars"]) == 3


# Slices

CENTRED = "d = x - max(x, {0}, keepdims=True); d * sum(d * w, {0}, keepdims=True), min(d + w, {0})"


@pytest.mark.parametrize(
    ("shape", "axis", "order"),
    [
        ((3, 203, 300), 2, (0, 1, 2)),
        ((9, 3, 7001), 0, (0, 1, 2)),
        ((67, 30, 90), 1, (0, 1, 2)),
        ((40, 50, 61), (0, 2), (2, 0, 1)),
        ((60001, 3), 1, (0, 1)),
        ((300, 203), 0, (1, 0)),
    ],
)
def test_phases_work_slice_by_slice(client, shape, axis, order):
    x = integers(*np.take(shape, order)).transpose(np.argsort(order))
    w = integers(shape[-1])
    d = x - x.max(axis, keepdims=True)
    scaled, least = client.eval_all(CENTRED.format(axis), x=x, w=w)
    assert_same(scaled, d * (d * w).sum(axis, keepdims=True))
    assert_same(least, (d + w).min(axis))


def test_a_softmax_computes_each_exponential_once_and_keeps_only_a_slice(client):
    x = RNG.standard_normal((6, 129, 500)).astype("f4")
    e = np.exp((x - x.max(-1, keepdims=True)).astype("f8"))
    np.testing.assert_allclose(client.eval(SOFTMAX, x=x), e / e.sum(-1, keepdims=True), rtol=1e-6)
    explained = client.explain(SOFTMAX, x=x)
    assert ["exp(" in phase["plan"]["kernel"] for phase in explained["phases"]] == [0, 1, 0]
    assert explained["slices"] > 6
    assert temporary_bytes(explained) < x.nbytes / 10


def test_rows_too_long_for_a_cache_get_the_smallest_temporaries(client):
    explained = client.explain(SOFTMAX, x=np.zeros((2, 1 << 21), "f4"))
    assert (explained["slices"], temporary_bytes(explained)) == (1, 16)


def test_reductions_over_different_axes_and_of_reductions(client):
    x = integers(300, 300)
    text = "x - sum(x, 0) + sum(x, 1), max(sum(x, 1) - min(x)), x * x"
    expected = [x - x.sum(0) + x.sum(1), (x.sum(1) - x.min()).max(), x * x]
    for got, each in zip(client.eval_all(text, x=x), expected, strict=True):
        assert_same(got, each)


def test_reductions_over_the_same_axes_and_their_arithmetic_are_one_kernel(client):
    text = "n = count(x > 0, 1); sum(x, 1) * 2 + n, max(x, 1) - min(x, 1), x + 1"
    x = integers(20, 40)
    assert n_kernels(client.explain(text, x=x)) == 1
    expected = [x.sum(1) * 2 + (x > 0).sum(1), np.ptp(x, 1), x + 1]
    for got, each in zip(client.eval_all(text, x=x), expected, strict=True):
        assert_same(got, each)


# Outputs


@pytest.mark.parametrize("n_rows", [4, 900])
@pytest.mark.parametrize("target", ["x", "x reversed", "w"])
def test_an_output_may_overlap_an_input(client, n_rows, target):
    x, w = integers(n_rows, 200), integers(n_rows, 200)
    d = x - x.max(1, keepdims=True)
    expected = [d * (d * w).sum(1, keepdims=True), (d + w).min(1)]
    outs = [{"x": x, "x reversed": x[::-1], "w": w}[target], (x if target == "w" else w)[:, 0]]
    for got, each in zip(client.eval_all(CENTRED.format(1), outs, x=x, w=w), expected, strict=True):
        assert_same(got, each)


def test_outputs_may_swap_their_inputs_but_not_overlap_each_other(client):
    a, b = integers(99), integers(99)
    before = a.copy(), b.copy()
    client.eval_all("b, a", [a, b], a=a, b=b)
    assert_same(np.stack([b, a]), np.stack(before))
    with pytest.raises(OpkilnError, match="outputs 0 and 1 overlap"):
        client.eval_all("a + 1, sum(b)", [a, a[5:6].reshape(())], a=a, b=b)
    with pytest.raises(OpkilnError, match="it has 2 outputs, but n_outs is 1"):
        client.eval_all("b, a", [a], a=a, b=b)
    assert_same(a, before[1])


@pytest.mark.parametrize("n", [9, 30001])
def test_outputs_may_be_the_columns_of_one_array(client, n):
    xy, m = integers(n, 2), integers(n, 20)
    x, y = xy.T.copy()
    client.eval_all("x + y, x - y + max(m, 1)", [xy[:, 0], xy[:, 1]], x=xy[:, 0], y=xy[:, 1], m=m)
    assert_same(xy, np.stack([x + y, x - y + m.max(1)], 1))
    with pytest.raises(OpkilnError, match="outputs 0 and 1 overlap"):
        client.eval_all("x, -x", [xy[1:, 0], xy[:-1, 0]], x=x[1:])


SELECTIONS = "m = a > 0; masked_select(x * 2, m), masked_select(y, m), nonzero(m), x + 1"


@pytest.mark.parametrize("flags", [0, SERVED])
@pytest.mark.parametrize("shape", [(9, 5), (3, 1001)])
def test_selections_share_their_mask(client, flags, shape):
    a, x, y = integers(*shape), integers(*shape), integers(*shape, dtype="f4")
    expected = [x[a > 0] * 2, y[a > 0], np.argwhere(a > 0), x + 1]
    for got, each in zip(
        client.eval_all(SELECTIONS, flags=flags, a=a, x=x, y=y), expected, strict=True
    ):
        assert_same(got, each)
    explained = client.explain(SELECTIONS, a=a, x=x, y=y)
    assert sum("a" in phase["reads"] for phase in explained["phases"]) == 1
    assert temporary_bytes(explained) <= max(a.size // 7, 45)


@pytest.mark.parametrize("flags", [0, SERVED])
def test_if_one_output_lacks_room_all_are_counted_and_none_is_written(client, flags):
    x = np.arange(10)
    text = "x + 1, masked_select(x, x < 3), masked_select(x, x < 6), masked_select(x, x < 8)"
    request = expression_request(text, {"x": x}, flags=flags)
    outs = [np.full(n, -1) for n in (10, 3, 5, 7)]
    with pytest.raises(OpkilnError, match="selects 6 elements, but the output has room for 5"):
        client.run_all(request, outs)
    assert request.count[:4] == [0, 3, 6, 8]
    assert (np.concatenate(outs) == -1).all()


def test_a_scatters_source_and_result_may_be_parts_of_a_program(client):
    x, source = integers(50), integers(60)
    expected = x.copy()
    expected[x > 0] = (source * source)[: (x > 0).sum()]
    assert_same(client.eval("masked_scatter(x, x > 0, s * s) + 1", x=x, s=source), expected + 1)
    outs = [np.full(50, -1), np.full(50, -1)]
    with pytest.raises(OpkilnError, match=r"column 8: .* but the source has 2"):
        client.eval_all("x + 1, masked_scatter(x, x > 0, s * s)", outs, x=x, s=source[:2])
    assert (np.array(outs) == -1).all()


def test_members_may_be_computed(client):
    x = integers(4, 30)
    assert_same(client.eval("isin(x, max(x, 0))", x=x), np.isin(x, x.max(0)))


def test_rows_of_bits_are_as_long_as_the_tensors_that_they_meet(client):
    inputs = {
        "a": integers(9, 3, dtype="u1"),
        "b": integers(9, 3, dtype="u1"),
        "x": integers(9, 20),
    }
    a, b = (np.unpackbits(inputs[name], 1, bitorder="little").view(bool) for name in "ab")
    x = inputs["x"]
    for text, expected in {
        "unpackbits(a & b)": [a & b],
        "unpackbits(a), x + 1": [a, x + 1],
        "sum(x, where=~unpackbits(a | b))": [x.sum(where=~(a | b)[:, :20])],
        "unpackbits(a) & (sum(x, 1) > 0)": [a[:, :9] & (x.sum(1) > 0)],
        "m = unpackbits(a, 10); m & unpackbits(b)": [(a & b)[:, :10]],
        "m = unpackbits(a) & (x > 0); m ^ unpackbits(b)": [(a[:, :20] & (x > 0)) ^ b[:, :20]],
    }.items():
        for got, each in zip(client.eval_all(text, **inputs), expected, strict=True):
            assert_same(got, each, text)


def test_a_refused_element_stops_every_output(client):
    outs = [np.full(50, -1), np.full(50, -1)]
    with pytest.raises(OpkilnError, match=r"line 2, column 10: .*zero"):
        client.eval_all("d = x - 49\nx + 1, x // d", outs, rules="torch", x=np.arange(50))
    assert (np.array(outs) == -1).all()


def test_a_served_run_may_have_outputs_both_shared_and_inline(client):
    x = integers(300, 200)
    outs = [client.empty(x.shape, x.dtype), np.zeros(300, x.dtype)]
    client.eval_all(
        "x - max(x, 1, keepdims=True), sum(x, 1)", outs, flags=SERVED, x=client.shared(x)
    )
    assert_same(outs[0], x - x.max(1, keepdims=True))
    assert_same(outs[1], x.sum(1))


def test_a_record_may_reduce_by_an_attribute_and_have_several_outputs(daemon):
    cell = ["int64", ""]
    record = {
        "op_name": "Centre",
        "compute": "top = max(x, axis, keepdims=True)\nx - top, top",
        "inputs": [{"index": 0, "name": "x"}],
        "outputs": [{"index": 0, "name": "rest"}, {"index": 1, "name": "peak"}],
        "attr": [{"name": "axis", "type": "int", "value": "all", "default_value": "1"}],
        "dtype_format": [[cell, cell, cell]],
    }
    x = integers(3, 20)
    with daemon.client() as client:
        client.call("ImportOps", files=[{"name": "centre", "text": json.dumps(record)}])
        for attrs, flags in [({}, 0), ({"axis": 0}, SERVED)]:
            rest, peak = client.run_all(to_request("Centre", [x], "numpy", flags, attrs))
            assert_same(peak, x.max(attrs.get("axis", 1), keepdims=True))
            assert_same(rest, x - peak)
        with pytest.raises(OpkilnError, match="x cannot be int32"):
            client.run_all(to_request("Centre", [x.astype("i4")], "numpy", 0, {}))


# Size


def test_a_thousand_operations_on_64_inputs_give_16_outputs(client):
    inputs = {f"x{i}": integers(3001, dtype="i4") for i in range(64)}
    values, lines = dict(inputs), []
    for i in range(500):
        a, b, c = f"x{i % 64}", [*values][-1], [*values][-1 - i % 5]
        lines.append(f"v{i} = ({a} ^ {b}) + {c}")
        values[f"v{i}"] = (values[a] ^ values[b]) + values[c]
    wanted = [f"v{i}" for i in range(499, 19, -30)]
    text = "\n".join([*lines, ", ".join(wanted)])
    for name, got in zip(wanted, client.eval_all(text, **inputs), strict=True):
        assert_same(got, values[name], name)


def test_more_reductions_and_sets_than_one_kernel_has(client):
    x = integers(4, 30)
    got = client.eval(" + ".join(f"count(x > {i}, 1)" for i in range(20)), x=x)
    assert_same(got, sum((x > i).sum(1) for i in range(20)))
    got = client.eval(" | ".join(f"isin(x, [{i}, {-i}])" for i in range(1, 7)), x=x)
    assert_same(got, (abs(x) < 7) & (x != 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" + ".join(["x"] * 2050), "at most 2048 operations"),
        (", ".join(["x"] * 17), "at most 16 outputs"),
        ("a = x;" * 2049 + "a", "at most 2048 statements"),
        ("x = x - max(x);" * 600 + "x", "more than 512 kernels"),
        ("a = x + 1", "column 3: the last statement is the result"),
        ("a = x x", "column 7: expected an operator, ';' or a new line"),
    ],
    ids=range(6),
)
def test_limits_and_broken_statements(client, text, message):
    with pytest.raises(OpkilnError, match=message):
        client.eval_all(text, x=integers(3))
