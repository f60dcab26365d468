"""A function under `opkiln.jit` does what it does in NumPy."""

import collections
import math
import re

import numpy as np
import pytest

import opkiln
from opkiln.errors import InvalidDtype, InvalidShape, LimitExceeded, TraceError
from pages import run_examples
from samples import assert_same

pytestmark = pytest.mark.usefixtures("package_daemon")

RNG = np.random.default_rng(13)
X, Y = RNG.normal(size=(2, 5, 7)).astype("f4")
N = RNG.integers(-9, 10, (5, 7)).astype("i2")
GAPS = np.where(X > 0.8, np.nan, Y)
GAPS[2] = np.nan
CUBE = RNG.normal(size=(3, 4, 5))

Pair = collections.namedtuple("Pair", "low high")


def assert_alike(got, want):
    """The same structure, types, dtypes and shapes, and floats within a few roundings."""
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert list(got) == list(want)
        got, want = list(got.values()), list(want.values())
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair)
    elif isinstance(want, np.ndarray | np.generic) and want.dtype.kind == "f":
        slack = 16 * np.finfo(want.dtype).eps
        np.testing.assert_allclose(got, want, rtol=slack, atol=slack, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def check(function, *args, **keywords):
    """The first call traces, the second finds a plan, and the third uses it."""
    jitted = opkiln.jit(function)
    for _ in range(3):
        ours, theirs = ([np.copy(a) if type(a) is np.ndarray else a for a in args] for _ in "ab")
        assert_alike(jitted(*ours, **keywords), function(*theirs, **keywords))
        assert_alike(ours, theirs)


def softmax(x, y, n):
    e = np.exp(x - x.max(axis=1)[:, None])
    return e / e.sum(axis=-1, keepdims=True)


def sigma_clip(x, y, n):
    kept = x[n != 0]
    kept = kept[abs(kept - kept.mean()) < kept.std()]
    return kept.mean(), kept


def fills(x, y, n):
    alias = x
    x[n > 3] = 0
    x[n < -3] = np.sqrt(abs(y[n < -3])) + 1
    n[y > 0] = 2.7
    y[y < 0] *= -2
    return alias.sum(), alias


def writes_through_views(x, y, n):
    turned, rows = x.T, x[1:3]
    turned[turned < 0] = 9
    y[1:, ::2] += 1
    return rows + 0, y[1:, ::2] * 2


def in_place(x, y, n):
    total = x + y
    alias = total
    total *= n
    scalar = kept = x.sum()
    scalar += 1
    x -= total.astype("f8")
    return alias, scalar, kept


def into_zeros(x, y, n):
    out = np.zeros_like(x, dtype="f8")
    out[n > 0] = x[n > 0] / n[n > 0]
    return out, np.divide(x, n, out=np.ones_like(x), where=n != 0)


def scatters(x, y, n):
    x[N > 0] = np.arange((N > 0).sum())
    y[n[:, 0] > 0] = np.arange(7)


CASES = {
    "operators": lambda x, y, n: (-x + y * 2 - n) / 3 + n // 4 + n % 3 + x**2 + (+y) ** 3,
    "reflected": lambda x, y, n: (2 - x, 7 // (n | 1), 2.0**x, np.arange(7) - n, divmod(n, 4)),
    "bits": lambda x, y, n: ((n << 2) ^ (~n >> 1) & 12, ~(x > 0) | (y <= x) & (n != 1)),
    "strong scalars": lambda x, y, n: (x * np.float64(0.1), n + np.int32(1), n * 0.5, x * True),
    "ufuncs": lambda x, y, n: np.arctan2(np.tanh(x), np.log1p(np.square(y))) + np.maximum(x, n),
    "recipes": lambda x, y, n: (np.radians(x), np.fabs(n), np.fmax(x, GAPS), np.heaviside(n, 0.5)),
    "choices": lambda x, y, n: (
        np.where(np.isin(n, [3, -8]), np.nan, x),
        np.select([x > 1, n > 0], [y, n], -1),
        np.clip(x, -0.5, y) + n.clip(max=2),
        np.nan_to_num(GAPS / n, nan=5),
    ),
    "rounding": lambda x, y, n: (
        x.round(2),
        np.round(n, -1),
        (x * 9).astype(int),
        np.isclose(x, y, 1),
    ),
    "reductions": lambda x, y, n: (
        x.sum(),
        n.sum(0),
        n.mean(-1),
        np.std(x, 1, ddof=1),
        n.argmax(1),
    ),
    "reductions with options": lambda x, y, n: (
        np.max(x, axis=0, where=n > 5, initial=-1),
        np.sum(n, dtype="i1", initial=3),
        np.count_nonzero(n > 0, axis=1),
        np.add.reduce(x),
        np.average(x, axis=1, weights=np.arange(7)),
    ),
    "nan": lambda x, y, n: [f(x + GAPS, axis=1) for f in (np.nansum, np.nanmean, np.nanmax)],
    "more nan": lambda x, y, n: (
        np.nanvar(x + GAPS, 0, ddof=3),
        np.nanargmin(x + GAPS, 0),
        np.nanmin(n),
    ),
    "selections": lambda x, y, n: (
        x[n > 0] * y[n > 0] + 1,
        n[n > 0],
        x[y > 0].max(),
        n[y > 0].sum(),
    ),
    "rows": lambda x, y, n: (x[n[:, 0] > 0], x[n[:, 0] > 0].mean(0), y[n[:, 1] > 0].sum(axis=1)),
    "indices": lambda x, y, n: (np.argwhere(n > 7), np.nonzero(x > 1), y[np.where(x > 0)]),
    "views": lambda x, y, n: (
        x[1:, ::-2] - y[:-1, ::2],
        x.T[2] + n[:, -1],
        x[0, 0] * y[None, ..., 1],
    ),
    "views of results": lambda x, y, n: (
        ((x + y[0]) * n[:, :1]).T[::-1, 1:][2:],
        (x * y).sum(0)[None, 2:5, None],
        x.max()[None] + x.min(1, keepdims=True)[::2, 0],
        np.diff(x * 2, 3),
        (x + y).reshape(7, 5).sum(1),
    ),
    "shapes": lambda x, y, n: x.sum(-1) / x.shape[-1] + x.ndim + len(y) + x.dtype.itemsize,
    "structure": lambda x, y, n: {
        "pair": Pair(x.min(), x.max()),
        "rest": [None, 3, x, n[1:], y.copy()],
    },
    "opkiln's functions": lambda x, y, n: (
        opkiln.masked_fill(x, opkiln.isin(n, {1, 2}, invert=True), 7) * 2,
        opkiln.masked_select(x, y[0] > 0).sum(),
        opkiln.count(opkiln.less(x, 0)),
        opkiln.sigmoid(x) + opkiln.erf(y),
        opkiln.compile("d = a - mean(a, axis=-k, keepdims=true); d * d, -d")(x, 1),
    ),
} | {
    f.__name__: f
    for f in (softmax, sigma_clip, fills, writes_through_views, in_place, into_zeros, scatters)
}


@pytest.mark.filterwarnings("ignore:.*(slice|freedom|axis):RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_what_numpy_gives(name):
    check(CASES[name], X, Y, N)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2)], ids=str)
