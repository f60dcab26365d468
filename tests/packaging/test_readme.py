"""The README's examples run as pasted. frameworks/test_torch_eager.py runs the one for PyTorch."""

import sys

import pytest

import readme
from checkout import ROOT, output
from libopkiln import BUILD
from pages import paste


def test_the_installation_has_only_steps_that_other_tests_take():
    """They take minutes. .ci/run calls make, and frameworks/test_install.py calls venv and pip."""
    steps = [line.split("#")[0].strip() for line in readme.INSTALL.splitlines()]
    assert steps[:2] == ["make demo", "make test"]
    assert set(steps[:2]) <= set((ROOT / ".ci/run").read_text().splitlines())
    assert steps[2:] == ["python3 -m venv build/venv && . build/venv/bin/activate", "pip install ."]


@pytest.mark.usefixtures("sanitized_children")
def test_the_numpy_program_prints_what_its_comments_say(tmp_path):
    readme.check_numpy_program(output(sys.executable, "-c", readme.NUMPY_PROGRAM, cwd=tmp_path))


def test_the_commands(checkout, home):
    readme.check_commands(checkout, paste(readme.COMMANDS, checkout, home))


def test_the_c_program(checkout, home):
    # A program must link the runtime of any sanitizer that the library was built with.
    needed = output("ldd", BUILD / "lib/libopkiln.so").split()
    runtimes = " ".join(word for word in needed if word.startswith("/") and "san.so" in word)
    strict_cc = f'cc() {{ command cc -Wall -Wextra -Werror -Wl,--no-as-needed {runtimes} "$@"; }}\n'
    (checkout / "example.c").write_text(readme.C_PROGRAM)
    printed = paste(strict_cc + readme.BUILD_AND_RUN_C, checkout, home)
    assert printed.splitlines() == readme.promised(readme.BUILD_AND_RUN_C) == ["mask: 0101"]
