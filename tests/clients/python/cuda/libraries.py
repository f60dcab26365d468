"""Array libraries on the stand-in driver, one for each way in which opkiln meets a real one.

Each puts its work on a stream that only DLPack's rules order with any other. The stand-in runs
nothing until something waits, so a call that breaks those rules finds memory that is not there yet.
"""

import contextlib
import ctypes as c
import math
import threading
import types

import dlpack_abi as abi
import numpy as np
from stand_in import Stream


class _Memory(np.ndarray):
    """The host's bytes that mirror an allocation, so that NumPy can work out the views of it."""

    def __del__(self):
        if self.base is None:
            self.free()


def _mirror(size, address, free):
    memory = _Memory(size or 1, np.uint8)
    memory.address, memory.free = address, free
    return memory


class Array:
    """It offers DLPack and no more."""

    def __init_subclass__(cls):
        cls.streams = {}  # the current one of each GPU
        cls.n_capsules = cls.n_allocations = 0

    @classmethod
    def stream(cls, gpu=0):
        return cls.streams.get(gpu) or cls.streams.setdefault(gpu, Stream(gpu))

    @classmethod
    @contextlib.contextmanager
    def on(cls, stream):
        before, cls.streams[stream.gpu] = cls.stream(stream.gpu), stream
        try:
            yield stream
        finally:
            cls.streams[stream.gpu] = before

    @classmethod
    def allocate(cls, size, gpu):
        cls.n_allocations += 1
        return _mirror(size, *cls.stream(gpu).allocate(size))

    @classmethod
    def over(cls, memory, gpu, layout):
        array = object.__new__(cls)
        array.memory, array.gpu, array.layout = memory, gpu, layout
        return array

    @classmethod
    def empty(cls, shape, dtype, gpu):
        memory = cls.allocate(math.prod(shape) * np.dtype(dtype).itemsize, gpu)
        return cls.over(memory, gpu, np.ndarray(shape, dtype, memory))

    @classmethod
    def of(cls, values, gpu=0):
        return cls.empty(np.shape(values), np.asarray(values).dtype, gpu).set(values)

    def set(self, values):
        """For a row-major array."""
        self.stream(self.gpu).write(self.address, np.asarray(values, self.dtype).tobytes())
        return self

    def get(self):
        if self.layout.size:
            data = self.stream(self.gpu).read(self.memory.address, self.memory.size)
            c.memmove(self.memory.ctypes.data, data, len(data))
        return self.layout.copy()

    shape = property(lambda self: self.layout.shape)
    dtype = property(lambda self: self.layout.dtype)
    T = property(lambda self: self.transpose())

    def transpose(self, *axes):
        return self.over(self.memory, self.gpu, self.layout.transpose(*axes))

    @property
    def address(self):
        return self.memory.address + self.layout.ctypes.data - self.memory.ctypes.data

    def __getitem__(self, index):
        return self.over(self.memory, self.gpu, self.layout[index])

    def __len__(self):
        return len(self.layout)

    def __bool__(self):
        return bool(self.get())

    def __dlpack_device__(self):
        return abi.CUDA, self.gpu

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream != 0, "DLPack has no stream 0"
        type(self).n_capsules += 1
        if stream != -1:
            self.stream(self.gpu).hold_back(stream or 1)
        return abi.capsule_of(self.layout, self.address, self.gpu, max_version)


class Bare(Array):
    __module__ = "bare"


class Standard(Array):
    """It follows the array API standard."""

    __module__ = "standard"

    def __array_namespace__(self):
        return type(self)

    @classmethod
    def from_dlpack(cls, other):
        device, gpu = other.__dlpack_device__()
        managed = abi.consume(other.__dlpack__(stream=cls.stream(gpu).handle))
        tensor = managed.tensor
        assert (device, gpu) == (abi.CUDA, tensor.device_id) == (tensor.device_type, gpu)
        shape, dtype = tuple(tensor.shape[: tensor.ndim]), tensor.dtype
        size = math.prod(shape) * dtype.itemsize
        memory = _mirror(size, tensor.data, lambda: managed.deleter(c.addressof(managed)))
        strides = [each * dtype.itemsize for each in tensor.strides[: tensor.ndim]]
        return cls.over(memory, gpu, np.ndarray(shape, dtype, memory, 0, strides))


class Immutable(Standard):
    """Like JAX, it gives only the old form of capsule, whatever is asked for."""

    __module__ = "immutable"

    def __dlpack__(self, *, stream=None, max_version=None):
        return super().__dlpack__(stream=stream)


class Exchanging(Array):
    """Like PyTorch, it has DLPack's C exchange API."""

    __module__ = "exchanging"


_unadopted = {}


def _allocate(model, made, _context, _on_error):
    model = model.contents
    shape = tuple(model.shape[: model.ndim])
    array = Exchanging.empty(shape, model.dtype, model.device_id)
    _unadopted[id(array)], made[0] = array, id(array)
    return 0


def _adopt(made, result):
    c.pythonapi.Py_IncRef(c.py_object(_unadopted.pop(made)))
    result[0] = made
    return 0


def _describe(array, tensor):
    array.described = abi.capsule_of(array.layout, array.address, array.gpu, None)
    tensor[0] = abi.struct_in(array.described).tensor
    return 0


def _current_stream(_device, gpu, result):
    result[0] = Exchanging.stream(gpu).handle
    return 0


_API = abi.Exchange((1, 3))
for _function in (_allocate, _adopt, _describe, _current_stream):
    _name = _function.__name__[1:]
    setattr(_API, _name, type(getattr(_API, _name))(_function))
Exchanging.__dlpack_c_exchange_api__ = abi.new_capsule(c.addressof(_API), abi.EXCHANGE_NAME, None)


class _Current(threading.local):
    gpu = 0


_current = _Current()


class _Device:
    def __init__(self, gpu):
        self.id = gpu

    def __enter__(self):
        self._before, _current.gpu = _current.gpu, self.id

    def __exit__(self, *exception):
        _current.gpu = self._before


class LikeCuPy(Array):
    """The part of CuPy that opkiln calls. Like CuPy, it allocates on the current device."""

    __module__ = "cupy"
    most_bytes = math.inf

    def __new__(cls, shape, dtype, memptr=None, strides=None):
        if memptr is None:
            assert strides is None
            memptr = cls.alloc(math.prod(shape) * np.dtype(dtype).itemsize)
        return cls.over(memptr, memptr.gpu, np.ndarray(shape, dtype, memptr, 0, strides))

    @classmethod
    def alloc(cls, size):
        if size > cls.most_bytes:
            raise MemoryError(f"the library has no room for {size} bytes")
        memory = cls.allocate(size, _current.gpu)
        memory.gpu = _current.gpu
        return memory

    device = property(lambda self: _Device(self.gpu))

    def copy(self):
        assert self.gpu == _current.gpu
        other = LikeCuPy(self.shape, self.dtype)
        self.stream(self.gpu).copy(other.address, self.address, self.layout.nbytes)
        return other


CUPY = types.ModuleType("cupy")
CUPY.ndarray = LikeCuPy
CUPY.cuda = types.SimpleNamespace(
    Device=_Device,
    alloc=LikeCuPy.alloc,
    get_current_stream=lambda gpu: types.SimpleNamespace(ptr=LikeCuPy.stream(gpu).handle),
)

WITH_STREAMS = [Exchanging, LikeCuPy]  # which tell opkiln their stream, and lend their allocator
WRITABLE = [Standard, *WITH_STREAMS]
LIBRARIES = [Immutable, *WRITABLE]
