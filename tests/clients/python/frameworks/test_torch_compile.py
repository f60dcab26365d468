"""The backend for torch.compile, against the same programs run eagerly."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import opkiln.torch
from samples import Samples
from tensors import TORCH_DTYPES, assert_identical, tensor, twin

pytestmark = pytest.mark.usefixtures("package_daemon")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **settings):
    return torch.compile(
        function, backend=opkiln.torch.backend, options={"min_elements": 0}, **settings
    )


def kernels_of(function, ours, *inputs, strides=True):
    """Checks that the two agree, in their inputs afterwards too. Returns the kernels that ran."""
    mine, theirs = [twin(each) for each in inputs], [twin(each) for each in inputs]
    before = opkiln.torch.kernel_runs()
    got = ours(*mine)
    runs = opkiln.torch.kernel_runs() - before
    for a, b in zip(
        tree_leaves([got, mine]), tree_leaves([function(*theirs), theirs]), strict=True
    ):
        if isinstance(b, torch.Tensor):
            assert_identical(a, b, *inputs, strides=strides)
    return sorted(runs.elements())


def clip(x, y):
    return x.masked_fill((x < -1) | ~(y <= 1), float("-inf"))


def in_place(x, y):
    x.masked_fill_((x < y) & (x > 0), 0)


def shared_mask(x, y):
    mask = (x > 0) & (y > 0)
    return torch.where(mask, x, y), mask


def twice_inside(x, y):
    mask = x > 0
    return torch.where(mask, x, y).masked_fill(mask ^ (y < 0), 7)


def among_others(x, y):
    z = (x @ y.T).softmax(-1)
    return torch.where(z > 0.1, z, z * 2).sum(0)


def bits(x, y):
    return (x.int() & y.int()) > 0


def scatter(x, y):
    return x.masked_scatter((x > 0) & x.isnan().logical_not(), y) > 0


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (clip, ["masked_fill(x0, ((x0 < -1) | (~(x1 <= 1))), -inf)"]),
        (in_place, ["masked_fill(x0, ((x0 < x1) & (x0 > 0)), 0)"]),
        (shared_mask, ["((x0 > 0) & (x1 > 0))", "where(x0, x1, x2)"]),
        (twice_inside, ["masked_fill(where((x0 > 0), x0, x1), ((x0 > 0) ^ (x1 < 0)), 7)"]),
        (among_others, ["where((x0 > 0.1), x0, x1)"]),
        (bits, ["((x0 & x1) > 0)"]),
        (scatter, ["(x0 > 0)", "masked_scatter(x0, ((x0 > 0) & logical_not(isnan(x0))), x1)"]),
        (lambda x, y: ((x > y) & (y > 9)).any(), ["any(((x0 > x1) & (x1 > 9)))"]),
        (lambda x, y: (x.T > 0).T.view(-1), ["(x0 > 0)"]),
        (lambda x, y: x + y, []),
    ],
)
def test_a_chain_is_one_kernel(program, expected):
    x, y = torch.randn(2, 9, 70).unbind()
    assert kernels_of(program, compiled(program, fullgraph=True), x.clone(), y.clone()) == expected


def test_a_chain_past_the_limits_is_split():
    def program(*xs):
        mask = xs[0] > 0
        for x in xs[1:]:
            mask = mask ^ (x > 0)
        return mask

    assert (
        2 <= len(kernels_of(program, compiled(program), *(torch.randn(50) for _ in range(70)))) <= 6
    )


def test_one_graph_takes_any_shape_and_scalar():
    def program(x, ids, banned, limit):
        return torch.where(torch.isin(ids, banned) | (ids > limit), -torch.inf, x).view(-1)

    ours = compiled(program, dynamic=True, fullgraph=True)
    for n in (30, 50, 700):
        inputs = torch.randn(3, n), torch.arange(n), torch.arange(0, n, 7), n - 5
        assert len(kernels_of(program, ours, *inputs)) == 1


def test_a_selection_in_a_graph_and_between_graphs():
    def program(x):
        return x.masked_select((x > 0) & (x < 1)) * 2

    x = torch.randn(500)
    assert kernels_of(program, compiled(program, fullgraph=True), x) == [
        "masked_select(x0, ((x0 > 0) & (x0 < 1)))"
    ]
    torch.compiler.reset()
    with opkiln.torch.enabled(min_elements=0):
        assert kernels_of(program, compiled(program), x) == [
            "((x0 > 0) & (x0 < 1))",
            "masked_select",
        ]


def test_training():
    model = torch.nn.Linear(40, 40)

    def loss(x):
        y = model(x)
        return torch.where((y > 0) & (x < 1), y, y * 0.1).masked_fill(x > 2, 0).square().sum()

    x, before = torch.randn(8, 40), opkiln.torch.kernel_runs()
    value = compiled(loss)(x)
    forward = opkiln.torch.kernel_runs()
    (got,) = torch.autograd.grad(value, model.weight)
    assert before.total() < forward.total() < opkiln.torch.kernel_runs().total()
    assert_identical(got, torch.autograd.grad(loss(x), model.weight)[0])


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


def test_pytorch_keeps_small_calls_and_makes_the_refusals():
    def program(x):
        return x.masked_scatter(x > 0, x[:3])

    assert (
        kernels_of(
            clip, torch.compile(clip, backend=opkiln.torch.backend), *torch.randn(2, 64).clone()
        )
        == []
    )
    ours = compiled(program)
    assert kernels_of(program, ours, torch.tensor([1.0, 0, 0, 2]))
    with pytest.raises(RuntimeError, match="Number of elements of source"):
        ours(torch.ones(4))
    with pytest.raises(RuntimeError, match="no option cutoff"):
        torch.compile(clip, backend=opkiln.torch.backend, options={"cutoff": 0})(*torch.ones(2, 4))
