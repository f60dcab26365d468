"""Runs the Python examples of a page of the docs."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples_of(page: str) -> list[str]:
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_examples(page: str, folder: Path) -> None:
    """The page's `python` blocks make one program, which checks itself by its asserts."""
    program = "\n".join(examples_of(page))
    assert "assert" in program, f"{page} has no example that checks anything"
    (folder / "examples.py").write_text(program)
    subprocess.run([sys.executable, "examples.py"], cwd=folder, check=True, timeout=600)
