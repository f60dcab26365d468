"""Tells a scalar that does not fit its dtype from every other error, ours or a framework's."""

import re

from libopkiln import OpkilnError

OURS = r"InvalidArgument: {op}: \S+ cannot become \w+ without overflow"
THEIRS = {
    OverflowError: r"out of bounds for|too large to convert|cannot convert float infinity",
    ValueError: r"cannot convert float NaN to integer",
    RuntimeError: r"value cannot be converted to type .* without overflow",
}


def our_result(client, op, *inputs, **options):
    """None if the library refuses a scalar that overflows. Any other error is raised."""
    try:
        return client.run(op, *inputs, **options)
    except OpkilnError as error:
        if not re.fullmatch(OURS.format(op=op), str(error)):
            raise
    return None


def their_result(function, *arguments):
    """The same, of a function of NumPy or PyTorch."""
    try:
        return function(*arguments)
    except tuple(THEIRS) as error:
        if not re.search(THEIRS[type(error)], str(error)):
            raise
    return None


def assert_enough_were_compared(results, dtype):
    """Of the edge scalars, 25 fit even int8, and some fit no integer dtype."""
    __tracebackhide__ = True
    n_refused = sum(each is None for each in results)
    assert len(results) - n_refused >= 25
    assert n_refused or dtype.kind not in "iu"
