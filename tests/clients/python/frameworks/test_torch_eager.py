"""opkiln.torch.enable(): an unchanged program cannot tell, but for the time."""

import subprocess
import sys
import warnings

import pytest
import torch

import opkiln.torch
from daemon import wait_for
from opkiln.torch._switch import eager_runs
from plugin_runs import counting, reasons
from readme import TORCH_PROGRAM
from samples import Samples
from service import meanwhile
from tensors import TORCH_DTYPES, assert_identical, describe, tensor, twin

pytestmark = pytest.mark.usefixtures("package_daemon")
COMPARISONS = ["eq", "ne", "gt", "ge", "lt", "le"]
LARGE = 1 << 16


def runs_of(function):
    with counting() as runs:
        function()
    return runs


def random_call(samples):
    """A function of tensors and scalars, and its arguments. Some are ones that PyTorch refuses."""
    # Few dtypes, since each pair is a kernel to compile.
    dtype = samples.choice(TORCH_DTYPES)
    x = tensor(samples, dtype)
    shape = tuple(x.shape)
    mask = tensor(samples, "?" if samples.chance(0.95) else "u1", samples.part_of(shape))
    other = tensor(samples, dtype if samples.chance(0.8) else None, samples.part_of(shape))
    y = other if samples.chance() else samples.scalar()
    name, invert = samples.choice(COMPARISONS), samples.chance()
    out = tensor(
        samples, "?" if samples.chance(0.8) else dtype, shape if samples.chance(0.9) else None
    )
    same, value = tensor(samples, dtype, shape), tensor(samples, None, ())
    return samples.choice(
        [
            (lambda x, y: getattr(x, name)(y), x, y),
            (lambda y, x: getattr(y, name)(x), other, x),
            (lambda x, y: getattr(x, name + "_")(y), x, y),
            (lambda x, y, out: getattr(torch, name)(x, y, out=out), x, y, out),
            (torch.where, mask, x, y),
            (lambda *args: torch.where(*args[:3], out=args[3]), mask, x, other, same),
            (lambda x, y: torch.isin(x, y, invert=invert), x, y),
            (torch.isin, samples.scalar(), x),
            (lambda x, y, out: torch.isin(x, y, out=out), x, y, out),
            (torch.masked_fill, x, mask, value if samples.chance() else samples.scalar()),
            (torch.Tensor.masked_fill_, x, mask, samples.scalar()),
            (torch.masked_scatter, x, mask, same),
            (torch.Tensor.masked_scatter_, x, mask, same if samples.chance(0.8) else other),
            (torch.masked_select, x, mask),
        ]
    )


def put(x, mask, values, accumulate):
    return x.index_put_((mask,), values, accumulate)


def random_call_on_masks(samples):
    """As `random_call`, for indexing, logic and counts."""
    dtype = samples.choice(TORCH_DTYPES)
    x = tensor(samples, dtype)
    shape = tuple(x.shape)
    mask = tensor(samples, "?" if samples.chance(0.95) else "u1", shape)
    other = tensor(samples, "?", samples.part_of(shape))
    n_axes = samples.choice([len(shape), min(len(shape), 1), max(len(shape) - 1, 0)])
    index = tensor(samples, "?", shape[:n_axes] if samples.chance(0.95) else None)
    picked = (int(index.sum()), *shape[n_axes:])
    values = tensor(samples, dtype, picked if samples.chance() else samples.part_of(picked))
    kind, end = samples.choice(["bitwise", "logical"]), samples.choice(["", "_"])
    binary = getattr(torch.Tensor, f"{kind}_{samples.choice(['and', 'or', 'xor'])}{end}")
    axis, keepdim = samples.choice([0, -1, 1, (0, -1), (0,), (), None]), samples.chance()
    reduction = samples.choice([torch.any, torch.all, torch.sum])
    # A tensor that repeats its elements is written in an order of PyTorch's own.
    target = tensor(samples, dtype, shape, may_repeat=False)
    return samples.choice(
        [
            (binary, mask, other),
            (binary, mask, other),
            (getattr(torch.Tensor, f"{kind}_not{end}"), mask),
            (torch.nonzero, x),
            (torch.Tensor.__getitem__, x, index),
            (put, target, index, values, samples.chance(0.3)),
            (torch.Tensor.__setitem__, target, index, samples.scalar()),
            (reduction, mask),
            (lambda mask: reduction(mask, axis, keepdim), mask),
            (lambda mask: reduction(mask, axis, keepdim), mask),
            (torch.count_nonzero, x, axis),
        ]
    )


