"""Seeded random programs on the GPU, against the CPU back end and NumPy."""

import pytest

from numpy_steps import NumpySteps
from programs import check_random_program


@pytest.mark.parametrize("first", range(0, 480, 10))
def test_random_programs_agree_with_their_steps(device, first):
    assert sum(check_random_program(device, NumpySteps, first + i) for i in range(10))
