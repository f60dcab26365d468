"""What each kind of object becomes as an argument, and what an error says about it."""

import collections
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import opkiln
from arguments import MEMBERS, ways_to_give_members
from checkout import ROOT
from samples import assert_same

pytestmark = pytest.mark.usefixtures("package_daemon")

X, MASK = np.int32([1, 2, 3]), np.array([True, False, True])


@pytest.mark.parametrize("rules", ["numpy", "torch"])
@pytest.mark.parametrize("case", MEMBERS, ids=lambda case: f"{case.dtype}-{case.members}")
def test_every_way_to_give_members_agrees(case, rules):
    x = np.array(case.elements, case.dtype)
    for way, call in ways_to_give_members(case.members, rules).items():
        for _ in range(2):
            assert call(x).tolist() == getattr(case, rules), way


def test_a_number_is_looked_for_exactly_in_a_mixed_list():
    members = [2**63 + 1, -1, 0.5]
    for n, expected in [(2**63 + 1, True), (2**63 + 2, False), (-1, True), (2**64 - 1, False)]:
        assert opkiln.isin(n, members) == opkiln.isin(n, opkiln.Set(members)) == expected
        assert opkiln.compile(f"isin(n, {members})")(n) == expected


def test_one_list_is_the_members_for_two_dtypes():
    both = opkiln.compile("isin(a, members) & isin(b, members)")
    a, b, members = np.uint64([2**64 - 1, 2**64 - 2]), np.int64([-1, -1]), [2**64 - 1, -1]
    assert both(a, members, b).tolist() == both(a, opkiln.Set(members), b).tolist() == [True, False]


