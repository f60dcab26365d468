"""The maths functions as a user calls them. test_unit_maths.c goes through the instruction sets."""

import itertools
import math

import ml_dtypes
import mpmath as mp
import numpy as np
import pytest

import opkiln

pytestmark = pytest.mark.usefixtures("package_daemon")

# NumPy's float64 is far more exact than the narrower dtypes need, and follows Annex F.
NUMPY_NAMES = """exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh pow atan2 hypot logaddexp"""
IN_FLOAT64 = {name: getattr(np, name) for name in NUMPY_NAMES.split()} | {
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
OF_TWO = {"pow", "atan2", "hypot", "logaddexp"}

IN_MPMATH = {
    "log2": lambda x: mp.log(x, 2),
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "pow": mp.power,
    "logaddexp": lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))),
}


def compute(name, *args):
    result = opkiln.compile(f"{name}(x, y)" if name in OF_TWO else f"{name}(x)")(*args)
    assert result.dtype == args[0].dtype
    return result


def assert_within(n_ulp, name, *args):
    """A NaN or an infinity must be the right one, and a zero must have the right sign."""
    dtype, info = args[0].dtype, ml_dtypes.finfo(args[0].dtype)
    result = compute(name, *args).astype(np.float64)
    # Multiplying makes NaNs quiet. Annex F says nothing of the others.
    truth = IN_FLOAT64[name](*(arg.astype(np.float64) * 1 for arg in args))
    nearest = truth.astype(dtype).astype(np.float64)
    exponent = np.frexp(np.maximum(abs(truth), float(info.smallest_normal)))[1]
    is_near = abs(result - truth) <= np.ldexp(float(n_ulp), exponent - 1 - info.nmant)
    is_right = np.where(np.isfinite(nearest) & (truth != 0), is_near, result == nearest)
    is_right &= np.signbit(result) == np.signbit(nearest)
    wrong = np.flatnonzero(np.where(np.isnan(truth), ~np.isnan(result), ~is_right))
    assert not [([arg[i] for arg in args], result[i], truth[i]) for i in wrong[:5]]


def with_partners(name, x):
    return (x, np.random.default_rng(13).permutation(x)) if name in OF_TWO else (x,)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", IN_FLOAT64)
def test_every_half_is_all_but_correctly_rounded(name, dtype):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    assert_within(0.501, name, *with_partners(name, every))


@pytest.mark.parametrize("name", IN_FLOAT64)
def test_a_sample_of_float32(name):
    sample = np.arange(0, 1 << 32, 20011, dtype=np.uint32).view(np.float32)
    assert_within(2, name, *with_partners(name, sample))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", IN_FLOAT64)
def test_zeros_infinities_and_nan_follow_annex_f(name, dtype):
    info = np.finfo(dtype)
    odd = 2.0**info.nmant + 1
    sizes = [0, info.smallest_subnormal, 0.5, 1, 2, 2.5, 3, odd, info.max, np.inf, np.nan]
    edges = [sign * size for size in sizes for sign in (1, -1)]
    cases = list(itertools.product(edges, repeat=2 if name in OF_TWO else 1))
    args = np.array(cases, dtype).T.copy()
    # NumPy's own float64 has errors as large as ours.
    assert_within(2 if dtype == np.float32 else 4, name, *args)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_answers_that_people_know_are_exact(dtype):
    def exact(name, *args):
        return compute(name, *(np.array(arg, dtype) for arg in args)).tolist()

    for name in "exp", "cos", "cosh", "erfc":
        assert exact(name, [0, -0.0]) == [1, 1], name
    for name in "log", "log2", "log10", "acos", "acosh":
        assert exact(name, [1]) == [0], name
    for name in "tanh", "erf":
        assert exact(name, [-np.inf, -50, 50, np.inf]) == [-1, -1, 1, 1], name
    assert exact("sigmoid", [-np.inf, 0, np.inf]) == [0, 0.5, 1]
    assert exact("erfc", [-np.inf, np.inf]) == [2, 0]
    assert exact("expm1", [-np.inf]) == [-1]
    assert exact("sin", [np.pi / 2]) == [1]
    assert exact("asin", [1]) == exact("atan", [np.inf]) == [dtype(np.pi / 2)]
    assert exact("acos", [-1]) == exact("atan2", [0], [-1]) == [dtype(np.pi)]
    assert exact("atan", [1]) == exact("atan2", [np.inf], [np.inf]) == [dtype(np.pi / 4)]
    assert exact("atan2", [np.inf], [-np.inf]) == [dtype(3 * np.pi / 4)]
    assert exact("hypot", [3, 5], [4, 12]) == [5, 13]
    assert exact("rsqrt", [4, 0.25]) == [0.5, 2]
    assert exact("log2", 2.0 ** np.arange(-149, 128)) == list(range(-149, 128))
    assert exact("log10", [10**n for n in range(11)]) == list(range(11))
    bases, exponents = np.mgrid[-15:16, 0:7].reshape(2, -1)
    assert exact("pow", bases, exponents) == (bases**exponents).tolist()


