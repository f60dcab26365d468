import pytest

from checkout import ROOT
from libopkiln import BUILD


@pytest.fixture
def checkout(tmp_path):
    """Looks like a built checkout, and keeps what the examples write out of the real one."""
    for name in ("clients", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(BUILD)
    return tmp_path
