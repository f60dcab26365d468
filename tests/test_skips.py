"""support/skips.py, on small suites of its own."""

import os
import subprocess
import sys

import pytest

from checkout import ROOT


@pytest.fixture
def run_suite(tmp_path):
    def run(text, **settings):
        (tmp_path / "test_it.py").write_text(
            f"import pytest\nfrom skips import *\ndef test_other(): pass\n{text}\n"
        )
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "tests/support")} | settings
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-m", "pytest", "-p", "skips"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


SKIPS = """
def test_in_the_body(): pytest.skip("no tool")
@pytest.mark.skipif(True, reason="no file")
def test_by_a_mark(): pass
@pytest.mark.xfail(reason="no fix")
def test_expected_to_fail(): assert False
"""


def test_a_skip_fails_in_ci_alone(run_suite):
    assert run_suite(SKIPS).returncode == 0
    done = run_suite(SKIPS, OPKILN_SKIPS="fail")
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    for reason in ("no tool", "no file", "no fix"):
        assert f"CI may not skip this (see tests/support/skips.py): {reason}" in done.stdout


def test_a_whole_file_may_not_drop_out_of_ci(run_suite):
    done = run_suite("pytest.importorskip('absent_framework')", OPKILN_SKIPS="fail")
    assert done.returncode == pytest.ExitCode.INTERRUPTED
    assert "skips.py): could not import 'absent_framework'" in done.stdout


def test_a_skip_with_an_excuse_passes_and_a_gap_is_warned_of(run_suite):
    text = """
def test_one(): pytest.skip(not_applicable("another processor"))
def test_two(): pytest.skip(not_checked("no root"))
"""
    done = run_suite(text, OPKILN_SKIPS="fail")
    assert done.returncode == 0
    warnings = [line for line in done.stdout.splitlines() if "WARNING" in line]
    assert warnings == ["WARNING: test_it.py::test_two was NOT CHECKED: no root"]
