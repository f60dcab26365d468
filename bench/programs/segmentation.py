"""The metrics of semantic segmentation, from maps of predicted and true labels."""

import torch
from torch import Tensor

from programs.program import Compiler, Program, eager

N_CLASSES, IGNORE_INDEX = 19, 255


def evaluate(predicted: Tensor, target: Tensor) -> tuple[Tensor, ...]:
    """Pixel accuracy, each class's intersection over union, and their mean."""
    valid = target != IGNORE_INDEX
    predicted, target = predicted[valid], target[valid]
    correct = predicted == target
    intersection = torch.bincount(predicted[correct], minlength=N_CLASSES)
    n_predicted = torch.bincount(predicted, minlength=N_CLASSES)
    n_true = torch.bincount(target, minlength=N_CLASSES)
    iou = intersection / (n_predicted + n_true - intersection)
    return correct.sum() / valid.sum(), iou, iou[n_true > 0].mean()


def patches(values: Tensor, side: int) -> Tensor:
    return values.repeat_interleave(side, 1).repeat_interleave(side, 2)


def metrics(compiled: Compiler = eager) -> Program:
    """Two images of 1,024 x 2,048. Labels come in patches, as in a real image.

    A tenth of the pixels are ignored, and a tenth are predicted wrongly.
    """
    torch.manual_seed(0)
    target = patches(torch.randint(N_CLASSES, (2, 16, 32)), 64)
    is_wrong = patches(torch.rand(2, 128, 256) < 0.1, 8)
    predicted = torch.where(is_wrong, (target + 1) % N_CLASSES, target)
    target[patches(torch.rand(2, 64, 128) < 0.1, 16)] = IGNORE_INDEX
    return Program(compiled(evaluate), (predicted, target))