def test_views_of_a_reduction(axis, keepdims):
    def function(x):
        total = (x * x[0, :, :1]).sum(axis, keepdims=keepdims)
        wide = total[None, ..., None]
        views = [wide.T, wide[0, ..., None, :], total[None]]
        return views + ([total[-1], total[::-1, None].T, total[:, None]] if total.ndim else [])

    check(function, CUBE)


def test_arguments_come_by_place_by_name_by_default_and_in_containers():
    def function(columns, bounds, scale=2, *, mode="sum", extra=None):
        kept = (columns["x"] > bounds.low) & (columns["x"] < bounds.high)
        return getattr(np, mode)(columns["y"] * scale + (0 if extra is None else extra), where=kept)

    jitted, columns = opkiln.jit(function), {"x": X, "y": Y}
    for options in ({}, {"scale": 0.5}, {"mode": "mean"}, {"extra": X, "scale": 3}) * 2:
        for bounds in (Pair(-1, 1), Pair(0, 2)):
            assert_alike(jitted(columns, bounds, **options), function(columns, bounds, **options))


def test_new_scalars_and_extents_need_no_trace_and_no_kernel():
    traces = []

    def plain(x, rate, t, floor):
        return np.maximum(x * (1 - rate) / (1 - rate**t), floor) * np.sqrt(rate)

    step = opkiln.jit(lambda *args: traces.append(isinstance(args[1], float)) or plain(*args))

    step(X, 0.9, 1, np.float32(0))
    compiles = opkiln.status()["compiles"]
    for t, x in enumerate((X, Y[:2].copy(), np.tile(X, 3)), 2):
        arguments = (x, 1 / t, t, np.float32(-t / 10))
        assert_alike(step(*arguments), plain(*arguments))
    assert (traces, opkiln.status()["compiles"]) == ([True], compiles)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x.sum(axis=k),
        lambda x, k: x**k,
        lambda x, k: x[k:] * k,
        lambda x, k: x + k if k > 0 else x * 2,
        lambda x, k: x * math.exp(k),
        lambda x, k: x * np.float32(k) + len(f"{k}"),
        lambda x, k: sum(x for _ in range(k + 2)),
        lambda x, k: np.isin(x > 0, [k, 5]),
        lambda x, k: (x * 2.0**k, k + 1),
    ],
)
@pytest.mark.parametrize("kind", [int, np.int64])
def test_a_scalar_whose_value_shapes_the_trace_is_not_stale(function, kind):
    jitted = opkiln.jit(function)
    for k in map(kind, (1, 0, -1, 1)):
        assert_alike(jitted(X, k), function(X, k))


