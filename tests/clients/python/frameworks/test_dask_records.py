"""A record means the same on Dask's arrays as on NumPy's."""

import dask.array as da
import numpy as np
import pytest

import opkiln
from opkiln import DataType, TBERegOp

pytestmark = pytest.mark.usefixtures("package_daemon")

A, B = np.float32([1, 2, 3]), np.float32([2, 2, 2])


def comparison(name):
    record = TBERegOp(name).input(0, "a").input(1, "b").output(0, "y")
    return record.dtype_format(DataType.F32_Default, DataType.F32_Default, DataType.BOOL_Default)


def assert_both_give(operator, expected):
    assert operator(A, B).tolist() == expected
    assert operator(da.from_array(A, 2), B).compute(scheduler="synchronous").tolist() == expected


def test_a_kernel_name_in_another_letter_case_names_no_kernel():
    operator = opkiln.register(comparison("Greater").kernel_name("LESS"), "spelling")
    assert_both_give(operator, [False, False, True])


@pytest.mark.parametrize("attr_type", ["int", "float", "bool"])
def test_a_default_of_none_is_no_default(attr_type):
    record = comparison("Less").attr("axis", "optional", attr_type, "all", "None")
    assert_both_give(opkiln.register(record, "none"), [True, False, False])
