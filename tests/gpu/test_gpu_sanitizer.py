"""Kernels under NVIDIA's compute-sanitizer, which also fails a program that never uses the GPU."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from kernel_suite import COMMANDS, LIBON_DEVICE, assert_passes, run

from gpu_device import IS_REHEARSAL
from skips import not_applicable

# The last two look only at shared memory, barriers and warps' votes.
TOOLS = ["memcheck", "initcheck", "racecheck", "synccheck"]

# Tests of few runs, since a tool slows each launch. These kernels' threads work together.
TOGETHER = [
    "scatter-every_dtype_and_density",
    "scatter-operands_that_broadcast",
    "select-every_dtype_and_density",
    "select-masks_that_broadcast",
    "select-a_short_output_is_left_alone",
    "packed-every_density",
    "folds-folds_along_rows_and_down_columns",
    "folds-folds_in_several_batches_and_parts",
]
# And these have tails, strides and tables to read past.
ALONE = [
    "layouts-every_tail_and_step",
    "layouts-long_rows_at_any_alignment",
    "layouts-transposed_inputs_and_outputs",
    "elementwise-fills_in_every_layout",
    "member-every_dtype_and_size_of_set",
    "scatter-every_layout",
    "scatter-a_short_source_writes_nothing",
]


def under(tool, command, *more_options):
    """The library checks the driver's errors itself, and expects some."""
    if IS_REHEARSAL:
        return command
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:{toolkit}/bin")
    assert program, f"compute-sanitizer is neither on the path nor in {toolkit}/bin"
    options = "--error-exitcode 99 --print-limit 3 --report-api-errors no --launch-timeout 200"
    options += " --target-processes application-only --show-backtrace device"
    return [program, "--tool", tool, *options.split(), *more_options, *command]


def for_python(env):
    """Without PyTorch's cache of memory, each tensor is an allocation whose edges a tool knows."""
    env = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    return env | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}


# Its tensor claims four more elements than were allocated. They are in the same page, so only a
# tool can tell.
READS_PAST_THE_END = """
import types, opkiln, torch
x = torch.ones(1000, device="cuda")
interface = x.__cuda_array_interface__ | {"shape": (1004,)}
longer = types.SimpleNamespace(__cuda_array_interface__=interface)
opkiln.less(torch.as_tensor(longer, device="cuda"), 2).cpu()
"""


@pytest.mark.skipif(IS_REHEARSAL, reason=not_applicable("a rehearsal runs no tool"))
def test_memcheck_sees_opkilns_kernels(package_daemon):
    command = under("memcheck", [sys.executable, "-c", READS_PAST_THE_END])
    done = run(command, for_python(os.environ))
    assert "Invalid __global__ read" in done.stdout
    assert done.returncode


@pytest.mark.parametrize("tool", TOOLS)
def test_each_kind_of_kernel_from_python(tool):
    test = (
        f"{Path(__file__).with_name('test_gpu_cpu.py')}::test_each_kind_of_kernel_on_a_few_blocks"
    )
    layouts = ["contiguous"] if IS_REHEARSAL else ["contiguous", "unaligned", "transposed"]
    command = [sys.executable, "-m", "pytest", "-qx", "--tb=line", "--disable-plugin-autoload"]
    command += [f"{test}[{layout}]" for layout in layouts]
    assert_passes(under(tool, command), for_python(os.environ))


@pytest.mark.parametrize(
    ("tool", "name"),
    [(tool, name) for name in TOGETHER for tool in TOOLS] + [("memcheck", name) for name in ALONE],
)
def test_the_suite(tool, name, warm_daemon):
    assert_passes(under(tool, COMMANDS[name], "--preload-library", LIBON_DEVICE), warm_daemon.env)
