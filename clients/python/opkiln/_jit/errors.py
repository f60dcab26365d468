"""Errors that name the line of the user's function."""

import re
import sys
from types import FrameType

from opkiln.errors import Error, TraceError

_POSITION = re.compile(r"(?:expression: )?(?:line (\d+), )?column \d+: ")


def user_line() -> str:
    """The innermost line that is running and is neither opkiln's nor NumPy's, as "file:line"."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith(("opkiln.", "numpy.")):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "<unknown>"


def refusal(message: str, kind: type[Exception] = TraceError, place: str = "") -> Exception:
    return kind(f"{place or user_line()}: {message}")


def blame(error: Error, places: tuple[str, ...]) -> None:
    """Makes a library's error name the user's line. `places` has one for each line of the text."""
    message = str(error)
    position = _POSITION.search(message)
    line = int(position[1] or 1) if position else len(places)
    rest = message[position.end() :] if position else message.removeprefix("expression: ")
    error.args = (f"{places[line - 1]}: {rest}",)
