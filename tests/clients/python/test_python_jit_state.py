"""What a traced function reads besides its arguments, and how it leaves its process."""

import collections
import dataclasses
import enum
import functools
import gc
import operator
import pickle
import subprocess
import sys
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opkiln
from opkiln.errors import InvalidDtype, TraceError
from samples import assert_same

pytestmark = pytest.mark.usefixtures("package_daemon")

X = np.arange(6, dtype="f4")
LIMIT = 1


@dataclasses.dataclass
class Settings:
    limit: float = 1
    shared = 1

    @property
    def doubled(self):
        return self.limit * 2

    @opkiln.jit
    def above(self, x):
        return x > self.limit


@dataclasses.dataclass(slots=True)
class Slotted:
    limit: float = 1


def helper():
    return LIMIT


class Level(enum.IntEnum):
    LOW = 1

    def limit(self):
        return LIMIT


class Meta(type):
    limit = property(lambda cls: LIMIT)


@functools.singledispatch
def dispatched(value):
    return 0


dispatched.register(int, lambda value: LIMIT)


@opkiln.jit
def above(x, by=0.0):
    return x > helper() + by


def sources(monkeypatch):
    """Pairs of a function that reads a number, and one that changes it."""
    this, cell = sys.modules[__name__], 1
    settings, slotted, module = Settings(), Slotted(), types.ModuleType("settings")
    items, table, array, members = [1], {"inner": {"limit": 1}}, np.ones(3)[::2], {1}
    space, late = types.SimpleNamespace(inner=Settings()), types.SimpleNamespace()
    module.limit, row = 1, collections.namedtuple("Row", "items")(items)

    def set_cell(value):
        nonlocal cell
        cell = value

    def default(limit=1):
        return limit

    def matched():
        match settings:
            case Settings(limit):
                return limit

    def set_limit(value):
        settings.limit = value

    def set_class(value):
        settings.__class__ = type("Other", (Settings,), {"shared": value})

    wrapped, chain = collections.UserDict(limit=1), collections.ChainMap({"limit": 1})
    line, get_limit = np.polynomial.Polynomial([1.0]), operator.attrgetter("limit")
    lazy, special, level = types.ModuleType("lazy"), Meta("Special", (), {}), Level.LOW
    lazy.__getattr__ = lambda name: LIMIT
    vectorized = np.vectorize(lambda _: LIMIT)
    set_global = functools.partial(monkeypatch.setattr, this, "LIMIT")
    return {
        "global": (lambda: LIMIT, set_global),
        "helper's global": (helper, set_global),
        "partial": (functools.partial(lambda f: f(), helper), set_global),
        "helper itself": (
            lambda: helper(),
            lambda v: monkeypatch.setattr(this, "helper", lambda: v),
        ),
        "cell": (lambda: cell, set_cell),
        "default": (default, lambda v: setattr(default, "__defaults__", (v,))),
        "attribute": (lambda: space.inner.limit, lambda v: setattr(space.inner, "limit", v)),
        "property": (lambda: settings.doubled / 2, lambda v: setattr(settings, "limit", v)),
        "class": (lambda: settings.shared, lambda v: monkeypatch.setattr(Settings, "shared", v)),
        "shadow": (lambda: settings.shared, lambda v: setattr(settings, "shared", v)),
        "slot": (lambda: slotted.limit, lambda v: setattr(slotted, "limit", v)),
        "module": (lambda: module.limit, lambda v: setattr(module, "limit", v)),
        "getattr": (lambda: getattr(late, "limit", 1), lambda v: setattr(late, "limit", v)),
        "named tuple": (lambda: row.items[-1], items.append),
        "list": (lambda: items[-1], items.append),
        "dict": (lambda: table["inner"]["limit"], lambda v: table["inner"].update(limit=v)),
        "set": (lambda: max(members), members.add),
        "array": (lambda: float(array.mean()), array.fill),
        "UserDict": (lambda: wrapped["limit"], lambda v: wrapped.update(limit=v)),
        "ChainMap": (lambda: chain["limit"], lambda v: chain.update(limit=v)),
        "polynomial": (lambda: line(0), line.coef.fill),
        "vectorize": (lambda: float(vectorized(0)), set_global),
        "singledispatch": (lambda: dispatched(0), set_global),
        "enum's method": (lambda: level.limit(), set_global),
        "metaclass": (lambda: special.limit, set_global),
        "module's hook": (lambda: lazy.limit, set_global),
        "attrgetter": (lambda: get_limit(settings), set_limit),
        "match": (matched, set_limit),
        "new dict": (lambda: settings.limit, lambda v: setattr(settings, "__dict__", {"limit": v})),
        "new class": (lambda: settings.shared, set_class),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sources(pytest.MonkeyPatch()))
