"""The programs inside this package, and the system libraries that they need."""

import functools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

_BIN = Path(__file__).parent / "bin"

# Debian's and Ubuntu's name for each library's package, then Fedora's.
_PACKAGES = {
    "libcjson": ("libcjson1", "cjson"),
    "libuv": ("libuv1", "libuv"),
    "libsqlite3": ("libsqlite3-0", "sqlite-libs"),
    "libLLVM.so.19": ("libllvm19", "llvm19-libs"),
}


def advice_for(complaint: str) -> str | None:
    """What to install, if the dynamic loader's message says that libraries are missing."""
    missing = set(re.findall(r"(lib[\w.+-]+)(?:: cannot open shared| => not found)", complaint))
    names = [names for stem, names in _PACKAGES.items() if any(m.startswith(stem) for m in missing)]
    if not names:
        return None
    debian, fedora = (" ".join(column) for column in zip(*names, strict=True))
    return (
        f"this system lacks {', '.join(sorted(missing))}: "
        f"run 'apt install {debian}', or on Fedora 'dnf install {fedora}'"
    )


@functools.cache
def advice_for_programs() -> str | None:
    """What to install, if the daemon or its worker could not be loaded."""
    traced = os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"}
    try:
        listings = [
            subprocess.run([_BIN / name], env=traced, capture_output=True, check=False).stdout
            for name in ("opkilnd", "opkiln-worker")
        ]
    except OSError:
        return None
    return advice_for(b"".join(listings).decode(errors="replace"))


def _become(name: str) -> NoReturn:
    if advice := advice_for_programs():
        print(f"{name}: {advice}", file=sys.stderr)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(_BIN / name, [name, *sys.argv[1:]])


def cli() -> NoReturn:
    """The command `opkiln`."""
    _become("opkiln")


def daemon() -> NoReturn:
    """The command `opkilnd`."""
    _become("opkilnd")
