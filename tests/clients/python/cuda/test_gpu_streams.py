"""The order of a call's work, CUDA graphs, and whose memory a call takes."""

import sys
import threading

import numpy as np
import pytest
import stand_in
from libraries import LIBRARIES, WITH_STREAMS, Immutable, LikeCuPy
from stand_in import Stream

import opkiln

pytestmark = pytest.mark.usefixtures("gpus")
with_streams = pytest.mark.parametrize("library", WITH_STREAMS)

X = np.random.default_rng(1).integers(-9, 10, (6, 37)).astype("f4")
SET = [1, 2, 3, 5, 8, -1, -2, -3, -5, -8]

spread = opkiln.compile("masked_scatter(x, x > 0, y) - max(x, axis=1, keepdims=True), count(x)")


@opkiln.jit
def scaled(x, k):
    return x * k - x.min(axis=0)


def job(x):
    """It has temporaries, sets and each kind of entry, and no size depends on the data."""
    y, n = spread(x, scaled(x, 2))
    mask = opkiln.isin(x, SET)
    return opkiln.masked_fill_(y, mask, 0), n, opkiln.where(mask, np.float32(2), y)


def assert_job(results, x):
    for got, expected in zip(results, job(x), strict=True):
        np.testing.assert_array_equal(got.get(), expected)


@with_streams
@pytest.mark.parametrize("gpu", stand_in.GPUS)
def test_a_call_joins_the_current_stream_and_does_not_wait(library, gpu):
    for turn in range(6):
        with library.on(Stream(gpu, is_default=turn == 4)):
            x, n_waits = library.of(X + turn, gpu), stand_in.count("waits")
            results = job(x)
            x.set(X * 0)
            del x
            assert stand_in.count("waits") == n_waits
            assert_job(results, X + turn)


@with_streams
def test_a_selection_waits_for_no_other_stream(library):
    x, mask = library.of(X), library.of(X != 0)
    with library.on(Stream(0)) as other:
        y = library.of(X)
        later = other.read_later(y.address, X.nbytes)
    np.testing.assert_array_equal(opkiln.masked_select(x, mask).get(), X[X != 0])
    assert not any(later.raw)


def test_a_library_that_tells_no_stream_may_use_its_arrays_at_once():
    x = Immutable.of(X, 1)
    results = job_without_writes(x)
    x.set(X * 0).get()
    for got, expected in zip(results, job_without_writes(X), strict=True):
        np.testing.assert_array_equal(got.get(), expected)


def job_without_writes(x):
    return spread(x, scaled(x, 2))


def test_a_dropped_result_outlives_the_work_that_reads_it():
    x = Immutable.of(X)
    mask = opkiln.greater(x, 0)
    later = Stream(0).read_later(mask.address, X.size)
    del mask
    opkiln.less(x, 0)
    stand_in.finish_all()
    assert later.raw == (X > 0).tobytes()


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_loop_takes_no_more_memory(library):
    x, mask, counts = library.of(X), library.of(X > 0), []
    n_references = sys.getrefcount(x)
    for _ in range(8):
        job_without_writes(x)
        opkiln.masked_select(x, opkiln.greater(x, 0))
        with pytest.raises(ValueError, match="source has 37"):
            opkiln.masked_scatter(x, mask, x[0])
        counts.append(stand_in.count("allocations"))
    assert counts[-1] == counts[3]
    assert sys.getrefcount(x) == n_references


@with_streams
def test_results_and_temporaries_are_the_librarys(library):
    x, mask = library.of(X), library.of(X > 0)
    for _ in range(4):
        n_allocations = library.n_allocations
        opkiln.masked_scatter(x, mask, x)
        assert library.n_allocations - n_allocations == 2  # the result, and the blocks' counts


def test_the_librarys_own_error_tells_that_memory_has_run_out(monkeypatch):
    x, mask, out = LikeCuPy.of(X), LikeCuPy.of(X > 0), LikeCuPy.of(X * 0)
    opkiln.masked_scatter(x, mask, x)
    monkeypatch.setattr(LikeCuPy, "most_bytes", 0)
    for given in (None, out):
        with pytest.raises(MemoryError, match="the library has no room"):
            opkiln.masked_scatter(x, mask, x, out=given)
    assert not out.get().any()


def test_a_selection_takes_memory_by_its_own_size(monkeypatch):
    many, few = LikeCuPy.of(np.ones(20000, "u1")), LikeCuPy.of(X[0] != 0)
    assert len(opkiln.masked_select(many, many)) == 20000
    mostly_zero = opkiln.masked_select(many, LikeCuPy.of(np.arange(20000) < 5))
    assert mostly_zero.memory.size == 5
    opkiln.masked_select(many, many)
    monkeypatch.setattr(LikeCuPy, "most_bytes", 10000)
    assert len(opkiln.masked_select(few, few)) == np.count_nonzero(X[0])


@with_streams
@pytest.mark.parametrize("n_earlier", [0, 3])
def test_a_graph_repeats_its_calls_on_new_data(library, n_earlier):
    # Each case has kernels of its own, so one of them meets its kernels first in the capture.
    values = X.astype("i2" if n_earlier else "i4" if library is LikeCuPy else "i8")
    x = library.of(values, 1)
    for _ in range(n_earlier):
        job(x)
    with library.stream(1).capture() as graph:
        results = job(x)
    for turn in range(3):
        x.set(values + turn)
        graph.launch()
        assert_job(results, values + turn)


@with_streams
def test_a_graph_refuses_a_selection_and_goes_on(library):
    x = library.of(X)
    with library.stream().capture() as graph:
        with pytest.raises(ValueError, match=r"depends on the data.*CUDA graph"):
            opkiln.masked_select(x, opkiln.less(x, 0))
        mask = opkiln.greater(x, 0)
    graph.launch()
    np.testing.assert_array_equal(mask.get(), X > 0)


@with_streams
def test_a_repeated_call_stays_in_the_extension(library):
    """Only the kind's own small methods may run in Python."""
    x, mask, members = library.of(X), library.of(X > 0), opkiln.Set(SET)
    calls = [
        lambda: opkiln.greater(x, 0),
        lambda: opkiln.masked_scatter(x, mask, x),
        lambda: opkiln.masked_select(x, mask),
        lambda: opkiln.isin(x, members),
        lambda: spread(x, x),
        lambda: scaled(x, 2),
    ]
    if library is LikeCuPy:
        calls += [lambda: opkiln.less(x, 0, out=mask), lambda: opkiln.masked_fill_(x, mask, 1)]
    for call in calls:
        call()
        names = set()
        sys.setprofile(lambda frame, *_, names=names: names.add(frame.f_code.co_name))
        try:
            call()
        finally:
            sys.setprofile(None)
        assert "admit" in names
        assert not names & {"dispatch", "_call_slowly"}


@pytest.mark.parametrize("library", LIBRARIES)
def test_threads_share_a_function(library):
    inputs = [library.of(X + i, i % 2) for i in range(4)]
    results = {}

    def work(i):
        for _ in range(10):
            results[i] = job_without_writes(inputs[i])

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i in range(4):
        np.testing.assert_array_equal(results[i][0].get(), job_without_writes(X + i)[0])
