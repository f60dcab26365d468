"""The tests of tests/ops, with a client whose runs are on the stand-in driver."""

import importlib
import inspect
import sys

import pytest

from checkout import ROOT

MODULES = ["random_pipelines", "arithmetic", "reductions", "pipelines", "formats", "numpy"]
MODULES += ["compare_scalar"]

# These launch nothing on a device.
LEFT_OUT = {
    "test_every_function_has_numpys_dtypes_and_refusals",
    "test_a_refusal_names_its_cause",
    "test_a_wrong_reduction_is_refused_with_its_place_and_writes_nothing",
    "test_equal_steps_are_computed_once",
    "test_rows_too_long_for_a_cache_get_the_smallest_temporaries",
    "test_a_served_run_may_have_outputs_both_shared_and_inline",
    "test_limits_and_broken_statements",
    "test_what_a_format_cannot_hold_is_refused",
    "test_no_repeats_do_nothing",
    "test_a_refusal_names_its_cause_and_writes_nothing",
}


@pytest.fixture
def client(device_client):
    return device_client


def adopted_from(module):
    for name, test in vars(importlib.import_module(f"test_{module}")).items():
        is_test = name.startswith("test_") and "client" in inspect.signature(test).parameters
        if is_test and name not in LEFT_OUT:
            yield f"test_{module}_{name.removeprefix('test_')}", test


sys.path.append(str(ROOT / "tests/ops"))
for each in MODULES:
    globals().update(adopted_from(each))
