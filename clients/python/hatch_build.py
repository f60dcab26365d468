"""Builds the daemon, its worker, the command line and the extension into a wheel.

The build takes make's variables from the environment, which packaging/manylinux/build sets.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Where the build leaves each file, and its place in the package.
NATIVE = {
    "bin/opkiln": "bin/opkiln",
    "bin/opkilnd": "bin/opkilnd",
    "bin/opkiln-worker": "bin/opkiln-worker",
    "lib/libopkiln.so.0": "lib/libopkiln.so.0",
    "python/opkiln/_core.abi3.so": "_core.abi3.so",
    "python/opkiln/libopkiln_torch.so": "libopkiln_torch.so",
}


class NativeParts(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "opkiln: to work on it, run 'make python' and set PYTHONPATH=build/python"
            )
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            raise SystemExit("opkiln: free-threaded builds of Python are not supported")
        self.folder = tempfile.TemporaryDirectory(prefix="opkiln-wheel-")
        build = Path(self.folder.name)
        # A make that runs pip has settings and a job server that are not for this one.
        environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "SANITIZE")}
        environment.setdefault("CFLAGS", "-O2")
        make = ["make", "--silent", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}"]
        make += [f"EXTENSION_PYTHON={sys.executable}", *(str(build / file) for file in NATIVE)]
        subprocess.run(make, cwd=self.root, env=environment, check=True)

        build_data["force_include"] |= {str(build / k): f"opkiln/{v}" for k, v in NATIVE.items()}
        if notices := os.environ.get("OPKILN_NOTICES"):  # of the libraries that go inside
            build_data["force_include"][notices] = (
                f"opkiln-{self.metadata.version}.dist-info/licenses"
            )
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
