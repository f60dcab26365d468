"""Which tests may be skipped. conftest.py takes its hooks from here.

Under OPKILN_SKIPS=fail, which .ci/run sets, a skip fails unless its reason comes from one of the
two functions below. So a test that lacks a package or a tool cannot drop out of CI unseen.
"""

import os

import pytest

NOT_APPLICABLE, NOT_CHECKED = "does not apply: ", "NOT CHECKED: "


def not_applicable(reason):
    """The test has no meaning for this build or this processor."""
    return NOT_APPLICABLE + reason


def not_checked(reason):
    """The test lacks what `make deps` cannot install. The run ends with a warning."""
    return NOT_CHECKED + reason


def reason_of(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def judged(report):
    if os.environ.get("OPKILN_SKIPS") == "fail" and report.skipped:
        is_xfail = hasattr(report, "wasxfail")
        reason = vars(report).pop("wasxfail") if is_xfail else reason_of(report)
        if is_xfail or not reason.startswith((NOT_APPLICABLE, NOT_CHECKED)):
            report.outcome = "failed"
            report.longrepr = f"CI may not skip this (see tests/support/skips.py): {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return judged((yield))


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("skipped", []):
        if (reason := reason_of(report)).startswith(NOT_CHECKED):
            terminalreporter.write_line(f"WARNING: {report.nodeid} was {reason}", red=True)
