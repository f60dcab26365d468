"""Direct calls on PyTorch's tensors, and on those of the array API standard."""

import array_api_strict as xp
import ml_dtypes
import numpy as np
import pytest
import torch

import opkiln
from pages import run_examples
from samples import Samples
from tensors import TORCH_DTYPES, assert_identical, tensor

pytestmark = [
    pytest.mark.usefixtures("package_daemon"),
    pytest.mark.filterwarnings("ignore:`torch.jit"),
]


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_tensors_give_tensors(dtype):
    samples = Samples(0)
    for served in (False, False, False, True):
        x = tensor(samples, dtype)
        y, mask = tensor(samples, dtype, x.shape), tensor(samples, "?", samples.part_of(x.shape))
        for got, expected in [
            (opkiln.less(x, y, served=served), x < y),
            (opkiln.where(mask, x, 1, served=served), torch.where(mask, x, 1)),
            (opkiln.masked_scatter(x, mask, y, served=served), x.masked_scatter(mask, y)),
            (opkiln.masked_select(x, mask, served=served), x.masked_select(mask)),
            (opkiln.nonzero(mask, served=served), mask.nonzero()),
            (opkiln.count(mask, served=served), mask.count_nonzero()),
        ]:
            assert_identical(got, expected, x, y, mask, strides=False)


def test_tensors_follow_pytorchs_rules():
    x = torch.tensor([44, 100], dtype=torch.int8)
    assert opkiln.greater_equal(x, 300).tolist() == (x >= 300).tolist() == [True, True]
    assert opkiln.greater_equal(x, np.int64(300)).tolist() == [True, True]
    assert opkiln.run("GreaterEqual", x, 300, rules="numpy").tolist() == [False, False]
    assert opkiln.isin(torch.tensor([0.1]), [0.1]).item()
    assert opkiln.compile("x < y")(np.int8([50, 50]), x).dtype == torch.bool
    with pytest.raises(OverflowError, match="cannot become float16"):
        opkiln.masked_fill(x.half(), x > 50, -1e9)


def test_writing_a_tensor_copies_nothing_and_counts_as_a_change():
    x = torch.arange(6.0)
    assert opkiln.masked_fill_(x[::2], [True, False, True], -1).data_ptr() == x.data_ptr()
    assert (x.tolist(), x._version) == ([-1, 1, 2, 3, -1, 5], 1)
    out = torch.zeros(5)
    assert opkiln.masked_select(x, x > 2, out=out).tolist() == [3, 5]
    assert out.tolist() == [3, 5, 0, 0, 0]
    with pytest.raises(ValueError, match="6"):
        opkiln.masked_select(x, x > -9, out=out)


def test_an_inference_tensor_is_written_only_in_its_mode():
    with torch.inference_mode():
        x = opkiln.greater_(torch.full((2,), 5), 0)
    with pytest.raises(RuntimeError, match="inference mode"):
        opkiln.less_(x, 0)
    assert x.tolist() == [1, 1]


def test_a_selection_keeps_no_stale_memory():
    x = torch.arange(1.0, 1000)
    opkiln.masked_select(x, x > 0)
    # New memory is then filled with NaN.
    torch.use_deterministic_algorithms(True)
    try:
        got = opkiln.masked_select(x, x > 20)
    finally:
        torch.use_deterministic_algorithms(False)
    spare = torch.empty(0).set_(got.untyped_storage())[len(got) :]
    assert len(spare)
    assert not spare.any()


def test_tensors_that_are_not_what_their_memory_holds():
    assert opkiln.less(torch.tensor([1j]).conj().imag, 0).item()
    for other, words in [
        (torch.ones(2).to_sparse(), "(?i)sparse"),
        (torch.ones(2).cfloat(), "complex"),
    ]:
        with pytest.raises(TypeError, match=words):
            opkiln.less(other, 0)
    with pytest.raises(TypeError, match="cannot mix"):
        opkiln.less(torch.ones(2), xp.ones(2))


def test_device_formats_and_sets_of_tensors():
    x = torch.randn(2, 20, 3, 5).bfloat16()
    blocked = opkiln.trans_data(x, "NC1HWC0")
    assert (blocked.memory.dtype, blocked.memory.shape) == (torch.bfloat16, (2, 2, 3, 5, 16))
    assert torch.equal(opkiln.trans_data(opkiln.greater(blocked, 0), "ND"), x > 0)
    assert opkiln.isin(
        x.flatten()[:1].float().numpy().astype(ml_dtypes.bfloat16), opkiln.Set(x)
    ).all()


def test_a_direct_call_inside_a_compiled_function():
    program = torch.compile(lambda x: opkiln.masked_fill(x + 1, x > 0, 0) * 2, backend="eager")
    assert program(torch.tensor([-3.0, 1])).tolist() == [-4, 0]


def test_the_array_api_gets_its_own_arrays_back():
    x = xp.asarray([[1, 2], [3, 4]], dtype=xp.int8).T
    got = opkiln.where(opkiln.greater(x, 1), x, 0)
    assert type(got) is type(x)
    assert xp.all(got == xp.asarray([[0, 3], [2, 4]], dtype=xp.int8))
    opkiln.masked_fill_(x, x > 2, 9)
    assert np.from_dlpack(x).tolist() == [[1, 9], [2, 9]]


def test_the_pages_examples(tmp_path):
    run_examples("docs/pytorch.md", tmp_path)


def test_several_outputs_are_tensors():
    x, out = torch.arange(6, dtype=torch.int32).reshape(2, 3), torch.empty(2, 3)
    half, total = opkiln.compile("x / 2, sum(x)")(x)
    assert (torch.equal(half, x / 2), half.dtype, total.item()) == (True, torch.float32, 15)
    half, kept = opkiln.compile("x / 2, masked_select(x, x > 3)")(x, out=(out, None))
    assert (half is out, out._version, torch.equal(kept, x[x > 3])) == (True, 1, True)
    mask, doubled = opkiln.compile("x > 0, x * 2")(torch.ones(2, requires_grad=True))
    assert (mask.requires_grad, doubled.requires_grad) == (False, True)


def test_a_traced_function_follows_pytorch_on_tensors():
    def function(x, n, k):
        x[n == 0] = k
        return x.T[1:] + n.T[:-1] / 2, n[n != 0] // n[n != 0], (x * n).sum(1)[:, None]

    jitted, n = opkiln.jit(function), torch.arange(6).reshape(2, 3)
    jitted(np.ones((2, 3), "f4"), n.numpy(), 1)
    for k in (2, 3):
        ours, theirs = torch.ones(2, 3), torch.ones(2, 3)
        got, want = jitted(ours, n, k), function(theirs, n, k)
        torch.testing.assert_close((ours, *got), (theirs, *want))