def test_a_value_that_changes_is_never_stale(name, monkeypatch):
    read, change = sources(monkeypatch)[name]
    traces = []
    function = opkiln.jit(lambda x: traces.append(1) or x > read())
    for limit in (1, 2, 4):
        if limit > 1:
            change(limit)
        for _ in range(3):
            assert_same(function(X), limit < X)
    assert len(traces) == 3


def test_an_object_or_a_list_among_the_arguments_is_watched_too():
    first, second, members = Settings(), Settings(3), list(range(100, 140))
    find = opkiln.jit(lambda x, members: np.isin(x, members))
    for limit in (1, 1, 2):
        first.limit = members[30] = limit
        assert_same(first.above(X), limit < X)
        assert_same(second.above(X), X > 3)
        assert_same(find(X, members), limit == X)


def test_what_cannot_be_watched_is_traced_at_each_call():
    generator, numbers = np.random.default_rng(0), iter(range(9))
    for read in (lambda: generator.random(), lambda: np.random.rand(), lambda: next(numbers)):
        function = opkiln.jit(lambda x, read=read: x + read())
        with pytest.warns(RuntimeWarning, match="traced again at each call") as warnings:
            assert len({float(function(X)[0]) for _ in range(4)}) == 4
        assert len(warnings) == 1


@pytest.mark.filterwarnings("ignore:.*traced again at each call")
def test_a_file_and_a_function_inside_a_ufunc_cannot_be_watched(tmp_path, monkeypatch):
    load, path = np.loadtxt, str(tmp_path / "limit")
    ufunc = np.frompyfunc(lambda _: LIMIT, 1, 1)
    for read in (lambda: load(path), lambda: ufunc(0)):
        function = opkiln.jit(lambda x, read=read: x + read())
        for limit in (1, 2):
            np.savetxt(path, [limit])
            monkeypatch.setattr(sys.modules[__name__], "LIMIT", limit)
            assert function(X)[0] == limit


def test_a_function_that_reads_what_it_changes_is_traced_at_each_call():
    settings, state, queue, n_calls = Settings(0), {"t": 0}, [3, 2, 1], 0

    def of_attribute(x):
        settings.limit += 1
        return x * settings.limit

    def of_item(x):
        state["t"] += 1
        return x * state["t"]

    def of_new_attribute(x):
        other.shared += 1
        return x * (other.shared - 1)

    def of_cell(x):
        nonlocal step
        now = step
        step = now + 1
        return x * now

    other, step = Settings(), 1
    functions = (of_attribute, of_item, of_new_attribute, of_cell, lambda x: x * queue.pop())
    for function in map(opkiln.jit, functions):
        with pytest.warns(RuntimeWarning, match="which it also reads"):
            assert [function(X)[1] for _ in range(3)] == [1, 2, 3]

    @opkiln.jit
    def counted(x):
        nonlocal n_calls
        n_calls += 1
        return -x

    assert ([counted(X)[1] for _ in range(3)], n_calls) == ([-1] * 3, 1)

    class Counted:
        def __init__(self):
            self.n_calls = 0

        @opkiln.jit
        def negate(self, x):
            self.n_calls += 1
            return -x

    own = Counted()
    assert ([own.negate(X)[1] for _ in range(3)], own.n_calls) == ([-1] * 3, 1)


def test_a_branch_on_a_scalar_does_not_change_state_twice():
    numbers, settings = iter(range(9)), Settings(0)
    draw = opkiln.jit(lambda x, k: (x + next(numbers)) * max(k, 1))
    with pytest.warns(RuntimeWarning, match="traced again at each call"):
        assert [draw(X, 2)[0] for _ in range(3)] == [0, 2, 4]

    @opkiln.jit
    def step(x, k):
        settings.limit += 1
        return x * settings.limit * max(k, 1)

    with pytest.raises(TraceError, match="takes a second run, but it changes limit"):
        step(X, 2)
    assert settings.limit == 1


