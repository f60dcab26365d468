"""The benchmark's whole jobs on the GPU, against the CPU back end and PyTorch."""

import numpy as np
import pytest
import torch
from on_tensors import as_tuple, download, upload

from gpu_device import IS_REHEARSAL
from jobs.choice import JOBS
from jobs.job import TOLERANCES, job_named
from samples import assert_same
from steps import assert_same_values

pytestmark = pytest.mark.usefixtures("device")

# These add no floats along an axis.
EXACT = {"ndvi", "gelu", "adam", "confusion", "haversine", "black_scholes"}


def assert_near(results, expected):
    for got, each in zip(results, expected, strict=True):
        share = TOLERANCES.get(got.dtype.name, 0)
        np.testing.assert_allclose(got, each, share, share / 10, strict=True)


@pytest.mark.parametrize("size", ["small"] if IS_REHEARSAL else ["small", "large"])
@pytest.mark.parametrize("name", JOBS)
def test_job(name, size):
    job = job_named(name)
    inputs = job.inputs(np.random.default_rng(0), getattr(job, size))
    traced = job.spellings[0].compiled()

    def on_device(function):
        return as_tuple(function(*map(upload, inputs)))

    first, second = ([download(each) for each in on_device(traced)] for _ in range(2))
    on_cpu = [each.numpy() for each in as_tuple(traced(*map(torch.tensor, inputs)))]
    for got, again, expected in zip(first, second, on_cpu, strict=True):
        assert_same(again, got)
        if name in EXACT:
            assert_same_values(got, expected, name)
    assert_near(first, on_cpu)
    theirs = on_device(job.torch_for_gpu())
    assert_near(first, map(download, [torch.masked_select(*theirs)] if job.selects else theirs))
