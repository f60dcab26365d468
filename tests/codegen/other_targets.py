"""`make test-targets`: the C tests on instruction sets that an x86-64 machine may lack.

For AArch64, the tests, the library and the daemon are cross-compiled and run under qemu. For
AVX-512, a stand-in worker compiles that strategy's IR for AVX2 (stand_in/avx512.c).
"""

import json
import re
import subprocess

import numpy as np
import pytest
from test_c_programs import assert_passes, listed

import arithmetic
from checkout import output
from cpus import FLAGS, LEVELS
from daemon import Daemon
from libopkiln import BUILD, DTYPES, OpkilnError, expression_request
from numpy_steps import NumpySteps
from skips import not_applicable

QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a72"]
CROSS = BUILD / "aarch64"

# qemu refuses a guest's seccomp filter.
NOT_UNDER_QEMU = {"a_warm_call_neither_allocates_nor_calls_the_system"}


def start_on_aarch64(home):
    program = home.folder / "opkilnd"
    program.write_text(f'#!/bin/sh\nexec {" ".join(QEMU)} "{CROSS}/bin/opkilnd" "$@"\n')
    program.chmod(0o755)
    return home.start(program=program)


def on_aarch64(command):
    program, *words = command
    return [*QEMU, CROSS / program.relative_to(BUILD), *words]


@pytest.fixture(scope="module")
def aarch64_daemon():
    with Daemon() as home:
        yield start_on_aarch64(home)


@pytest.mark.parametrize("command", list(listed(of_kernels=True)))
def test_kernels_on_aarch64(command, aarch64_daemon):
    assert_passes(on_aarch64(command), aarch64_daemon.env)


@pytest.mark.parametrize(
    "command", [each for each in listed(of_kernels=False) if each.id.startswith("api-")]
)
def test_api_on_aarch64(command, home):
    if command[1] in NOT_UNDER_QEMU:
        pytest.skip(not_applicable("qemu cannot run this"))
    assert_passes(on_aarch64(command), start_on_aarch64(home).env)


@pytest.mark.parametrize("cpu", ["generic", "tsv110", "neoverse-v2"])
@pytest.mark.parametrize("place", [[], ["--served"]], ids=["local", "served"])
def test_the_command_line_on_aarch64(cpu, place, aarch64_daemon, tmp_path):
    x = np.random.default_rng(0).standard_normal(100_000).astype(np.float16)
    np.save(tmp_path / "x.npy", x)
    opkiln, env = on_aarch64([BUILD / "bin/opkiln"]), aarch64_daemon.env | {"OPKILN_CPU": cpu}
    words = ["eval", "masked_select(x, x >= 0.5)", "x=x.npy", "-o", "y.npy", *place]
    output(*opkiln, *words, env=env, cwd=tmp_path)
    assert np.load(tmp_path / "y.npy").tobytes() == x[x >= 0.5].tobytes()
    kernels = json.loads(output(*opkiln, "cache", "list", "--json", env=env))
    assert {each["isa"] for each in kernels} == {"neon"}
    assert cpu in {each["cpu"] for each in kernels}


class EmulatedClient:
    """Evaluates with the command line, under qemu. `host` tells the results' dtypes."""

    def __init__(self, host, daemon, folder):
        self.host, self.env, self.folder, self.infer = host, daemon.env, folder, host.infer

    def eval_all(self, text, rules, **inputs):
        used = {name: x for name, x in inputs.items() if re.search(rf"\b{name}\b", text)}
        words = ["eval", text, "--rules", rules]
        for name, x in used.items():
            np.save(self.folder / f"{name}.npy", x)
            words.append(f"{name}={name}.npy")
        models = self.host.allocate_outputs(expression_request(text, used, rules))
        for number in range(len(models)):
            words += ["-o", f"{number}.npy"]
        output(*on_aarch64([BUILD / "bin/opkiln"]), *words, env=self.env, cwd=self.folder)
        return [np.load(self.folder / f"{i}.npy").view(each.dtype) for i, each in enumerate(models)]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic_on_aarch64(dtype, client, aarch64_daemon, tmp_path):
    arithmetic.check_functions(EmulatedClient(client, aarch64_daemon, tmp_path), NumpySteps, dtype)


def test_a_client_gets_no_code_of_another_architecture(aarch64_daemon, warm_daemon):
    with (
        pytest.raises(OpkilnError, match="another architecture"),
        aarch64_daemon.client() as client,
    ):
        client.run("Less", np.zeros(9), 1)
    command = on_aarch64([BUILD / "bin/opkiln", "explain", "Less", "int8[9]", "1"])
    done = subprocess.run(command, env=warm_daemon.env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "another architecture" in done.stderr


def stand_in_cases():
    for each in listed(of_kernels=True):
        yield pytest.param("avx512-vbmi2", *each.values, id=f"vbmi2-{each.id}")
        if each.id.startswith(("kernels_scatter", "kernels_select")):  # all that VBMI2 changes
            yield pytest.param("avx512", *each.values, id=each.id)


def start_stand_in(home, isa):
    home.env["STAND_IN_FOR"] = isa
    return home.start(program=BUILD / "avx512/opkilnd")


@pytest.mark.skipif(
    LEVELS["icelake-server"] in FLAGS, reason=not_applicable("this machine runs AVX-512 itself")
)
@pytest.mark.skipif("avx2" not in FLAGS, reason=not_applicable("the stand-in needs AVX2"))
@pytest.mark.parametrize(("isa", "command"), list(stand_in_cases()))
def test_the_ir_of_avx512(isa, command, home):
    assert_passes(command, start_stand_in(home, isa).env)


def test_the_stand_in_is_what_compiles(home):
    start_stand_in(home, "nothing")
    with home.client() as client, pytest.raises(OpkilnError, match="instruction set 'nothing'"):
        client.run("Less", np.zeros(9), 1)
