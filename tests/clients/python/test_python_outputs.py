"""Calls with several outputs, and with many inputs."""

import array
import sys

import numpy as np
import pytest

import opkiln
from opkiln.errors import InvalidShape, LimitExceeded
from samples import assert_same

pytestmark = pytest.mark.usefixtures("package_daemon")

X = np.arange(-6, 6, dtype="f4").reshape(3, 4)
REPEATS = range(4)  # a call finds its plan when it repeats


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("x", [X, X.T], ids=["rows", "columns"])
def test_each_output_is_new_or_the_callers(x, served):
    function = opkiln.compile("y = x * 2; y, y > 1, sum(y)", served=served)
    for given in ((), (0,), (1, 2), (0, 1, 2)):
        for _ in REPEATS:
            outs = [np.empty_like(x), np.empty(x.shape, bool), np.empty((), "f4")]
            out = tuple(each if i in given else None for i, each in enumerate(outs))
            results = function(x, out=out) if given else function(x)
            for i, want in enumerate((x * 2, x * 2 > 1, x.sum() * 2)):
                assert_same(np.asarray(results[i]), np.asarray(want))
                assert (results[i] is outs[i]) == (i in given)
            assert 0 in given or results[0].strides == x.strides
            assert 2 in given or type(results[2]) is np.float32


@pytest.mark.parametrize("n", [12, 3000, 20000])
def test_selections_have_lengths_of_their_own(n):
    function = opkiln.compile("m = x > k; masked_select(x, m), x + 1, masked_select(x, ~m)")
    x = np.arange(n)
    for k in (n // 3, n // 3, n // 3, n, -1):
        for got, want in zip(function(x, k), (x[x > k], x + 1, x[x <= k]), strict=True):
            assert_same(got, want)

    room, dense = np.zeros(n // 2, int), np.zeros(n, int)
    for _ in REPEATS:
        first, _, rest = function(x, n - 3, out=(room, dense, None))
        assert (first.tolist(), first.base is room, len(rest)) == ([n - 2, n - 1], True, n - 2)
    dense[:] = 0
    with pytest.raises(InvalidShape):
        function(x, 0, out=(room, dense, None))
    assert not dense.any()


def test_outputs_may_be_buffers_and_inputs_lists():
    buffer = array.array("q", [0, 0])
    total, twice = opkiln.compile("sum(x), x * 2")([3, 4], out=(None, buffer))
    assert (total, twice is buffer, buffer.tolist()) == (7, True, [6, 8])


def test_a_wrong_out_is_refused():
    function, frozen = opkiln.compile("x + 1, x - 1"), np.broadcast_to(X, X.shape)
    for _ in REPEATS:
        function(X)
        for out in (X.copy(), (X.copy(),), (None,) * 3, (X.copy(), None, None)):
            with pytest.raises(ValueError, match="has 2 outputs"):
                function(X, out=out)
    with pytest.raises(ValueError, match="read-only"):
        function(X, out=(None, frozen))
    with pytest.raises(ValueError, match="1 to 16 outputs"):
        function(X, out=())


def test_no_reference_is_lost_or_kept():
    function, out = opkiln.compile("x + 1, masked_select(x, x > 0), -x"), X.copy()
    before = sys.getrefcount(out)
    for _ in REPEATS:
        *new, _ = function(X, out=(None, None, out))
        assert [sys.getrefcount(new[0]), sys.getrefcount(new[1])] == [2, 2]
    del _
    assert sys.getrefcount(out) == before


def test_a_call_has_up_to_64_inputs_and_16_outputs():
    names = [f"x{i}" for i in range(65)]
    text = ", ".join("+".join(names[4 * i : 4 * i + 4]) for i in range(16))
    for _ in REPEATS:
        results = opkiln.compile(text)(*(X + i for i in range(64)))
        assert_same(np.stack(results), np.stack([4 * X + 16 * i + 6 for i in range(16)]))
    with pytest.raises(LimitExceeded):
        opkiln.compile("+".join(names))
