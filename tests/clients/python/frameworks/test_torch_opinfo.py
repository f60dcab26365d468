"""PyTorch's own samples for its operators, forward and backward, with the cut-off at zero."""

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import ErrorInput, SampleInput
from torch.utils._pytree import tree_leaves, tree_map

import opkiln.torch
from skips import not_applicable
from tensors import TORCH_DTYPES, assert_identical, describe, twin

pytestmark = pytest.mark.usefixtures("package_daemon")

NAMES = [
    "eq",
    "ne",
    "gt",
    "ge",
    "lt",
    "le",
    "isin",
    "where",
    "masked_fill",
    "masked_scatter",
    "masked_select",
]
OPS = [op for op in op_db if op.name in NAMES]


def observe(function, sample, with_grad):
    """The result, then the gradient of each input that has one."""
    args, keywords = tree_map(twin, ((sample.input, *sample.args), sample.kwargs))
    tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
    leaves = [each.requires_grad_() for each in tensors if with_grad and each.is_floating_point()]
    result = function(*args, **keywords)
    if not result.requires_grad:
        return [result]
    weights = torch.arange(result.numel()).reshape(result.shape).to(result.dtype)
    return [result, *torch.autograd.grad(result, leaves, weights, materialize_grads=True)]


def test_pytorch_has_samples_for_each():
    assert sorted(op.name for op in OPS) == sorted(NAMES)


@pytest.mark.parametrize("dtype", [getattr(torch, each.name) for each in TORCH_DTYPES], ids=str)
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_samples(op, dtype):
    if dtype not in op.supported_dtypes("cpu"):
        pytest.skip(not_applicable("PyTorch has no such kernel"))
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", dtype))
    assert samples
    samples += [sample.noncontiguous() for sample in samples]
    cases = [(op.op, sample, op.supports_autograd) for sample in samples]
    if op.inplace_variant:
        cases += [(op.inplace_variant, s, False) for s in samples if not s.broadcasts_input]
    expected = [observe(*case) for case in cases]

    with opkiln.torch.enabled(min_elements=0):
        for case, theirs in zip(cases, expected, strict=True):
            sample, before = case[1], opkiln.torch.kernel_runs()
            ours = observe(*case)
            runs = opkiln.torch.kernel_runs() - before
            for a, b in zip(ours, theirs, strict=True):
                assert_identical(a, b, sample.input, *sample.args)
            if theirs[0].numel() and (op.name != "isin" or sample.args[0].is_contiguous()):
                assert any(name.startswith(op.name) for name in runs), describe(
                    sample.input, *sample.args
                )
                # A backward pass is made of these operators too.
                assert len(ours) == 1 or runs.total() > 1


def where_error_inputs():
    """PyTorch's own for `where` all need a second device."""
    x, mask = torch.ones(4), torch.ones(4, dtype=torch.bool)
    for inputs, words in [((x, x, x), "boolean tensor"), ((x, mask, x[:3]), "must match the size")]:
        yield ErrorInput(SampleInput(*inputs), error_regex=words)


@pytest.mark.filterwarnings("ignore:.*uint8")
@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.name)
def test_errors(op):
    cases = [*op.error_inputs("cpu"), *(where_error_inputs() if op.name == "where" else ())]
    assert cases
    with opkiln.torch.enabled(min_elements=0):
        for case in cases:
            sample = case.sample_input
            with pytest.raises(case.error_type, match=case.error_regex or None):
                op.op(sample.input, *sample.args, **sample.kwargs)
