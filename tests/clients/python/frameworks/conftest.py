import pytest


@pytest.fixture(autouse=True)
def _the_library_does_not_fail_unseen(caplog):
    """When a compile or the daemon fails, opkiln.torch only logs it and lets PyTorch answer."""
    yield
    assert not [each.message for each in caplog.get_records("call") if each.name == "opkiln"]
