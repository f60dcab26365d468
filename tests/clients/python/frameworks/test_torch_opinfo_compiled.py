"""PyTorch's own samples for each operator that the backend fuses: values, strides and gradients."""

import itertools

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import opkiln.torch
from plugin_runs import counting
from tensors import describe, twin

pytestmark = [pytest.mark.usefixtures("package_daemon"), pytest.mark.filterwarnings("ignore")]

EXACT = """
    abs add all amax amin any argmax argmin bitwise_and bitwise_not bitwise_or bitwise_xor ceil
    clamp clamp_max clamp_min count_nonzero eq floor floor_divide ge gt isin isinf isnan le
    logical_and logical_not logical_or logical_xor lt masked_fill masked_scatter masked_select max
    maximum min minimum mul ne neg prod remainder round rsub sgn sign signbit sub sum trunc where
""".split()
MATHS = """
    acos acosh addcdiv addcmul asin asinh atan atan2 atanh cos cosh div erf erfc exp expm1 hypot
    lerp linalg.vector_norm log log10 log1p log2 log_softmax logaddexp logit logsumexp mean
    nan_to_num nansum pow reciprocal rsqrt sigmoid sin sinh softmax sqrt std tan tanh var var_mean
    xlogy
""".split()
LAYERS = """
    batch_norm binary_cross_entropy binary_cross_entropy_with_logits celu elu gelu group_norm
    hardshrink hardsigmoid hardswish hardtanh huber_loss layer_norm leaky_relu logsigmoid mish
    mse_loss relu rms_norm silu smooth_l1_loss soft_margin_loss softplus threshold
""".split()
NAMES = EXACT + MATHS + [f"nn.functional.{name}" for name in LAYERS]
UNFUSED_VARIANTS = ("trunc_rounding", "decimals_0", "decimals_3", "decimals_neg_3", "without_cudnn")
OPS = [op for op in op_db if op.name in NAMES and op.variant_test_name not in UNFUSED_VARIANTS]
N_SAMPLES = 4  # tracing takes tens of milliseconds for each


def full_name(op):
    return f"{op.name}.{op.variant_test_name}".strip(".")


def cases():
    """Each operator gets float32, and int32 if it is exact or else another float."""
    others = itertools.cycle([torch.bfloat16, torch.float64, torch.float16])
    for op, other in zip(OPS, others, strict=False):
        other = torch.float64 if "soft_margin" in op.name else other  # eager's float16 overflows
        wanted = torch.float32, torch.int32 if op.name in EXACT else other
        for dtype in filter(op.supported_dtypes("cpu").__contains__, wanted):
            yield pytest.param(op, dtype, id=f"{full_name(op)}-{dtype}")


def spread(samples):
    """A few from all along the list, of which every second one has gaps in memory."""
    samples = [each for each in samples if not torch.is_tensor(each.input) or each.input.numel()]
    chosen = samples[:: -max(len(samples) // N_SAMPLES, 1)][:N_SAMPLES]
    return [each.noncontiguous() if i % 2 else each for i, each in enumerate(chosen)]


def observe(function, calls):
    """The results, and the gradient of each input that has one."""

    def copy(value):
        is_leaf = torch.is_tensor(value) and value.requires_grad
        return twin(value).requires_grad_() if is_leaf else twin(value)

    calls = tree_map(copy, calls)
    results = tree_leaves(function(calls))
    leaves = [each for each in tree_leaves(calls) if getattr(each, "requires_grad", False)]
    outputs = [each for each in results if each.requires_grad]
    weights = [torch.arange(x.numel()).remainder(3).view(x.shape).to(x.dtype) + 1 for x in outputs]
    gradients = outputs and torch.autograd.grad(outputs, leaves, weights, materialize_grads=True)
    return results, gradients


def test_pytorch_has_samples_for_each():
    assert {op.name for op in OPS} == set(NAMES)


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_samples(op, dtype):
    torch.compiler.reset()
    torch.manual_seed(0)
    with_grad = op.supports_autograd and dtype.is_floating_point and dtype.itemsize >= 4
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=with_grad))
    if op.name == "masked_select":  # Dynamo asserts that it gives no more elements than it is given
        samples = [
            each for each in samples if (each.input * each.args[0]).shape == each.input.shape
        ]
    samples = spread(samples)
    calls = [((each.input, *each.args), each.kwargs) for each in samples]
    operator = op.op

    def program(calls):
        return [operator(*args, **keywords) for args, keywords in calls]

    results, gradients = observe(program, calls)
    with counting() as runs:
        ours = observe(torch.compile(program, backend=opkiln.torch.backend, fullgraph=True), calls)
    assert runs or (op.name, with_grad) == ("nn.functional.binary_cross_entropy", False)

    slack = max(16 * torch.finfo(dtype).eps, 1e-10) if dtype.is_floating_point else 0
    slack = max(slack, 1e-4) if dtype == torch.float32 else slack
    settings = {"rtol": slack, "atol": slack, "equal_nan": True}
    settings["msg"] = lambda text: f"{text}\n{describe(*tree_leaves(calls))}"
    torch.testing.assert_close(ours, (results, gradients), **settings)
    for a, b in zip(ours[0], results, strict=True):
        steps = [(x, y) for n, x, y in zip(a.shape, a.stride(), b.stride(), strict=True) if n > 1]
        assert all(x == y for x, y in steps), describe(a, b)
