"""The README's examples, and the answers that they must give.

Each block has a name here, so a new one fails every test that uses these until it has a test too.
"""

import re

import numpy as np

from pages import blocks_of

INSTALL_WHEEL, INSTALL, COMMANDS, BUILD_AND_RUN_C = blocks_of("README.md", "sh")
NUMPY_PROGRAM, TORCH_PROGRAM = blocks_of("README.md", "python")
(C_PROGRAM,) = blocks_of("README.md", "c")


def check_numpy_program(printed):
    expected = re.findall(r"^print\(.*\)  # (.*)", NUMPY_PROGRAM, re.M)
    assert expected
    assert printed.splitlines() == expected


def check_commands(folder, printed):
    """After COMMANDS has run in `folder`."""
    x = np.load(folder / "x.npy")
    assert np.array_equal(x, np.linspace(-2, 2, 101, dtype=np.float32))
    assert np.array_equal(np.load(folder / "mask.npy"), x >= 0.5)
    assert np.array_equal(np.load(folder / "out.npy"), np.where(abs(x) > 1, 0, x))
    assert promised(COMMANDS) == [str(np.count_nonzero(x >= 0.5))]
    assert set(promised(COMMANDS)) <= set(printed.splitlines())
    assert "demo: 2 added" in printed
    assert re.search(r"float16/NC1HWC0, float16/DefaultFormat, bool/NC1HWC0 +\(chosen\)", printed)


def promised(commands):
    """The lines that a shell example says it prints."""
    return re.findall(r"# prints (.*)", commands)