def test_a_refusal_stands_though_the_function_catches_it():
    @opkiln.jit
    def lenient(x):
        try:
            return x if x.sum() > 0 else -x
        except Exception:
            return x * 0

    with pytest.raises(TraceError, match="a branch on an array's data"):
        lenient(X)


def test_a_change_to_a_container_among_the_arguments_is_refused():
    with pytest.raises(TraceError, match="changes a list or a dict"):
        opkiln.jit(lambda state: state.update(x=state["x"] + 1))({"x": X})


def test_a_traced_value_cannot_be_kept():
    kept = []
    with pytest.raises(TraceError, match="keeps a traced value"):
        opkiln.jit(lambda x: kept.append(x + 1))(X)
    with pytest.raises(TraceError, match="trace that has ended"):
        kept[0] * 2


def test_one_traced_function_calls_another(monkeypatch):
    outer = opkiln.jit(lambda x: above(x * 2).sum())
    assert outer(X) == 5
    monkeypatch.setattr(sys.modules[__name__], "LIMIT", 7)
    assert outer(X) == 2


def test_threads_share_a_function():
    def work(seed):
        x = X.astype("fd"[seed % 2]) + seed
        return all((above(x, by=seed) == (x > 1 + seed)).all() for _ in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_function_keeps_no_array_and_is_collected():
    function, x = opkiln.jit(lambda x: (x[1:] * 2, function and None)), X.copy()
    for _ in range(4):
        function(x)
    references = weakref.ref(x), weakref.ref(function)
    x = None
    assert references[0]() is None
    function = None
    gc.collect()
    assert references[1]() is None


def plain(x):
    return x * 2


def test_a_function_is_pickled(sanitized_children):
    assert pickle.loads(pickle.dumps(above)) is above
    assert_same(pickle.loads(pickle.dumps(opkiln.jit(plain)))(X), X * 2)
    script = (
        "import numpy, opkiln, pickle\n"
        "@opkiln.jit\n"
        "def twice(x): return x + x\n"
        "print(pickle.loads(pickle.dumps(twice))(numpy.arange(3)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0 2 4]\n"


def test_a_registered_function_runs_from_the_command_line(package_daemon, tmp_path):
    @opkiln.jit
    def excess(x, limit=2.5):
        over = x - limit
        return np.maximum(over, 0), (over > 0).sum()

    operator = opkiln.register(excess, "traced", name="Excess", examples=[(X,), (X.astype("f8"),)])
    assert_same(operator(X)[0], np.maximum(X - 2.5, 0))
    assert operator(X.astype("f8").reshape(2, 3), limit=4)[1] == 1
    with pytest.raises(InvalidDtype):
        operator(X.astype("i4"))

    np.save(tmp_path / "x.npy", X)
    files = ["-o", tmp_path / "over.npy", "-o", tmp_path / "count.npy"]
    options = ["--catalog", "traced", "--attr", "limit=0.5", *files]
    assert package_daemon.cli("run", "Excess", tmp_path / "x.npy", *options).returncode == 0
    assert np.load(tmp_path / "count.npy") == 5


def test_a_function_is_registered_for_its_calls_or_else_for_every_dtype():
    def dtypes(function):
        opkiln.register(function, "traced")
        rows = opkiln.registry.show("plain", "traced")["dtype_format"]
        return [row[0][0] for row in rows]

    function = opkiln.jit(plain)
    assert len(dtypes(function)) == 13
    function(X), function(X.astype("i1"))
    assert dtypes(function) == ["float32", "int8"]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x[1:] + 1, "view"),
        (lambda x: x + X, "not an argument"),
        (lambda x: x / len(x), "extents"),
        (lambda x: x.sum(axis=x.ndim - 1), "ndim"),
        (lambda x: np.add(x, 1, out=x), "writes"),
    ],
)
def test_what_an_operator_cannot_do_is_refused(function, words):
    with pytest.raises(TraceError, match=words):
        opkiln.register(opkiln.jit(function), name="Refused", examples=[(X,)])