def outcome(function, arguments):
    """Its result or error, its warnings, and its arguments afterwards."""
    copies = list(map(twin, arguments))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*copies)
        except (RuntimeError, OverflowError, ValueError, TypeError, IndexError) as error:
            result = (type(error), str(error))
    return result, [str(each.message) for each in caught], copies


def test_random_calls_have_the_results_strides_versions_and_errors_of_pytorch():
    samples = Samples(0)
    calls = [random_call(samples) for _ in range(2500)]
    calls += [random_call_on_masks(samples) for _ in range(2000)]
    torch.set_warn_always(True)
    expected = [outcome(function, arguments) for function, *arguments in calls]
    before = opkiln.torch.kernel_runs()
    with opkiln.torch.enabled(min_elements=0):
        got = [outcome(function, arguments) for function, *arguments in calls]
    torch.set_warn_always(False)
    runs = opkiln.torch.kernel_runs() - before

    for call, ours, theirs in zip(calls, got, expected, strict=True):
        assert ours[1] == theirs[1], describe(*call)
        for a, b in zip((ours[0], *ours[2]), (theirs[0], *theirs[2]), strict=True):
            if isinstance(b, torch.Tensor):
                assert_identical(a, b, *call)
                assert a._version == b._version, describe(*call)
            else:
                assert repr(a) == repr(b), describe(*call)
    assert set(runs) == set(eager_runs())
    assert runs.total() > len(calls) // 2


def test_result_strides_are_pytorchs_for_any_layout():
    samples = Samples(1)
    with opkiln.torch.enabled(False):
        cases = []
        for _ in range(1500):
            shape = tuple(
                samples.choice([1, 1, 2, 3]) for _ in range(samples.choice([2, 3, 4, 4, 5]))
            )
            x, mask, y = (tensor(samples, each, samples.part_of(shape)) for each in "f?f")
            y = twin(x) if samples.chance(0.3) else y
            cases.append((x, mask, y, x < y, x < 1, torch.where(mask, x, y)))
    with opkiln.torch.enabled(min_elements=0), counting() as runs:
        for x, mask, y, *expected in cases:
            got = [x < y, x < 1, torch.where(mask, x, y)]
            assert [t.stride() for t in got] == [t.stride() for t in expected], describe(mask, x, y)
    assert runs == dict.fromkeys(["lt.Tensor", "lt.Scalar", "where.self"], len(cases))


def test_switching():
    x = torch.zeros(LARGE)
    assert not runs_of(lambda: x > 0)
    opkiln.torch.enable()
    opkiln.torch.enable()
    assert runs_of(lambda: x > 0) == {"gt.Scalar": 1}
    assert not runs_of(lambda: x[:64] > 0)
    with opkiln.torch.enabled(False):
        assert not runs_of(lambda: x > 0)
    with opkiln.torch.enabled(min_elements=0):
        assert runs_of(lambda: x[:64] > 0)
    assert opkiln.torch.is_enabled()
    assert not runs_of(lambda: x[:64] > 0)
    opkiln.torch.disable()
    opkiln.torch.disable()
    with pytest.raises(ZeroDivisionError), opkiln.torch.enabled():
        _ = 1 / 0
    assert not runs_of(lambda: x > 0)


