"""Every kind of kernel on the GPU, against the plain C reference."""

import json

import pytest
from kernel_suite import COMMANDS, LIBON_DEVICE, assert_passes

from gpu_device import IS_REHEARSAL

ON_DEVICE = {} if IS_REHEARSAL else {"LD_PRELOAD": str(LIBON_DEVICE)}


def test_the_suite_reaches_the_device(daemon):
    assert_passes(COMMANDS["scatter-large_tensors"], daemon.env | ON_DEVICE)
    kernels = json.loads(daemon.cli("cache", "list", "--json").stdout)
    assert {each["isa"].startswith("sm_") for each in kernels} == {not IS_REHEARSAL}


def test_the_trees_worker_makes_ptx(warm_daemon):
    """Nothing else in a rehearsal uses that part of its LLVM."""
    done = warm_daemon.cli("explain", "--target", "sm_90", "exp(x)", "x=float32[1000]")
    assert ".target sm_90" in done.stdout, done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_kernels(name, warm_daemon):
    assert_passes(COMMANDS[name], warm_daemon.env | ON_DEVICE)
