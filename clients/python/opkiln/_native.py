"""Loads the extension, and says what to install if it cannot be loaded."""

import sys

from opkiln._programs import advice_for

# Such a build lays objects out otherwise, so loading the extension would crash it.
if "t" in sys.abiflags:
    raise ImportError(
        "opkiln does not support free-threaded builds of Python: use a build with the GIL"
    )

try:
    import opkiln._core as core
except ImportError as error:
    if advice := advice_for(str(error)):
        raise ImportError(f"opkiln: {advice}") from error
    raise

__all__ = ["core"]
