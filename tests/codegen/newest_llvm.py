"""`make test-llvm`: a daemon that is built with the newest LLVM, under the usual build's clients.

It is a sample, for CI's sake. To try any other test on that LLVM, give PYTEST to
`make test BUILD=build/llvm LLVM_CONFIG=$PWD/.llvm/bin/llvm-config`.
"""

import itertools

import pytest
from cuda import test_ptx
from test_c_programs import assert_passes, listed

import arithmetic
from checkout import ROOT, output
from cpus import CPUS_HERE
from daemon import Daemon
from libopkiln import BUILD, DTYPES
from numpy_steps import NumpySteps


@pytest.fixture(scope="module")
def warm_daemon():
    with Daemon() as home:
        yield home.start(program=BUILD / "newest-llvm/bin/opkilnd")


def test_a_later_llvm_is_what_compiles(warm_daemon):
    version = output(ROOT / ".llvm/bin/llvm-config", "--version").strip()
    assert int(version.split(".")[0]) >= 22
    assert f"LLVM {version}" in warm_daemon.status()["generator"]


@pytest.mark.parametrize(
    ("command", "cpu"),
    [
        pytest.param(*each.values, cpu, id=f"{cpu}-{each.id}")
        for each, cpu in zip(listed(of_kernels=True), itertools.cycle(CPUS_HERE))
    ],
)
def test_kernels(command, cpu, warm_daemon):
    assert_passes(command, warm_daemon.env | {"OPKILN_CPU": cpu})


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic(dtype, client):
    arithmetic.check_functions(client, NumpySteps, dtype)


# The last six have each sink once.
@pytest.mark.parametrize("kernel", list(test_ptx.sinks_at_each_width())[-6:])
def test_ptxas_assembles_each_kind_of_kernel(kernel, client, tmp_path):
    (ptx,) = test_ptx.kernels_of(client, kernel, "sm_90")
    assert ".entry run" in ptx
    assert not test_ptx.inexact(test_ptx.instructions_of(ptx))
    test_ptx.assemble(ptx, "sm_90", tmp_path)
    assert ("bar.sync" in ptx) == (".shared" in ptx)
