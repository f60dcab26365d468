"""Arithmetic and casts against the real NumPy, and operators between scalars against Python."""

import itertools
import math

import numpy as np
import pytest
from test_c_programs import CPUS_HERE

import arithmetic
from libopkiln import DTYPES, OpkilnError
from numpy_steps import NumpySteps
from programs import check_random_program
from samples import FLOATS, INTEGERS, Samples, bits_of, is_float
from steps import assert_same_values

dtypes = pytest.mark.parametrize("dtype", DTYPES, ids=str)
floats = pytest.mark.parametrize("dtype", list(filter(is_float, DTYPES)), ids=str)


@dtypes
def test_every_function_has_numpys_dtypes_and_refusals(client, dtype):
    arithmetic.check_dtypes(client, NumpySteps, dtype)


@dtypes
def test_every_exact_function_has_numpys_bits(client, dtype):
    arithmetic.check_functions(client, NumpySteps, dtype)


# The element code differs only in whether it has instructions that round and that convert float16.
@pytest.mark.parametrize("cpu", CPUS_HERE[:3:2])
@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "float32", "float64"])
def test_the_bits_are_the_same_with_fewer_instructions(warm_daemon, cpu, dtype):
    with warm_daemon.client(cpu=cpu) as client:
        arithmetic.check_functions(client, NumpySteps, np.dtype(dtype))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "float32"])
def test_scalars_and_other_dtypes_are_converted_as_in_numpy(client, dtype):
    arithmetic.check_scalars(client, NumpySteps, arithmetic.CASTS[dtype])
    arithmetic.check_mixed_dtypes(client, NumpySteps, arithmetic.CASTS[dtype])


