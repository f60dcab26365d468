"""Unchanged `transformers` programs, at the default cut-off."""

import pytest

import models
import opkiln.torch
from plugin_runs import counting
from tensors import assert_identical

pytestmark = pytest.mark.usefixtures("package_daemon")


@pytest.mark.parametrize(
    ("build", "operators"),
    [
        (
            models.generation,
            {"isin.Tensor_Tensor", "where.self", "lt.Tensor", "masked_fill_.Scalar"},
        ),
        (models.image_merge, {"masked_scatter_"}),
    ],
)
def test_outputs_are_identical(build, operators):
    program = build()
    expected = program()
    with opkiln.torch.enabled(), counting() as runs:
        got = program()
    assert operators <= set(runs)
    for ours, theirs in zip(got, expected, strict=True):
        assert_identical(ours, theirs)
