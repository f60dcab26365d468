"""The Python package under threads, fork and spawn."""

import multiprocessing
import os
import pickle
import select
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import opkiln
from samples import assert_same
from service import SANITIZER, stopped
from skips import not_applicable

pytestmark = pytest.mark.usefixtures("package_daemon")


def test_a_large_call_lets_other_threads_run():
    """This thread yields only by releasing the GIL, and the other changes what it is reading."""
    x = np.zeros(1 << 16, bool)
    rows, started = np.broadcast_to(x, (1 << 12, x.size)), threading.Event()
    for _ in range(3):
        assert opkiln.count(rows) == 0
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other = threading.Thread(target=lambda: started.wait() and x.__setitem__(0, True))
        other.start()
        started.set()
        assert any(opkiln.count(rows) for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
    other.join()


@pytest.mark.usefixtures("sanitized_children")
@pytest.mark.parametrize("call", ["less(x, 3)", "masked_select(x, x < 3)"])
def test_a_small_call_that_waits_for_a_compile_lets_other_threads_run(daemon, call):
    """The second such call has a plan already, but no kernel."""
    program = f"""
import sys, threading, time, numpy as np, opkiln
x = np.arange(8, dtype="f4")
opkiln.{call}
x = x.astype("i2")
input("ready\\n")
for _ in range(3):
    threading.Thread(target=lambda: opkiln.{call}).start()
    time.sleep(0.05)
print("went on", flush=True)
"""
    env, pipe = os.environ | daemon.env, subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", program], env=env, stdin=pipe, stdout=pipe
    ) as child:
        assert child.stdout.readline() == b"ready\n"
        with stopped(daemon):
            child.stdin.write(b"\n")
            child.stdin.flush()
            has_gone_on = select.select([child.stdout], [], [], 20)[0]
        assert has_gone_on
        assert child.communicate()[0] == b"went on\n"
    assert child.returncode == 0


def test_many_threads_share_the_functions():
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(150):
            x, limit = rng.integers(0, 9, rng.choice([64, 5000, 70000])), int(rng.integers(6))
            mask = opkiln.less(x, limit)
            assert_same(mask, x < limit)
            assert_same(opkiln.masked_select(x, mask), x[x < limit])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("sanitized_children")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_run_what_they_are_sent(method):
    if (method, SANITIZER) == ("fork", "thread"):
        pytest.skip(not_applicable("TSan lets no child of a process with threads start one"))
    large = np.arange(1 << 20, dtype="f8")
    assert opkiln.less(large, 5).sum() == 5  # so that there are threads and a connection to lose
    served = opkiln.compile("count(x < y)", served=True)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        masks = [pool.submit(each, large, 5) for each in (opkiln.less, opkiln.Operator("Less"))]
        counts = pool.map(served, [large[:99].astype("u2")] * 4, range(4))
        assert list(counts) == [0, 1, 2, 3]
        assert [each.result().sum() for each in masks] == [5, 5]


def test_a_set_says_why_it_cannot_be_pickled():
    with pytest.raises(TypeError, match="pickle its members"):
        pickle.dumps(opkiln.Set([1]))


@pytest.mark.usefixtures("sanitized_children")
def test_without_a_daemon(home):
    program = """
import opkiln
try:
    opkiln.less([1], 2)
except ConnectionError as error:
    print(isinstance(error, opkiln.Error), error)
"""
    env = home.env | {"OPKILN_AUTOSTART": "0"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout.startswith("True "), done.stderr
    assert str(home.socket) in done.stdout