def test_no_list_of_integers_goes_through_floats():
    x = np.uint64([2**63 + 2, 5])
    for items in (
        [2**63 + 1, 5],
        [np.uint64(2**63 + 1), 5],
        (np.array(2**63 + 1), np.int8(5)),
        collections.deque([2**63 + 1, 5]),
        {2**63 + 1: 0, 5: 0}.keys(),
    ):
        assert opkiln.equal(x, items).tolist() == [False, True]
        assert opkiln.isin(x, items).tolist() == [False, True]
    assert opkiln.jit(lambda x: x == [2**63 + 1, 5])(x).tolist() == [False, True]
    assert opkiln.isin(x, [2**70, 5]).tolist() == [False, True]
    assert opkiln.less(np.ones(2), [2**63 + 1, -1]).tolist() == [True, False]
    with pytest.raises(OverflowError, match=rf"y \(input 2\): no dtype holds {2**63 + 1} exactly"):
        opkiln.equal(x, [2**63 + 1, -1])


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return "its own answer"


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([np.ma.array(X, mask=MASK)], r"\.filled\(\)"),
        ([1, np.ma.masked, 3], r"\.filled\(\)"),
        (X.view(Metres), r"Metres has its own rules.*np\.asarray"),
        ([[X.view(Metres)]], r"Metres has its own rules.*np\.asarray"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*traced again")
def test_what_means_more_than_its_elements_is_refused_everywhere(value, words):
    for name, call in [
        ("y", lambda: opkiln.less(X, value)),
        ("values", lambda: opkiln.isin(X, value)),
        ("input 2", lambda: opkiln.run("Add", X, value)),
        ("limit", lambda: opkiln.compile("x < limit")(X, value)),
        ("members", lambda: opkiln.Set(value)),
        ("", lambda: opkiln.jit(lambda x: np.isin(x, value))(X)),
    ]:
        with pytest.raises(TypeError, match=f"{name}.*{words}"):
            call()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_traced_function_gives_a_subclass_its_own_answer():
    masked, matrix = np.ma.array(X, mask=MASK), np.matrix([[1, 2], [3, 4]])
    assert opkiln.jit(lambda x: x.sum())(masked) == 2
    assert opkiln.jit(lambda xs: xs[0].sum())([masked]) == 2
    assert opkiln.jit(lambda x: x * x)(matrix).tolist() == [[7, 10], [15, 22]]
    assert opkiln.jit(lambda x: x + 1)(X.view(Metres)) == "its own answer"


def test_a_memmap_is_traced_and_written_where_it_is(tmp_path):
    mapped = np.memmap(tmp_path / "x", "i4", "w+", shape=3)
    opkiln.masked_fill_(mapped, MASK, 7)
    mapped.flush()
    assert np.fromfile(tmp_path / "x", "i4").tolist() == [7, 0, 7]
    mask, text = opkiln.jit(lambda x: (x > 0, repr(x)))(mapped)
    assert (mask.tolist(), text) == (MASK.tolist(), "<traced int32[3]>")


@pytest.mark.parametrize("value", [np.int64(7), np.array(7), np.float64(7), np.uint64(7), [7]])
def test_a_value_that_fits_can_fill(value):
    filled = np.int32([7, 2, 7])
    traced = opkiln.jit(lambda x, mask: opkiln.masked_fill(x, mask, value))
    for _ in range(3):
        assert_same(opkiln.masked_fill(X, MASK, value), filled)
        assert_same(opkiln.masked_fill_(X.copy(), MASK, value), filled)
        assert_same(opkiln.run("MaskedFill", X, MASK, value, served=True), filled)
        assert_same(traced(X, MASK), filled)
    assert_same(opkiln.masked_scatter(X, X == 2, value), np.int32([1, 7, 3]))


def test_a_numpy_scalar_keeps_its_dtype_wherever_else_it_is_used():
    x, limit = np.float32([0.1, 0]), np.float64(0.1)
    fill = opkiln.compile("masked_fill(x, x > limit, limit), x > limit")
    filled, above = fill(x, limit)
    assert_same(filled, x)
    assert above.tolist() == [True, False]
    traced = opkiln.jit(lambda x, value: opkiln.masked_fill(x, x > 2, value))
    for value in (8, 9):
        assert_same(traced(X, np.int64(value)), np.int32([1, 2, value]))


def test_a_numpy_scalar_can_be_an_option_or_take_an_operators_dtype():
    assert opkiln.compile("sum(x, axis=k)")(X, np.int64(0)) == 6
    assert opkiln.unpackbits(np.uint8([5]), count=np.array(3)).tolist() == MASK.tolist()
    assert_same(opkiln.where(MASK, X, np.int64(0), out=X.copy()), np.int32([1, 0, 3]))
    assert_same(opkiln.run("AssignAdd", X.copy(), np.int64(3)), X + 3)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("i4", np.int64(2**31)),
        ("u1", np.int8(-1)),
        ("i4", np.float64(1.5)),
        ("i4", np.float32("nan")),
        ("i8", np.float64(2**63)),
        ("f4", np.float64(1e300)),
        ("i4", [1, 2.5, 3]),
    ],
)
def test_a_value_that_does_not_fit_is_refused(dtype, value):
    x = X.astype(dtype)
    with pytest.raises(TypeError, match=r"value \(input 3\): .* without loss: pass a value"):
        opkiln.masked_fill_(x, MASK, value)
    assert x.tolist() == X.tolist()


FROZEN = np.frombuffer(bytes(12), "i4")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: opkiln.where(MASK, X, X.astype(object)), r"b \(input 3\): .* not object: convert"),
        (lambda: opkiln.less({"a": 1}, X), r"x \(input 1\): pass an array.* not dict"),
        (lambda: opkiln.less(X, [1, None, 3]), r"y \(input 2\): pass an array.* not None"),
        (lambda: opkiln.less(X, [[1], [2, 3]]), r"y \(input 2\): .* differ in shape: pad"),
        (lambda: opkiln.less(X, 0, out=FROZEN), "out: it is read-only: write to a copy"),
        (lambda: opkiln.less_(FROZEN, 0), r"x \(input 1\): it is read-only: write to a copy"),
        (lambda: opkiln.compile("x, -x")(X, out=(None, FROZEN)), r"out\[1\]: it is read-only"),
        (lambda: opkiln.less(X, 0, out=[0] * 3), "out: an output must be an array, not list: "),
        (lambda: opkiln.compile("x + step")(X, 2**64), r"step \(input 2\): .* 64 bits: pass"),
        (lambda: opkiln.jit(lambda x, gain: x * gain)(X, X + 1j), "gain: .* not complex128: conv"),
    ],
)
def test_an_error_names_the_argument_and_the_remedy(call, words):
    with pytest.raises((TypeError, ValueError, OverflowError), match=words):
        call()