def nearest_to_right_angles():
    """In many binades, a float64 about as near a multiple of pi / 2 as any there."""
    for exponent in [*range(-52, 0, 2), *range(0, 971, 9), 971]:
        with mp.workprec(1300):
            x = mp.frac(mp.ldexp(2 / mp.pi, exponent))
            # The denominators of its continued fraction.
            before, best = 0, 1
            while (following := int(1 / x) * best + before) < 2**53:
                before, best, x = best, following, mp.frac(1 / x)
        yield math.ldexp(best, exponent)


def around(*points):
    return [point + step * np.spacing(point) for point in points for step in range(-3, 4)]


def either_sign(*sizes):
    return [sign * size for size in sizes for sign in (1, -1)]


TINY = 5e-324, 2.0**-1022, 2.0**-53, 2.0**-28, 2.0**-26
ANGLES = [*nearest_to_right_angles(), *around(math.pi / 4, 2.0**45), 1e22, np.finfo("f8").max]
LOGS = [*around(1.0, 0.5**0.5, 2**0.5, 2.0**-1022), *TINY, np.finfo("f8").max]
UNIT = either_sign(*around(0.5, 1 - 2.0**-51), *TINY)
HALF_LN2 = math.log(2) / 2
HARD_FLOAT64 = {
    "exp": [709.782712893384, *around(-708.3964185322641, -745.13, HALF_LN2, -HALF_LN2)],
    "expm1": [709.782712893384, *either_sign(*around(HALF_LN2, 36.7, 40.0), *TINY)],
    "log": LOGS,
    "log2": LOGS,
    "log10": LOGS,
    "log1p": [*UNIT, *around(2.0**53, 2**0.5 - 1), np.finfo("f8").max],
    "sin": ANGLES,
    "cos": ANGLES,
    "tan": ANGLES,
    "asin": UNIT,
    "acos": UNIT,
    "atanh": UNIT,
    "atan": [*UNIT, *around(1.0, 1e16), np.finfo("f8").max],
    "sinh": either_sign(710.4758600739439, *around(HALF_LN2, 35.0), *TINY),
    "cosh": either_sign(710.4758600739439, *around(HALF_LN2, 35.0), *TINY),
    "tanh": either_sign(*around(HALF_LN2 / 2, 0.25, HALF_LN2, 19.06), *TINY),
    "asinh": either_sign(*around(2.0**30), *TINY, np.finfo("f8").max),
    "acosh": [*around(1 + 2.0**-50, 2.0**30), np.finfo("f8").max],
    "erf": either_sign(*around(1.0, 5.92, 6.0), *TINY),
    "erfc": either_sign(*around(0.5, 6.0, 26.54, 27.2), *TINY),
    "sigmoid": either_sign(*around(36.7, 709.78, 745.0), *TINY),
    "rsqrt": LOGS,
    "pow": [
        *((x, y / math.log2(x)) for x in LOGS if x != 1 for y in (-1070, -1022, 1, 1023.9)),
        (-1 - 2.0**-52, 2.0**53 - 1),
    ],
    "atan2": list(itertools.product(either_sign(5e-324, 1, 1 + 2.0**-52, 1e308), repeat=2)),
    "hypot": list(itertools.product([5e-324, 1e-310, 1e-160, 1e-121, 1e121, 1.2e308], repeat=2)),
    "logaddexp": [(0, -745), (0, -40), (1e-20, -46), (-1e308, -1e308), (1e308, -1e308), (1, 1)],
}


@pytest.mark.parametrize("name", IN_FLOAT64)
def test_hard_cases_of_float64(name):
    cases = np.array(HARD_FLOAT64[name], np.float64).reshape(len(HARD_FLOAT64[name]), -1)
    exact = IN_MPMATH.get(name) or getattr(mp, name)
    with mp.workprec(200):
        for case, result in zip(cases.tolist(), compute(name, *cases.T.copy()), strict=True):
            truth = exact(*map(mp.mpf, case))
            assert abs(mp.mpf(result) - truth) <= 2 * mp.mpf(math.ulp(float(truth))), case


def test_one_kernel_reduces_huge_angles_of_both_dtypes_many_times():
    x = np.random.default_rng(13).permutation(np.geomspace(1e-3, 1e30, 1001))
    y = x.astype(np.float32)
    fused = opkiln.compile("sin(x) * cos(x) + tan(x) + float64(sin(y)) * float64(cos(y))")(x, y)
    of_y = compute("sin", y).astype(np.float64) * compute("cos", y).astype(np.float64)
    steps = compute("sin", x) * compute("cos", x) + compute("tan", x) + of_y
    np.testing.assert_array_equal(fused, steps)