def test_an_exponent_that_a_mask_leaves_out_may_be_negative():
    check(lambda n: n[n > 0] ** n[n > 0], N)
    check(lambda n: np.power(2, n, out=np.zeros_like(n), where=n > 0), N)


def test_shapes_that_would_trace_differently_get_their_own_traces():
    def function(x, y):
        return (x + y)[1:].sum(), x[y > 0]

    jitted = opkiln.jit(function)
    for n in (7, 3, 1, 7):
        assert_alike(jitted(X[0, :n], Y[0, :n]), function(X[0, :n], Y[0, :n]))
    select = opkiln.jit(lambda x, y: x[y > 0])
    select(X, Y)
    for mask in (Y[:, :1], Y[:4]):
        with pytest.raises(IndexError, match="does not match"):
            select(X, mask)


def test_a_write_is_seen_through_another_argument():
    @opkiln.jit
    def function(x, y):
        x[x < 0] = 0
        return y + 1

    for _ in range(3):
        a, b = X.copy(), X.copy()
        assert_same(function(a, b), X + 1)
        assert_same(function(b, b[::-1]), np.maximum(X, 0)[::-1] + 1)


def test_the_text_grows_with_the_steps_and_a_view_may_be_taken_of_any_depth():
    @opkiln.jit
    def doubled(x, n):
        for _ in range(n):
            x = x + x
        return x[1:]

    assert len(doubled.expression(N, 1500)) < 1500 * 20
    assert_same(doubled(N, 9), N[1:] * 512)
    with pytest.raises(LimitExceeded, match=r"test_python_jit\.py:\d+: "):
        doubled(N, 3000)


def branches(x):
    return x if x.sum() > 0 else -x


def adds_floats_to_integers(x):
    n = x.astype(int)
    n += x


