"""Loads the extension, and says what to install if it cannot be loaded."""

from opkiln._programs import advice_for

try:
    import opkiln._core as core
except ImportError as error:
    if advice := advice_for(str(error)):
        raise ImportError(f"opkiln: {advice}") from error
    raise

__all__ = ["core"]
