"""Ctrl-C, and any other signal whose handler raises, ends a call that would take minutes."""

import contextlib
import os
import signal
import socket
import sys
import textwrap
import threading
import time

import numpy as np
import pytest

import opkiln
from checkout import output
from daemon import wait_for
from samples import assert_same
from service import stopped

pytestmark = pytest.mark.usefixtures("package_daemon")

X = np.float32([1, 2, 3])
SIDE = 1 << 21  # the square of this takes hours
COLUMN, ROW = np.ones((SIDE, 1), "f4"), np.ones(SIDE, "f4")


@contextlib.contextmanager
def handling(handler, seconds=0.03, repeats=0):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, repeats)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextlib.contextmanager
def ctrl_c():
    with pytest.raises(KeyboardInterrupt), handling(signal.default_int_handler):
        yield


def shared(array):
    copy = opkiln.empty(array.shape, array.dtype, shared=True)
    copy[...] = array
    return copy


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "text",
    [
        "count(a < b)",
        "sum(a * b)",
        "max(a + b, axis=0)",
        "masked_select(a, a < b)",
        "e = a * b; sum(e - max(e, axis=-1, keepdims=true), axis=-1)",
    ],
)
def test_a_local_run(text, threads, request):
    request.addfinalizer(lambda: opkiln.set_num_threads(None))
    opkiln.set_num_threads(threads)
    function = opkiln.compile(text)
    column = COLUMN[:4096] if "select" in text else COLUMN  # it keeps a bit for each element
    function.warm(column, ROW)
    with ctrl_c():
        function(column, ROW)
    assert_same(opkiln.less(X, 2), X < 2)


def test_a_jitted_function():
    total = opkiln.jit(lambda a, b: (a * b).sum())
    assert total(COLUMN[:64], ROW[:64]) == 64 * 64
    with ctrl_c():
        total(COLUMN, ROW)


def test_a_served_run_stops_and_leaves_its_output_usable():
    """On a busy machine the daemon may stop too late for that, so it has many chances."""
    column, row = shared(COLUMN), shared(ROW)
    sums = opkiln.compile("sum(a * b, axis=0)", served=True)
    sums.warm(column, row)

    def sums_after_an_interrupt():
        out = shared(ROW)
        with ctrl_c():
            sums(column, row, out=out)
        with contextlib.suppress(opkiln.errors.InvalidBuffer):
            return [sums(column[:3], row, out=out)]

    (answer,) = wait_for(sums_after_an_interrupt, "an output that is not retired")
    assert (answer == 3).all()


def test_a_stopped_daemon(package_daemon):
    """What it was to write to is retired, since it may yet wake and do so."""
    x, out = shared(X), shared(X < 0)
    opkiln.less(x, 2, out=out, served=True)
    with stopped(package_daemon):
        for call in (
            lambda: opkiln.less(x, 3, out=out, served=True),
            opkiln.status,
            lambda: opkiln.compile("x * 1234.5 + x // x - x")(X),
        ):
            with ctrl_c():
                call()
    assert_same(opkiln.less(x, 3, served=True), X < 3)
    with pytest.raises(ValueError, match="was interrupted; free it"):
        opkiln.less(x, 3, out=out)


@pytest.mark.usefixtures("sanitized_children")
def test_a_daemon_that_takes_no_connection(tmp_path, home):
    program = """
        import signal, opkiln
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            opkiln.status()
        except KeyboardInterrupt:
            print("interrupted")
    """
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as first:
        listener.bind(str(home.socket))
        listener.listen(0)
        first.connect(str(home.socket))  # which fills the queue
        env = os.environ | {"OPKILN_SOCKET": str(home.socket)}
        assert output(sys.executable, "-c", textwrap.dedent(program), env=env) == "interrupted\n"


def test_a_handler_that_returns_lets_the_call_go_on_and_may_call_opkiln():
    answers = []

    def handler(*_):
        answers.append(opkiln.count(ROW))
        if len(answers) == 3:
            raise TimeoutError

    count = opkiln.compile("count(a < b)")
    count.warm(COLUMN, ROW)
    opkiln.count(ROW)
    with pytest.raises(TimeoutError), handling(handler, repeats=0.05):
        count(COLUMN, ROW)
    assert answers == [SIDE] * 3


def test_another_threads_call_goes_on():
    total, results = opkiln.compile("sum(a * b)"), []
    thread = threading.Thread(target=lambda: results.append(total(COLUMN[:512], ROW)))
    thread.start()
    with ctrl_c():
        total(COLUMN, ROW)
    thread.join()
    assert results == [512 * SIDE]


def test_a_handlers_exception_is_not_taken_for_a_refusal():
    """After a refusal, a call that has a NumPy scalar is tried again with that converted."""
    errors = [TimeoutError("the call ran again"), ValueError("too slow")]

    def handler(*_):
        raise errors.pop()

    count, k = opkiln.compile("count(a * k < b)"), np.array(2, "f4")
    count.warm(COLUMN, k, ROW)
    with pytest.raises(ValueError, match="too slow"), handling(handler, repeats=10):
        count(COLUMN, k, ROW)


def test_an_interrupt_wins_over_the_calls_own_failure(request):
    """The calls grow, so one of them is likely to be interrupted just after it has counted."""
    request.addfinalizer(lambda: opkiln.set_num_threads(None))
    opkiln.set_num_threads(1)
    select = opkiln.compile("masked_select(a, sin(a ** sin(a ** sin(a ** sin(a ** a)))) > 0)")
    ones, too_short = np.ones(1 << 21), np.empty(4)[::2]  # which is counted for in pieces
    select.warm(ones)

    def fail_and_wait(n):
        with contextlib.suppress(opkiln.errors.InvalidShape):
            select(ones[:n], out=too_short)
        time.sleep(30)

    for n in range(1 << 18, len(ones), 1 << 16):
        with pytest.raises(KeyboardInterrupt), handling(signal.default_int_handler, 0.002):
            fail_and_wait(n)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_handler_that_forks_ends_the_call_in_the_child():
    """The child has neither the call's other threads nor its connection."""
    parent, statuses = os.getpid(), []

    def handler(*_):
        if child := os.fork():
            statuses.append(os.waitpid(child, 0)[1])
            raise TimeoutError
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(10)

    count = opkiln.compile("count(a < b)")
    count.warm(COLUMN, ROW)

    def count_or_exit():
        try:
            count(COLUMN, ROW)
        finally:
            if os.getpid() != parent:
                os._exit("the call was interrupted" not in str(sys.exception()))

    with pytest.raises(TimeoutError), handling(handler, 0.1):
        count_or_exit()
    assert statuses == [0]
