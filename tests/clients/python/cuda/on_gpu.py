"""`make test-gpu`: the package on a real GPU, with PyTorch, and CuPy and JAX where installed.

test_gpu_torch_tensors.py runs `TestTensors` on the stand-in driver.
"""

import multiprocessing
import os
import sys
import threading

import numpy as np
import pytest
import torch

import opkiln
import opkiln.torch

# Otherwise JAX takes three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

IS_REHEARSAL = os.environ.get("GPU_DEVICE") == "cpu"
GPUS = sorted({0, max(torch.cuda.device_count() - 1, 0)})
DEVICES = ["cpu"] if IS_REHEARSAL else [f"cuda:{gpu}" for gpu in GPUS]

X = np.random.default_rng(0).integers(-9, 10, (60, 37)).astype("f4")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "bfloat16", "float32", "float64"]
REPEATS = range(4)  # a call takes other ways as it repeats

spread = opkiln.compile("masked_scatter(x, x > 0, y) - max(x, axis=1, keepdims=True), count(x)")


@opkiln.jit
def scaled(x, k):
    return x * k - x.min(axis=0)


def job(x):
    """It has temporaries, a set and each kind of entry, and no size depends on the data."""
    y, n = spread(x, scaled(x, 2))
    return opkiln.masked_fill(y, opkiln.isin(x, list(range(-9, 30, 2))), 0), n


def selections(x):
    mask = opkiln.greater(x.T, 2)
    return mask, opkiln.masked_select(x.T, mask), opkiln.nonzero(mask), opkiln.isnan(x[:0])


def assert_job(results, to_numpy, x, function=job):
    for got, expected in zip(results, function(x), strict=True):
        np.testing.assert_array_equal(to_numpy(got), expected)


def from_torch(tensor):
    return tensor.cpu().numpy()


@pytest.fixture(autouse=True)
def _package(request):
    is_emulated = "torch_on_stand_in" in sys.modules
    request.getfixturevalue("package" if is_emulated else "package_daemon")


@pytest.mark.parametrize("device", DEVICES)
class TestTensors:
    """PyTorch only makes, views and copies these."""

    def test_tensors_come_back_on_their_device(self, device):
        for turn in REPEATS:
            x = torch.from_numpy(X + turn).to(device)
            for function in (job, selections):
                results = function(x)
                assert {(type(each), each.device) for each in results} == {(torch.Tensor, x.device)}
                assert_job(results, from_torch, X + turn, function)
            assert results[0].stride() == x.T.stride()

    def test_every_dtype(self, device):
        mask = torch.from_numpy(X > 0)
        for name in DTYPES:
            x = torch.from_numpy(abs(X)).to(getattr(torch, name))
            got = opkiln.masked_fill(x.to(device), mask.to(device), 1).cpu()
            assert got.dtype == x.dtype
            assert torch.equal(got.double(), x.double().masked_fill(mask, 1))

    def test_pytorchs_rules(self, device):
        x = torch.tensor([44, 100], dtype=torch.int8).to(device)
        for _ in REPEATS:
            assert opkiln.greater_equal(x, 300).cpu().tolist() == [True, True]
            assert opkiln.greater_equal(x, np.int64(300)).cpu().tolist() == [True, True]
            assert opkiln.compile("x / 2")(x).dtype == torch.float32
        torch.set_default_dtype(torch.float64)
        try:
            assert opkiln.where(opkiln.less(x, 50), x, 0.1).cpu().tolist() == [44, 0.1]
        finally:
            torch.set_default_dtype(torch.float32)

    def test_writes_go_to_the_tensor_and_count_as_changes(self, device):
        @opkiln.jit
        def clear(x):
            x[x > 5] = 0

        for _ in REPEATS:
            x, mask = torch.tensor(X).to(device), torch.from_numpy(X < 0).to(device)
            first, expected = x._version, X.copy()
            opkiln.masked_fill_(x[::2], mask[::2], 3)
            expected[::2][X[::2] < 0] = 3
            clear(x)
            clear(expected)
            assert opkiln.greater(x, 0, out=mask) is mask
            assert x._version == first + 2
            np.testing.assert_array_equal(from_torch(x), expected)
            np.testing.assert_array_equal(from_torch(mask), expected > 0)

    def test_a_selection_that_is_nearly_as_long_as_the_last(self, device):
        x = torch.arange(9000).to(device)
        for limit in (0, 0, 0, 20, 8000, 9000, 5):
            got = opkiln.masked_select(x, opkiln.greater_equal(x, limit))
            assert torch.equal(got.cpu(), torch.arange(limit, 9000))

    def test_a_set_of_a_tensor(self, device):
        members = opkiln.Set(torch.arange(0.0, 9000, 2).to(device))
        for _ in REPEATS:
            got = opkiln.isin(torch.from_numpy(X).to(device), members)
            np.testing.assert_array_equal(from_torch(got), (X >= 0) & (X % 2 == 0))

    def test_a_parameter_is_read_where_no_gradient_is_needed(self, device):
        x = torch.nn.Parameter(torch.tensor(X).to(device))
        for _ in REPEATS:
            mask = opkiln.greater(x, 0)
            with torch.no_grad():
                assert not opkiln.masked_fill(x, mask, 0).requires_grad

    def test_refusals(self, device):
        x, mask = torch.tensor(X).to(device), torch.from_numpy(X > 0).to(device)
        for _ in REPEATS:
            with pytest.raises(ValueError, match="the source has 37"):
                opkiln.masked_scatter_(x, mask, x[0])
            if x.is_cuda:
                for other in (torch.tensor(X), torch.tensor(0), X):
                    with pytest.raises(ValueError, match=f"on {device} and on the CPU"):
                        opkiln.less(x, other)
                with pytest.raises(ValueError, match=f"served=True.*{device}"):
                    opkiln.isnan(x, served=True)
        np.testing.assert_array_equal(from_torch(x), X)


