"""Unchanged `transformers` programs, at the default cut-off."""

import pytest

import models
import opkiln.torch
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
    expected, before = program(), opkiln.torch.kernel_runs()
    with opkiln.torch.enabled():
        got = program()
    assert operators <= set(opkiln.torch.kernel_runs() - before)
    for ours, theirs in zip(got, expected, strict=True):
        assert_identical(ours, theirs)
