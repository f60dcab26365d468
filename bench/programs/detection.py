"""An anchor-based detector's validation step, after its network: the loss and the boxes to keep.

Boxes are (left, top, right, bottom). The step ends where torchvision's NMS would take over.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from programs.program import Compiler, Program, eager

SIDE, N_CLASSES = 512, 80
BACKGROUND, IGNORED = -1, -2


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]


def corners(centres: Tensor, sizes: Tensor) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)


def area(boxes: Tensor) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def match(boxes: Tensor, anchors: Tensor) -> Tensor:
    low = torch.max(boxes[:, None, :2], anchors[:, :2])
    high = torch.min(boxes[:, None, 2:], anchors[:, 2:])
    sides = (high - low).clamp(min=0)
    overlap = sides[..., 0] * sides[..., 1]
    best, matches = (overlap / (area(boxes)[:, None] + area(anchors) - overlap)).max(dim=0)
    matches[best < 0.4] = BACKGROUND
    matches[(best >= 0.4) & (best < 0.5)] = IGNORED
    return matches


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    p = logits.sigmoid()
    miss = 1 - (p * targets + (1 - p) * (1 - targets))
    weight = (0.25 * targets + 0.75 * (1 - targets)) * miss**2
    return (weight * F.binary_cross_entropy_with_logits(logits, targets, reduction="none")).sum()


def loss(logits: Tensor, deltas: Tensor, anchors: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
    matches = match(boxes, anchors)
    positive, valid = matches >= 0, matches != IGNORED
    matched = matches[positive]

    targets = torch.zeros_like(logits)
    targets[positive, labels[matched]] = 1.0
    class_loss = focal_loss(logits[valid], targets[valid])

    centres, sizes = centres_and_sizes(anchors[positive])
    true_centres, true_sizes = centres_and_sizes(boxes[matched])
    wanted = torch.cat([(true_centres - centres) / sizes, (true_sizes / sizes).log()], dim=1)
    box_loss = F.smooth_l1_loss(deltas[positive], wanted, beta=1 / 9, reduction="sum")
    return (class_loss + box_loss) / positive.sum().clamp(min=1)


def filter_boxes(logits: Tensor, deltas: Tensor, anchors: Tensor) -> tuple[Tensor, ...]:
    scores = logits.sigmoid()
    confident = scores > 0.05
    scores, places = scores[confident], confident.nonzero()
    scores, order = scores.topk(min(1000, len(scores)))
    rows, labels = places[order].unbind(1)

    centres, sizes = centres_and_sizes(anchors[rows])
    moves = deltas[rows]
    boxes = corners(centres + moves[:, :2] * sizes, moves[:, 2:].exp() * sizes).clamp(0, SIDE)
    keep = (boxes[:, 2] - boxes[:, 0] >= 2) & (boxes[:, 3] - boxes[:, 1] >= 2)
    return boxes[keep], scores[keep], labels[keep]


def pyramid_anchors() -> Tensor:
    """Nine at each place of five levels: 49,104."""
    shapes = [(2 ** (i / 3) * r, 2 ** (i / 3) / r) for i in range(3) for r in (0.7, 1, 1.4)]
    levels = []
    for stride in (8, 16, 32, 64, 128):
        line = torch.arange(stride / 2, SIDE, stride)
        centres = torch.cartesian_prod(line, line).flip(1)[:, None]
        levels.append(corners(centres, 4 * stride * torch.tensor(shapes)).flatten(0, 1))
    return torch.cat(levels)


def validation(compiled: Compiler = eager) -> Program:
    """Two images, with 7 and 12 objects."""
    torch.manual_seed(0)
    anchors = pyramid_anchors()
    logits = torch.randn(2, len(anchors), N_CLASSES) - 6
    deltas = torch.randn(2, len(anchors), 4) * 0.2
    objects = [
        (
            corners(96 + 320 * torch.rand(n, 2), 32 + 160 * torch.rand(n, 2)),
            torch.randint(N_CLASSES, (n,)),
        )
        for n in (7, 12)
    ]
    image_loss, image_boxes = compiled(loss), compiled(filter_boxes)

    def step(logits: Tensor, deltas: Tensor, objects: list[tuple[Tensor, Tensor]]) -> object:
        losses, found = [], []
        for i, (boxes, labels) in enumerate(objects):
            losses.append(image_loss(logits[i], deltas[i], anchors, boxes, labels))
            found.append(image_boxes(logits[i], deltas[i], anchors))
        return torch.stack(losses).mean(), found

    return Program(step, (logits, deltas, objects))
