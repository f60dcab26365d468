"""What a call on a GPU refuses, and how it says so."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stand_in
from libraries import LIBRARIES, WRITABLE, Immutable, LikeCuPy, Standard

import opkiln

pytestmark = pytest.mark.usefixtures("gpus")
each_library = pytest.mark.parametrize("library", LIBRARIES)

X = np.arange(12, dtype="f4")


@each_library
def test_the_arrays_of_a_call_are_on_one_device(library):
    x, other = library.of(X), library.of(X, 1)
    for less in (opkiln.less, opkiln.compile("x < y"), opkiln.jit(lambda x, y: x < y)):
        for _ in range(3):
            less(x, x)
        n_launches = stand_in.count("launches")
        for inputs in ((x, X), (X, x), (x, np.array(1.0))):
            with pytest.raises(ValueError, match="on cuda:0 and on the CPU"):
                less(*inputs)
        with pytest.raises(ValueError, match="on cuda:0 and on cuda:1"):
            less(x, other)
        assert stand_in.count("launches") == n_launches
    for inputs, out in (((x, 0), X.copy()), ((X, 0), x)):
        with pytest.raises(ValueError, match="on cuda:0 and on the CPU"):
            opkiln.less(*inputs, out=out)


def test_the_arrays_of_a_call_are_of_one_library():
    with pytest.raises(TypeError, match="arrays of CuPy and standard"):
        opkiln.less(LikeCuPy.of(X), Standard.of(X))


@each_library
def test_a_list_can_only_be_members(library):
    x = library.of(X)
    for call in (lambda: opkiln.less(x, list(X)), lambda: opkiln.jit(lambda x: x + X)(x)):
        with pytest.raises(TypeError, match=r"only be the members of isin.*cuda:0"):
            call()
    with pytest.raises(ValueError, match="broadcast"):
        opkiln.less(x, [1, 2])


@each_library
def test_the_daemon_cannot_serve_it(library):
    x = library.of(X, 1)
    for call in (
        lambda x: opkiln.isnan(x, served=True),
        opkiln.compile("x > 0", served=True),
        opkiln.jit(lambda x: x > 0, served=True),
    ):
        for _ in range(2):
            with pytest.raises(ValueError, match=r"served=True.*cuda:1"):
                call(x)


def test_an_array_that_may_be_immutable_is_not_written():
    x = Immutable.of(X)
    with pytest.raises(ValueError, match="read-only"):
        opkiln.greater_(x, 3)
    np.testing.assert_array_equal(x.get(), X)


@pytest.mark.parametrize("library", WRITABLE)
def test_a_refusal_of_the_data_writes_nothing(library):
    x, mask = library.of(X), library.of(X > 0)
    for _ in range(4):
        with pytest.raises(ValueError, match="selects 11 elements, but the source has 3"):
            opkiln.masked_scatter_(x, mask, library.of(-X[:3]))
        with pytest.raises(ValueError, match="selects 11 elements, but the output has room for 3"):
            opkiln.masked_select(library.of(-X), mask, out=x[:3])
    np.testing.assert_array_equal(x.get(), X)


PRELUDE = """
import os, numpy as np, opkiln, dlpack_abi, stand_in

class OnGpu:
    def __init__(self, gpu): self.gpu = gpu
    def __dlpack_device__(self): return dlpack_abi.CUDA, self.gpu
    def __dlpack__(self, stream, max_version):
        return dlpack_abi.capsule_of(np.ones(4), 4096, self.gpu, max_version)

def report(x):
    for call in (opkiln.isnan, opkiln.Set, opkiln.jit(lambda x: x + 1)):
        try:
            call(x)
        except opkiln.Error as error:
            print(error, flush=True)
    assert opkiln.count(np.ones(4)) == 4
"""


@pytest.fixture
def package_daemon(package_on_stand_in):
    """For `sanitized_children`."""
    return package_on_stand_in


def assert_reports(program, words, **settings):
    """In a new process, each entry fails with these words, and the CPU still works."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    said = subprocess.run(
        [sys.executable, "-c", PRELUDE + program],
        env=os.environ | {"PYTHONPATH": path} | settings,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=60,
    ).stdout
    assert [words in line for line in said.splitlines()] == [True] * 3, said


@pytest.mark.usefixtures("sanitized_children")
class TestInANewProcess:
    def test_no_driver(self, tmp_path):
        (tmp_path / "libcuda.so.1").touch()  # which hides a real one
        words = "NVIDIA's driver cannot be loaded"
        assert_reports("report(OnGpu(0))", words, LD_LIBRARY_PATH=str(tmp_path))

    def test_an_old_driver(self):
        words = "driver is for CUDA 11.8, but opkiln needs one for 12.0"
        assert_reports("stand_in.load(); report(OnGpu(0))", words, STAND_IN_CUDA_VERSION="11080")

    def test_no_such_device(self):
        assert_reports("stand_in.load(); report(OnGpu(5))", "there is no device cuda:5")

    @pytest.mark.parametrize("parent", ["stand_in.load()", "opkiln.isnan(Standard.of([1.0]))"])
    def test_a_forked_child(self, parent):
        program = f"""
from libraries import Standard
{parent}
if os.fork() == 0:
    report(OnGpu(0))
    os._exit(0)
assert os.wait()[1] == 0
assert opkiln.isnan(Standard.of([np.nan])).get()
"""
        assert_reports(program, "cannot be used after a fork")
