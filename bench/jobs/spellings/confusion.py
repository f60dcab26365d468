"""A segmentation's true and false positives and negatives. Label 255 is to be ignored."""

from typing import Any

import numpy as np
import torch

from grid.cell import Arguments
from jobs.job import Job, Shape
from peers import jnp, ne, numba


def inputs(rng: np.random.Generator, shape: Shape) -> Arguments:
    labels = np.array([0, 1, 255], np.uint8)
    return rng.random(shape, np.float32), rng.choice(labels, shape, p=[0.6, 0.3, 0.1])


job = Job("confusion count", (2, 256, 256), (24, 1024, 1024), inputs)


def cases(score: Any, label: Any) -> Any:
    said, yes, no = score > 0.5, label == 1, label == 0
    return said & yes, said & no, ~said & yes, ~said & no


@job.numpy
def plain(score: Any, label: Any) -> Any:
    return tuple(np.count_nonzero(case) for case in cases(score, label))


@job.numexpr
def with_numexpr(score: Any, label: Any) -> Any:
    said = ne.evaluate("score > half", {"score": score, "half": np.float32(0.5)})
    yes, no = label == 1, label == 0
    hits, alarms = np.count_nonzero(said & yes), np.count_nonzero(said & no)
    return hits, alarms, np.count_nonzero(yes) - hits, np.count_nonzero(no) - alarms


@job.numba()
def with_numba(score: Any, label: Any) -> Any:
    scores, labels = score.ravel(), label.ravel()
    hits = alarms = n_yes = n_no = 0
    for i in numba.prange(scores.size):
        said, yes, no = scores[i] > np.float32(0.5), labels[i] == 1, labels[i] == 0
        hits += said & yes
        alarms += said & no
        n_yes += yes
        n_no += no
    return hits, alarms, n_yes - hits, n_no - alarms


@job.jax
def with_jax(score: Any, label: Any) -> Any:
    return tuple(case.sum(dtype=jnp.int32) for case in cases(score, label))


@job.torch
def with_torch(score: Any, label: Any) -> Any:
    """Each row is counted in float32, which is exact for so few and stays in vector code."""
    rows = (torch.where(case, 1.0, 0.0).sum(-1) for case in cases(score, label.float()))
    return tuple(counts.long().sum() for counts in rows)


@job.torch_on_gpu
def with_torch_on_gpu(score: Any, label: Any) -> Any:
    return tuple(case.sum() for case in cases(score, label))
