"""Runs the examples of a page of the docs."""

import os
import re
import subprocess
import sys
from pathlib import Path

from checkout import ROOT, output
from libopkiln import BUILD


def blocks_of(page: str | Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def paste(commands, checkout, home):
    """With `python` and `opkiln` on the path, as the README's installation leaves them."""
    path = os.pathsep.join([f"{BUILD}/bin", str(Path(sys.executable).parent), os.environ["PATH"]])
    return output("sh", "-ec", commands, cwd=checkout, env=home.env | {"PATH": path})


def run_examples(page: str, folder: Path) -> None:
    """The page's `python` blocks make one program, which checks itself by its asserts."""
    program = "\n".join(blocks_of(page, "python"))
    assert "assert" in program, f"{page} has no example that checks anything"
    (folder / "examples.py").write_text(program)
    subprocess.run([sys.executable, "examples.py"], cwd=folder, check=True, timeout=600)