def test_logic_is_taken_only_where_it_gains():
    mask = torch.ones(256, 256, dtype=torch.bool)
    with opkiln.torch.enabled():
        assert not runs_of(lambda: (mask & mask, ~mask.T, mask[:64] | mask[0]))
        assert runs_of(lambda: (mask & mask.T, mask & mask[:, :1], mask & mask[0])).total() == 3


def test_a_subclass_keeps_its_type_and_its_say():
    class Inverting(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            function = torch.le if function is torch.gt else function
            return super().__torch_function__(function, types, args, kwargs)

    x = torch.zeros(LARGE).as_subclass(Inverting)
    with opkiln.torch.enabled(), counting() as runs:
        assert type(torch.gt(x, 0)) is Inverting
    assert runs == {"le.Scalar": 1}


@pytest.mark.parametrize(
    ("program", "inner_calls"),
    [
        (lambda x: x.to(torch.complex64) == 1, set()),
        (lambda x: x == 1j, set()),
        (lambda x: x.to(torch.uint16) == 1, set()),
        (lambda x: x.reshape(*[1] * 16, -1) > 1, set()),
        # PyTorch's own isin sorts, and then calls a comparison that we do take.
        (lambda x: torch.isin(x, x[:200], assume_unique=True), {"eq.Tensor"}),
        (lambda x: x.masked_scatter_(torch.ones(LARGE, dtype=torch.bool), x), set()),
    ],
)
def test_what_we_do_not_take_is_pytorchs(program, inner_calls):
    x = torch.arange(LARGE) % 7.0
    expected = outcome(program, [x])[0]
    with opkiln.torch.enabled():
        with counting() as runs:
            got = outcome(program, [x])[0]
        assert runs_of(lambda: x > 1) == {"gt.Scalar": 1}  # so we were there to take it
    assert set(runs) <= inner_calls
    assert repr(got) == repr(expected)
    assert not isinstance(got, torch.Tensor) or torch.equal(got, expected)


@pytest.mark.parametrize("min_elements", [0, LARGE])
@pytest.mark.parametrize("number", [2, 300, 0.1, 2**24 + 1])
def test_numbers_that_pytorch_has_wrapped_as_tensors(number, min_elements):
    wrapped = (torch.ones(1, requires_grad=True) * number).grad_fn._saved_other
    programs = [
        lambda x: torch.isin(number, x),
        lambda x: torch.isin(number, x.repeat(9)),
        lambda x: torch.isin(wrapped, x),
        lambda x: wrapped == x,
        lambda x: wrapped >= x[0],
        lambda x: x < wrapped,
        lambda x: wrapped == wrapped,
        lambda x: torch.where(x > 1, wrapped, x),
        lambda x: x.masked_fill(x > 1, wrapped),
        lambda x: wrapped.masked_select(x > 1),
    ]
    values = torch.tensor([0.1, 2, 44, 2**24], dtype=torch.float64)
    dtypes = (torch.int8, torch.int64, torch.float16, torch.float32)
    calls = [(program, [values.to(dtype)]) for program in programs for dtype in dtypes]
    expected = [repr(outcome(*call)) for call in calls]
    with opkiln.torch.enabled(min_elements=min_elements), counting() as runs:
        got = [outcome(*call) for call in calls]
    assert list(map(repr, got)) == expected
    # Ours are the calls in which the number promotes as a tensor would, and the fills that it fits.
    n_fills = {300: 3, 2**24 + 1: 2}.get(number, 4)
    ours = {"gt.Scalar": 12, "masked_select": 4, "masked_fill_.Tensor": n_fills}
    if isinstance(number, float):
        ours |= {"eq.Tensor": 6, "lt.Tensor": 2, "where.self": 2}
    else:
        ours |= {"eq.Tensor": 12, "lt.Tensor": 4, "where.self": 4}
        ours |= {"ge.Tensor": 1, "isin.Tensor_Tensor": 1}
    assert runs == ({} if min_elements else ours)


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_tracing_and_scripting():
    def program(x):
        return torch.where(x > 3, x * 2, x).masked_select(x != 1)

    x = torch.arange(LARGE) % 7.0
    expected = program(x)
    with opkiln.torch.enabled():
        for made in (torch.jit.trace(program, -x), torch.jit.script(program)):
            before = opkiln.torch.kernel_runs()
            assert_identical(made(x), expected)
            assert {"where.self", "masked_select"} <= set(opkiln.torch.kernel_runs() - before)


def test_a_selection_fills_its_storage():
    x = torch.arange(LARGE)
    with opkiln.torch.enabled(), counting() as runs:
        for limit in (0, 0, 100):
            got = x.masked_select(x > limit)
            assert got.untyped_storage().nbytes() == got.nbytes
    assert runs == {"gt.Scalar": 3, "masked_select": 3}


def test_a_float_beside_integers_takes_the_default_dtype():
    x = torch.full((LARGE,), 2**24 + 1)
    torch.set_default_dtype(torch.float64)
    try:
        with opkiln.torch.enabled(), counting() as runs:
            assert (x > 2.0**24).all()
            assert (x > 2**24).all()
        assert runs == {"gt.Scalar": 1, "all": 2}  # the comparison with a float is left to PyTorch
        assert opkiln.greater(x, 2.0**24).all()
    finally:
        torch.set_default_dtype(torch.float32)
    assert not opkiln.greater(x, 2.0**24).any()


def test_autograd_sees_a_change_in_place():
    weight = torch.ones(LARGE, requires_grad=True)
    with opkiln.torch.enabled():
        saved = weight.exp()
        assert runs_of(lambda: saved.masked_fill_(weight > 0, 0)).total() == 2
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            saved.sum().backward()


def test_modes_of_pytorch():
    x = torch.arange(LARGE) % 7.0
    with opkiln.torch.enabled():
        for mode in (
            torch.inference_mode(),
            torch.no_grad(),
            torch.autocast("cpu"),
            torch.device("meta"),
        ):
            with mode:
                before = opkiln.torch.kernel_runs()
                got = x.masked_fill(x > 3, 0).masked_select(x > 2).sum().item()
                assert got == 3 * (LARGE // 7)
                assert (opkiln.torch.kernel_runs() - before).total() == 4
        with counting() as runs:
            mapped = torch.vmap(lambda row: row > 3)(x.view(2, -1))
        assert runs == {"gt.Scalar": 1}
    assert torch.equal(mapped.view(-1), x > 3)


def test_the_profiler_names_our_kernels_and_the_log_says_what_was_left(caplog):
    x = torch.zeros(LARGE)
    with opkiln.torch.enabled(), torch.profiler.profile() as profile:
        _ = x > 0, x[:8] < 0
    assert [e.name for e in profile.events() if "opkiln" in e.name] == ["opkiln::gt.Scalar"]
    with reasons(caplog) as messages, opkiln.torch.enabled():
        _ = x[:8] < 0, x[:8] < 0
    assert messages[0] == (
        "lt.Scalar is left to PyTorch: each tensor has fewer than min_elements elements"
    )
    assert len(messages) == len(set(messages))


def test_any_thread_may_switch_while_others_call():
    """Each round stays on until another thread's call was ours, however the threads are run."""
    x = torch.arange(LARGE)

    def call():
        assert torch.equal(x[(x >= 7) & (x < 9)], x[7:9])

    def has_taken_a_call():
        check()
        return eager_runs()["index.Tensor"] > before

    with counting() as runs, meanwhile(call, call, call) as check:
        for _ in range(200):
            with opkiln.torch.enabled():
                before = eager_runs()["index.Tensor"]
                assert (x >= 0).all()
                wait_for(has_taken_a_call, "another thread's call")
    assert runs["all"] == 200


def python(program, env=None, first="opkiln.torch.enable()"):
    prelude = f"import os, torch, opkiln\nx = torch.ones(1 << 24)\n{first}\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + program], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_without_a_daemon_pytorch_runs_and_that_is_said_once(home):
    program = "assert (x > 0).all() and (x < 2).all() and not opkiln.torch.kernel_runs()"
    done = python(program, home.env | {"OPKILN_AUTOSTART": "0"})
    assert done.stderr.count("leaves the work to PyTorch") == 1
    assert done.stderr.count("\n") == 1


def test_an_unknown_pytorch_is_named_and_left_alone():
    first = "import opkiln.torch; torch.__version__ = '3.0.0'; opkiln.torch.enable()"
    done = python("assert (x > 0).all() and not opkiln.torch.kernel_runs()", first=first)
    assert "does nothing with PyTorch 3.0.0" in done.stderr


def test_the_first_switch_may_come_while_other_threads_call():
    first = """
import threading, opkiln.torch
def call():
    while not opkiln.torch.kernel_runs()["any"]:
        if not ((x[:5000] > 0) & (x[:5000] < 2)).any():
            os._exit(1)
callers = [threading.Thread(target=call) for _ in range(3)]
for each in callers:
    each.start()
"""
    python("opkiln.torch.enable()", first=first)


def test_a_call_releases_the_gil_whoever_runs_it():
    """The interpreter never takes the GIL from the caller, so only the call can give it up."""
    python("""
import sys, threading, time
sys.setswitchinterval(1000)
turns = []
def take_turns():
    while True:
        turns.append(time.sleep(1e-4))
threading.Thread(target=take_turns, daemon=True).start()
for min_elements, is_ours in ((1 << 30, False), (0, True)):
    opkiln.torch.enable(min_elements=min_elements)
    x > 0
    runs, before = opkiln.torch.kernel_runs(), len(turns)
    for n_calls in range(1, 10_000):
        x > 0
        if len(turns) > before:
            break
    else:
        raise AssertionError("no call let the other thread run")
    assert (opkiln.torch.kernel_runs() - runs).total() == n_calls * is_ours
""")


def test_the_readmes_example():
    python(f"""opkiln.torch.disable()
{TORCH_PROGRAM}
assert opkiln.torch.kernel_runs() == {{"lt.Scalar": 1, "masked_fill_.Scalar": 1}}
opkiln.torch.disable()
assert torch.equal(kept, scores.masked_fill(scores < 0, -torch.inf))
""")


COUNT_THREADS = """
def ours():
    names = (open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task"))
    return sum(name == "opkiln-kernel\\n" for name in names)
"""


def test_it_runs_on_pytorchs_threads_and_starts_none():
    """Beside NumPy's arrays, the same count finds a thread of our own."""
    python(f"""{COUNT_THREADS}
torch.set_num_threads(2)
opkiln.set_num_threads(2)
assert torch.equal(x > 0, opkiln.less(x, 2))
assert opkiln.torch.kernel_runs() == {{"gt.Scalar": 1}} and ours() == 0
opkiln.greater(x.numpy(), 0)
assert ours() == 1
""")


class Masked(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        x = torch.arange(LARGE)
        before = opkiln.torch.kernel_runs()
        return opkiln.count(x < index), (opkiln.torch.kernel_runs() - before).total()


def enable_in_worker(_):
    opkiln.torch.enable()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("method", "start"), [("fork", None), ("spawn", enable_in_worker)])
def test_dataloader_workers(method, start):
    with opkiln.torch.enabled():
        with counting() as runs:
            assert (torch.ones(1 << 24) > 0).all()  # so that there are threads to lose
        assert runs == {"gt.Scalar": 1, "all": 1}
        loader = torch.utils.data.DataLoader(
            Masked(), num_workers=2, multiprocessing_context=method, worker_init_fn=start
        )
        assert [(int(count), int(runs)) for count, runs in loader] == [(i, 1) for i in range(4)]