def reads_an_old_reshape(x):
    flat = x.T.ravel()
    x += 1
    return flat * 2


def reads_beside_a_write(x):
    x[0] = 1
    return x + 1


@pytest.mark.parametrize(
    ("function", "line", "kind", "words"),
    [
        (branches, 1, TraceError, "branch"),
        (adds_floats_to_integers, 2, InvalidDtype, "float64 into int64"),
        (reads_beside_a_write, 2, TraceError, "only that slice"),
        (reads_an_old_reshape, 3, TraceError, "reshape it again"),
        (lambda x: x[np.True_], 0, TraceError, "index"),
        (lambda x: x[x.any()], 0, TraceError, "index"),
        (lambda x: np.sort(x), 0, TraceError, "numpy.sort"),
        (lambda x: np.cbrt(x), 0, TraceError, "cbrt"),
        (lambda x: x.cumsum(), 0, TraceError, "cumsum"),
        (lambda x: np.ptp(x, out=x), 0, TraceError, "out"),
        (lambda x: np.asarray(x), 0, TraceError, "asarray"),
        (lambda x: math.exp(x.sum()), 0, TraceError, "Python number"),
        (lambda x: x[[0, 1]], 0, TraceError, "index"),
        (lambda x: x[x > 0] + x[x < 0], 0, TraceError, "that mask"),
        (lambda x: len(x[x > 0]), 0, TraceError, "count_nonzero"),
        (lambda x: x.astype(int) + 2**70, 0, OverflowError, "64 bits"),
        (lambda x: x & x, 0, InvalidDtype, "float32"),
        (lambda x: x.astype(complex), 0, InvalidDtype, "complex"),
        (lambda x: x.sum(axis=2), 0, np.exceptions.AxisError, "axis 2"),
        (lambda x: x + x.T, 0, InvalidShape, "7"),
        (lambda x: x[x > 99].max(), 0, ValueError, "selects nothing"),
    ],
)
def test_an_error_names_the_users_line(function, line, kind, words):
    place = re.escape(f"{__file__}:{function.__code__.co_firstlineno + line}: ")
    with pytest.raises(kind, match=f"^{place}.*{words}"):
        opkiln.jit(function)(X)


def test_an_error_of_a_later_call_names_the_line_and_writes_nothing():
    @opkiln.jit
    def function(n, k, source):
        n += k
        n[n > 5] = source

    first = function.__wrapped__.__code__.co_firstlineno
    source = np.arange((N > 5).sum())
    function(N.copy(), 0, source)
    for k, line, kind in ((1 << 20, 2, OverflowError), (3, 3, ValueError), (-3, 3, ValueError)):
        n = N.copy()
        with pytest.raises(kind, match=rf"test_python_jit\.py:{first + line}: "):
            function(n, k, source)
        assert_same(n, N)

    add = opkiln.jit(lambda n, k: n + k)
    add(N, 1)
    with pytest.raises(OverflowError, match=r"test_python_jit\.py:\d+: "):
        add(N, 1 << 20)


@pytest.mark.usefixtures("sanitized_children")
def test_the_examples_in_the_manual(tmp_path):
    run_examples("docs/jit.md", tmp_path)


def test_scalars_that_never_repeat_are_each_used():
    def function(n, k):
        n += k % 3
        return n > k, n[n < k], n.T * (k / 2)

    jitted = opkiln.jit(function)
    for k in (*range(-3, 9), 1 << 40, 2**63, 4, 4, 4):
        ours, theirs = N.copy(), N.copy()
        assert_alike((jitted(ours, k), ours), (function(theirs, k), theirs))
    scale = opkiln.jit(lambda x, k: x * k)
    for k in (1, 2, 3, 0.5, 1.5, 4):
        assert_same(scale(N, k), N * k)
    for k in (2**70, 2, 2**70):
        assert_same(scale(X, k), X * k)