def keep_busy():
    """Holds up PyTorch's current stream, so that a call on any other would overtake it."""
    torch.cuda._sleep(200_000_000)


def in_forked_child(x):
    with pytest.raises(opkiln.Error, match="after a fork"):
        opkiln.greater_(x, 0)


class Lender:
    """A library that offers DLPack and no more."""

    def __init__(self, tensor):
        self._tensor = tensor

    def __dlpack__(self, **options):
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._tensor.__dlpack_device__()


@pytest.mark.parametrize("gpu", GPUS)
class TestTorchStreams:
    __test__ = not IS_REHEARSAL

    def test_a_call_joins_the_current_stream_and_does_not_wait(self, gpu):
        x = torch.from_numpy(X).to(gpu)
        job(x + 1)  # a kernel's first launch may wait
        for turn in REPEATS:
            torch.cuda.synchronize(gpu)
            stream = torch.cuda.Stream(gpu)
            with torch.cuda.stream(stream):
                job(x + 1)  # and so may PyTorch's first allocations on a stream
                keep_busy()
                results = job(x + turn)
                assert not stream.query()
                assert_job(results, from_torch, X + turn)

    def test_a_new_thread_has_no_context(self, gpu):
        x, results = torch.from_numpy(X).to(gpu), []
        out = opkiln.less(x, 0)
        thread = threading.Thread(target=lambda: results.append(opkiln.greater(x, 0, out=out)))
        thread.start()
        thread.join()
        np.testing.assert_array_equal(from_torch(results[0]), X > 0)
        assert torch.cuda.current_device() == 0

    @pytest.mark.parametrize("n_earlier", [0, 3])
    def test_a_graph_repeats_its_calls_on_new_data(self, gpu, n_earlier):
        values = X.astype("i4" if n_earlier else "i2")
        x, graph = torch.from_numpy(values).to(gpu), torch.cuda.CUDAGraph()
        for _ in range(n_earlier):
            job(x)
        with torch.cuda.device(gpu), torch.cuda.graph(graph, stream=torch.cuda.Stream(gpu)):
            with pytest.raises(ValueError, match="CUDA graph"):
                opkiln.nonzero(x > 0)
            results = job(x)
        for turn in REPEATS:
            x.copy_(torch.from_numpy(values + turn))
            graph.replay()
            assert_job(results, from_torch, values + turn)

    def test_pytorch_gets_all_its_memory_back(self, gpu):
        x = torch.from_numpy(X).to(gpu)
        before = torch.cuda.memory_stats(gpu)
        for _ in REPEATS:
            job(x)
            selections(x)
        after = torch.cuda.memory_stats(gpu)
        assert after["allocation.all.allocated"] > before["allocation.all.allocated"]
        assert after["allocated_bytes.all.current"] <= before["allocated_bytes.all.current"]

    def test_any_dlpack_array(self, gpu):
        x = torch.from_numpy(X).to(gpu)
        torch.cuda.synchronize(gpu)
        with torch.cuda.stream(torch.cuda.Stream(gpu)):
            for turn in REPEATS:
                keep_busy()
                got = torch.from_dlpack(opkiln.greater(Lender(x + turn), 2))
                np.testing.assert_array_equal(from_torch(got), X + turn > 2)

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_child_is_told_why_it_cannot(self, gpu):
        x = torch.from_numpy(X).to(gpu)
        opkiln.isnan(x)
        child = multiprocessing.get_context("fork").Process(target=in_forked_child, args=(x,))
        child.start()
        child.join(60)
        assert child.exitcode == 0


