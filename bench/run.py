"""`make bench`: opkiln beside NumPy and PyTorch. With arguments, only the sections so named."""

import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import aclnn
import formats
import latency
import operators
import registry
import serving
import workloads
from daemon import Daemon
from libopkiln import Client

SECTIONS: dict[str, Callable[[Client], None]] = {
    "operators": operators.report,
    "workloads": workloads.report,
    "formats": formats.report,
    "registry": lambda _: registry.report(),
    "latency": lambda _: latency.report(),
    "serving": lambda _: serving.report(),
    "aclnn": lambda _: aclnn.report(),
}


def describe_machine(client: Client) -> str:
    cpuinfo, status = Path("/proc/cpuinfo").read_text(), client.call("GetStatus")
    name, family, model = (
        re.findall(rf"{key}\s*: (.*)", cpuinfo)[0] for key in ("model name", "cpu family", "model")
    )
    return (
        f"{name} (family {family}, model {model}), {status['isa']}; opkiln {status['version']}, "
        f"{status['generator'].split(', ')[1]}; Python {platform.python_version()}, "
        f"NumPy {np.__version__}, PyTorch {torch.__version__}"
    )


def main(chosen: list[str]) -> None:
    if unknown := set(chosen) - set(SECTIONS):
        raise SystemExit(f"no section {', '.join(unknown)}; they are {', '.join(SECTIONS)}")
    torch.set_num_threads(1)
    with Daemon() as daemon, daemon.start().client(threads=1) as client:
        print(describe_machine(client))
        for name in chosen or SECTIONS:
            SECTIONS[name](client)


if __name__ == "__main__":
    main(sys.argv[1:])