def test_a_compiled_function_has_its_name_and_signature():
    clip = opkiln.compile("masked_fill(x, (x < lo) | (x > hi), 0)", name="clip")
    assert str(inspect.signature(clip)) == "(x, lo, hi, *, out=None)"
    assert clip.__name__ == pickle.loads(pickle.dumps(clip)).__name__ == "clip"
    assert opkiln.compile("x  < 1").__name__ == "x < 1"
    assert str(inspect.signature(opkiln.compile("x * lambda"))) == "(x, lambda, /, *, out=None)"
    assert "text" in inspect.signature(opkiln.Expression).parameters
    assert opkiln.Operator("Less").__name__ == "Less"


def test_an_operator_has_its_records_signature():
    def signature(name):
        return str(inspect.signature(opkiln.Operator(name)))

    common = "out=None, backend=None, rules=None, served=False)"
    assert signature("Add") == f"(x1, x2, /, *, {common}"
    assert signature("AddN") == f"(*x, n=None, N=None, {common}"
    assert signature("NotRegisteredYet").startswith("(*inputs")
    assert [*inspect.signature(opkiln.Operator).parameters] == ["name", "catalog"]


PROGRAM = """
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import opkiln

class Tensor:
    shape: tuple[int, ...]

@opkiln.jit
def scale(x: NDArray[np.float32], k: float) -> NDArray[np.float32]:
    return x * k

def check(x: NDArray[np.float32], t: Tensor) -> None:
    assert_type(opkiln.less(x, 0), NDArray[Any])
    assert_type(opkiln.isin(x, {1, 2}), NDArray[Any])
    assert_type(opkiln.isin(t, opkiln.Set([[1], [2]])), Tensor)
    assert_type(opkiln.where(x > 0, 0.5, t), Tensor)
    assert_type(opkiln.masked_fill_(x, x > 0, np.int64(0)), NDArray[np.float32])
    assert_type(opkiln.count(x), np.int64)
    assert_type(opkiln.any(t), Tensor)
    assert_type(opkiln.compile("x < k")(t, k=1), Tensor)
    assert_type(opkiln.run("Less", x, 1), NDArray[Any])
    assert_type(scale(x, 2), NDArray[np.float32])
    scale(x, "2")  # type: ignore[arg-type]
    opkiln.less(x, None)  # type: ignore[arg-type]
    opkiln.less(x, 0).no_such_attribute  # type: ignore[attr-defined]
"""


def test_mypy_knows_the_types_of_a_users_program(tmp_path):
    """With `--strict`, an ignore that no error needs is an error."""
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", PROGRAM]
    env = {"MYPYPATH": str(ROOT / "clients/python")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_way_to_pass_arguments_reaches_the_same_call():
    class Name(str):
        pass

    out = np.zeros(3, bool)
    for call in [
        lambda: opkiln.less(X, 3, out=out),
        lambda: opkiln.less(X, 3, out),
        lambda: opkiln.less(x=X, y=3, out=out),
        lambda: opkiln.less(X, 3, served=False, out=out),
        lambda: opkiln.less(*(X, 3), **{"".join("out"): out}),
        lambda: opkiln.less(X, 3, **{Name("out"): out}),
        lambda: opkiln.less.__call__(X, 3, out=out),
    ]:
        for _ in range(4):  # a call that repeats takes a quicker way
            out[:] = [False, False, True]
            assert call() is out
            assert out.tolist() == [True, True, False]
    with pytest.raises(TypeError, match="outs"):
        opkiln.less(X, 3, outs=out)


def test_a_repeated_selection_is_refused_once_its_output_is_short():
    out = np.zeros(2, "i4")
    for _ in range(4):
        assert opkiln.masked_select(X, MASK, out=out).tolist() == [1, 3]
    with pytest.raises(ValueError, match="selects 3 elements, but the output has room for 2"):
        opkiln.masked_select(X + 5, X > 0, out=out)
    assert out.tolist() == [1, 3]
