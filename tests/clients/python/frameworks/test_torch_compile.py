"""The backend for torch.compile, against the same programs run eagerly."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import opkiln.torch
from plugin_runs import counting, reasons
from samples import Samples
from tensors import TORCH_DTYPES, assert_identical, tensor, twin

pytestmark = pytest.mark.usefixtures("package_daemon")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **settings):
    return torch.compile(function, backend=opkiln.torch.backend, **settings)


def kernels_of(function, ours, *inputs, exact=True, strides=True):
    """Checks the results, and the inputs afterwards. Returns the expressions that ran."""
    mine, theirs = [twin(each) for each in inputs], [twin(each) for each in inputs]
    with counting() as runs:
        got = ours(*mine)
    for a, b in zip(
        tree_leaves([got, mine]), tree_leaves([function(*theirs), theirs]), strict=True
    ):
        if isinstance(b, torch.Tensor) and exact:
            assert_identical(a, b, *inputs, strides=strides)
        else:
            assert_close(a, b, check_stride=strides, equal_nan=True)
    return sorted(runs.elements())


def clip(x, y):
    return x.masked_fill((x < -1) | ~(y <= 1), float("-inf"))


def in_place(x, y):
    x.masked_fill_((x < y) & (x > 0), 0)


def shared_mask(x, y):
    mask = (x > 0) & (y > 0)
    return torch.where(mask, x, y), mask


def assign(x, y):
    z = x * y
    z[z < 0] = 2
    return z


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (clip, "masked_fill(x0, ((x0 < -1) | (~(x1 <= 1))), -inf)"),
        (in_place, "masked_fill(x0, ((x0 < x1) & (x0 > 0)), 0)"),
        (shared_mask, "t0 = ((x0 > 0) & (x1 > 0)); t0, where(t0, x0, x1)"),
        (lambda x, y: (x.int() & y.int()) > 0, "((int32(x0) & int32(x1)) > 0)"),
        (lambda x, y: x.masked_scatter(x > 0, y) > 0, "(masked_scatter(x0, (x0 > 0), x1) > 0)"),
        (lambda x, y: ((x > y) & (y > 9)).any(), "any(((x0 > x1) & (x1 > 9)))"),
        (lambda x, y: (x.T > 0).T.view(-1), "(x0 > 0)"),
        (lambda x, y: (x + y) / 3, "((x0 + x1) / 3)"),
    ],
)
def test_exact_steps_are_one_expression(program, expected):
    x, y = torch.randn(9, 70), torch.randn(9, 70)
    assert kernels_of(program, compiled(program, fullgraph=True), x, y) == [expected]


def logits_chain(x, y):
    x = torch.where(x < 0, x * 1.2, x / 1.2) / 0.8
    return x.masked_fill(x < y.amax(-1, keepdim=True) - 3, -torch.inf).softmax(-1)


def rotary(x, y):
    a, b = x.chunk(2, -1)
    return x * y.cos() + torch.cat((-b, a), -1) * y.sin()


@pytest.mark.parametrize(
    ("program", "n_expressions"),
    [
        (assign, 1),
        (logits_chain, 1),
        (lambda x, y: F.layer_norm(x + y, (70,), y[0], y[1]), 1),
        (lambda x, y: F.rms_norm(x, (70,), y[0]), 1),
        (lambda x, y: F.silu(x) * F.gelu(y), 1),
        (lambda x, y: F.binary_cross_entropy_with_logits(x, y.sigmoid()), 1),
        (lambda x, y: (x.relu() @ y.T).log_softmax(-1), 2),
        (rotary, 2),
        (lambda x, y: x @ y.T, 0),
    ],
)
def test_layers_are_fused(program, n_expressions):
    x, y = torch.randn(9, 70), torch.randn(9, 70)
    ours = compiled(program, fullgraph=True)
    assert len(kernels_of(program, ours, x, y, exact=False)) == n_expressions


def swap(x, y):
    kept = x + 0
    x.copy_(y * 2)
    y.copy_(kept)


def write_a_view(x, y):
    x[1:].mul_(x[:-1] + 1)
    return x.T, x.sum(0)


def read_after_write(x, y):
    before = x @ y
    x.add_(x.T * 2)
    return before, x @ y


def keep_a_product(x, y):
    z = x @ y
    return z.T + 1, (z * 2) @ y, z[0]


def use_a_product_transposed(x, y):
    z = x @ y
    return (z + z.T) @ y


def write_and_return(x, y):
    z = x + y
    x.copy_(z)
    return z


def assign_a_slice(x, y):
    out = torch.zeros(70, 140)
    out[:, :70] = x * 2
    y[0].copy_(x[1].int())
    return out, torch.zeros(70, 70) + x.T


@pytest.mark.parametrize("min_elements", [0, 10**6], ids=["fused", "left to PyTorch"])
@pytest.mark.parametrize(
    "program",
    [
        assign_a_slice,
        swap,
        write_a_view,
        read_after_write,
        keep_a_product,
        use_a_product_transposed,
        write_and_return,
    ],
)
def test_memory_is_written_only_once_nothing_needs_it(program, min_elements):
    x, y = torch.randint(9, (2, 70, 70)).float()
    ours = compiled(program, fullgraph=True, options={"min_elements": min_elements})
    assert bool(kernels_of(program, ours, x.clone(), y.clone())) == (min_elements == 0)


def test_a_result_is_not_the_input_that_it_was_copied_to():
    x, y = torch.ones(2, 40).unbind()
    result = compiled(write_and_return)(x := x.clone(), y)
    assert result.data_ptr() != x.data_ptr()
    assert x._version == 1


def test_inputs_that_overlap():
    def program(a, b):
        a.add_(1)
        return a * b

    x = torch.arange(50.0)
    expected = program((y := x.clone())[1:], y[:-1])
    with counting() as runs:
        assert_close((compiled(program)(x[1:], x[:-1]), x), (expected, y))
    assert runs


def test_a_product_is_overwritten_by_the_step_after_it():
    ours = compiled(lambda x: (x @ x).relu() + 1)
    ours(x := torch.randn(64, 64))
    with torch.profiler.profile(profile_memory=True) as profile:
        ours(x)
    sizes = [event.nbytes() for event in profile.profiler.kineto_results.events()]
    assert sizes.count(x.nbytes) == 1


@pytest.mark.parametrize("reads_before", [False, True])
def test_a_cache_is_updated_in_place_unless_its_old_values_are_needed(reads_before):
    def program(cache, place, row):
        before = cache.clone()
        cache.index_copy_(0, place, row)
        return cache * before if reads_before else cache * 2

    ours = compiled(program, fullgraph=True)
    inputs = torch.randn(9, 8), torch.tensor([3]), torch.randn(1, 8)
    assert kernels_of(program, ours, *inputs)
    with torch.profiler.profile() as profile:
        ours(*inputs)
    assert ("aten::index_copy_" in {each.name for each in profile.events()}) != reads_before


def test_a_region_past_the_limits_is_split():
    def program(*xs):
        mask = xs[0] > 0
        for x in xs[1:]:
            mask = mask ^ (x > 0)
        return mask, [x + 1 for x in [mask] * 20]

    inputs = (torch.randn(50) for _ in range(70))
    assert 3 <= len(kernels_of(program, compiled(program), *inputs)) <= 6


def test_one_graph_takes_any_shape_and_scalar():
    def program(x, ids, banned, limit):
        kept = torch.where(torch.isin(ids, banned) | (ids > limit), -torch.inf, x)
        return kept.view(-1), (x / x.shape[1]).amax(1), x.T + 1

    ours = compiled(program, dynamic=True, fullgraph=True)
    for n in (30, 50, 700):
        inputs = torch.randn(3, n), torch.arange(n), torch.arange(0, n, 7), n - 5
        with torch.compiler.set_stance("fail_on_recompile" if n > 30 else "default"):
            assert len(kernels_of(program, ours, *inputs)) == 2


def test_a_selection_in_a_graph_and_between_graphs():
    def program(x):
        return x[(x > 0) & (x < 1)] * 2

    x = torch.randn(500)
    assert kernels_of(program, compiled(program, fullgraph=True), x) == [
        "(x0 * 2)",
        "masked_select(x0, ((x0 > 0) & (x0 < 1)))",
    ]
    torch.compiler.reset()
    with opkiln.torch.enabled(min_elements=0):
        assert "index.Tensor" in kernels_of(program, compiled(program), x)


@pytest.mark.parametrize("foreach", [False, True])
def test_training_with_an_optimizer(foreach):
    layers = torch.nn.Linear(40, 40), torch.nn.LayerNorm(40), torch.nn.GELU()
    model = torch.nn.Sequential(*layers).double()
    x, labels = torch.randn(8, 40).double(), torch.arange(8)

    def train(model, compiler):
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, foreach=foreach)
        loss = compiler(lambda: F.cross_entropy(model(x), labels))
        update = compiler(lambda: optimizer.step())
        for _ in range(3):
            optimizer.zero_grad()
            with counting() as forward:
                value = loss()
            with counting() as backward:
                value.backward()
            with counting() as step:
                update()
        return list(model.parameters()), (forward.total(), backward.total(), step.total())

    expected, _ = train(copy.deepcopy(model), lambda function: function)
    got, (n_forward, n_backward, n_step) = train(model, compiled)
    assert_close(got, expected, rtol=1e-4, atol=1e-4)
    assert n_forward == 1
    assert 1 <= n_backward <= 2
    assert 1 <= n_step <= len(got)


@pytest.mark.parametrize("is_training", [False, True])
def test_batch_norm_and_its_running_statistics(is_training):
    theirs = torch.nn.Sequential(torch.nn.BatchNorm2d(5), torch.nn.ReLU()).train(is_training)
    ours, x = copy.deepcopy(theirs), torch.randn(4, 5, 6, 7)
    with counting() as runs:
        assert_close(compiled(ours, fullgraph=True)(x), theirs(x))
    assert_close(ours.state_dict(), theirs.state_dict())
    assert any("sqrt" in text for text in runs)


def test_random_numbers_are_drawn_in_eagers_order():
    def program(x):
        return F.dropout(x * 2, 0.5) + torch.rand_like(x), torch.rand(3)

    x, results = torch.randn(200), []
    for function in (program, compiled(program)):
        torch.manual_seed(1)
        with counting() as runs:
            results.append(function(x))
    assert_close(*results)
    assert runs


def test_any_dtypes_and_layouts():
    samples = Samples(0)
    for dtype in TORCH_DTYPES:
        scalar = samples.choice([0, 1, 2.5, 300, -1])

        def program(x, y, scalar=scalar):
            return torch.where((x >= scalar) ^ (x < y), x, y)

        torch.compiler.reset()
        x = tensor(samples, dtype, (3, 5, 33), may_repeat=False)
        y = tensor(samples, None, samples.part_of((3, 5, 33)), may_repeat=False)
        assert len(kernels_of(program, compiled(program), x, y, strides=False)) == 1


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x[:, :, x[0, 0, :, 0] > 0] * 2,
        lambda x: F.batch_norm(x.transpose(2, 3), torch.zeros(5), torch.ones(5)),
        lambda x: F.batch_norm(x.transpose(1, 2), None, None, training=True),
        lambda x: F.batch_norm(x.permute(0, 3, 1, 2), None, None, training=True),
        lambda x: F.logsigmoid(x.transpose(1, 3)),
    ],
)
def test_strides_are_eagers_where_the_steps_would_give_others(program):
    x = torch.randn(4, 5, 6, 7)
    assert kernels_of(program, compiled(program, fullgraph=True), x, exact=False)


def test_isin_of_a_transposed_tensor_can_be_viewed_flat():
    x, members = torch.arange(12).view(3, 4).T, torch.tensor([1, 5])
    assert kernels_of(torch.isin, compiled(torch.isin), x, members)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda x: x.masked_scatter(x > 0, x[:3]), "Number of elements of source"),
        (lambda x: x.masked_select(x.byte()), "BoolTensor"),
        (lambda x: x.long() // (x.long() - 1), "ZeroDivisionError"),
        (lambda x: x.byte().masked_fill(x > 0, 300), "without overflow"),
        (lambda x: F.binary_cross_entropy(x * 2, x), "between 0 and 1"),
    ],
)
def test_errors_are_eagers(program, words):
    for function in (program, compiled(program, fullgraph=True)):
        with pytest.raises(RuntimeError, match=words):
            function(torch.ones(4))


def test_modes_and_options():
    x, y = torch.randn(64), torch.randn(64)
    assert kernels_of(clip, compiled(clip, mode="max-autotune"), x, y)
    torch.compiler.reset()
    assert not kernels_of(in_place, compiled(in_place, options={"min_elements": 65}), x, y)
    for settings, words in [
        ({"options": {"cutoff": 0}}, "no option cutoff"),
        ({"options": {"min_elements": "1"}}, "min_elements cannot be '1'"),
        ({"mode": "fast"}, "no mode 'fast'"),
    ]:
        torch.compiler.reset()
        with pytest.raises(RuntimeError, match=words):
            compiled(clip, **settings)(x, y)


def test_the_profiler_names_each_region_and_the_log_says_what_was_left(caplog):
    ours, x = compiled(lambda x: x.cumsum(0).exp() + 1), torch.ones(4)
    with reasons(caplog) as messages:
        ours(x)
    assert messages == [
        "aten.cumsum.default is left to PyTorch: the expression language has no such step"
    ]
    with torch.profiler.profile() as profile:
        ours(x)
    assert "opkiln::exp_add" in {event.name for event in profile.events()}
