"""`opkiln.asc`, against a model of the repeat forms in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import opkiln
from opkiln import asc
from opkiln.asc import CMPMODE, BinaryRepeatParams, UnaryRepeatParams
from pages import run_examples
from samples import MODES, Samples

pytestmark = pytest.mark.usefixtures("package_daemon")

X = np.arange(512, dtype="f4")


def lanes(bits):
    return np.flatnonzero(np.unpackbits(bits.view("u1"), bitorder="little")).tolist()


def true_lanes(*form, src=X, **keywords):
    """Of a comparison that holds for every element."""
    dst = np.zeros(64, "i1")
    assert asc.compare_scalar(dst, src, 0, CMPMODE.GE, *form, **keywords) is None
    return lanes(dst)


@pytest.mark.parametrize("mode", CMPMODE)
@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "i8"])
def test_the_three_forms(mode, dtype):
    x = Samples(0).values(np.dtype(dtype), 2000)
    x[::3] = 1
    holds = MODES[mode.name](x, x[0])
    n_lanes, per_block = 256 // x.itemsize, 32 // x.itemsize
    before = np.random.default_rng(1).integers(256, size=64, dtype="u1")

    dst = before.copy()
    asc.compare_scalar(dst, x, x[0], mode, 256)
    assert dst.tolist() == [*np.packbits(holds[:256], bitorder="little"), *before[32:]]

    bitwise = 0x8F3C_0000_0000_0001_A5A5_0000_8000_00F1 % 2**n_lanes
    for mask, bits, params in [
        (n_lanes - 3, 2 ** (n_lanes - 3) - 1, UnaryRepeatParams(9, 2, 9, 17)),
        ([bitwise % 2**64, bitwise >> 64], bitwise, BinaryRepeatParams(9, 2, 5, 9, 17, 5)),
    ]:
        expected = np.unpackbits(before, bitorder="little")
        for r, i in np.ndindex(3, n_lanes):
            if bits >> i & 1:
                element = (r * 17 + i // per_block * 2) * per_block + i % per_block
                expected[r * n_lanes + i] = holds[element]
        dst = before.copy()
        asc.compare_scalar(dst, x, x[0], mode, mask, 3, params)
        assert dst.tolist() == np.packbits(expected, bitorder="little").tolist()


def test_arguments_by_place_or_by_name():
    dense = BinaryRepeatParams(1, 1, 1, 8, 8, 8)
    assert true_lanes(64) == true_lanes(count=np.int64(64)) == list(range(64))
    assert true_lanes(2, 2) == true_lanes(2, repeat_times=2) == [0, 1, 64, 65]
    assert true_lanes(mask=[5, 0], repeat_times=1, repeat_params=dense, is_set_mask=True) == [0, 2]
    assert true_lanes(np.array([2**63, 0], "u8"), 1, UnaryRepeatParams()) == [63]
    assert true_lanes((2**64 - 1, 1), 1, src=X.astype("f2")) == list(range(65))
    assert true_lanes(64, 0) == true_lanes(0) == []


def test_the_vector_mask_is_the_threads_own():
    def outside():
        return true_lanes(0, 1, UnaryRepeatParams(), False)

    def on_a_new_thread():
        assert outside() == list(range(64))
        asc.set_vector_mask([6, 0])
        assert true_lanes(1, 1) == [0]
        return outside()

    asc.set_vector_mask(3)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(on_a_new_thread).result() == [1, 2]
    assert outside() == [0, 1, 2]
    asc.reset_vector_mask()
    assert true_lanes(None, 1, is_set_mask=False, src=X.astype("f2")) == list(range(128))


def test_the_scalar_takes_the_dtype_of_the_source():
    dst = np.zeros(16, "u1")
    asc.compare_scalar(dst, np.arange(128, dtype="i2"), 2.9, CMPMODE.EQ, 128)
    assert lanes(dst) == [2]
    asc.compare_scalar(dst, np.arange(128, dtype="f2") / 10, np.float64(0.1), "EQ", 128)
    assert lanes(dst) == [1]
    with pytest.raises(OverflowError, match="70000"):
        asc.compare_scalar(dst, np.zeros(128, "i2"), np.int64(70000), CMPMODE.EQ, 128)
    with pytest.raises(TypeError, match="src1_scalar must be a number"):
        asc.compare_scalar(dst, X, "1", CMPMODE.EQ, 128)
    with pytest.raises(TypeError, match="dst must be an array"):
        asc.compare_scalar(None, X, 1, CMPMODE.EQ, 128)


@pytest.mark.parametrize(
    ("form", "keywords", "error", "message"),
    [
        ((100,), {}, ValueError, "256 bytes, which is 64 elements of float32, but it is 100"),
        ((576,), {}, ValueError, "count is 576, but src has 512"),
        ((65, 1), {}, ValueError, "mask must be from 1 to 64"),
        (([1], 1), {}, ValueError, "a bitwise mask is two words"),
        (([2**64, 0], 1), {}, ValueError, "a bitwise mask is two words"),
        ((64, 256), {}, ValueError, "repeat_times must be from 0 to 255"),
        ((64, 2, UnaryRepeatParams(1, 1, 8, 57)), {}, ValueError, "reads element 519"),
        ((64, 1, (1, 1, 8, 8)), {}, TypeError, "repeat_params must be UnaryRepeatParams"),
        ((64.0,), {}, TypeError, "cannot be interpreted as an integer"),
        ((), {"mask": 64}, TypeError, r"compare_scalar\(\) missing 1 .* 'repeat_times'"),
        ((), {"count": 64, "mask": 64}, TypeError, "unexpected keyword argument 'mask'"),
    ],
)
def test_refusals(form, keywords, error, message):
    with pytest.raises(error, match=message):
        true_lanes(*form, **keywords)


@pytest.mark.parametrize("served", [False, True])
def test_a_result_that_run_allocates_starts_as_zeros(served):
    for _ in range(3):
        opkiln.run("CompareScalar", X, 0, cmp_mode="GE", served=served)  # leaves ones on the heap
        got = opkiln.run(
            "CompareScalar", X, 0, cmp_mode="GE", mask=1, repeat_times=8, served=served
        )
        assert lanes(got) == list(range(0, 512, 64))


@pytest.mark.usefixtures("sanitized_children")
def test_the_examples_of_the_page(tmp_path):
    run_examples("docs/aclnn.md", tmp_path)
