"""PyTorch's own samples for its operators, forward and backward, with the cut-off at zero."""

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import ErrorInput, SampleInput
from torch.utils._pytree import tree_leaves, tree_map

import opkiln.torch
from plugin_runs import counting
from tensors import TORCH_DTYPES, assert_identical, describe, twin

pytestmark = pytest.mark.usefixtures("package_daemon")

NAMES = """
    all any bitwise_and bitwise_not bitwise_or bitwise_xor count_nonzero eq ge gt index_put isin le
    logical_and logical_not logical_or logical_xor lt masked_fill masked_scatter masked_select ne
    nonzero sum where __getitem__
""".split()
# We take these on masks alone.
ON_MASKS = [name for name in NAMES if name.startswith(("all", "any", "bitwise", "logical", "sum"))]
KERNELS = {"__getitem__": "index", "index_put": ("_index_put", "masked_fill")}
OPS = [op for op in op_db if op.name in NAMES]


def observe(function, sample, with_grad):
    """The result, then the gradient of each input that has one."""
    args, keywords = tree_map(twin, ((sample.input, *sample.args), sample.kwargs))
    tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
    leaves = [each.requires_grad_() for each in tensors if with_grad and each.is_floating_point()]
    result = function(*args, **keywords)
    if isinstance(result, tuple) or not result.requires_grad:
        return tree_leaves(result)
    weights = torch.arange(result.numel()).reshape(result.shape).to(result.dtype)
    return [result, *torch.autograd.grad(result, leaves, weights, materialize_grads=True)]


def test_pytorch_has_samples_for_each():
    assert sorted(op.name for op in OPS) == sorted(NAMES)


def is_ours(op, sample):
    """Whether one of our kernels must run it (docs/pytorch.md has what is left)."""
    if op.name in ("__getitem__", "index_put"):
        index = sample.args[0]
        index = index[0] if isinstance(index, tuple | list) and len(index) == 1 else index
        is_mask = torch.is_tensor(index) and index.dtype == torch.bool and index.any()
        return is_mask and (index.shape == sample.input.shape or sample.input.is_contiguous())
    floats = [x for x in (sample.input, *sample.args) if getattr(x, "dtype", 0) == torch.float64]
    if op.name in ("eq", "ge", "gt", "le", "lt", "ne", "where") and floats:
        return any(each.dim() for each in floats)
    if op.name == "isin":
        return sample.args[0].is_contiguous()
    if op.name in ("all", "any") and sample.kwargs.get("dim") == ():
        return False
    is_on_axes = op.name in ("all", "any", "sum", "count_nonzero", "nonzero")
    return not is_on_axes or (sample.input.dim() and sample.input.numel())


def cases():
    for op in OPS:
        dtypes = ["bool"] if op.name in ON_MASKS else [each.name for each in TORCH_DTYPES]
        for name in dtypes:
            if (dtype := getattr(torch, name)) in op.supported_dtypes("cpu"):
                yield pytest.param(op, dtype, id=f"{op.name}-{name}")


def samples_of(op, dtype):
    """PyTorch's samples of indexing have few masks, so some of their tensors get one more."""
    samples = list(op.sample_inputs("cpu", dtype))
    if op.name in ("__getitem__", "index_put"):
        for x in [each.input for each in samples[:4]]:
            mask = torch.rand(x.shape) < 0.5
            args = (mask,) if op.name == "__getitem__" else ((mask,), x[mask].flip(0))
            samples.append(SampleInput(x, args=args))
    return samples + [sample.noncontiguous() for sample in samples]


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_samples(op, dtype):
    torch.manual_seed(0)
    samples = samples_of(op, dtype)
    calls = [(op.op, sample, op.supports_autograd) for sample in samples]
    if op.inplace_variant:
        calls += [(op.inplace_variant, s, False) for s in samples if not s.broadcasts_input]
    expected = [observe(*call) for call in calls]

    n_ours = 0
    with opkiln.torch.enabled(min_elements=0):
        for call, theirs in zip(calls, expected, strict=True):
            sample = call[1]
            with counting() as runs:
                ours = observe(*call)
            for a, b in zip(ours, theirs, strict=True):
                assert_identical(a, b, sample.input, *sample.args)
            if theirs[0].numel() and is_ours(op, sample):
                n_ours += 1
                kernels = KERNELS.get(op.name, op.name)
                case = describe(sample.input, *sample.args, sample.kwargs)
                assert any(name.startswith(kernels) for name in runs), case
                # A backward pass is made of these operators too.
                assert len(ours) == 1 or op.name == "nonzero" or runs.total() > 1, case
    assert n_ours


def where_error_inputs():
    """PyTorch's own for `where` all need a second device."""
    x, mask = torch.ones(4), torch.ones(4, dtype=torch.bool)
    for inputs, words in [((x, x, x), "boolean tensor"), ((x, mask, x[:3]), "must match the size")]:
        yield ErrorInput(SampleInput(*inputs), error_regex=words)


@pytest.mark.filterwarnings("ignore:.*uint8")
@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.name)
def test_errors(op):
    errors = [*op.error_inputs("cpu"), *(where_error_inputs() if op.name == "where" else ())]
    assert errors
    with opkiln.torch.enabled(min_elements=0):
        with counting() as runs:
            _ = torch.ones(2) > 0
        assert runs  # so each call below passes a gate
        for case in errors:
            sample = case.sample_input
            with pytest.raises(case.error_type, match=case.error_regex or None):
                op.op(sample.input, *sample.args, **sample.kwargs)