@pytest.mark.parametrize("device", DEVICES)
class TestBesidePyTorchsKernels:
    """The stand-in has none of those."""

    def test_a_call_has_its_gradient(self, device):
        x = torch.nn.Parameter(torch.tensor(X).to(device))
        mask = opkiln.greater(x, 0)
        for _ in REPEATS:
            (gradient,) = torch.autograd.grad(opkiln.masked_fill(x, mask, 0).sum(), x)
            np.testing.assert_array_equal(from_torch(gradient), X <= 0)

    def test_the_backend_takes_cuda_tensors_and_enable_leaves_them(self, device):
        def function(x):
            return x.masked_fill((x > 2) & (x < 7), 0)

        x, before = torch.from_numpy(X).to(device), opkiln.torch.kernel_runs()
        compiled = torch.compile(function, backend=opkiln.torch.backend)
        with opkiln.torch.enabled(min_elements=0):
            results = function(x), compiled(x)
        runs = opkiln.torch.kernel_runs() - before
        assert runs["masked_fill(x0, ((x0 > 2) & (x0 < 7)), 0)"] == 1
        assert runs.total() == 1 or not x.is_cuda
        for got in results:
            np.testing.assert_array_equal(from_torch(got), np.where((X > 2) & (X < 7), 0, X))


@pytest.mark.parametrize("gpu", GPUS)
class TestCuPy:
    __test__ = not IS_REHEARSAL

    @pytest.fixture
    def cupy(self):
        return pytest.importorskip("cupy")

    def test_arrays_come_back_on_their_device(self, cupy, gpu):
        for turn in REPEATS:
            with cupy.cuda.Device(gpu):
                x = cupy.asarray(X + turn)[::-1]
            for function in (job, selections):
                results = function(x)
                assert {(type(each), each.device.id) for each in results} == {(cupy.ndarray, gpu)}
                assert_job(results, cupy.asnumpy, (X + turn)[::-1], function)
            assert opkiln.greater_(x, 0) is x
            np.testing.assert_array_equal(x.get(), (X + turn)[::-1] > 0)

    def test_a_call_joins_the_current_stream(self, cupy, gpu):
        with cupy.cuda.Device(gpu), cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.asarray(X)
            for turn in REPEATS:
                with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr, gpu)):
                    keep_busy()
                assert_job(job(x + turn), cupy.asnumpy, X + turn)

    def test_a_graph_repeats_its_calls_on_new_data(self, cupy, gpu):
        pool = cupy.cuda.MemoryPool()  # which nothing else uses while the graph lives
        with cupy.cuda.Device(gpu), cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.asarray(X)
            with cupy.cuda.using_allocator(pool.malloc):
                stream.begin_capture()
                results = job(x)
                graph = stream.end_capture()
            for turn in REPEATS:
                x.set(X + turn)
                graph.launch(stream)
                assert_job(results, cupy.asnumpy, X + turn)


@pytest.mark.parametrize("gpu", GPUS)
class TestJax:
    __test__ = not IS_REHEARSAL

    def test_arrays_come_back_on_their_device(self, gpu):
        jax = pytest.importorskip("jax")
        if jax.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        device = jax.devices()[gpu]
        for turn in REPEATS:
            x = jax.device_put(X, device) + turn
            for function in (job, selections):
                results = function(x)
                assert all(isinstance(y, jax.Array) and y.device == device for y in results)
                assert_job(results, np.asarray, X + turn, function)
        with pytest.raises(ValueError, match="read-only"):
            opkiln.greater_(x, 0)
