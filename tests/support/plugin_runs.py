"""What ran on our kernels for PyTorch."""

import contextlib
import logging
from collections import Counter

import opkiln.torch


@contextlib.contextmanager
def counting():
    """Gives a counter, which afterwards holds the runs of our kernels."""
    runs, before = Counter(), opkiln.torch.kernel_runs()
    yield runs
    runs += opkiln.torch.kernel_runs() - before


@contextlib.contextmanager
def reasons(caplog):
    """Gives a list, which afterwards holds what the log said was left to PyTorch."""
    messages = []
    with caplog.at_level(logging.DEBUG, "opkiln"):
        yield messages
    messages += [each.message for each in caplog.records if each.name == "opkiln"]
    caplog.clear()
