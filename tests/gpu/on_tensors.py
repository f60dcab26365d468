"""Runs expressions on PyTorch's tensors of the device, for tests that have NumPy's arrays."""

import numpy as np
import torch

import opkiln
from gpu_device import DEVICE
from libopkiln import DTYPES
from samples import bits_of, describe
from steps import assert_same_values

POISON, GUARD_BYTES = 0xA5, 256


def upload(value):
    """It keeps an array's strides and alignment, as far as PyTorch can: forwards, in elements."""
    if not isinstance(value, np.ndarray):
        return value
    size = value.itemsize
    strides, offset = [abs(each) // size for each in value.strides], value.ctypes.data % 16 // size
    span = 1 + sum(max(n - 1, 0) * each for n, each in zip(value.shape, strides, strict=True))
    memory = np.zeros(offset + span, f"i{size}")
    if value.size:
        view = np.ndarray(value.shape, f"u{size}", memory, offset * size, np.abs(value.strides))
        view[...] = bits_of(value)
    tensor = torch.from_numpy(memory).to(DEVICE).view(getattr(torch, value.dtype.name))
    return tensor.as_strided(value.shape, strides, offset)


def download(tensor):
    assert tensor.device.type == DEVICE
    dtype = next(each for each in DTYPES if f"torch.{each.name}" == str(tensor.dtype))
    return tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).cpu().numpy().view(dtype)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def run(text, rules, inputs):
    """Twice, for the same bits: into new tensors, and then into poisoned ones between guards."""
    function = opkiln.compile(text, rules=rules)
    operands = [upload(inputs[name]) for name in function.names]
    results = as_tuple(function(*operands))
    if not any(map(torch.is_tensor, operands)):
        return [np.asarray(each) for each in results]
    firsts, inside = [download(each) for each in results], slice(GUARD_BYTES, -GUARD_BYTES)
    blocks = [upload(np.full(each.nbytes + 2 * GUARD_BYTES, POISON, "u1")) for each in firsts]
    outs = tuple(
        b[inside].view(r.dtype).view(r.shape) for b, r in zip(blocks, results, strict=True)
    )
    function(*operands, out=outs if len(outs) > 1 else outs[0])
    for first, out, block in zip(firsts, outs, map(download, blocks), strict=True):
        assert_same_values(download(out), first, f"a second run of {text}")
        block[inside] = POISON
        assert (block == POISON).all(), f"{text} wrote outside its output"
    return firsts


class DeviceClient:
    """In place of libopkiln's Client. Each answer must also be the CPU back end's."""

    def __init__(self, host):
        self.host, self.infer = host, host.infer

    def eval_all(self, text, /, rules="torch", flags=0, **inputs):
        results = run(text, rules, inputs)
        on_cpu = self.host.eval_all(text, rules=rules, **inputs)
        for got, expected in zip(results, on_cpu, strict=True):
            assert_same_values(got, expected, f"{text} of {describe(*inputs.values())}")
        return results

    def eval(self, text, /, **inputs):
        return self.eval_all(text, **inputs)[0]
