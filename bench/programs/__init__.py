"""Whole PyTorch programs, as their users write them: eager, under `enable()`, and compiled.

    function, inputs = PROGRAMS["llama"]()  # eager
    function, inputs = PROGRAMS["llama"](partial(torch.compile, backend="opkiln"))
    function(*inputs)

Each program applies `compiled` where its users would write `torch.compile`.
"""

from collections.abc import Callable
from functools import partial

from programs import detection, language, points, segmentation
from programs.program import Program

MASK_HEAVY: dict[str, Callable[..., Program]] = {
    "detection": detection.validation,
    "segmentation": segmentation.metrics,
    "points": points.cropping,
}
PROGRAMS: dict[str, Callable[..., Program]] = {
    "distilgpt2_1": partial(language.generation, batch=1),
    "distilgpt2_32": partial(language.generation, batch=32),
    "minilm": language.embedding,
    "llama": language.decoder,
    "training": language.training,
    **MASK_HEAVY,
}
