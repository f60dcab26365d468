"""An expression for each kind of kernel, and the layouts of its operands."""

import numpy as np
import torch

from gpu_device import IS_REHEARSAL

# Enough for several waves of blocks on a large GPU. The rows are a whole number of 16 bytes.
SHAPE = (37, 1040) if IS_REHEARSAL else (1031, 2064)


def packed(mask):
    weights = 1 << torch.arange(8, device=mask.device)
    padded = torch.nn.functional.pad(mask.long(), (0, -mask.shape[-1] % 8))
    return (padded.unflatten(-1, (-1, 8)) * weights).sum(-1).to(torch.uint8)


# With PyTorch's spelling, which takes the operands by name. Every answer is exact.
KINDS = {
    "x >= y": lambda x, y, **_: x >= y,
    "x < 1": lambda x, **_: x < 1,
    "where(mask, x, y)": lambda mask, x, y, **_: torch.where(mask, x, y),
    "masked_fill(x, mask, 1)": lambda x, mask, **_: x.masked_fill(mask, 1),
    "masked_fill(x, rows, 1)": lambda x, rows, **_: x.masked_fill(rows, 1),
    "masked_scatter(x, mask, y)": lambda x, mask, y, **_: x.masked_scatter(mask, y),
    "masked_scatter(x, rows, y)": lambda x, rows, y, **_: x.masked_scatter(rows, y),
    "masked_select(x, mask)": lambda x, mask, **_: x.masked_select(mask),
    "masked_select(x, rows)": lambda x, rows, **_: x.masked_select(rows),
    "masked_select(y, x > y)": lambda x, y, **_: y.masked_select(x > y),
    "nonzero(x)": lambda x, **_: x.nonzero(),
    "packbits(x > y)": lambda x, y, **_: packed(x > y),
    "masked_fill(x, unpackbits(bits), 1)": lambda x, mask, **_: x.masked_fill(mask, 1),
    "isin(x, few)": lambda x, few, **_: (x[..., None] == few).any(-1),
    "isin(x, many)": lambda x, many, **_: (x[..., None] == many).any(-1),
    "count(x > y)": lambda x, y, **_: (x > y).count_nonzero(),
    "any(x > y), all(x > y)": lambda x, y, **_: ((x > y).any(), (x > y).all()),
    "sum(int32(x))": lambda x, **_: x.int().sum(),
    "sum(int32(x), axis=0, where=mask)": lambda x, mask, **_: (x.int() * mask).sum(0),
    "min(x, axis=-1), max(x, axis=-1)": lambda x, **_: (x.amin(-1), x.amax(-1)),
    "argmax(float32(x), axis=0)": lambda x, **_: x.float().argmax(0),
    "argmin(float32(x))": lambda x, **_: x.float().argmin(),
    "x == max(x, axis=-1, keepdims=True)": lambda x, **_: x == x.amax(-1, keepdim=True),
}

# Each makes an array from `make`, which gives a contiguous one of any shape.
LAYOUTS = {
    "contiguous": lambda make, m, n: make((m, n)),
    "unaligned": lambda make, m, n: make((m * (n - 1) + 1,))[1:].reshape(m, n - 1),
    "transposed": lambda make, m, n: make((n, m)).T,
    "padded": lambda make, m, n: make((m, n))[:, : n - 3],
    "stepped": lambda make, m, n: make((m, 2 * n))[:, ::2],
    "broadcast": lambda make, m, n: np.broadcast_to(make((m, 1)), (m, n)),
    "short_rows": lambda make, m, n: make((m * n // 4, 4))[:, :3],
    "permuted": lambda make, m, n: make((5, m // 5, 3, n // 3)).transpose(1, 3, 0, 2),
}


def operands(values, rng, layout="contiguous", shape=SHAPE, density=0.5):
    """`values` makes an array of a given shape. y and the mask have another layout than x."""
    x = LAYOUTS[layout](values, *shape)
    mask = rng.random(x.shape, np.float32) < density
    return {
        "x": x,
        "y": values(x.shape),
        "mask": mask,
        "rows": rng.random((*x.shape[:-1], 1)) < density,
        "bits": np.packbits(mask, -1, "little"),
        "few": values((3,)),
        "many": values((70,)),
    }
