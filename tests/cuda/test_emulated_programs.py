"""The C tests on the stand-in driver: the suite of kernels, and the programs of this folder."""

import sys

import pytest
from test_c_programs import assert_passes, listed

from checkout import ROOT, listed_by, output
from cpus import OF_THE_CPU
from libopkiln import BUILD


def cases_of(name):
    program = BUILD / "emulated" / name
    return [pytest.param([program, test], id=test) for test in listed_by(program)]


@pytest.mark.parametrize(
    "command", [each for each in listed(of_kernels=True) if each.values[0][1] not in OF_THE_CPU]
)
def test_kernels(command, warm_emulated_daemon, tmp_path):
    report = tmp_path / "report"
    settings = {"LD_PRELOAD": str(BUILD / "tests/libon_device.so"), "STAND_IN_REPORT": str(report)}
    assert_passes(command, warm_emulated_daemon.env | settings)
    n_launches, n_allocations = map(int, report.read_text().split())
    assert n_launches > 0 or command[1].endswith("_is_refused")
    assert n_allocations == 0


@pytest.mark.parametrize("command", cases_of("contract"))
def test_contract(command, emulated_daemon):
    assert_passes(command, emulated_daemon.env)


@pytest.mark.parametrize("command", cases_of("emulation"))
def test_emulation(command):
    assert_passes(command, {})


WITHOUT_A_DRIVER = """
import os, pathlib, numpy as np
from libopkiln import Client, OpkilnError, expression_request
with Client(pathlib.Path(os.environ["OPKILN_SOCKET"])) as client:
    request = expression_request("x + 1", {"x": np.arange(3)})
    request.inputs[0].payload.tensor[0].device_kind = 1
    print(client.infer(request).device_kind)
    run = client.bind_request(request, np.arange(3), None)
    request.out[0].device_kind = 1
    try:
        run()
    except OpkilnError as error:
        print(error)
    print(client.eval("x + 1", x=np.arange(3)))
"""


def test_without_a_driver_only_a_run_on_a_gpu_fails(warm_daemon, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # it hides any that this machine has
    env = warm_daemon.env | {"LD_LIBRARY_PATH": str(tmp_path), "OPKILN_BUILD": str(BUILD)}
    said = output(sys.executable, "-c", WITHOUT_A_DRIVER, env=env, cwd=ROOT / "harness")
    inferred, refusal, on_the_cpu = said.splitlines()
    assert (inferred, on_the_cpu) == ("1", "[1 2 3]")
    assert "driver" in refusal
    assert "libcuda.so.1" in refusal
