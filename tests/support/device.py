"""Device formats in NumPy, by padding, reshaping and transposing."""

import numpy as np

from libopkiln import Formatted

DEVICE_FORMATS = ["NHWC", "HWCN", "NC1HWC0", "FRACTAL_NZ"]


def padded_to(array, axis, block, filler):
    shape = list(array.shape)
    shape[axis] = -shape[axis] % block
    return np.concatenate([array, np.full(shape, filler, array.dtype)], axis)


def to_memory(array, name, reshape_type="", filler=0):
    c0 = 32 if array.dtype.name in ("int8", "uint8") else 16
    if name == "FRACTAL_NZ":
        array = padded_to(padded_to(array, -1, c0, filler), -2, 16, filler)
        *batch, m, k = array.shape
        return np.moveaxis(array.reshape(*batch, m // 16, 16, k // c0, c0), -2, -4).copy()

    letters = "NCHW" if array.ndim == 4 else reshape_type or "CHW"[: array.ndim]
    letters += "".join(axis for axis in "NCHW" if axis not in letters)
    array = array.reshape(array.shape + (1,) * (4 - array.ndim))
    order = "NCHW" if name == "NC1HWC0" else name
    array = array.transpose([letters.index(axis) for axis in order])
    if name == "NC1HWC0":
        array = padded_to(array, 1, c0, filler)
        n, c, h, w = array.shape
        array = np.moveaxis(array.reshape(n, c // c0, c0, h, w), 2, -1)
    return array.copy()


def formatted(array, name, reshape_type="", filler=1):
    """Its padding is not zero, so that counting it would show."""
    if name in ("ND", "NCHW"):
        return array
    return Formatted(to_memory(array, name, reshape_type, filler), name, array.shape, reshape_type)