def test_isclose_takes_numpys_steps(client):
    arithmetic.check_isclose_options(client, NumpySteps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_remainder_is_exact_beside_a_multiple_of_the_divisor(client, dtype):
    """There the rounded quotient of a step is too large. The quotients have up to 200 bits."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    y = np.ldexp(rng.uniform(-2, 2, 20_000), rng.integers(limits.minexp - 30, 20, 20_000))
    y = y.astype(dtype)
    x = np.ldexp(y * rng.integers(1, 1 << 27, y.size), rng.integers(0, 170, y.size) // 2 * 2)
    x = np.nextafter(x.astype(dtype), rng.choice([-np.inf, np.inf], y.size).astype(dtype))
    calls = [("remainder", "x", "y"), ("floor_divide", "x", "y")]
    assert arithmetic.assert_agree(client, NumpySteps, calls, x=x, y=y) == 2


@pytest.mark.parametrize("cpu", CPUS_HERE[:3:2])
@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_a_cast_to_a_half_rounds_once_beside_every_tie(warm_daemon, cpu, half):
    dtype = arithmetic.CASTS[half]
    values = np.arange(bits_of(np.array(np.inf, dtype)), dtype="u2").view(dtype).astype("f8")
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    nearest = np.concatenate([values[:-1], values[(np.arange(ties.size) + 1) // 2 * 2], values[1:]])
    with warm_daemon.client(cpu=cpu) as client:
        assert (client.eval(f"{half}(x)", x=x).astype("f8") == nearest).all()


@floats
def test_a_written_exponent_keeps_within_2_ulp_and_the_answers_at_the_edges(client, dtype):
    x = arithmetic.mixed_values(Samples(0), dtype, 20_000)
    exponents = [1, 2, 3, 4.0, -1, -2, 0.5, 0]
    results = client.eval_all(", ".join(f"x ** {each}" for each in exponents), x=x)
    for exponent, got in zip(exponents, results, strict=True):
        wide = x.astype("f8" if dtype.itemsize < 8 else np.longdouble)
        true = np.sqrt(wide) if exponent == 0.5 else wide**exponent
        rounded = true.astype(dtype)
        is_edge = ~np.isfinite(rounded) | (true == 0)
        assert_same_values(got[is_edge], rounded[is_edge], f"x ** {exponent}")
        ulp = abs(rounded) - np.nextafter(abs(rounded), dtype.type(-1))
        assert (abs(got.astype(wide.dtype) - true) <= 2 * ulp.astype(wide.dtype))[~is_edge].all()


def test_a_written_exponent_of_integers_wraps_as_any_other(client):
    x, exponents = Samples(0).values(np.dtype("i4"), 500), [0, 1, 2, 7, 64, 65]
    results = client.eval_all(", ".join(f"x ** {each}" for each in exponents), x=x)
    for exponent, got in zip(exponents, results, strict=True):
        assert_same_values(got, x**exponent, f"x ** {exponent}")


def test_a_negative_power_of_an_integer_is_refused_and_writes_nothing(client):
    x, out = np.arange(100), np.full(100, 7)
    for exponent in (-1, 98 - x):
        with pytest.raises(OpkilnError, match=r"column 3: .* negative integer power"):
            client.eval("x ** e", x=x, e=exponent, out=out)
    assert (out == 7).all()


def test_any_true_byte_of_a_bool_counts_as_1(client):
    x = np.arange(256, dtype="u1").view(bool)
    for got in client.eval_all("x + 0, x * 1.0, abs(x), int8(x), x + x, sqrt(x), x // x", x=x):
        assert got.astype("f8").tolist() == [0] + [1] * 255


def test_an_answer_that_the_dtype_settles_has_the_shape_of_a_reduced_argument(client):
    x, text = np.ones((3, 40), "u2"), "t = max(x, axis=1); isnan(t), isfinite(t), signbit(t)"
    results = client.eval_all(text, x=x)
    assert [each.tolist() for each in results] == [[False] * 3, [True] * 3, [False] * 3]


def test_no_value_of_a_scalar_causes_a_compile(daemon):
    x = np.arange(100, dtype="f4")
    text = "clip(x ** s + x // (s * 2 + 1) - s / x, s, 9), int32(x) ** n >> n, x ** (s + 1)"
    with daemon.client() as client:
        compiles = set()
        for s, n in [(2.0, 2), (0.5, 0), (1.0, 1), (0.0, 3), (-1.0, 99), (math.nan, 2)]:
            client.eval_all(text, x=x, s=s, n=n)
            compiles.add(daemon.status()["compiles"])
    assert len(compiles) == 1


def in_python(symbol, a, b):
    """None where Python refuses, or where its answer is no scalar of ours."""
    is_huge = symbol in ("**", "<<") and isinstance(a, int) and isinstance(b, int) and b > 99
    if is_huge and abs(a) > (symbol == "**"):
        return None
    try:
        value = eval(f"a {symbol} b", {"a": a, "b": b})
    except (ArithmeticError, TypeError, ValueError):
        return None
    fits = isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**64)
    return value if fits else None


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"])
def test_an_operator_between_scalars_is_pythons(client, symbol):
    scalars = [True, -7, 63, 64, *INTEGERS[:11], 2**53 + 1, 7.0, -1.0, *FLOATS[:11]]
    n_answered = 0
    for a, b in itertools.product(scalars, repeat=2):
        expected = in_python(symbol, a, b)
        if expected is None:
            with pytest.raises(OpkilnError, match="column 3: "):
                client.eval(f"a {symbol} b", a=a, b=b)
        else:
            got = client.eval(f"a {symbol} b", a=a, b=b).item()
            assert repr(got) == repr(expected), f"{a} {symbol} {b}"
            n_answered += 1
    assert n_answered >= 80


def test_a_scalar_that_is_computed_still_widens_nothing(client):
    x = np.linspace(0, 1, 50, dtype="f2")
    got = client.eval("x / (1 - beta ** t) * -(~t)", x=x, beta=0.9, t=3)
    assert_same_values(got, x / (1 - 0.9**3) * 4, "a step of Adam")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("u & i", "& cannot take uint64 with int8, since no integer dtype holds both"),
        ("f << 1", "<< takes bool or integers, not float32"),
        ("i + 300", "300 cannot become int8 without overflow"),
        ("int8(300)", "300 cannot become int8 without overflow"),
        ("(i > 0) - (i < 0)", "bools cannot be subtracted"),
        ("f * (1 // 0)", "division of a scalar by zero"),
        ("f * 2 ** 64", "does not fit in 64 bits"),
        ("f * (-8) ** 0.5", "-8 to the power 0.5 is not a real number"),
        ("isclose(f, f, rtol=f)", "rtol must be a scalar"),
    ],
)
def test_a_refusal_names_its_cause(client, text, words):
    with pytest.raises(OpkilnError, match=words):
        client.eval(text, u=np.ones(3, "u8"), i=np.ones(3, "i1"), f=np.ones(3, "f4"))


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("first", [0, 30])
def test_random_programs_agree_with_their_steps(client, first):
    sizes = [check_random_program(client, NumpySteps, seed) for seed in range(first, first + 30)]
    assert sum(size > 9 for size in sizes) >= 10
