"""A pytest plugin that lets PyTorch for the CPU hold CUDA tensors in the stand-in's memory.

They can be made, viewed and copied, on the default stream. PyTorch computes nothing on them.
"""

import ctypes as c

import dlpack_abi as abi
import pytest
import stand_in
import torch
from libraries import Array

_CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_KERNELS = torch.library.Library("aten", "IMPL")


class _Storage(Array):
    pass


def _kernel(name):
    def register(function):
        _KERNELS.impl(name, function, "CUDA", allow_override=True)
        return function

    return register


def _borrow(name):
    """The CPU's kernel serves, since it touches no element."""
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    _kernel(name)(lambda *arguments: operator.redispatch(_CPU_KEYS, *arguments))


for _name in ("as_strided", "view", "view.dtype", "set_.source_Storage_storage_offset"):
    _borrow(_name)


@_kernel("empty_strided")
def _empty_strided(shape, strides, dtype=None, device=None, **_):
    model = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
    n_items = model.untyped_storage().nbytes() // model.itemsize
    name = str(model.dtype).removeprefix("torch.")
    memory = _Storage.empty((n_items,), name, device.index or 0)
    managed = abi.consume(memory.__dlpack__(stream=-1, max_version=(1, 0)))
    made = c.c_void_p()
    abi.struct_in(torch.Tensor.__dlpack_c_exchange_api__).adopt(c.addressof(managed), made)
    flat = c.cast(made, c.py_object).value
    c.pythonapi.Py_DecRef(made)
    return flat.set_(flat.untyped_storage(), 0, shape, strides)


@_kernel("empty.memory_format")
def _empty(shape, memory_format=None, **options):
    model = torch.empty(shape, device="meta", memory_format=memory_format)
    return _empty_strided(shape, model.stride(), **options)


def _on_host(tensor):
    """A copy that lies in its storage as the tensor does."""
    if tensor.is_cpu:
        return tensor
    storage, stream = tensor.untyped_storage(), _Storage.stream(tensor.get_device())
    data = bytearray(stream.read(storage.data_ptr(), storage.nbytes()))
    flat = torch.frombuffer(data, dtype=tensor.dtype)
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


@_kernel("copy_")
def _copy(to, source, non_blocking=False):
    if to.numel():
        copy = _on_host(to).copy_(_on_host(source)).untyped_storage()
        if to.is_cuda:
            data = c.string_at(copy.data_ptr(), copy.nbytes())
            _Storage.stream(to.get_device()).write(to.untyped_storage().data_ptr(), data)
    return to


_kernel("zero_")(lambda tensor: _copy(tensor, torch.zeros(())))
_kernel("_local_scalar_dense")(lambda tensor: _on_host(tensor).item())


def _get_item(tensor, index):
    """PyTorch's own would first make the tensor's device current."""
    get_item = torch._C.TensorBase.__getitem__
    if not tensor.is_cuda:
        return get_item(tensor, index)
    part = get_item(torch.empty_strided(tensor.shape, tensor.stride(), device="meta"), index)
    offset = tensor.storage_offset() + part.storage_offset()
    return tensor.as_strided(part.shape, part.stride(), offset)


def pytest_configure():
    stand_in.load()
    _Storage.streams |= {gpu: stand_in.Stream(gpu, is_default=True) for gpu in stand_in.GPUS}
    torch.Tensor.__getitem__ = _get_item
    torch.cuda._lazy_init = lambda: None
    torch.cuda.device_count = lambda: len(stand_in.GPUS)


@pytest.fixture
def package(package_on_stand_in):
    n_launches = stand_in.count("launches")
    yield
    stand_in.finish_all()
    assert stand_in.count("launches") > n_launches
